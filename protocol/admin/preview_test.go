package admin_test

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// foreseen counts the messages of a kind in a request's preview.
func (s site) foreseen(request, kind string) (n int64) {
	s.t.Helper()
	for _, e := range fetch[api.Preview](s, strings.Replace(request, " /api/", " /api/preview/", 1)).Effects {
		if e.Kind == kind {
			n += e.Messages
		}
	}
	return n
}

func (s site) awaitReady(queue string, n int64) {
	s.t.Helper()
	s.until("GET /api/queues/%2F/"+queue, func(a answer) bool { return strings.Contains(a.body, fmt.Sprintf(`"messages_ready":%d,`, n)) })
}

// fill sends persistent messages of 1,000 bytes.
func (s site) fill(queue string, n int) {
	_, ch := s.channel("/")
	equal(s.t, ch.Tx(), nil)
	for i := range n {
		equal(s.t, ch.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: 2, Body: make([]byte, 1000), Headers: amqp.Table{"n": i}}), nil)
	}
	equal(s.t, ch.TxCommit(), nil)
}

func TestAPolicyDropsWhatItsPreviewSaysFromABacklogOnDisk(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{MemoryBudget: 1 << 20})
	s.run(`PUT /api/queues/%2F/bound => 201
		POST /api/bindings/%2F/e/amq.direct/q/bound {"routing_key": "other"} => 201`)
	for i, c := range []struct {
		definition  string
		lost, moved int64
	}{
		{`"max-length": 300`, 2700, 0},
		{`"max-length": 300, "overflow": "reject-publish"`, 0, 0},
		{`"max-length-bytes": 100500, "max-length": 200`, 2900, 0},
		{`"max-length": 300, "error-queue": "NAME.failed"`, 0, 2700},
		{`"max-length": 300, "dead-letter-exchange": "", "dead-letter-routing-key": "missing"`, 2700, 0},
		{`"max-length": 300, "dead-letter-exchange": "amq.direct"`, 2700, 0}, // which is bound by another key
		{`"message-ttl": 0`, 3000, 0},
		{`"message-ttl": "1h"`, 0, 0},
	} {
		name := fmt.Sprint("q", i)
		s.run("PUT /api/queues/%2F/" + name + " => 201")
		s.fill(name, 3000)
		request := strings.ReplaceAll(`PUT /api/policies/%2F/NAME {"pattern": "^NAME", "definition": {`+c.definition+`}}`, "NAME", name)
		if lost, moved := s.foreseen(request, "lose"), s.foreseen(request, "move"); lost != c.lost || moved != c.moved {
			t.Fatalf("%s: the preview loses %d and moves %d", c.definition, lost, moved)
		}
		s.awaitReady(name, 3000)
		s.run(request + " => 201")
		if s.awaitReady(name, 3000-c.lost-c.moved); c.moved > 0 {
			s.awaitReady(name+".failed", c.moved)
		}
	}
	s.run(`PUT /api/policies/%2F/weak {"pattern": "^q1", "priority": -1, "definition": {"max-length": 1}} => 201
		DELETE /api/preview/policies/%2F/weak => 200 nothing that exists
		PUT /api/preview/policies/%2F/weak {"pattern": "^q1", "priority": -2, "definition": {"max-length": 1}} => 200 stronger policy keeps it from 1 queue: 'q1'`)
	equal(t, s.foreseen("DELETE /api/policies/%2F/q1", "lose"), 2999) // the weaker one takes over

	s.run(`PUT /api/queues/%2F/loop => 201
		PUT /api/queues/%2F/loop.dead => 201`)
	s.fill("loop", 9)
	const loop = `PUT /api/policies/%2F/loop {"pattern": "^loop", "definition": {"max-length": 2, "dead-letter-exchange": "", "dead-letter-routing-key": "loop.dead"}}`
	equal(t, s.foreseen(loop, "lose"), 5) // the dead letters overflow in turn
}

func TestReplayAndDeleteDoWhatTheirPreviewsSay(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{MemoryBudget: 1 << 20, Users: []cairn.User{user("guest", ".*", "administrator"), user("team", "^q$", "management")}})
	s.run(`PUT /api/queues/%2F/q => 201
		PUT /api/queues/%2F/small {"arguments": {"x-max-length": 700}} => 201`)
	s.fill("q", 3000)
	const replay, remove = `POST /api/queues/%2F/q/replay {"to": "small", "selector": "n >= 1000"}`, "DELETE /api/queues/%2F/q/messages?selector=n>=500"
	equal(t, s.foreseen(replay, "move"), 700)
	equal(t, s.foreseen(replay, "stay"), 1300)
	equal(t, fetch[api.Replayed](s, replay).Moved, 700)
	equal(t, s.foreseen(remove, "lose"), 1800)
	equal(t, fetch[api.Purged](s, remove).Deleted, 1800)
	s.run(`POST /api/preview/queues/%2F/q/replay {} => 200 500 messages will stay
		@team POST /api/preview/queues/%2F/q/replay {"to": "small"} => 403
		@team DELETE /api/preview/queues/%2F/small => 403
		@team DELETE /api/preview/queues/%2F/small/messages => 403
		@team GET /api/queues/%2F/small/messages/errors => 403
		@team GET /api/rights/%2F?name=small => 200 "configure":false
		@team GET /api/rights => 200 "configure":true,"write":true,"read":true,"configure_all":false
		DELETE /api/preview/vhosts/%2F => 400 cannot be deleted
		DELETE /api/preview/queues/%2F/q => 200 500 ready messages will be deleted
		GET /api/queues/%2F/q => 200 "messages":500`)
}

