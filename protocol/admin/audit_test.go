package admin_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/internal/localcluster"
	"github.com/cairnmq/cairn/protocol/admin"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func (s site) trail(query string) []api.AuditEntry {
	s.t.Helper()
	return fetch[api.AuditPage](s, "GET /api/audit?limit=1000&"+query).Entries
}

// routeOf finds the route of a request such as "PUT /api/vhosts/v {}".
func routeOf(request string) admin.Route {
	fields := strings.Fields(request)
	path, _, _ := strings.Cut(fields[1], "?")
	routes := admin.Routes()
	return routes[slices.IndexFunc(routes, func(r admin.Route) bool {
		return r.Method == fields[0] && slices.EqualFunc(strings.Split(r.Path, "/"), strings.Split(path, "/"), func(want, got string) bool {
			return want == got || strings.HasPrefix(want, "{")
		})
	})]
}

// events counts what entries stand for, since a repeat adds no entry.
func events(entries []api.AuditEntry) (n int64) {
	for _, e := range entries {
		n += e.Times
	}
	return n
}

// sharedLog is a log that a test reads while brokers write it.
type sharedLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *sharedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *sharedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// auditedRequests uses each route that has an action. After "=>" are the name and the count of its entry.
// The shovel's far end is a port of the test's, where nothing answers.
const auditedRequests = `
	PUT /api/cluster-name {"name": "c"} =>
	PUT /api/cluster/nodes/extra {"address": "SILENT"} => extra
	DELETE /api/cluster/nodes/extra => extra
	PUT /api/vhosts/v => v
	POST /api/vhosts/v/deletion/protection => v
	DELETE /api/vhosts/v/deletion/protection => v
	PUT /api/users/u {"password": "s3cret", "tags": "management"} => u
	PUT /api/users/w {"password_hash": ""} => w
	PUT /api/vhost-limits/v/max-queues {"value": 9} => max-queues
	DELETE /api/vhost-limits/v/max-queues => max-queues
	PUT /api/user-limits/u/max-channels {"value": 9} => u
	DELETE /api/user-limits/u/max-channels => u
	PUT /api/permissions/v/u {"configure": "", "write": "", "read": ".*"} => u
	PUT /api/topic-permissions/v/u {"exchange": "a", "write": "", "read": ""} => u
	PUT /api/topic-permissions/v/u {"exchange": "b", "write": "", "read": ""} => u
	DELETE /api/topic-permissions/v/u/a => u
	DELETE /api/topic-permissions/v/u => u
	DELETE /api/permissions/v/u => u
	DELETE /api/users/u => u
	POST /api/users/bulk-delete {"users": ["w", "nobody"]} => 1
	PUT /api/policies/v/p {"pattern": "^p", "definition": {"max-length": 1}} => p
	DELETE /api/policies/v/p => p
	PUT /api/operator-policies/v/p {"pattern": "^p", "definition": {"max-length": 1}} => p
	DELETE /api/operator-policies/v/p => p
	PUT /api/global-parameters/g {"value": "s3cret"} => g
	DELETE /api/global-parameters/g => g
	PUT /api/parameters/shovel/v/s SHOVEL => s
	GET /api/parameters =>
	GET /api/parameters/shovel =>
	GET /api/parameters/shovel/v => v
	GET /api/parameters/shovel/v/s => s
	DELETE /api/shovels/vhost/v/s/restart => s
	DELETE /api/shovels/vhost/v/s => s
	PUT /api/parameters/shovel/v/s SHOVEL => s
	DELETE /api/parameters/shovel/v/s => s
	PUT /api/bridges/b {"source": {"destination": "/queue/a"}, "target": {"url": "amqp://far:s3cret@SILENT", "destination": "/queue/b"}} => b
	POST /api/bridges/b/stop => b
	POST /api/bridges/b/start => b
	DELETE /api/bridges/b => b
	POST /api/definitions {"users": [{"name": "i", "password": "s3cret"}], "vhosts": [{"name": "j"}]} => 2
	POST /api/definitions/v {"queues": [{"name": "r"}]} => v 1
	GET /api/definitions =>
	GET /api/definitions/v => v
	GET /api/backup =>
	POST /api/reload =>
	DELETE /api/vhosts/v => v
	PUT /api/exchanges/%2F/x {"type": "direct"} => x
	PUT /api/queues/%2F/r => r
	POST /api/bindings/%2F/e/x/q/r {"routing_key": "k"} => r
	DELETE /api/bindings/%2F/e/x/q/r/k => r
	POST /api/bindings/%2F/e/amq.direct/e/x {"routing_key": "k"} => x
	DELETE /api/bindings/%2F/e/amq.direct/e/x/k => x
	DELETE /api/exchanges/%2F/x => x
	GET /api/aliveness-test/%2F => aliveness-test
	GET /api/queues/%2F/q/messages => q 8
	GET /api/queues/%2F/q/messages/count?selector=name='a' => q 1
	GET /api/queues/%2F/q/messages/errors?selector=name='b' => q 1
	GET /api/trace/%2F?id=unknown => unknown
	POST /api/queues/%2F/q/get {"ackmode": "ack_requeue_false", "count": 2} => q 2
	POST /api/queues/%2F/q/replay {"to": "r", "selector": "name = 'c'"} => q 1
	DELETE /api/queues/%2F/q/messages?selector=name='d' => q 1
	POST /api/queues/%2F/q/deliver-now => q
	DELETE /api/queues/%2F/q/contents => q 4
	DELETE /api/queues/%2F/r => r 1
	DELETE /api/queues/%2F/log/readers/n => log
	POST /api/xa/first/commit => first 1
	POST /api/xa/second/rollback => second 1
	DELETE /api/connections/CONNECTION => CONNECTION 1
	DELETE /api/connections/username/nobody => nobody`

