package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/migrate"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// move is a Cairn that stands in for RabbitMQ, and the one that it moves to.
type move struct {
	t        *testing.T
	old, new testBroker
	from, to *amqp.Channel
}

func startMove(t *testing.T) move {
	t.Parallel()
	m := move{t: t, old: startBroker(t, cairn.Config{}), new: startBroker(t, cairn.Config{})}
	m.from, m.to = m.old.channel(), m.new.channel()
	return m
}

func (m move) args(flags ...string) []string {
	return append([]string{"migrate", "--from", "http://guest:guest@" + m.old.HTTPAddr()}, flags...)
}

func (m move) migrate(flags ...string) result { return m.new.try(m.args(flags...)...) }

func (m move) declare(queue string, args amqp.Table) {
	must(m.from.QueueDeclare(queue, true, false, false, false, args))
}

func publishAll(t *testing.T, b testBroker, exchange, key string, messages ...amqp.Publishing) {
	t.Helper()
	ch := b.channel()
	check(t, ch.Tx())
	for _, message := range messages {
		check(t, ch.Publish(exchange, key, false, false, message))
	}
	check(t, ch.TxCommit())
}

// fill sends the numbers from first to last.
func fill(t *testing.T, b testBroker, queue string, first, last int) {
	t.Helper()
	var messages []amqp.Publishing
	for n := first; n <= last; n++ {
		messages = append(messages, amqp.Publishing{Body: []byte(strconv.Itoa(n)), DeliveryMode: amqp.Persistent})
	}
	publishAll(t, b, "", queue, messages...)
}

// wantNumbers empties a queue, which must hold just the numbers from first to last.
func wantNumbers(t *testing.T, ch *amqp.Channel, queue string, first, last int) {
	t.Helper()
	for n := first; ; n++ {
		d, ok, err := ch.Get(queue, true)
		if check(t, err); ok != (n <= last) || ok && string(d.Body) != strconv.Itoa(n) {
			t.Fatalf("%s gave %q in place of number %d, of %d to %d", queue, d.Body, n, first, last)
		} else if !ok {
			return
		}
	}
}

func getOne(t *testing.T, ch *amqp.Channel, queue string) amqp.Delivery {
	t.Helper()
	d, ok, err := ch.Get(queue, false)
	if !ok {
		t.Fatalf("%s has no message: %v", queue, err)
	}
	return d
}

func (m move) wantNoBridges() {
	m.t.Helper()
	if bridges := parsed[[]api.Bridge](m.new.run("bridge", "--json")); len(bridges) > 0 {
		m.t.Errorf("bridges are left: %+v", bridges)
	}
}

func TestMigrateMovesEveryVhostAndCanBeRunAgain(t *testing.T) {
	m := startMove(t)
	const vhost, odd = "eu/west@1", "a/b,%2F /queue/c"
	m.old.input(`{"vhosts": [{"name": "`+vhost+`"}], "queues": [{"vhost": "`+vhost+`", "name": "orders"}], "permissions":
		[{"user": "guest", "vhost": "`+vhost+`", "configure": ".*", "write": ".*", "read": ".*"}]}`).run("definitions", "import", "-")
	m.old.run("send", "--vhost", vhost, "orders", "elsewhere")
	for _, queue := range []string{"orders", odd, hostileName, "empty"} {
		m.declare(queue, nil)
	}
	fill(t, m.old, "orders", 1, 700)
	fill(t, m.old, odd, 1, 2)
	fill(t, m.old, hostileName, 1, 1)

	m.migrate("--dry-run").exits(exit.OK, "nothing has changed").has("Backlog: 704 messages", "/ orders classic 700 exactly once", "stands in the way\n Nothing")
	if m.new.try("queues", "orders").exits(exit.NotFound); m.old.queue("orders").Ready != 700 {
		t.Fatal("a dry run has taken messages")
	}
	r := m.migrate().exits(exit.OK).has("/ orders 700 0 0 700\n", vhost+" orders 1 0 0 1\n", "/ empty 0 0 0 0\n", "Everything was carried").lacks("guest:guest")
	if !isPlainText(r.out) {
		t.Errorf("it printed %q", r.out)
	}
	fill(t, m.old, "orders", 701, 710)
	counts := parsed[migrateOutput](m.migrate("--json").exits(exit.OK)).Result.Queues
	if want := (migrate.Counts{Vhost: "/", Name: "orders", OldBefore: 10, CairnBefore: 700, CairnNow: 710, Carried: true}); !slices.Contains(counts, want) {
		t.Errorf("the counts are %+v", counts)
	}
	wantNumbers(t, m.to, "orders", 1, 710)
	wantNumbers(t, m.to, odd, 1, 2)
	m.wantNoBridges()
}

