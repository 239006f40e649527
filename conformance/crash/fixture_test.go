package crash

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/crash/internal/workload"
	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/persist/engine"
)

// The fixture is a data folder as a power cut left it, with tables, a blob file
// and a log. Every later version must open it. Once its format is released it is
// never written again: a new format gets a new folder beside it.
var writeFixture = flag.Bool("write-fixture", false, "write the fixture of the current storage format again")

const (
	fixture     = "testdata/format-1"
	fixtureTime = fixture + ".time" // when it was written
)

var (
	orders, twin, timed = client.Queue("orders"), client.Queue("twin"), client.Queue("timed")
	held, full, stuck   = client.Queue("held"), client.Queue("full"), client.Queue("stuck")

	shared, large = workload.Body("shared", 2000), workload.Body("large", 70_000)
	rich          = client.Message{
		Body: "rich", Priority: 9, CorrelationID: "c", TTL: 24 * time.Hour,
		Headers: client.Table{"JMSXGroupID": "g", "x-dedup-id": "once"}, Typed: client.Table{"n": int64(7)},
	}
	definitions = []struct{ path, put, shows string }{
		{"vhosts/other", `{}`, `"other"`},
		{"users/ann", `{"password": "secret", "tags": "monitoring"}`, `"monitoring"`},
		{"permissions/other/ann", `{"configure": "^a", "write": "^b", "read": "^c"}`, `"^b"`},
		{"policies/other/short", `{"pattern": "^short", "definition": {"max-length": 77}}`, `77`},
		{"bridges/idle", `{"source": {"destination": "/queue/from"}, "target": {"destination": "/queue/to"}, "started": false}`, `"/queue/to"`},
		{"exchanges/%2F/events", `{"type": "topic"}`, `"topic"`},
	}
)

// visit is a test at a running broker.
type visit struct {
	trial
	endpoint client.Endpoint
}

func (v visit) connect(p client.Protocol) *client.Client {
	c, err := client.Dial(v.T, p, v.endpoint)
	v.must(err)
	return c
}

func verb(c *client.Client, name, header, value string) error {
	return c.TryPublish(client.Exchange("cairn.control", name), client.Message{Headers: client.Table{header: value}})
}

func (v visit) bridge(body string) {
	c := v.connect(client.STOMP)
	v.must(verb(c, "bridge.open", core.BridgeHeader, "inbound"))
	c.Begin()
	c.Publish(twin, client.Message{Body: body, Headers: client.Table{message.BridgeMessageID: "source-1"}})
	c.Commit()
}

func (t trial) request(b *cairn.Broker, method, path, body string) string {
	r, err := http.NewRequestWithContext(t.Context(), method, "http://"+b.HTTPAddr()+"/api/"+path, strings.NewReader(body))
	t.must(err)
	r.SetBasicAuth("guest", "guest")
	r.Header.Set("Content-Type", "application/json")
	answer, err := http.DefaultClient.Do(r)
	t.must(err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if t.must(err); answer.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s %s", method, path, answer.Status, text)
	}
	return string(text)
}

func (t trial) startOn(disk vfs.FS, dir string) (*cairn.Broker, visit) {
	const anyPort = "127.0.0.1:0"
	b, err := cairn.Start(cairn.Config{DataDir: dir, FS: disk, AMQPAddr: anyPort, STOMPAddr: anyPort, HTTPAddr: anyPort,
		MemoryBudget: 1}) // so that transient messages are stored too
	t.must(err)
	t.Cleanup(func() { t.must(b.Close()) })
	return b, visit{t, endpoint(b.AMQPAddr(), b.STOMPAddr())}
}

func (t trial) writeFixture() {
	t.must(errors.Join(os.RemoveAll(fixture), os.MkdirAll(fixture, 0o750)))
	disk := vfs.NewCrashableMem()
	b, v := t.startOn(disk, dataDir)
	for _, d := range definitions {
		t.request(b, http.MethodPut, d.path, d.put)
	}
	c := v.connect(client.STOMP)
	for name, settings := range map[string]client.Table{
		"orders": nil, "twin": nil, "timed": nil, "held": nil, "doomed": nil,
		"full": {"x-max-length": 1, "x-overflow": "reject-publish"},
	} {
		t.must(c.TryDeclare(name, settings))
	}
	t.must(c.TryDeclare("stuck", client.Table{"x-error-queue": "full"}))
	for _, queue := range []string{"orders", "twin", "doomed"} {
		t.request(b, http.MethodPost, "bindings/%2F/e/events/q/"+queue, `{"routing_key": "a.#", "arguments": {"x-selector": "n IS NULL"}}`)
	}
	c.Send(orders, "acked", "failed once", large)
	c.Send(client.Exchange("events", "a.b"), shared)
	t.must(b.Close()) // so far in tables, and the rest in the log

	b, v = t.startOn(disk, dataDir)
	c = v.connect(client.STOMP)
	s := c.Subscribe(orders, client.Options{Prefetch: 2})
	taken := s.ExpectAll("acked", "failed once")
	s.Requeue(taken[1])
	s.ExpectCount("failed once", 2)
	s.Ack(taken[0])
	c.Publish(timed, rich, client.Message{Body: "expires", TTL: time.Hour}, client.Message{Body: "transient", Mode: client.Transient},
		client.Message{Body: "delayed", Headers: client.Table{"x-delay": time.Hour.Milliseconds()}})
	c.Send(full, "filler")
	c.Send(stuck, "rejected")
	c.Reject(c.Subscribe(stuck, client.Options{}).Next())
	v.bridge("bridged")
	c.Send(held, "input")
	for _, xid := range []string{"committed", "prepared"} {
		c.Begin()
		if c.Send(twin, xid); xid == "prepared" {
			c.Ack(c.Subscribe(held, client.Options{}).Next())
		}
		t.must(verb(c, "xa.prepare", "xid", xid))
		c.Commit()
	}
	t.must(errors.Join(verb(c, "xa.commit", "xid", "committed"), verb(c, "xa.rollback", "xid", "rolled back")))
	c.Send(client.Exchange("events", "a.b"), "to three queues")
	t.request(b, http.MethodDelete, "queues/%2F/doomed", "")
	_, err := vfs.Clone(disk.CrashClone(vfs.CrashCloneCfg{}), vfs.Default, dataDir, fixture)
	t.must(err)
	t.must(os.WriteFile(fixtureTime, []byte(time.Now().UTC().Format(time.RFC3339)), 0o600))
}

