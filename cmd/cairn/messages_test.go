package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

const patiently = "--wait=1m"

func numberedLines(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintln(&b, i)
	}
	return b.String()
}

func TestPipedBodiesStayByteExact(t *testing.T) {
	b := startBroker(t, cairn.Config{})
	var everyByte []byte
	for i := range 300_000 {
		everyByte = append(everyByte, byte(i))
	}
	for _, body := range []string{"", "no newline", "\uFEFFa\r\n\n", hostile, string(everyByte)} {
		b.input(body).run("send", "q").is("sent 1 message to q\n")
		b.run("browse", "q", "--body").is(body)
		b.run("receive", "q", patiently).is(body)

		b.input(body).run("send", "q", "-", "--json").has(`"sent": 1`)
		if got := must(parsed[received](b.run("receive", "q", patiently, "--json")).Bytes()); string(got) != body {
			t.Errorf("--json gave %.100q for %.100q", got, body)
		}
	}
	b.try("receive", "q", "--wait=1ms").exits(exit.NoMessage, "--wait").is("")
	b.try("browse", "q", "--body").exits(exit.NoMessage).is("")
}

func TestSendGivesAMessageItsFields(t *testing.T) {
	b := startBroker(t, cairn.Config{STOMP: cairn.STOMPConfig{Dialect: "activemq"}})
	b.run("send", "q", "one", "-H", "region=a=b:\nc", "-H", "n=7", "-H", "x-types=n=long", "--priority", "8", "--ttl", "1h",
		"--content-type", "text/plain", "--correlation-id", "c", "--reply-to", "/queue/r")
	b.run("send", "q", "two", "--transient")
	b.run("send", "q", "later", "--delay", "1h")
	ch := b.channel()
	d, _, err := ch.Get("q", true)
	got := fmt.Sprint(string(d.Body), d.Headers["region"], d.Headers["n"] == int64(7), d.Priority, d.Expiration, d.ContentType, d.CorrelationId, d.ReplyTo, d.DeliveryMode, err)
	if want := fmt.Sprint("one", "a=b:\nc", true, 8, "3600000", "text/plain", "c", "r", amqp.Persistent, nil); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if d, _, _ := ch.Get("q", true); string(d.Body) != "two" || d.DeliveryMode == amqp.Persistent || b.queue("q").Delayed != 1 {
		t.Errorf("then came %+v", d)
	}
	b.try("send", "q", "x", "-H", "destination=/queue/other").exits(exit.Usage, "belongs to STOMP")
	b.try("send", "q", "x", "-H", "region").exits(exit.Usage, "NAME=VALUE")
	b.try("send", "q", "x", "--priority", "high").exits(exit.Failed, "priority")
	b.try("send", "/exchange/missing/key", "x").exits(exit.NotFound, "missing")
}

func TestANameMeansTheSameQueueToEveryCommand(t *testing.T) {
	b := startBroker(t, cairn.Config{})
	for _, name := range []string{"a/b", "a,/queue/b", "100%2F", "a b?c#d", "..", " é", hostileName} {
		b.run("send", name, "body")
		if q := b.queue(name); q.Name != name || q.Ready != 1 {
			t.Errorf("%q became %+v", name, q)
		}
		b.run("receive", name, patiently).is("body")
	}
	b.try("send", "q ", "body").exits(exit.Usage, "white space")
	b.try("purge", "").exits(exit.Usage, "empty")
}

func TestAVhostThatDoesNotExistIsNotTakenForTheDefault(t *testing.T) {
	b := startBroker(t, cairn.Config{Vhosts: []cairn.Vhost{{Name: "shop"}}})
	b.try("send", "q", "body", "--vhost", "shpo").exits(exit.NotFound, "shpo")
	b.run("send", "q", "body", "--vhost", "shop")
	b.try("receive", "q").exits(exit.NotFound)
	b.run("receive", "q", patiently, "--vhost", "shop").is("body")
}

func TestLinesAreSentInOrderAndReceiveTakesOnlyWhatItIsAsked(t *testing.T) {
	b := startBroker(t, cairn.Config{})
	b.input("\uFEFFa\r\n\r\nb\nc\nd").run("send", "q", "--lines").is("sent 4 messages to q\n")
	b.run("receive", "q", "-n", "2", patiently).is("a\nb\n")
	if next := parsed[received](b.run("receive", "q", patiently, "--json")); next.Headers["redelivered"] != "false" {
		t.Errorf("the message after those had been delivered: %+v", next)
	}
	b.run("send", "q", "e", "-H", "n=5")
	b.run("receive", "q", "--selector", "n > 4", patiently).is("e")
	b.try("receive", "q", "--selector", "n >").exits(exit.Failed, "selector")

	lines, got := numberedLines(1500), ""
	b.input(lines).run("send", "q", "--lines").is("sent 1,500 messages to q\n")
	for b.queue("q").Messages > 0 { // on a busy machine one short wait may not be enough
		got += b.run("receive", "q", "--all", "--wait=50ms").out
	}
	if got != "d\n"+lines {
		t.Errorf("received %d bytes of %d", len(got), len(lines)+2)
	}
}

func TestSendSaysHowFarItGot(t *testing.T) {
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "q", Settings: cairn.Settings{"max-length": "3", "overflow": "reject-publish"}}}})
	b.input(numberedLines(10)).try("send", "q", "--lines").exits(exit.Failed, "confirmed the first 3 messages")

	b.in = io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(errors.New("the disk is gone")))
	b.try("send", "other", "--lines").exits(exit.Failed, "the disk is gone", "first 1 message,")
	b.awaitReady("other", 1)
}

