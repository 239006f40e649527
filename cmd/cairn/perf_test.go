package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/cmd/cairn/internal/perf"
)

// perfTarget is an embedded broker for `cairn perf` to load.
type perfTarget struct{ *cairn.Broker }

func startPerfTarget(t *testing.T) perfTarget {
	t.Helper()
	return startPerfTargetWith(t, cairn.TLSConfig{})
}

func startPerfTargetWith(t *testing.T, secure cairn.TLSConfig) perfTarget {
	t.Helper()
	b, err := cairn.Start(cairn.Config{
		DataDir: "data", FS: vfs.NewMem(), AMQPAddr: "127.0.0.1:0", STOMPAddr: "127.0.0.1:0",
		TLS: secure, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return perfTarget{b}
}

// text runs a command line, whose first word is the workload.
func (b perfTarget) text(t *testing.T, line string) (string, error) {
	url := "amqp://" + b.AMQPAddr()
	if strings.HasPrefix(line, "stomp-") {
		url = "stomp://" + b.STOMPAddr()
	}
	var out bytes.Buffer
	cmd := rootCommand()
	cmd.SetArgs(append([]string{"perf", "--url", url, "--timeout", "1m"}, strings.Fields(line)...))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func (b perfTarget) result(t *testing.T, line string) (r perf.Result, err error) {
	t.Helper()
	out, err := b.text(t, line+" --json")
	if jsonErr := json.Unmarshal([]byte(out), &r); jsonErr != nil {
		t.Fatalf("%s: no result in %q: %v", line, out, errors.Join(err, jsonErr))
	}
	return r, err
}

func (b perfTarget) hasQueue(t *testing.T, name string) bool {
	t.Helper()
	conn, err := amqp.Dial("amqp://" + b.AMQPAddr())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		t.Fatal(err)
	}
	_, err = ch.QueueDeclarePassive(name, true, false, false, false, nil)
	return err == nil
}

func TestPerfVerifiesEveryWorkloadAndRemovesItsQueues(t *testing.T) {
	b := startPerfTarget(t)
	for _, w := range perf.Workloads() {
		t.Run(w.Name, func(t *testing.T) {
			line, want := w.Name+" --count 300 --label "+w.Name, perf.Tally{Sent: 300, Verified: 300}
			switch w.Shape {
			case perf.Idle:
				line += " --consumers 20 --duration 1ms"
			case perf.Fanout:
				want.Verified *= 10
			}
			r, err := b.result(t, line)
			if err != nil || r.Tally != want || r.Rate <= 0 || (r.Latency != nil) != (w.Rate > 0) {
				t.Fatalf("got %+v and error %v, want %+v", r, err, want)
			}
			// Over STOMP the queue stays until it expires.
			if left := b.hasQueue(t, "perf."+w.Name+".0"); left != w.STOMP {
				t.Errorf("the queue exists afterwards: %t", left)
			}
		})
	}
}

func TestPerfFlagsReshapeAWorkload(t *testing.T) {
	b := startPerfTarget(t)
	for line, want := range map[string]string{
		"transient --count 25000":                                                   "verified 25,000 deliveries",
		"transient --duration 20ms":                                                 "none lost",
		"durable --count 5 --size 600000":                                           "verified 5 deliveries",
		"stomp-durable --count 5 --size 600000":                                     "verified 5 deliveries",
		"durable --count 500 --queues 11 --publishers 3 --consumers 2 --prefetch 1": "verified 500 deliveries",
		"durable --count 500 --priorities 10 --arg x-max-priority=9":                "verified 500 deliveries",
		"durable --count 500 --header x-dedup-id={seq} --header n=7 --selector n>5": "verified 500 deliveries",
		"backlog --count 500 --persistent=false --queue-type classic":               "drained/s",
	} {
		if out, err := b.text(t, line); err != nil || !strings.Contains(out, want) {
			t.Errorf("%s: got %q and error %v, want %q", line, out, err, want)
		}
	}
}

func TestPerfFailsOnALostMessage(t *testing.T) {
	b := startPerfTarget(t)
	// The queue has room for nine of the ten.
	r, err := b.result(t, "backlog --count 10 --arg x-max-length=9 --label lossy --timeout 1s")
	if r.Lost == 0 || err == nil || !strings.Contains(err.Error(), "never arrived") {
		t.Errorf("got %+v and error %v", r.Tally, err)
	}
	if b.hasQueue(t, "perf.lossy.0") {
		t.Error("a failed run left its queue")
	}
}

func TestPerfFailsOnARepeatedMessage(t *testing.T) {
	b := startPerfTarget(t)
	// Two fills leave the messages 0, 1, 0, 1, 2.
	for _, count := range []string{"2", "3"} {
		if _, err := b.result(t, "backlog --label twice --phase fill --count "+count); err != nil {
			t.Fatal(err)
		}
	}
	r, err := b.result(t, "backlog --label twice --phase drain --count 3")
	if want := (perf.Tally{Sent: 3, Verified: 3, Repeated: 2}); r.Tally != want || err == nil {
		t.Errorf("got %+v and error %v, want %+v and an error", r.Tally, err, want)
	}
}

func TestPerfSaysWhyItCannotRun(t *testing.T) {
	b := startPerfTarget(t)
	for line, want := range map[string]string{
		"nope":                     "choose one of transient, durable",
		"durable --size 7":         "the size is 7",
		"durable --count 0":        "no end",
		"durable --header novalue": "NAME=VALUE",
		"durable --phase fill":     "only backlog has phases",
		"backlog --phase drain":    "a label",
		"durable --url http://user:secret@127.0.0.1":                             "must look like amqp://",
		"tx --url stomp://" + b.STOMPAddr():                                      "needs an amqp:// URL",
		"batch --url stomp://" + b.STOMPAddr():                                   "batches need",
		"durable --consume-url nats://" + b.STOMPAddr():                          "cannot be paired",
		"durable --priorities 2 --url nats://" + b.STOMPAddr():                   "no priorities",
		"batch --publishers 101":                                                 "the size of a batch is 100",
		"durable --queue-type quorum --url openwire://" + b.STOMPAddr():          "use a policy",
		"durable --url amqp://guest:x@" + b.AMQPAddr():                           "ACCESS_REFUSED",
		"durable --arg x-message-ttl=soon":                                       "x-message-ttl",
		"stomp-durable --selector n>":                                            "the broker sent ERROR",
		"backlog --count 9 --arg x-max-length=1 --arg x-overflow=reject-publish": "refused a message",
	} {
		if _, err := b.text(t, line); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestPerfGoesThroughTopicsAndAcrossProtocols(t *testing.T) {
	b := startPerfTarget(t)
	for _, line := range []string{
		"durable --bindings 1500 --queues 2 --multiplex",
		"durable --consume-url stomp://" + b.STOMPAddr(),
		"stomp-durable --consume-url amqp://" + b.AMQPAddr(),
	} {
		if r, err := b.result(t, line+" --count 2000 --size 16"); err != nil || r.Verified != 2000 {
			t.Errorf("%s: verified %d: %v", line, r.Verified, err)
		}
	}
}

func TestPerfSpeaksOpenWireAndAMQP10(t *testing.T) {
	b := startPerfTarget(t)
	openWire, amqp10 := "openwire://"+b.STOMPAddr(), "amqp10://"+b.AMQPAddr()
	for url, lines := range map[string][]string{
		openWire: {"batch --count 250 --publishers 2", "durable --count 300 --consume-url " + amqp10},
		amqp10:   {"durable --count 300 --queue-type quorum --consume-url " + openWire},
	} {
		for _, line := range append(lines,
			"transient --count 25000", "durable --count 3000", "sync --count 300", "latency --count 50", "durable --count 5 --size 600000",
			"durable --count 500 --queues 3 --publishers 2 --priorities 10 --prefetch 1 --header x-dedup-id={seq} --header n=7 --selector n>5",
		) {
			if r, err := b.result(t, line+" --label jms --url "+url); err != nil || r.Verified == 0 || b.hasQueue(t, "perf.jms.0") {
				t.Errorf("%s at %s: verified %d, or left its queue: %v", line, url, r.Verified, err)
			}
		}
		for line, want := range map[string]string{
			"--selector n>": "selector",
			"--consume-url " + strings.Replace(url, "//", "//guest:x@", 1): "cannot log in",
		} {
			if _, err := b.text(t, "durable --url "+url+" "+line); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s at %s: got %v, want %q", line, url, err, want)
			}
		}
	}
}

func TestPerfSpeaksEveryProtocolOverTLS(t *testing.T) {
	cert := selfSigned(t, "broker")
	b := startPerfTargetWith(t, cairn.TLSConfig{AMQPAddr: "127.0.0.1:0", STOMPAddr: "127.0.0.1:0", CertFile: cert, KeyFile: cert})
	amqps := "amqps://" + b.AMQPSAddr()
	for _, url := range []string{amqps, "amqp10s://" + b.AMQPSAddr(), "stomps://" + b.STOMPSAddr(), "openwires://" + b.STOMPSAddr(), "ssl://" + b.STOMPSAddr()} {
		if r, err := b.result(t, "durable --count 300 --ca "+cert+" --url "+url); err != nil || r.Verified != 300 {
			t.Errorf("%s: verified %d: %v", url, r.Verified, err)
		}
	}
	for flags, want := range map[string]string{
		"--url " + amqps: "give --ca the authority",
		"--url " + amqps + " --ca " + cert + ".gone":                   "cannot read --ca",
		"--url " + amqps + " --ca " + tempFile(t, "empty.pem", "text"): "holds no PEM certificate",
		"--url amqps://" + b.AMQPAddr():                                "the broker's TLS port",
	} {
		if _, err := b.text(t, "durable "+flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}