func TestARollbackSendsEachMessageWhereItsPreviewSays(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	s.run(`PUT /api/queues/%2F/again => 201
		PUT /api/queues/%2F/letters => 201
		PUT /api/queues/%2F/short {"arguments": {"x-max-length": 1}} => 201
		PUT /api/queues/%2F/lost {"arguments": {"x-max-deliveries": 1}} => 201
		PUT /api/queues/%2F/kept {"arguments": {"x-max-deliveries": 1, "x-error-queue": "errors"}} => 201
		PUT /api/queues/%2F/dead {"arguments": {"x-max-deliveries": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "letters"}} => 201`)
	_, ch := s.channel("/")
	equal(t, ch.Tx(), nil)
	for _, queue := range []string{"again", "lost", "kept", "dead", "short"} {
		s.send(queue, queue)
		d, _, err := ch.Get(queue, false)
		equal(t, err, nil)
		equal(t, d.Ack(false), nil)
	}
	equal(t, ch.Publish("", "again", false, false, amqp.Publishing{DeliveryMode: 2}), nil)
	equal(t, ch.Publish(core.ControlExchange, "xa.prepare", false, false, amqp.Publishing{Headers: amqp.Table{"xid": "x"}}), nil)
	equal(t, ch.TxCommit(), nil)

	equal(t, len(fetch[api.Preview](s, "POST /api/preview/xa/x/rollback").Messages), 6)
	s.send("short", "newer")
	s.run(`POST /api/preview/xa/x/commit => 200 1 sent message will enter 'again'
		POST /api/preview/xa/x/commit => 200 be acked in 'lost'
		POST /api/preview/xa/x/rollback => 200 be delivered again from 'again'
		POST /api/preview/xa/x/rollback => 200 'lost', since its deliveries are used up, and be dropped for good
		POST /api/preview/xa/x/rollback => 200 'kept', since its deliveries are used up, and go to the error queue 'errors'
		POST /api/preview/xa/x/rollback => 200 'dead', since its deliveries are used up, and go to 'letters' by its dead-letter exchange
		POST /api/preview/xa/x/rollback => 200 'short' will then be too long, so up to 1 message from its head will be dropped for good
		DELETE /api/preview/queues/%2F/lost => 400 prepared transactions
		POST /api/xa/x/rollback => 204`)
	s.until("GET /api/queues/%2F/short", func(a answer) bool { return strings.Contains(a.body, `"maxlen":1`) })
	for queue, want := range map[string]string{"short": "newer", "again": "again", "lost": "", "errors": "kept", "letters": "dead"} {
		equal(t, s.payloads("/api/queues/%2F/"+queue+"/messages"), want)
	}
}

func TestRemovingAUserTellsOfTheQueuesThatGoWithItsConnections(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	s.run(`PUT /api/users/app {"password": "app"} => 201
		PUT /api/permissions/%2F/app {"configure": ".*", "write": ".*", "read": ".*"} => 201
		PUT /api/queues/%2F/short-lived {"auto_delete": true} => 201`)
	s.fill("short-lived", 7)
	_, ch := s.as("app", "app").channel("/")
	must(ch.Consume("short-lived", "", false, false, false, false, nil))
	equal(t, s.foreseen("DELETE /api/users/app", "lose"), 7)
	equal(t, s.foreseen("DELETE /api/permissions/%2F/app", "lose"), 7)
	s.run("DELETE /api/users/app => 204")
	s.until("GET /api/queues/%2F/short-lived", func(a answer) bool { return a.status == 404 })
}

func TestAChangeWithAVersionOverwritesOnlyThatVersion(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	s.run(`PUT /api/users/other {"password": "x"} => 201`)
	for path, body := range map[string]string{
		"/api/vhosts/v":              `{"description": "N"}`,
		"/api/users/u":               `{"password": "N"}`,
		"/api/permissions/%2F/other": `{"configure": "N", "write": "", "read": ""}`,
		"/api/policies/%2F/p":        `{"pattern": "N", "definition": {"max-length": 1}}`,
		"/api/bridges/b":             `{"source": {"destination": "/queue/N"}, "target": {"destination": "/queue/b"}, "started": false}`,
	} {
		put := func(n string) string { return "PUT " + path + " " + strings.ReplaceAll(body, "N", n) }
		s.with("If-None-Match", "*").run(put("1") + " => 201\n" + put("2") + " => 412 exists already")
		s.with("If-Match", s.do("GET "+path).header.Get("ETag")).run(put("2") + " => 204\n" + put("3") + " => 412 changed meanwhile\nDELETE " + path + " => 412")
		s.with("If-Match", s.do("GET "+path).header.Get("ETag")).run("DELETE " + path + " => 204\n" + put("3") + " => 412 deleted meanwhile\nGET " + path + " => 404")
	}
}

func TestOnlyTheConsoleGetsPlainWords(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	s.run(`PUT /api/queues/%2F/q {"arguments": {"x-max-length": -1}} => 400 {value_negative,-1}`)
	for _, arguments := range []string{
		`"x-max-length": -1`, `"x-expires": 0`, `"x-max-priority": 256`, `"x-message-ttl": "1"`, `"x-overflow": 1`, `"x-overflow": "x"`,
		`"x-dead-letter-routing-key": "k"`, `"x-dead-letter-exchange": 1`, `"x-queue-type": "x"`, `"x-queue-type": "stream", "x-max-age": "x"`,
	} {
		got := s.with("X-Requested-With", "cairn-console").do(`PUT /api/queues/%2F/q {"arguments": {` + arguments + `}}`)
		_, reason, _ := strings.Cut(got.body, `"reason":`)
		if got.status != 400 || strings.ContainsAny(reason, `{_\`) || strings.Contains(reason, " arg ") {
			t.Errorf("%s: got %d %s", arguments, got.status, got.body)
		}
	}
}
