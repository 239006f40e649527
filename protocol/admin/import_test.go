package admin_test

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"mime/multipart"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
)

// oneLine lets a file in a script span lines.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestAnImportedPolicyReachesTheQueuesThatItDoesOnRabbitMQ(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	s.run(`POST /api/definitions ` + oneLine(`{
		"queues": [{"vhost": "/", "name": "c"}, {"vhost": "/", "name": "q", "arguments": {"x-queue-type": "quorum"}}],
		"policies": [
			{"vhost": "/", "name": "streams", "pattern": ".*", "apply-to": "queues", "priority": 9, "definition": {"max-age": "1D", "max-length-bytes": 0}},
			{"vhost": "/", "name": "limit", "pattern": ".*", "priority": 5, "definition": {"delivery-limit": 2, "alternate-exchange": "amq.fanout"}},
			{"vhost": "/", "name": "rest", "pattern": ".*", "definition": {"max-length": 7}}],
		"bindings": [{"vhost": "/", "source": "amq.fanout", "destination": "c"}]}`) + ` => 200
		GET /api/queues?columns=policy => 200 [{"policy":"rest"},{"policy":"limit"}]
		POST /api/exchanges/%2F/amq.direct/publish {"payload": "m"} => 200 true`)
	for range 5 {
		s.run(`POST /api/queues/%2F/c/get {"count": 1, "ackmode": "reject_requeue_true", "encoding": "auto"} => 200 "m"`)
	}
}

func TestAHashExchangeAndALastValueQueueWorkAfterAnExportAndAnImport(t *testing.T) {
	t.Parallel()
	from, to := start(t, cairn.Config{}), start(t, cairn.Config{})
	from.run(`
		PUT /api/exchanges/%2F/h {"type": "x-consistent-hash", "durable": true, "arguments": {"hash-header": "k"}} => 201
		PUT /api/queues/%2F/q {"durable": true, "arguments": {"x-last-value-key": "k"}} => 201
		POST /api/bindings/%2F/e/h/q/q {"routing_key": "one"} => 400 must be an integer
		POST /api/bindings/%2F/e/h/q/q {"routing_key": "1"} => 201`)
	to.run(`POST /api/definitions ` + oneLine(from.do("GET /api/definitions").body) + ` => 200
		POST /api/exchanges/%2F/h/publish {"payload": "old", "properties": {"headers": {"k": 1}}} => 200 true
		POST /api/exchanges/%2F/h/publish {"payload": "new", "properties": {"headers": {"k": 1}}} => 200 true
		GET /api/queues/%2F/q => 200 "replaced":1
		POST /api/queues/%2F/q/get {"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"} => 200 "new"`)
}

func TestCairnsOwnPoliciesAreImportedForEveryQueue(t *testing.T) {
	t.Parallel()
	start(t, cairn.Config{Queues: []cairn.Queue{{Name: "a"}, {Name: "b"}}}).run(`
		POST /api/definitions {"product_name": "Cairn", "policies": [{"vhost": "/", "name": "a", "pattern": "a", "definition": {"delivery-limit": 2}}]} => 200
		POST /api/definitions {"policies": [{"vhost": "/", "name": "b", "pattern": "b", "definition": {"delivery-limit": 2, "redelivery-delay": 1}}]} => 200
		GET /api/queues?columns=policy => 200 [{"policy":"a"},{"policy":"b"}]`)
}

func TestWhatCouldLoseAMessageOrWidenAccessStopsAnImportBeforeAnyChange(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	s.run(`
		PUT /api/queues/%2F/old => 201
		PUT /api/users/u {"password": "u"} => 201
		PUT /api/permissions/%2F/u {"configure": ".*", "write": ".*", "read": ".*"} => 201`)
	before := s.do("GET /api/definitions").body
	for named, part := range map[string]string{
		"stream":              `"queues": [{"vhost": "/", "name": "s", "arguments": {"x-queue-type": "stream", "x-message-ttl": 5}}]`,
		"inequivalent":        `"queues": [{"vhost": "/", "name": "old", "arguments": {"x-dead-letter-exchange": "dlx"}}]`,
		"x-local-random":      `"exchanges": [{"vhost": "/", "name": "h", "type": "x-local-random"}], "queues": [{"vhost": "/", "name": "q", "arguments": {"x-dead-letter-exchange": "h"}}]`,
		"no queue 'absent'":   `"bindings": [{"vhost": "/", "source": "amq.topic", "destination": "absent"}]`,
		"pattern":             `"policies": [{"vhost": "/", "name": "p", "pattern": "a\\Kb", "definition": {"dead-letter-exchange": "x"}}]`,
		"federation-upstream": `"policies": [{"vhost": "/", "name": "p", "pattern": "a", "definition": {"federation-upstream": "hq"}}]`,
		"src-uri":             `"parameters": [{"vhost": "/", "name": "s", "component": "shovel", "value": {}}]`,
		"bridge":              `"parameters": [{"vhost": "/", "name": "f", "component": "federation-upstream", "value": {}}]`,
		"operator policy":     `"parameters": [{"vhost": "/", "name": "o", "component": "operator_policy", "value": {"pattern": "", "definition": {"odd": 1}}}]`,
		"limits":              `"users": [{"name": "locked", "password": "p", "limits": {"max-sessions": 0}}]`,
		"topics":              `"topic_permissions": [{"vhost": "/", "user": "u", "exchange": "amq.topic", "write": "(", "read": ""}]`,
		"read permission":     `"permissions": [{"vhost": "/", "user": "u", "configure": "", "write": "", "read": "("}]`,
	} {
		s.run(`POST /api/definitions {"vhosts": [{"name": "new"}], ` + part + `} => 400 ` + named)
		equal(t, s.do("GET /api/definitions").body, before)
	}
	s.run(`
		POST /api/definitions {"vhosts": [{"name": "new", "default_queue_type": "stream"}]} => 400 default queue type
		POST /api/definitions?force=true {"vhosts": [{"name": "new", "default_queue_type": "stream"}]} => 200 "unsafe":true
		GET /api/vhosts/new => 200
		POST /api/definitions?force=true {"queues": [{"vhost": "absent", "name": "q"}]} => 400 every entry was skipped`)
}

func TestAnImportedPolicyFindsItsDeadLetterRouteInPlace(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{Queues: []cairn.Queue{{Name: "work"}}})
	s.send("work", "1", "2", "3")
	var many strings.Builder // so that a policy which came first would have time to act
	for i := range 300 {
		fmt.Fprintf(&many, `{"vhost": "/", "name": "q%d"}, `, i)
	}
	s.run(`POST /api/definitions ` + oneLine(`{
		"policies": [{"vhost": "/", "name": "p", "pattern": "work", "definition": {"max-length": 1, "dead-letter-exchange": "dlx"}}],
		"exchanges": [{"vhost": "/", "name": "dlx", "type": "fanout"}], "queues": [`+many.String()+`{"vhost": "/", "name": "dead"}],
		"bindings": [{"vhost": "/", "source": "dlx", "destination": "dead"}]}`) + ` => 200`)
	s.run(`POST /api/exchanges/%2F/dlx/publish {"payload": "end"} => 200 true`)
	_, ch := s.channel("/")
	deliveries, got := must(ch.Consume("dead", "", true, false, false, false, nil)), map[string]bool{}
	for !got["1"] || !got["2"] {
		select {
		case d := <-deliveries:
			got[string(d.Body)] = true
		case <-patience():
			t.Fatalf("the dead letters are %v", got)
		}
	}
}

func TestAVhostsDefaultQueueTypeHolds(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	s.run(`POST /api/definitions ` + oneLine(`{"vhosts": [{"name": "v", "metadata": {"default_queue_type": "quorum"}}],
		"queues": [{"vhost": "v", "name": "imported", "arguments": {"x-queue-type": "quorum"}}]}`) + ` => 200`)
	_, ch := s.channel("v")
	for _, name := range []string{"imported", "new", "new"} {
		_, err := ch.QueueDeclare(name, true, false, false, false, nil)
		equal(t, err, nil)
	}
	must(ch.QueueDeclare("new", true, false, false, false, amqp.Table{"x-queue-type": "quorum"}))
	must(ch.QueueDeclare("transient", false, false, false, false, nil))
	s.run(`
		PUT /api/queues/v/new {"arguments": {"x-queue-type": "classic"}} => 400 inequivalent
		PUT /api/vhosts/v => 204
		GET /api/vhosts/v?columns=default_queue_type => 200 quorum
		PUT /api/vhosts/v {"default_queue_type": "classic"} => 204
		PUT /api/queues/v/plain => 201
		PUT /api/vhosts/v {"default_queue_type": "quorum"} => 204
		PUT /api/queues/v/plain => 204
		PUT /api/vhosts/w {"default_queue_type": "stream"} => 400 stream
		GET /api/vhosts/w => 404`)
	const types = `GET /api/queues/v?columns=type => 200 [{"type":"quorum"},{"type":"quorum"},{"type":"classic"},{"type":"classic"}]`
	s.run(types)
	start(t, cairn.Config{}).run(`POST /api/definitions ` + oneLine(s.do("GET /api/definitions").body) + " => 200\n" + types + `
		GET /api/vhosts/v?columns=default_queue_type => 200 quorum
		DELETE /api/vhosts/v => 204
		PUT /api/vhosts/v => 201
		GET /api/vhosts/v?columns=default_queue_type => 200 classic`)
}

func TestImportedHashesAdmitWhomRabbitMQDoes(t *testing.T) {
	t.Parallel()
	old, blank := md5.Sum([]byte("saltold")), sha256.Sum256([]byte("salt"))
	encode := func(digest []byte) string {
		return base64.StdEncoding.EncodeToString(append([]byte("salt"), digest...))
	}
	s := start(t, cairn.Config{})
	s.run(fmt.Sprintf(`POST /api/definitions {"users": [{"name": "old", "tags": "management", "password_hash": %q, `+
		`"hashing_algorithm": "rabbit_password_hashing_md5"}, {"name": "blank", "tags": "management", "password_hash": %q}]} => 200`,
		encode(old[:]), encode(blank[:])))
	s.as("blank", "").run(`GET /api/whoami => 401`)
	s.run(`@old GET /api/whoami => 200`)
}

func TestAFormUploadsDefinitions(t *testing.T) {
	t.Parallel()
	var body strings.Builder
	form := multipart.NewWriter(&body)
	equal(t, form.WriteField("redirect", "#/"), nil)
	must(must(form.CreateFormFile("file", "definitions.json")).Write([]byte(`{"queues": [{"vhost": "/", "name": "q"}]}`)))
	equal(t, form.Close(), nil)
	s := start(t, cairn.Config{}).with("Content-Type", form.FormDataContentType())
	contains(t, s.do("POST /api/definitions "+body.String()).body, `"queues":1`)
	contains(t, s.do("POST /api/definitions "+strings.Replace(body.String(), `"file"`, `"other"`, 1)).body, "no field")
}

func TestAnExportHasNothingInAFormThatRabbitMQRefuses(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{Queues: []cairn.Queue{{Name: "q", Settings: cairn.Settings{"dead-letter-exchange": "amq.fanout"}}}})
	s.run(`
		PUT /api/users/u {"password": "u", "tags": "management"} => 201
		PUT /api/policies/%2F/p {"pattern": "q", "definition": {"message-ttl": "15s"}} => 201
		GET /api/definitions => 200 {"name":"u","password_hash":"","tags":["management"],"cairn_password_hash":"$argon2id$
		GET /api/definitions => 200 {"message-ttl":15000}`)
	start(t, cairn.Config{}).run(`POST /api/definitions ` + oneLine(s.do("GET /api/definitions").body) + ` => 200
		@u GET /api/whoami => 200
		GET /api/queues/%2F/q?columns=effective_settings.dead-letter-exchange => 200 amq.fanout`)
}

func TestGuestsEntriesAreNoFaultWhereGuestIsGone(t *testing.T) {
	t.Parallel()
	exported := oneLine(start(t, cairn.Config{}).do("GET /api/definitions").body)
	start(t, cairn.Config{Users: []cairn.User{user("root", "", "administrator")}}).run(
		`@root POST /api/definitions ` + exported + ` => 200 "skipped":[]`)
}