// writerFunc is an output that a test controls.
type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) {
	if err := f(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func TestReceiveLosesNothingWhenWritingFails(t *testing.T) {
	// Any ordinary failed delivery would discard these messages.
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "q", Settings: cairn.Settings{"max-deliveries": "1"}}}})
	b.input(numberedLines(5)).run("send", "q", "--lines")
	for _, c := range []struct {
		how        string
		room, left int64
	}{{"--count=1", 0, 5}, {"--count=5", 1, 4}, {"--all", 2, 2}, {"--json", 0, 2}} {
		full := writerFunc(func([]byte) error {
			if c.room--; c.room < 0 {
				return errors.New("no space left")
			}
			return nil
		})
		b.into(full).try("receive", "q", c.how, patiently).exits(exit.Failed, "no space left", "still in its queue")
		b.awaitReady("q", c.left)
	}
	file := must(os.Create(filepath.Join(t.TempDir(), "out")))
	defer file.Close()
	b.into(file).run("receive", "q", "--count=2", patiently)
	if got := string(must(os.ReadFile(file.Name()))); got != "3\n4\n" || b.queue("q").Messages != 0 {
		t.Errorf("the rest was %q", got)
	}
}

func TestAnInterruptedReceiveAcknowledgesWhatItWrote(t *testing.T) {
	b := startBroker(t, cairn.Config{})
	b.input(numberedLines(200)).run("send", "q", "--lines")
	interrupted := b.shell
	ctx, interrupt := context.WithCancel(t.Context())
	interrupted.ctx = ctx
	var written int64
	interrupted.into(writerFunc(func([]byte) error {
		written++
		interrupt()
		return nil
	})).run("receive", "q", "--follow")
	b.awaitReady("q", 200-written)
	b.run("receive", "q", patiently).is(fmt.Sprint(written))
}

func TestAnOperatorFindsReadsAndReplaysFailedMessages(t *testing.T) {
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{oneTry("orders", "failed")}})
	for _, region := range []string{"eu", "us", "test"} {
		b.run("send", "orders", `{"to": "`+region+`"}`, "-H", "region="+region)
		b.failNext("orders", "BadAddress")
	}
	b.awaitReady("failed", 3)
	b.run("status").has("Cairn "+cairn.Version, "3 ready", "failed 3 0 0 0", "error queue")
	b.run("browse", "failed").has(`orders BadAddress {"to": "eu"}`)
	b.run("browse", "failed", "--full", "-s", "region = 'us'").has("header region us", "failed in orders", `{"to": "us"}`).lacks(`"eu"`)

	first := parsed[api.Messages](b.run("browse", "failed", "--json", "--limit", "1"))
	rest := parsed[api.Messages](b.run("browse", "failed", "--json", "--after", first.Next))
	if len(first.Messages) != 1 || len(rest.Messages) != 2 || rest.Next != "" {
		t.Fatalf("the pages were %+v and %+v", first, rest)
	}
	b.run("replay", "failed", "--dry-run").is("would move 3 messages from failed\n")
	b.run("replay", "failed", "--id", rest.Messages[0].ID).is("moved 1 message\n")
	b.try("replay", "failed", "--id", rest.Messages[0].ID).exits(exit.NotFound, "cairn browse")
	b.run("purge", "failed", "--selector", "region = 'test'").is("deleted 1 message\n")
	b.run("replay", "failed", "--json").has(`"moved": 1`)
	b.run("receive", "orders", "-n", "2", patiently).is(`{"to": "us"}` + "\n" + `{"to": "eu"}` + "\n")
	b.run("browse", "failed").exits(exit.OK, "No messages").is("")
}

func TestReplayFailsIfAMessageStaysBehind(t *testing.T) {
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "new"}}})
	b.run("send", "old", "body")
	b.try("replay", "old").exits(exit.Failed, "1 message stayed in old", "has not failed")
	b.try("replay", "old", "--to", "missing").exits(exit.NotFound)
	b.run("replay", "old", "--to", "new")
	b.awaitReady("new", 1)
}

func TestPurgeDeletesNothingByAccident(t *testing.T) {
	b := startBroker(t, cairn.Config{})
	b.input(numberedLines(1100)).run("send", "q", "--lines")
	b.run("send", "q", "later", "--delay", "1h")
	b.try("purge", "q", "--selector", "").exits(exit.Usage, "--selector is empty")
	b.try("purge", "q", "--id", "x' OR 1 = 1 OR JMSType = '").exits(exit.NotFound)
	b.try("purge", "q", "--selector", "n >").exits(exit.Failed, "selector")
	b.run("purge", "q", "--dry-run").is("would delete 1,101 messages from q\n")
	if all := parsed[api.Messages](b.run("browse", "q", "--json", "--limit", "5000")); len(all.Messages) != 1101 {
		t.Errorf("browse shows %d messages", len(all.Messages))
	}
	b.run("purge", "q", "--json").has(`"deleted": 1101`)
}

func TestReceiveShowsTheIDOfAMovedMessageAsBrowseDoes(t *testing.T) {
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "old"}, {Name: "new"}}})
	b.run("send", "old", "body")
	b.run("replay", "old", "--to", "new")
	id := parsed[struct{ Messages []struct{ ID string } }](b.run("browse", "new", "--json")).Messages[0].ID
	b.run("receive", "new", "--json", patiently).has(`"` + id + `"`)
}