func TestAMigratedMessageIsAsItWas(t *testing.T) {
	m := startMove(t)
	for _, queue := range []string{"orders", "copies"} {
		m.declare(queue, nil)
		check(t, m.from.QueueBind(queue, queue+".new", "amq.direct", false, nil))
	}
	publishAll(t, m.old, "amq.direct", "orders.new", amqp.Publishing{
		Headers: amqp.Table{"CC": []any{"copies.new", "copies"}, "n": int16(7)}, UserId: "guest", Expiration: "3600000", Priority: 3, MessageId: "m", DeliveryMode: amqp.Persistent,
	})
	m.migrate().exits(exit.OK).has("/ copies 1 0 0 1\n")
	d := getOne(t, m.to, "orders")
	left := must(strconv.Atoi(d.Expiration))
	if got := fmt.Sprintln(d.Exchange, d.RoutingKey, d.UserId, d.Priority, d.MessageId, d.Headers); left >= 3600000 || left < 3000000 ||
		got != "amq.direct orders.new guest 3 m map[CC:[copies.new copies] n:7]\n" {
		t.Errorf("it has %d ms left, and is %s", left, got)
	}
}

func TestAMigratedDeadLetterCanBeReplayed(t *testing.T) {
	m := startMove(t)
	m.declare("failed", nil)
	m.declare("orders", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed"})
	check(t, m.from.QueueBind("orders", "order.*", "amq.topic", false, nil))
	publishAll(t, m.old, "amq.topic", "order.paid", amqp.Publishing{})
	check(t, getOne(t, m.from, "orders").Reject(false))
	m.old.awaitReady("failed", 1)
	m.migrate().exits(exit.OK)
	m.new.run("replay", "failed", "--yes").has("moved 1 message")
	d := getOne(t, m.to, "orders")
	if check(t, d.Reject(false)); d.Exchange != "amq.topic" || d.RoutingKey != "order.paid" {
		t.Errorf("it came back through %q as %q", d.Exchange, d.RoutingKey)
	}
	m.new.awaitReady("failed", 1)
	if deaths := getOne(t, m.to, "failed").Headers["x-death"].([]any); len(deaths) != 1 || deaths[0].(amqp.Table)["count"] != int64(2) {
		t.Errorf("its history is %v", deaths)
	}
}

// An application that retries by publishing again copies x-death with the other headers.
func TestACopiedDeathDoesNotMakeAMigratedMessageACycle(t *testing.T) {
	m := startMove(t)
	m.declare("next", nil)
	m.declare("wait", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "next"})
	death := amqp.Table{"queue": "next", "reason": "expired", "count": int64(1), "exchange": "", "routing-keys": []any{"next"}}
	publishAll(t, m.old, "", "wait", amqp.Publishing{Headers: amqp.Table{"x-death": []any{death}}})
	m.migrate().exits(exit.OK)
	m.new.run("policy", "set", "now", "^wait$", "message-ttl=0")
	m.new.awaitReady("next", 1)
}

func TestAMigrationPushesNothingOutOfAFullQueue(t *testing.T) {
	m := startMove(t)
	limit := amqp.Table{"x-max-length": 10}
	m.declare("recent", limit)
	must(m.to.QueueDeclare("recent", true, false, false, false, limit))
	fill(t, m.new, "recent", 1, 4)
	fill(t, m.old, "recent", 5, 14)
	m.migrate("--timeout", "1s").exits(exit.Failed, "1 queue could not be carried").has("goes behind them", "NOT CARRIED", "is full")
	m.wantNoBridges()
	here := int(m.new.queue("recent").Ready)
	wantNumbers(t, m.to, "recent", 1, here)
	m.migrate().exits(exit.OK)
	wantNumbers(t, m.to, "recent", here+1, 14)
}