func (t trial) copyOfFixture() vfs.FS {
	disk := vfs.NewMem()
	_, err := vfs.Clone(vfs.Default, disk, filepath.FromSlash(fixture), dataDir)
	t.must(err)
	return disk
}

func TestTheFixtureOfFormat1Opens(t *testing.T) {
	if *writeFixture {
		t.Run("write", func(t *testing.T) { newTrial(t, 0).writeFixture() })
	}
	t.Run("it has every kind of record", func(t *testing.T) { newTrial(t, 0).wantEveryKind() })
	t.Run("a check finds it whole", func(t *testing.T) {
		report, err := core.Folder{Dir: dataDir, FS: newTrial(t, 0).copyOfFixture()}.Check()
		if err != nil || len(report.Problems) > 0 {
			t.Fatal(report.Problems, err)
		}
	})
	t.Run("definitions", func(t *testing.T) {
		trial := newTrial(t, 0)
		b, v := trial.startOn(trial.copyOfFixture(), dataDir)
		for _, d := range definitions {
			if got := trial.request(b, http.MethodGet, d.path, ""); !strings.Contains(got, d.shows) {
				t.Errorf("%s is %s", d.path, got)
			}
		}
		v.endpoint.User, v.endpoint.Password, v.endpoint.Vhost = "ann", "secret", "other"
		v.connect(client.AMQP)
	})
	t.Run("messages", func(t *testing.T) {
		trial := newTrial(t, 0)
		trial.visitFixture(time.Minute).wantMessages()
		v := trial.visitFixture(2 * time.Hour)
		v.connect(client.STOMP).Subscribe(timed, client.Options{}).ExpectAll("rich", "delayed")
	})
}

// visitFixture starts a broker at a time after the fixture was written.
func (t trial) visitFixture(after time.Duration) visit {
	text, err := os.ReadFile(fixtureTime)
	t.must(err)
	written, err := time.Parse(time.RFC3339, string(text))
	t.must(err)
	then := new(clock)
	then.offset.Store(int64(time.Until(written) + after))
	s, err := startServer(core.Options{Dir: dataDir, FS: t.copyOfFixture(), Clock: then})
	t.must(err)
	t.Cleanup(func() { t.must(s.close()) })
	return visit{t, s.endpoint}
}

func (v visit) wantMessages() {
	c := v.connect(client.STOMP)
	holds := func(queue client.Destination, bodies ...string) []client.Delivery {
		v.Helper()
		c.Publish(queue, client.Message{Body: marker, Priority: client.Lowest})
		return c.Subscribe(queue, client.Options{}).ExpectAll(append(bodies, marker)...)
	}
	c.Send(client.Exchange("events", "a.c"), "routed")
	c.Publish(client.Exchange("events", "a.c"), client.Message{Body: "not selected", Headers: client.Table{"n": 1}})
	if d := holds(orders, "failed once", large, shared, "to three queues", "routed")[0]; d.Count != 2 || !d.Redelivered {
		v.Errorf("the failed message comes as %v", d.Headers)
	}
	c.Publish(timed, rich) // a duplicate
	if d := holds(timed, "rich", "expires")[0]; d.CorrelationID != "c" || d.Priority != 9 || d.Headers["JMSXGroupID"] != "g" || d.Headers["x-types"] != "n=long" {
		v.Errorf("the message with properties comes as %v", d.Headers)
	}
	errorQueue := c.Subscribe(full, client.Options{})
	errorQueue.Ack(errorQueue.Expect("filler"))
	errorQueue.Expect("rejected")

	v.bridge("a duplicate")
	holds(held)
	v.must(errors.Join(verb(c, "xa.commit", "xid", "committed"), verb(c, "xa.commit", "xid", "prepared")))
	holds(twin, shared, "bridged", "committed", "to three queues", "routed", "prepared")
	if err := verb(c, "xa.commit", "xid", "rolled back"); !strings.Contains(fmt.Sprint(err), "has been rolled back") {
		v.Errorf("committing what was rolled back: %v", err)
	}
}

// wantEveryKind names records by their keys, which persist/internal/layout describes.
func (t trial) wantEveryKind() {
	db, err := engine.OpenReadOnly(engine.Folder{Dir: dataDir, FS: t.copyOfFixture()})
	t.must(err)
	it, err := db.Iterate(nil, nil)
	t.must(err)
	found := map[string]bool{}
	for it.First(); it.Valid(); it.Next() {
		switch key := string(it.Key()); key[0] {
		case 'd', 't':
			found[key[:1]+key[9:10]] = true
		default:
			for n := range min(len(key), 3) {
				found[key[:n+1]] = true
			}
		}
	}
	t.must(errors.Join(it.Close(), db.Close()))
	for _, kind := range strings.Fields("!f !h D G N O Mb Mdb Mdi Mdp Mdu Me Mv Mx My dc di dp ds dt dx tc") {
		if !found[kind] {
			t.Errorf("there is no record %s", kind)
		}
	}
}
