//go:build interop && unix

package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/peers"
)

// TestDashboard has a real Prometheus scrape a cluster by deploy/prometheus.yml.
func TestDashboard(t *testing.T) {
	if !*fullSize {
		t.Skip("it runs with -full-size")
	}
	needCairn(t)
	nodes, err := peers.StartCairnCluster(t.Context(), filepath.Join(root, "bin", "cairn"), peers.ClusterOptions{Options: peers.Options{Dir: t.TempDir()}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = nodes.Kill() })
	curlAPI(t, nodes[0], "PUT", "/api/queues/%2F/jobs", `{"durable": true}`)
	await := startPrometheus(t, nodes)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(readFile(t, filepath.Join(root, "deploy", "grafana.json"))), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatal(err)
	}
	await(`sum(up) == 6`, 1)
	variables := strings.NewReplacer("$cluster", "cairn", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			await("count("+variables.Replace(target.Expr)+")", 1)
		}
	}
	await(`count(ALERTS{alertname=~"CairnDown|CairnNoMajority"})`, 0)

	for _, b := range nodes[1:] {
		if err := b.Kill(); err != nil {
			t.Fatal(err)
		}
	}
	await(`ALERTS{alertname="CairnNoMajority"}`, 1)
	await(`ALERTS{severity="page"}`, 1)
	await(`cairn_node_missing_peer{peer=~"b|c"}`, 2)
}

// startPrometheus gives a function that waits until a query has so many series.
func startPrometheus(t *testing.T, nodes peers.Cluster) (await func(query string, series int)) {
	dir := t.TempDir()
	config, password := filepath.Join(dir, "prometheus.yml"), filepath.Join(dir, "password")
	rules, _ := filepath.Abs(filepath.Join(root, "docs", "alerts.yml"))
	changes := []string{"15s", "1s", "../docs/alerts.yml", rules, "/etc/prometheus/cairn-password", password}
	for i, b := range nodes {
		changes = append(changes, fmt.Sprintf("cairn-%d.cairn-nodes:15672", i), b.HTTPAddr)
	}
	shipped := readFile(t, filepath.Join(root, "deploy", "prometheus.yml"))
	for path, text := range map[string]string{config: strings.NewReplacer(changes...).Replace(shipped), password: "loopback needs none"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	port, err := peers.LastingPorts(1)
	if err != nil {
		t.Fatal(err)
	}
	addr := fmt.Sprint("127.0.0.1:", port)
	server := exec.CommandContext(t.Context(), debianProgram(t, "prometheus", "prometheus"),
		"--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", addr)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	return func(query string, series int) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
			var answer struct {
				Status, Error string
				Data          struct{ Result []json.RawMessage }
			}
			response, err := http.Get("http://" + addr + "/api/v1/query?query=" + url.QueryEscape(query))
			if err == nil {
				err = json.NewDecoder(response.Body).Decode(&answer)
				_ = response.Body.Close()
			}
			if answer.Status == "success" && len(answer.Data.Result) == series {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%s: %v %s %s", query, err, answer.Error, answer.Data.Result)
			}
		}
	}
}