func TestAStreamIsMigratedOnce(t *testing.T) {
	m := startMove(t)
	stream := amqp.Table{"x-queue-type": "stream", "x-max-length-bytes": 1 << 20}
	wantStream := func(first, last int) {
		t.Helper()
		m.migrate().exits(exit.OK)
		ch := m.new.channel()
		check(t, ch.Qos(1000, 0, false))
		deliveries := must(ch.Consume("log", "", false, false, false, false, amqp.Table{"x-stream-offset": "first"}))
		if held := m.new.queue("log").Messages; int(held) != last+1-first {
			t.Fatalf("the stream has %d messages, and not %d to %d", held, first, last)
		}
		for n := first; n <= last; n++ {
			if d := <-deliveries; string(d.Body) != strconv.Itoa(n) || d.Headers["x-original-stream-offset"] == nil {
				t.Fatalf("in place of %d it has %q, with %v", n, d.Body, d.Headers)
			}
		}
	}
	m.declare("log", stream)
	fill(t, m.old, "log", 1, 500)
	wantStream(1, 500)
	wantStream(1, 500)
	fill(t, m.old, "log", 501, 510)
	wantStream(1, 510)

	must(m.to.QueueDelete("log", false, false, false))
	wantStream(1, 510)

	must(m.from.QueueDelete("log", false, false, false))
	m.declare("log", stream)
	fill(t, m.old, "log", 511, 1000)
	m.migrate("--timeout", "200ms").exits(exit.Failed).has("NOT CARRIED") // it has nothing at the bookmark yet
	fill(t, m.old, "log", 1001, 1030)
	m.migrate().exits(exit.OK)
	if held := m.new.queue("log").Messages; held != 1030 {
		t.Errorf("it has %d messages of two streams", held)
	}
}

func TestAMigrationFailsWhileAConsumerHoldsMessages(t *testing.T) {
	m := startMove(t)
	m.declare("orders", nil)
	fill(t, m.old, "orders", 1, 3)
	check(t, m.from.Qos(1, 0, false))
	<-must(m.from.Consume("orders", "", false, false, false, false, nil))
	m.migrate("--timeout", "300ms").exits(exit.Failed).has("It has consumers", "NOT CARRIED").lacks("Everything was carried")
	check(t, m.from.Close())
	m.migrate().exits(exit.OK)
	m.new.awaitReady("orders", 3)
}

func TestWhatCannotBeCarriedStopsAMigrationUnlessItIsForced(t *testing.T) {
	for cause, prepare := range map[string]func(move){
		"exclusive to a connection": func(m move) {
			must(m.from.QueueDeclare("replies", false, false, true, false, nil))
			fill(m.t, m.old, "replies", 1, 1)
		},
		"inequivalent arg": func(m move) {
			m.declare("other", amqp.Table{"x-message-ttl": 60000})
			must(m.to.QueueDeclare("other", true, false, false, false, nil))
		},
		"lacks the permission": func(m move) {
			m.old.input(`{"vhosts": [{"name": "closed"}], "queues": [{"vhost": "closed", "name": "q"}], "permissions":
				[{"user": "guest", "vhost": "closed", "configure": "", "write": ".*", "read": ""}]}`).run("definitions", "import", "-")
			m.old.run("send", "--vhost", "closed", "/amq/queue/q", "unread")
		},
	} {
		t.Run(cause, func(t *testing.T) {
			m := startMove(t)
			m.declare("orders", nil)
			fill(t, m.old, "orders", 1, 2)
			prepare(m)
			for _, flags := range [][]string{{"--dry-run"}, nil} {
				if _, blockers, _ := strings.Cut(m.migrate(flags...).exits(exit.Failed, "--force").out, "stands in the way"); !strings.Contains(blockers, cause) {
					t.Errorf("in the way: %s", blockers)
				}
			}
			m.new.try("queues", "orders").exits(exit.NotFound)
			m.migrate("--force").exits(exit.Failed, "could not be carried")
			wantNumbers(t, m.to, "orders", 1, 2)
		})
	}
}

func TestAnAutoDeleteQueueOutlivesAnUnfinishedMigration(t *testing.T) {
	m := startMove(t)
	limit := amqp.Table{"x-max-length": 500}
	for _, ch := range []*amqp.Channel{m.from, m.to} {
		must(ch.QueueDeclare("brief", true, true, false, false, limit))
	}
	fill(t, m.new, "brief", 1, 500)
	fill(t, m.old, "brief", 1, 450)
	m.migrate("--timeout", "300ms").exits(exit.Failed).has("450 may repeat after a failure", "/ brief 450 450 500 500")
	must(m.to.QueuePurge("brief", false))
	m.migrate().exits(exit.OK)
	wantNumbers(t, m.to, "brief", 1, 450)
}