// setScene gives auditedRequests their messages, reader and transactions, and names a connection.
func (s site) setScene() (connection string) {
	t := s.t
	s.run(`PUT /api/queues/%2F/q => 201
		PUT /api/queues/%2F/log {"arguments": {"x-queue-type": "stream"}} => 201`)
	s.send("q", "a", "b", "c", "d", "e", "f", "g", "h")
	s.send("log", "a")
	conn, ch := s.channel("/")
	equal(t, ch.Qos(1, 0, false), nil)
	equal(t, (<-must(ch.Consume("log", "", false, false, false, false, amqp.Table{"x-stream-consumer": "n", "x-stream-offset": "first"}))).Ack(false), nil)
	equal(t, ch.Close(), nil)
	equal(t, s.trail("action=consume")[0].From, conn.LocalAddr().String()) // not the relaying node's
	ch = must(conn.Channel())
	equal(t, ch.Tx(), nil)
	for _, xid := range []string{"first", "second"} {
		equal(t, ch.Publish("", "log", false, false, amqp.Publishing{DeliveryMode: 2}), nil)
		equal(t, ch.Publish(core.ControlExchange, "xa.prepare", false, false, amqp.Publishing{Headers: amqp.Table{"xid": xid}}), nil)
		equal(t, ch.TxCommit(), nil)
	}
	return fetch[[]api.Connection](s, "GET /api/connections")[0].Name
}

