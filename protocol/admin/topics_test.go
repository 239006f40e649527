package admin_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
)

// stomp sends one frame, written as "SEND a:1 b:2", and gives its RECEIPT or ERROR.
func (s site) stomp(frame string) string {
	conn := must(net.Dial("tcp", s.broker.STOMPAddr()))
	defer conn.Close()
	must(fmt.Fprintf(conn, "CONNECT\naccept-version:1.2\nlogin:%s\npasscode:%s\n\n\x00%s\nreceipt:r\n\n\x00",
		s.user, s.password, strings.ReplaceAll(frame, " ", "\n")))
	r := bufio.NewReader(conn)
	must(r.ReadString(0))
	return strings.TrimSpace(must(r.ReadString(0)))
}

func contains(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Fatalf("got %v, want %q in it", got, want)
	}
}

func startWithTopics(t *testing.T) site {
	s := start(t, cairn.Config{})
	s.run(`POST /api/definitions {"users": [{"name": "a.b", "password": "a.b", "tags": ["management"]}], ` +
		`"permissions": [{"user": "a.b", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}], ` +
		`"topic_permissions": [{"user": "a.b", "vhost": "/", "exchange": "amq.topic", ` +
		`"write": "^{username}\\.", "read": "^(VirtualTopic\\.)?news{vhost}"}]} => 200`)
	return s
}

func TestTopicPermissionsHoldOverHTTP(t *testing.T) {
	t.Parallel()
	startWithTopics(t).run(`
		@a.b POST /api/exchanges/%2F/amq.topic/publish {"routing_key": "a.b.1", "payload": "m"} => 200
		@a.b POST /api/exchanges/%2F/amq.topic/publish {"routing_key": "a-b.1", "payload": "m"} => 403 write access to topic 'a-b.1' in exchange 'amq.topic'
		@a.b POST /api/exchanges/%2F/amq.topic/publish {"routing_key": "a.b.1", "payload": "m", "properties": {"headers": {"BCC": ["pay"]}}} => 403 topic 'pay'
		@a.b POST /api/exchanges/%2F/amq.topic/publish {"routing_key": "a.b.1", "payload": "m", "properties": {"expiration": "x"}} => 400 invalid expiration
		@a.b POST /api/exchanges/%2F/amq.direct/publish {"routing_key": "pay", "payload": "m"} => 200
		@a.b PUT /api/queues/%2F/q => 201
		@a.b POST /api/bindings/%2F/e/amq.topic/q/q {"routing_key": "news/"} => 201
		@a.b POST /api/bindings/%2F/e/amq.topic/q/q {"routing_key": "#"} => 403 read access to topic '#'
		@a.b POST /api/bindings/%2F/e/amq.topic/e/amq.fanout {"routing_key": "#"} => 403 read access to topic '#'
		POST /api/bindings/%2F/e/amq.topic/q/q {"routing_key": "audit"} => 201
		@a.b DELETE /api/bindings/%2F/e/amq.topic/q/q/audit => 403 read access to topic 'audit'`)
}

func TestNoRouteOfTheBrokersGoesRoundATopicPermission(t *testing.T) {
	t.Parallel()
	startWithTopics(t).run(`
		@a.b PUT /api/queues/%2F/d {"arguments": {"x-dead-letter-exchange": "amq.topic", "x-dead-letter-routing-key": "pay"}} => 403 topic 'pay'
		@a.b PUT /api/queues/%2F/d {"arguments": {"x-dead-letter-exchange": "amq.topic"}} => 403 every topic
		@a.b PUT /api/queues/%2F/d {"arguments": {"x-dead-letter-exchange": "amq.topic", "x-dead-letter-routing-key": "a.b.dead"}} => 201
		@a.b PUT /api/exchanges/%2F/x {"type": "fanout", "arguments": {"alternate-exchange": "amq.topic"}} => 403 every topic
		@a.b POST /api/bindings/%2F/e/amq.fanout/e/amq.topic => 403 every topic
		@a.b PUT /api/queues/%2F/e {"arguments": {"x-error-queue": "Consumer.A.VirtualTopic.pay"}} => 403 topic 'VirtualTopic.pay'`)
}

