package admin_test

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
)

func TestAnOperatorPolicyBoundsPoliciesAndArguments(t *testing.T) {
	t.Parallel()
	config := cairn.Config{FS: vfs.NewMem(), DataDir: "data"}
	s := start(t, config)
	s.run(`
		PUT /api/queues/%2F/q {"arguments": {"x-max-length": 100, "x-error-queue": "q-errors"}} => 201
		PUT /api/policies/%2F/same {"pattern": "^q", "priority": 9, "definition": {"max-length": 50, "message-ttl": 600000, "overflow": "drop-head"}} => 201
		PUT /api/operator-policies/%2F/same {"pattern": "^q", "definition": {"dead-letter-exchange": "x"}} => 400 cannot have
		PUT /api/operator-policies/%2F/same {"pattern": "^q", "definition": {"max-length": 2, "message-ttl": 700000, "overflow": "reject-publish"}} => 201
		DELETE /api/policies/%2F/%01same => 404`)
	s.send("q", "1", "2")
	exported := oneLine(s.do("GET /api/definitions").body)
	equal(t, s.broker.Close(), nil)
	imported := start(t, cairn.Config{})
	imported.run(`POST /api/definitions ` + exported + ` => 200 "skipped":[]`)
	imported.send("q", "1", "2")
	for _, s := range []site{start(t, config), imported} {
		s.run(`
			GET /api/queues/%2F/q => 200 "policy":"same","operator_policy":"same","effective_policy_definition":{"max-length":2,"message-ttl":600000,"overflow":"reject-publish"}
			POST /api/exchanges/%2F/amq.default/publish {"routing_key": "q", "payload": "3"} => 400 queue_full
			GET /api/policies?columns=priority => 200 [{"priority":9}]
			GET /api/parameters?columns=component,name => 200 [{"component":"operator_policy","name":"same"}]`)
		s.send("q-errors", "1", "2", "3")
		s.run(`DELETE /api/operator-policies/%2F/same => 204`)
		s.send("q", "3")
		equal(t, s.payloads("/api/queues/%2F/q/messages"), "1 2 3")
	}
}

func TestAnOperatorsDeliveryLimitIsForQuorumQueuesAndCannotBeRaised(t *testing.T) {
	t.Parallel()
	start(t, cairn.Config{}).run(`
		PUT /api/operator-policies/%2F/o {"pattern": "", "definition": {"delivery-limit": 30, "overflow": "reject-publish"}} => 201
		PUT /api/queues/%2F/classic => 201
		PUT /api/queues/%2F/default {"arguments": {"x-queue-type": "quorum", "x-dead-letter-exchange": "x"}} => 201
		PUT /api/queues/%2F/higher {"arguments": {"x-queue-type": "quorum", "x-max-deliveries": 0, "x-overflow": "drop-head"}} => 201
		PUT /api/queues/%2F/lower {"arguments": {"x-queue-type": "quorum", "x-delivery-limit": 1}} => 201
		GET /api/queues/%2F/classic?columns=operator_policy => 200 {}
		GET /api/queues/%2F/default => 200 "max-deliveries":31
		GET /api/queues/%2F/higher => 200 "max-deliveries":31,"overflow":"reject-publish"
		GET /api/queues/%2F/lower => 200 "max-deliveries":2,`)
}

func next(t *testing.T, deliveries <-chan amqp.Delivery) amqp.Delivery {
	t.Helper()
	select {
	case d := <-deliveries:
		return d
	case <-patience():
		t.Fatal("no message came")
		return amqp.Delivery{}
	}
}