func TestEveryRouteLeavesItsEntryAndTheTrailOutlivesItsLeader(t *testing.T) {
	t.Parallel()
	log := &sharedLog{}
	cluster := must(localcluster.Start(func(int) cairn.Config {
		return cairn.Config{DataDir: "data", FS: vfs.NewMem(), AMQPAddr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0", Logger: slog.New(slog.NewTextHandler(log, nil))}
	}))
	t.Cleanup(func() { _ = cluster.Close() })
	for i, node := range cluster.Nodes {
		node.SetConfigSource(func() (cairn.Config, error) { return cluster.Configs[i], nil })
	}
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	s := site{t: t, broker: cluster.Follower(), user: "guest", password: "guest"}
	s.until("GET /api/audit", func(a answer) bool { return a.status == 200 && !strings.Contains(a.body, "log_only") })

	connection := s.setScene()
	filled := strings.NewReplacer("SILENT", silent.Addr().String(), "CONNECTION", strings.ReplaceAll(connection, " ", "%20"),
		"SHOVEL", `{"value": {"src-uri": "amqp://", "src-queue": "in", "dest-uri": "amqp://far:s3cret@`+silent.Addr().String()+`", "dest-queue": "out"}}`)
	const handover = "POST /api/cluster/handover"
	used := map[string]bool{handover: true}
	for line := range strings.Lines(strings.TrimSpace(auditedRequests)) {
		request, want, _ := strings.Cut(filled.Replace(strings.TrimSpace(line)), " =>")
		route := routeOf(request)
		used[route.Method+" "+route.Path] = true
		query := "action=" + string(route.Action)
		before := events(s.trail(query))
		if got := s.do(request); got.status/100 != 2 {
			t.Fatalf("%s: got %d %s", request, got.status, got.body)
		}
		entries := s.trail(query)
		if events(entries) <= before {
			t.Fatalf("%s has left no entry of %q", request, route.Action)
		}
		e := entries[0]
		got := strings.TrimSuffix(fmt.Sprint(strings.ReplaceAll(e.Name, " ", "%20"), " ", e.Count), " 0")
		if strings.TrimSpace(got) != strings.TrimSpace(want) || e.User != "guest" || e.Protocol != "HTTP" || !strings.HasPrefix(e.From, "127.0.0.1:") || e.Unfinished {
			t.Errorf("%s has left %+v", line, e)
		}
		if !strings.Contains(log.String(), "msg=audit action="+e.Action+" user=guest from="+e.From) {
			t.Errorf("%s is not in the log", line)
		}
	}
	for _, r := range admin.Routes() {
		switch name := r.Method + " " + r.Path; {
		case (r.Action == "") == (r.Unaudited == ""):
			t.Errorf("%s must have an audit action, or say why it has none", name)
		case r.Action != "" && !used[name]:
			t.Errorf("%s needs a line in auditedRequests", name)
		case r.Method != http.MethodGet && strings.Contains(r.Unaudited, "shows no message"):
			t.Errorf("%s is taken for a read", name)
		}
	}
	if text := s.do("GET /api/audit?limit=1000").body + log.String(); strings.Contains(text, "s3cret") {
		t.Errorf("a secret is in the trail or the log:\n%s", text)
	}

	want := s.trail("")
	s.do(handover) // its answer may be cut off with the old leader's connections
	served := func(a answer) bool { return a.status == 200 }
	s.until("GET /api/audit", served)
	leader := slices.IndexFunc(cluster.Nodes, (*cairn.Broker).Leads)
	if leader >= 0 {
		s.broker = cluster.Nodes[(leader+1)%len(cluster.Nodes)]
		equal(t, cluster.Nodes[leader].Close(), nil)
		cluster.Nodes[leader] = nil
	}
	s.until("GET /api/audit", served)
	got := s.trail("")
	if got[0].Action != "cluster.handover" || !slices.Equal(got[1:], want) {
		t.Errorf("the next leaders have\n%+v\nin place of the handover and\n%+v", got, want)
	}
}

// until repeats a request while a cluster changes its leader or its format.
func (s site) until(request string, done func(answer) bool) {
	s.t.Helper()
	for deadline, again := patience(), time.Tick(20*time.Millisecond); !done(s.do(request)); {
		select {
		case <-deadline:
			s.t.Fatalf("%s still gives %+v", request, s.do(request))
		case <-again:
		}
	}
}

func TestAnAnswerVouchesForItsEntryDuringADiskAlarm(t *testing.T) {
	t.Parallel()
	disk := vfs.NewCrashableMem()
	s := start(t, cairn.Config{FS: disk, Queues: []cairn.Queue{{Name: "q"}}})
	s.send("q", "a", "b", "c")
	for _, step := range []struct{ request, entry string }{
		{`POST /api/queues/%2F/q/get {"ackmode": "ack_requeue_false"} => 200`, "queue.get"},
		{`DELETE /api/queues/%2F/q/contents => 204`, "queue.purge"},
		{`DELETE /api/queues/%2F/q => 204`, "queue.delete"},
		{`PUT /api/users/u {"password_hash": ""} => 201`, "user.set"},
		{`GET /api/definitions => 200`, "definitions.export"},
	} {
		s.run(step.request)
		e := start(t, cairn.Config{FS: disk.CrashClone(vfs.CrashCloneCfg{})}).trail("")
		if len(e) == 0 || e[0].Action != step.entry || e[0].Unfinished {
			t.Fatalf("after %s and a power cut, the trail has %+v", step.request, e)
		}
	}

	folder := core.Folder{Dir: t.TempDir()} // a real disk, whose free space is known
	equal(t, folder.Restore(bytes.NewBufferString(s.do("GET /api/backup").body)), nil)
	equal(t, len(must(folder.Check()).Problems), 0)
	restored := site{t: t, user: "guest", password: "guest", broker: must(cairn.Start(cairn.Config{
		DataDir: folder.Dir, HTTPAddr: "127.0.0.1:0", DiskFreeLimit: 1 << 60, Logger: slog.New(slog.DiscardHandler),
	}))}
	defer restored.broker.Close()
	equal(t, slices.Equal(restored.trail(""), s.trail("")), true)
	restored.run(`
		GET /api/health/checks/alarms => 503
		DELETE /api/users/u => 204
		GET /api/audit?limit=1 => 200 "user.delete"`)
}

func TestTheTrailHasRefusalsAndIsSearchedByAdministratorsOnly(t *testing.T) {
	t.Parallel()
	log := &sharedLog{}
	s := site{t: t, user: "root", password: "root", broker: cairn.StartTest(t, cairn.Config{
		Users:  []cairn.User{user("root", "", "administrator"), user("app", "^own", "management"), user("eye", "", "monitoring")},
		Queues: []cairn.Queue{{Name: "q"}}, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})}
	s.as("eyJhbGciOiJub25lIn0.e30.", "s3cret").run(`GET /api/overview => 401`)
	s.as("", "").with("Authorization", "Bearer s3cret").run(`GET /api/overview => 401`)
	s.run(`
		@eye GET /api/audit => 403
		@app DELETE /api/queues/%2F/q/contents => 403
		@app DELETE /api/queues/%2F/q/contents => 403
		DELETE /api/connections/username/a%0Alevel=ERROR%1B => 204
		PUT /api/users/bad {"tags": 1} => 400
		POST /api/definitions?dry-run=true {"vhosts": [{"name": "w"}]} => 200
		GET /api/audit?action=explode => 400 queue.purge
		GET /api/audit?since=yesterday => 400 epoch milliseconds
		GET /api/audit?usr=app => 400 usr`)
	summary := func(entries []api.AuditEntry) string {
		var lines []string
		for _, e := range entries {
			lines = append(lines, fmt.Sprintf("%s %s %d", e.Action, e.User, e.Times))
		}
		return strings.Join(lines, ", ")
	}
	all := s.trail("")
	equal(t, summary(all), "connection.close root 1, access.refused app 2, access.refused eye 1, login.failed  1, login.failed (a token) 1")
	equal(t, summary(s.trail("user=app")), "access.refused app 2")
	equal(t, summary(s.trail("vhost=%2F&name=q&action=refused")), "access.refused app 2")
	equal(t, len(s.trail("action=login")), 2)
	equal(t, len(s.trail(fmt.Sprint("since=", all[0].At+1))), 0)
	equal(t, summary(s.trail(fmt.Sprint("until=", all[4].At+1))), "login.failed (a token) 1")
	equal(t, len(s.trail("since=2001-01-01T00:00:00Z")), len(all))

	var paged []api.AuditEntry
	for page := (api.AuditPage{}); len(paged) == 0 || page.Next != ""; paged = append(paged, page.Entries...) {
		page = fetch[api.AuditPage](s, "GET /api/audit?limit=2&after="+page.Next)
	}
	equal(t, slices.Equal(paged, all), true)
	if text := log.String(); strings.Contains(text, "s3cret") || strings.Contains(text, "\nlevel=ERROR") || strings.Contains(text, "\x1b") {
		t.Errorf("the log is:\n%s", text)
	}
}