func TestTopicPermissionsHoldOverSTOMP(t *testing.T) {
	t.Parallel()
	s := startWithTopics(t).as("a.b", "a.b")
	for frame, want := range map[string]string{
		"SEND destination:/topic/a.b.1":                                        "RECEIPT",
		"SEND destination:/topic/pay":                                          "write access to topic 'pay'",
		"SEND destination:/queue/q,/topic/pay":                                 "write access to topic 'pay'",
		"SEND destination:/exchange/amq.topic/pay":                             "write access to topic 'pay'",
		"SUBSCRIBE id:1 destination:/topic/news/.*":                            "RECEIPT",
		"SUBSCRIBE id:1 destination:/topic/>":                                  "read access to topic '#'",
		"SUBSCRIBE id:1 destination:/topic/pay durable:true auto-delete:false": "read access to topic 'pay'",
		"SUBSCRIBE id:1 destination:/queue/Consumer.A.VirtualTopic.news/":      "RECEIPT",
		"SUBSCRIBE id:1 destination:/queue/Consumer.A.VirtualTopic.pay":        "read access to topic 'VirtualTopic.pay'",
	} {
		contains(t, s.stomp(frame), want)
	}
}

func TestANewTopicPermissionHoldsOnAnOpenAMQPChannel(t *testing.T) {
	t.Parallel()
	s := startWithTopics(t)
	_, ch := s.as("a.b", "a.b").channel("/")
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	equal(t, ch.Confirm(false), nil)
	confirmed := func() bool {
		return must(ch.PublishWithDeferredConfirm("amq.topic", "a.b.1", false, false, amqp.Publishing{})).Wait()
	}
	equal(t, confirmed(), true)
	s.run(`PUT /api/topic-permissions/%2F/a.b {"exchange": "amq.topic", "write": "^(?!a)", "read": ""} => 204`)
	equal(t, confirmed(), false)
	contains(t, <-closed, "ACCESS_REFUSED - write access to topic 'a.b.1' in exchange 'amq.topic' in vhost '/' refused for user 'a.b'")
}

func TestTopicPermissionsAreManagedByRabbitMQsRoutes(t *testing.T) {
	t.Parallel()
	startWithTopics(t).run(`
		PUT /api/vhosts/v => 201
		PUT /api/topic-permissions/v/a.b {"exchange": "x", "write": "w", "read": "r"} => 201
		PUT /api/topic-permissions/v/a.b {"exchange": "y", "write": "w", "read": "r"} => 201
		PUT /api/topic-permissions/v/a.b {"exchange": "y", "write": "(", "read": "r"} => 400 write permission
		PUT /api/topic-permissions/v/a.b {"write": "w", "read": "r"} => 400 exchange is missing
		PUT /api/topic-permissions/v/nobody {"exchange": "x", "write": "w", "read": "r"} => 404
		@a.b DELETE /api/topic-permissions/%2F/a.b => 403
		PUT /api/users/a.b {"password": "another"} => 204
		GET /api/topic-permissions?columns=exchange => 200 [{"exchange":"amq.topic"},{"exchange":"x"},{"exchange":"y"}]
		DELETE /api/topic-permissions/v/a.b/y => 204
		GET /api/topic-permissions/v/a.b => 200 [{"user":"a.b","vhost":"v","exchange":"x","write":"w","read":"r"}]
		GET /api/vhosts/v/topic-permissions?columns=exchange => 200 [{"exchange":"x"}]
		GET /api/definitions => 200 {"user":"a.b","vhost":"v","exchange":"x","write":"w","read":"r"}]
		DELETE /api/vhosts/v => 204
		DELETE /api/topic-permissions/%2F/a.b => 204
		GET /api/topic-permissions/%2F/a.b => 404
		GET /api/users/a.b/topic-permissions => 200 []`)
}
