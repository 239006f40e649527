package admin_test

import (
	"testing"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func TestTheRabbitMQDialectChangesOnlyStatusesAndErrors(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{
		HTTP: cairn.HTTPConfig{Dialect: "rabbitmq"}, Users: []cairn.User{user("root", "", "administrator"), user("ada", "^ada", "management")},
	}).as("root", "root")
	s.run(`
		GET /api/queues/%2F/q => 404 {"error":"Object Not Found","reason":"Not Found"}
		PUT /api/queues/absent/q => 404 {"error":"not_found","reason":"vhost_not_found"}
		PUT /api/user-limits/absent/max-channels {"value": 1} => 400 bad_request
		GET /api/queues?page=2 => 400 page_out_of_range
		@ada PUT /api/queues/%2F/q => 401 not_authorised
		POST /api/definitions {"queues": [{"vhost": "/", "name": "q"}]} => 204
		POST /api/definitions {"queues": [{"vhost": "/", "name": "q", "durable": false}]} => 400 inequivalent`)
	s.with("Origin", "https://other.example").run(`GET /api/whoami => 403`)
	s.with(api.DialectHeader, api.DefaultDialect).run(`
		GET /api/queues/%2F/absent => 404 there is no queue
		@ada DELETE /api/queues/%2F/q => 403 access_refused
		POST /api/definitions {"queues": [{"vhost": "/", "name": "q"}]} => 200 "queues":1`)
}

func TestNamesThatAreAlsoRoutesKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	start(t, cairn.Config{Queues: []cairn.Queue{{Name: "q"}}}).run(`
		PUT /api/users/u {"password": "u", "tags": "management"} => 201
		GET /api/users/without-permissions?columns=name => 200 [{"name":"u"}]
		GET /api/queues/detailed?columns=name => 200 [{"name":"q"}]
		PUT /api/users/without-permissions {"password": "x"} => 201
		PUT /api/vhosts/detailed => 201
		GET /api/users/without-permissions?columns=name => 200 {"name":"without-permissions"}
		GET /api/queues/detailed => 200 []
		@u GET /api/queues/detailed => 403`)
}

func TestANodesMemoryAddsUp(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	m := fetch[api.NodeMemory[api.Memory]](s, "GET /api/nodes/"+fetch[api.Overview](s, "GET /api/overview").Node+"/memory").Memory
	equal(t, m.Other > 0, true)
	equal(t, m.Queues+m.Other+m.AllocatedUnused+m.ReservedUnallocated, max(m.Total.RSS, m.Total.Allocated))
	s.run(`GET /api/nodes/absent/memory => 404`)
}