func TestAShovelIsABridgeThatReadsBackAsItWasWritten(t *testing.T) {
	t.Parallel()
	far, config := start(t, cairn.Config{}), cairn.Config{FS: vfs.NewMem(), DataDir: "data"}
	s := start(t, config)
	value := `{"src-uri":"amqp://","src-queue":"in/50%,x","src-queue-args":{"x-max-priority":3},"src-delete-after":"never",` +
		`"dest-uri":["amqp://guest:guest@` + far.broker.AMQPAddr() + `/%2F?heartbeat=5"],"dest-queue":"out","add-forward-headers":false}`
	far.run(`PUT /api/queues/%2F/out => 201`)
	s.run(`
		PUT /api/vhosts/v => 201
		PUT /api/bridges/s {"source": {"destination": "/queue/a"}, "target": {"destination": "/queue/b"}} => 201
		PUT /api/parameters/shovel/v/s {"value": ` + value + `} => 201
		PUT /api/parameters/shovel/v/s {"value": ` + value + `} => 204
		GET /api/queues/%2F/in%2F50%25,x => 200 "x-max-priority":3`)
	equal(t, s.broker.Close(), nil)
	s = start(t, config)
	s.send("in/50%,x", "m")
	_, ch := far.channel("/")
	equal(t, string(next(t, must(ch.Consume("out", "", true, false, false, false, nil))).Body), "m")
	s.run(`
		GET /api/shovels?columns=bridge,dest_uri,state => 200 [{"bridge":"s@v","dest_uri":"amqp://guest:xxxxx@
		DELETE /api/shovels/vhost/v/s/restart => 204
		GET /api/parameters/shovel/v/s => 200 "value":` + value + `
		DELETE /api/vhosts/v => 204
		GET /api/bridges/s@v => 404
		GET /api/bridges/s => 200`)
}

func TestAShovelBetweenExchangesKeepsTheKey(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{Vhosts: []cairn.Vhost{{Name: "v"}}})
	s.run(`
		PUT /api/queues/v/q => 201
		POST /api/bindings/v/e/amq.topic/q/q {"routing_key": "#"} => 201
		PUT /api/parameters/shovel/%2F/s {"value": {"src-uri": "amqp://", "src-exchange": "amq.topic", "src-exchange-key": "eu.#", "dest-uri": "amqp:///v"}} => 201
		POST /api/exchanges/%2F/amq.topic/publish {"routing_key": "eu.de", "payload": "m"} => 200 true`)
	_, ch := s.channel("v")
	equal(t, next(t, must(ch.Consume("q", "", true, false, false, false, nil))).RoutingKey, "eu.de")
}

func TestWhatABridgeWouldNotDoIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	for named, keys := range map[string]string{
		"src-delete-after":    `"dest-queue": "b", "src-delete-after": "queue-length"`,
		"add-forward-headers": `"dest-queue": "b", "add-forward-headers": true`,
		"dest-protocol":       `"dest-protocol": "amqp10", "dest-address": "b"`,
		"reconnect-delay":     `"dest-queue": "b", "reconnect-delay": "soon"`,
		"dest-exchange":       `"ack-mode": "on-confirm"`,
		"same as the source":  `"dest-queue": "a"`,
	} {
		s.run(`PUT /api/parameters/shovel/%2F/s {"value": {"src-uri": "amqp://", "src-queue": "a", "dest-uri": "amqp://", ` + keys + `}} => 400 ` + named)
	}
	s.run(`GET /api/bridges => 200 []`)
}

func TestAnImportedShovelIsStoppedUntilItIsStarted(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	const file = `{"parameters": [{"component": "shovel", "name": "s", "value": {"src-uri": "amqp://", "src-queue": "a", "dest-uri": "amqp://", "dest-queue": "b"}}]}`
	s.run(fmt.Sprintf(`
		POST /api/definitions/%%2F %[1]s => 200 which is stopped
		POST /api/definitions/%%2F %[1]s => 200 "parameters":1
		GET /api/bridges/s => 200 "started":false
		GET /api/shovels => 200 "state":"terminated"
		POST /api/bridges/s/start => 204
		POST /api/definitions/%%2F %[1]s => 200
		GET /api/bridges/s => 200 "started":true
		GET /api/definitions => 200 "component":"shovel"
		DELETE /api/parameters/shovel/%%2F/s => 204
		GET /api/bridges => 200 []`, file))
}
