package bridge

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func inside(name, from, to string) cairn.Bridge {
	return cairn.Bridge{Name: name, Source: cairn.BridgeSource{Destination: from}, Target: cairn.BridgeTarget{Destination: to}}
}

func TestBridgesAndTheirStopsSurviveARestart(t *testing.T) {
	dormant := inside("dormant", "/queue/c", "/queue/out")
	dormant.Stopped = true
	config := cairn.Config{FS: vfs.NewMem(), Bridges: []cairn.Bridge{inside("file", "/queue/a", "/queue/out"), dormant}}
	first := cairn.StartTest(t, config)
	n := nodeOf(t, first)
	for _, name := range []string{"made", "paused", "gone"} {
		n.put(name, n.end("local", "/topic/"+name), n.end("local", "/queue/out"), object{"notes": "for " + name})
	}
	n.call("POST", "/api/bridges/file/stop", nil)
	n.call("POST", "/api/bridges/dormant/start", nil)
	n.call("POST", "/api/bridges/paused/stop", nil)
	n.call("DELETE", "/api/bridges/gone", nil)
	n.publish("amq.topic", "paused", persistent("kept")...)
	n.must(first.Close())

	n = start(t, config)
	n.awaitState("dormant", "running")
	if b := n.awaitState("made", "running"); b.Notes != "for made" || b.Configured || b.QoS != "exactly-once" {
		t.Errorf("%+v", b)
	}
	for _, b := range poll(n, "/api/bridges", func(all []api.Bridge) bool { return len(all) == 4 }) {
		if stopped := b.Name == "file" || b.Name == "paused"; stopped != (b.State == "stopped") || stopped == b.Started {
			t.Errorf("%+v", b)
		}
	}
	n.call("POST", "/api/bridges/paused/start", nil)
	n.want("out", "kept")
	n.awaitForwarded("paused", 1)
	if n.metric(`cairn_bridge_forwarded_total{bridge="paused"}`) != 1 || n.metric(`cairn_bridge_state{bridge="file",state="stopped"}`) != 1 {
		t.Error("the metrics differ from the API")
	}
}

func TestReload(t *testing.T) {
	config := cairn.Config{DataDir: "data", FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler), Queues: queue("in", nil).Queues}
	config.Bridges = []cairn.Bridge{inside("b", "/queue/in", "/queue/first"), inside("removed", "/queue/x", "/queue/y")}
	broker := cairn.StartTest(t, config)
	n := nodeOf(t, broker)
	n.put("made", n.end("local", "/queue/p"), n.end("local", "/queue/q"), nil)
	for _, method := range []string{"PUT", "DELETE"} {
		body := object{"source": n.end("local", "a"), "target": n.end("local", "b")}
		if status, answer := n.request(method, "/api/bridges/b", body); status != http.StatusBadRequest || !strings.Contains(answer, "configuration file") {
			t.Errorf("%s of a configured bridge: %d %s", method, status, answer)
		}
	}

	config.Bridges = []cairn.Bridge{inside("b", "/queue/in", "/queue/second"), inside("bad", "/queue/x", "")}
	if broker.Reload(config) == nil {
		t.Fatal("a bridge without a target was accepted")
	}
	n.send("in", "a")
	n.awaitForwarded("b", 1)
	n.wantOnly("first", "a")

	config.Bridges = config.Bridges[:1]
	n.must(broker.Reload(config))
	n.send("in", "b")
	n.awaitForwarded("b", 2)
	n.wantOnly("second", "b")
	poll(n, "/api/bridges", func(all []api.Bridge) bool { return len(all) == 2 && all[1].Name == "made" })
}

const secret = "s3cr3t"

func TestBadDefinitionsAreRefusedByKey(t *testing.T) {
	n := start(t, cairn.Config{})
	target := func(url string) object { return object{"target": object{"url": url, "destination": "b"}} }
	for _, c := range []struct {
		keys object
		want string
	}{
		{object{"qos": "exactly-onc"}, "did you mean"},
		{object{"batchsize": 1}, "batch-size"},
		{object{"batch-size": 0}, "batch-size"},
		{object{"batch-size": 10_001}, "batch-size"},
		{object{"batch-interval": "soon"}, "not a duration"},
		{object{"reconnect-delay-minimum": "2s", "reconnect-delay-maximum": "1s"}, "is below"},
		{object{"selector": "a >"}, "position"},
		{object{"name": "other"}, "differs"},
		{object{"target": object{"destination": "b", "new-message-ids": true}}, "is for a tcp://"},
		{object{"source": nil}, "source.destination"},
		{object{"target": object{"destination": "/queue/a"}}, "same as the source"},
		{object{"target": object{"destination": "/temp-queue/a"}}, "target.destination"},
		{object{"target": object{"destination": "/exchange/cairn.control/xa.commit"}}, "target.destination"},
		{object{"target": object{"destination": "amqp://u:" + secret + "@127.0.0.1"}}, "goes in the key url"},
		{target("http://u:" + secret + "@127.0.0.1"), "must begin with"},
		{target("amqp://u:" + secret + "/x@127.0.0.1"), "percent-encode"},
		{target("amqp://u:1/" + secret + "@127.0.0.1"), "percent-encode"},
		{target("amqps://u@127.0.0.1?password=" + secret), "only options"},
	} {
		keys := object{"source": n.end("local", "a"), "target": n.end("local", "b"), "started": false}
		for key, value := range c.keys {
			keys[key] = value
		}
		status, answer := n.request("PUT", "/api/bridges/b", keys)
		if status != http.StatusBadRequest || !strings.Contains(answer, c.want) || strings.Contains(answer, secret) {
			t.Errorf("%v: %d %s", c.keys, status, answer)
		}
	}
	if status, _ := n.request("POST", "/api/bridges/b/start", nil); status != http.StatusNotFound {
		t.Errorf("a refused bridge gives %d", status)
	}
}

func TestPasswordsNeverShow(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	n := nodeOf(t, cairn.StartTest(t, cairn.Config{Logger: slog.New(slog.NewTextHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug}))}))
	for _, way := range ways[1:] {
		n.put(way, n.end("local", "a"), object{"url": way + "://someone:" + secret + "@" + n.addr(way), "destination": "b"}, object{"reconnect-delay-minimum": "1h"})
		if b := n.awaitError(way, "cannot log in"); b.State != "reconnecting" || !strings.Contains(b.Target.URL, "someone:xxxxx@") {
			t.Errorf("%+v", b)
		}
	}
	log, err := os.ReadFile(path)
	n.must(err)
	for _, path := range []string{"/api/bridges", "/api/definitions", "/metrics"} {
		log = append(log, n.call("GET", path, nil)...)
	}
	if strings.Contains(string(log), secret) {
		t.Errorf("the password shows in:\n%s", log)
	}
}

func TestBridgesNeedAnAdministrator(t *testing.T) {
	n := start(t, cairn.Config{Users: []cairn.User{{Name: "guest", Password: "guest", Tags: []string{"monitoring"}}}})
	for _, route := range []string{"GET ", "GET /b", "PUT /b", "DELETE /b", "POST /b/start", "POST /b/stop"} {
		method, path, _ := strings.Cut(route, " ")
		if status, _ := n.request(method, "/api/bridges"+path, nil); status != http.StatusForbidden {
			t.Errorf("%s gives %d", route, status)
		}
	}
}
