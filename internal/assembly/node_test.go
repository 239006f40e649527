package assembly_test

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/internal/localcluster"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func answerOf(method, login string, b *cairn.Broker, path, body string) (int, string) {
	request := must(http.NewRequest(method, "http://"+b.HTTPAddr()+path, strings.NewReader(body)))
	if name, password, given := strings.Cut(login, ":"); given {
		request.SetBasicAuth(name, password)
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func wantAnswer(t *testing.T, method, login string, b *cairn.Broker, path, body string, status int, pattern string) {
	t.Helper()
	if got, text := answerOf(method, login, b, path, body); got != status || !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("%s %s as %q: got %d %.2000s", method, path, login, got, text)
	}
}

// awaitAnswer waits until a GET as guest has the status and matches the patterns.
func awaitAnswer(t *testing.T, b *cairn.Broker, path string, status int, patterns ...string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		got, text := answerOf("GET", "guest:guest", b, path, "")
		if got == status && !slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile(p).MatchString(text) }) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%s: got %d, and want %q in %s", path, got, patterns, text)
		}
	}
}

func awaitMetric(t *testing.T, b *cairn.Broker, patterns ...string) {
	t.Helper()
	awaitAnswer(t, b, "/metrics/node", http.StatusOK, patterns...)
}

// startReadyCluster gives nodes of which the first leads.
func startReadyCluster(t *testing.T, c cairn.Config) *localcluster.Cluster {
	c.Cluster.ElectionTimeout = 2 * time.Second
	nodes, err := localcluster.Start(func(int) cairn.Config { return isolated(c) })
	check(t, err)
	t.Cleanup(func() { check(t, nodes.Close()) })
	for _, node := range nodes.Nodes {
		awaitAnswer(t, node, "/readyz", http.StatusOK)
	}
	return nodes
}

func TestANodeTellsItsOwnHealthWithOrWithoutALeader(t *testing.T) {
	t.Parallel()
	nodes := startReadyCluster(t, cairn.Config{HTTP: cairn.HTTPConfig{MetricsAccess: "monitoring"}, Users: []cairn.User{
		{Name: "guest", Password: "guest", Tags: []string{"administrator"}}, {Name: "app", Password: "app"},
	}})
	a, b, c := nodes.Nodes[0], nodes.Nodes[1], nodes.Nodes[2]
	awaitMetric(t, a, `cairn_node_role{node="a",role="leader"} 1`)
	awaitMetric(t, b, `cairn_node_role{node="b",role="follower"} 1`, `cairn_node_has_leader{node="b"} 1`,
		`cairn_node_disk_used_bytes{node="b"} [1-9]`, `cairn_node_lag_entries{node="b"} 0`, `\ngo_goroutines `)

	wantAnswer(t, "PUT", "guest:guest", b, "/api/users/scraper", `{"password": "x", "tags": "monitoring"}`, 201, "")
	wantAnswer(t, "PUT", "guest:guest", b, "/api/users/team", `{"password": "x", "tags": "management"}`, 201, "")
	for _, path := range []string{"/metrics", "/metrics/node"} {
		for login, status := range map[string]int{"": 401, "app:wrong": 401, "nobody:x": 401, "app:app": 403, "team:x": 403, "scraper:x": 200} {
			wantAnswer(t, "GET", login, b, path, "", status, "")
		}
	}
	awaitMetric(t, a, `cairn_node_failed_logins_total{node="a"} 3`)
	awaitMetric(t, b, `cairn_node_failed_logins_total{node="b"} 1`)

	check(t, c.Close())
	must(peers.Await(t.Context(), b.HTTPAddr(), "/api/nodes", func(n []api.Node) bool {
		return len(n) == 3 && n[0].Running && n[1].Running && n[1].DiskUsed > 0 && !n[2].Running
	}))
	wantAnswer(t, "GET", "guest:guest", a, "/api/nodes/b/memory", "", 200, `"allocated":[1-9]`)

	check(t, a.Close())
	awaitMetric(t, b, `cairn_node_has_leader{node="b"} 0`, `cairn_node_missing_peer{node="b",peer="a"} 1`, `peer="c"} 1`)
	for _, path := range []string{"/readyz", "/readyz?ordered=1ns"} {
		wantAnswer(t, "GET", "", b, path, "", 503, "node b cannot reach a, c")
	}
	wantAnswer(t, "GET", "scraper:x", b, "/metrics/node", "", 503, "users of the configuration file")
	wantAnswer(t, "GET", "", b, "/", "", 200, "<html")
}

func TestOneRequestReloadsEveryNode(t *testing.T) {
	t.Parallel()
	nodes := startReadyCluster(t, cairn.Config{})
	a, b := nodes.Nodes[0], nodes.Nodes[1]
	wantAnswer(t, "POST", "guest:guest", b, "/api/reload", "", 400, "no configuration to read")
	for i, node := range nodes.Nodes[:2] {
		c := nodes.Configs[i]
		c.Queues, c.MemoryBudget = []cairn.Queue{{Name: "orders", Settings: cairn.Settings{"max-length": "7"}}}, 1<<20
		node.SetConfigSource(func() (cairn.Config, error) { return c, nil })
	}
	wantAnswer(t, "POST", "guest:guest", b, "/api/reload", "", 200,
		`"a","needs_restart":\["memory-budget"\].*"b","needs_restart".*"c","error":"the program`)
	wantAnswer(t, "POST", "guest:guest", a, "/api/cluster/handover", `{"to": "b"}`, 200, "")
	awaitMetric(t, b, `role="leader"} 1`)
	awaitAnswer(t, b, "/api/queues/%2F/orders", 200, `max-length":7`)
}

func TestANodeLeadsAlthoughItsReloadContradictsAQueue(t *testing.T) {
	t.Parallel()
	nodes := startReadyCluster(t, cairn.Config{Queues: []cairn.Queue{{Name: "orders"}}})
	a, b, c := nodes.Nodes[0], nodes.Nodes[1], nodes.Configs[1]
	fillForConflict(t, a)
	for _, c.Queues = range [][]cairn.Queue{{{Name: "orders"}, {Name: "added"}}, conflicting} {
		check(t, b.Reload(c))
	}
	wantAnswer(t, "POST", "guest:guest", a, "/api/cluster/handover", `{"to": "b"}`, 200, "")
	awaitMetric(t, b, `role="leader"} 1`, `cairn_node_reload_failed\S* 1`)
	if ch := must(openChannel(t, "amqp://"+b.AMQPAddr())); depth(ch, "orders") != 3 || depth(ch, "added") != 0 {
		t.Error("messages were dropped")
	}
}

func TestTheClusterSecretChangesOneNodeAtATime(t *testing.T) {
	t.Parallel()
	nodes := startReadyCluster(t, cairn.Config{})
	for _, i := range []int{1, 0, 2} {
		nodes.Configs[i].Cluster.Secret = "a new secret that is long enough"
		check(t, nodes.Nodes[i].Reload(nodes.Configs[i]))
		for _, node := range nodes.Nodes {
			wantAnswer(t, "GET", "guest:guest", node, "/api/nodes", "", 200, `("disk_used":[1-9].*){3}`)
		}
	}
	check(t, nodes.Nodes[2].Close())
	nodes.Nodes[2] = start(t, nodes.Configs[2]) // which knows only the new one
	awaitAnswer(t, nodes.Nodes[2], "/readyz", http.StatusOK)
}