func TestAnInterruptedMigrationDeletesItsBridges(t *testing.T) {
	m := startMove(t)
	m.declare("orders", amqp.Table{"x-single-active-consumer": true})
	check(t, m.from.Qos(1, 0, false))
	must(m.from.Consume("orders", "", false, false, false, false, nil))
	fill(t, m.old, "orders", 1, 3)
	interrupted, ended := m.new.shell, make(chan result)
	ctx, interrupt := context.WithCancel(t.Context())
	interrupted.ctx = ctx
	go func() { ended <- interrupted.try(m.args("--timeout", "1h")...) }()
	eventually(t, func() bool { return m.old.queue("orders").Consumers == 2 })
	interrupt()
	(<-ended).exits(exit.Interrupted, "run the command again")
	m.wantNoBridges()
}

func TestAMigrationDoesNotShutOutItsOwnUser(t *testing.T) {
	m := startMove(t)
	user := func(name, password, tags string) string {
		return fmt.Sprintf(`{"name": %q, "password": %q, "tags": %q}`, name, password, tags)
	}
	m.old.input(`{"users": [`+user("ops", "old", "")+`,`+user("app", "kept", "management")+`]}`).run("definitions", "import", "-")
	m.new.input(`{"users": [`+user("ops", "new", "administrator")+`]}`).run("definitions", "import", "-")
	for range 2 {
		m.new.as("ops:new").run(m.args()...).has("ops (users)", "keeps the password")
	}
	m.new.as("app:kept").run("queues")
	m.migrate().exits(exit.OK).lacks("keeps the password") // guest has the same one at both ends
}

func TestAConfiguredAdministratorMigratesItsNamesake(t *testing.T) {
	t.Parallel()
	admin := cairn.Config{Users: []cairn.User{{Name: "admin", Password: "secret", Tags: []string{"administrator"}}}}
	old, here := startBroker(t, cairn.Config{}), startBroker(t, admin)
	old.input("other\n").run("user", "add", "admin", "--tags", "administrator")
	old.run("user", "grant", "admin")
	old.run("send", "orders", "one")
	here.as("admin:secret").run("migrate", "--from", "http://admin:other@"+old.HTTPAddr()).has("Everything was carried")
	here.as("admin:secret").run("receive", "orders").is("one")
}

func TestAQueueThatTheOldBrokerNamedIsMigrated(t *testing.T) {
	m := startMove(t)
	name := must(m.from.QueueDeclare("", true, false, false, false, nil)).Name
	fill(t, m.old, name, 1, 2)
	m.migrate().exits(exit.OK)
	wantNumbers(t, m.to, name, 1, 2)
}

func TestMigrateNamesAWrongAddress(t *testing.T) {
	m := startMove(t)
	m.declare("orders", nil)
	fill(t, m.old, "orders", 1, 1)
	from := func(url string) result { return m.new.try("migrate", "--from", url).lacks("secret") }
	m.new.try("migrate").exits(exit.Usage, "--from is missing")
	from("amqp://guest:secret@"+m.old.AMQPAddr()).exits(exit.Usage, "management address")
	from("http://guest:secret/@"+m.old.HTTPAddr()).exits(exit.Usage, "percent-encoded")
	from("http://guest:secret@"+m.old.HTTPAddr()).exits(exit.Refused, "administrator")
	from("http://"+m.new.HTTPAddr()).exits(exit.Usage, "both name")
	m.old.try("migrate", "--from", "http://"+strings.Replace(m.old.HTTPAddr(), "127.0.0.1", "localhost", 1)).exits(exit.Failed).has("this broker's own queue")
	m.migrate("--from-amqp", "amqp://guest:secret@"+m.old.AMQPAddr()).lacks("secret").exits(exit.Refused, "--from-amqp")
	m.migrate("--from-amqp", m.new.AMQPAddr()).exits(exit.Failed).has("cannot be reached")
	m.migrate("--from-amqp", m.old.AMQPAddr()).exits(exit.OK)
	wantNumbers(t, m.to, "orders", 1, 1)
}
