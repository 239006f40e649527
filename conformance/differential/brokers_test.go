//go:build differential

package differential

import (
	"flag"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/peers"
)

var (
	rabbitPort = flag.Int("port", 0, "first of the six ports of the RabbitMQ that the test starts (default: free ones)")
	rabbitAMQP = flag.String("rabbitmq-amqp", "", "host:port of a RabbitMQ to use instead; the tests replace vhosts and users in it, and rename it")
	rabbitHTTP = flag.String("rabbitmq-http", "", "host:port of that RabbitMQ's management API")
)

// findRabbitMQ gives the addresses of the RabbitMQ of the flags, or starts one with these settings.
func findRabbitMQ(t *testing.T, settings ...string) (amqpAddr, httpAddr string) {
	if *rabbitAMQP != "" {
		return *rabbitAMQP, *rabbitHTTP
	}
	// With one scheduler, its processes run in the order in which they got work.
	// The rest saves time: no spinning, no log of each refusal.
	t.Setenv("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none")
	b, err := peers.StartRabbitMQ(t.Context(), peers.Options{Dir: t.TempDir(), Port: *rabbitPort}, append(settings, "log.default.level = critical")...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Kill() })
	return b.AMQPAddr, b.HTTPAddr
}

// startRabbitMQ gives the AMQP address of a RabbitMQ that has these vhosts, empty.
func startRabbitMQ(t *testing.T, vhosts []string) string {
	amqpAddr, httpAddr := findRabbitMQ(t, "management_agent.disable_metrics_collector = true")
	for _, vhost := range vhosts {
		api := "http://guest:guest@" + httpAddr + "/api/"
		manage(t, http.MethodDelete, api+"vhosts/"+vhost, "")
		manage(t, http.MethodPut, api+"vhosts/"+vhost, "{}")
		manage(t, http.MethodPut, api+"permissions/"+vhost+"/guest", `{"configure":".*","write":".*","read":".*"}`)
	}
	return amqpAddr
}

func manage(t *testing.T, method, url, body string) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	absent := method == http.MethodDelete && response.StatusCode == http.StatusNotFound
	if response.StatusCode >= http.StatusMultipleChoices && !absent {
		t.Fatalf("%s %s: %s", method, request.URL.Path, response.Status)
	}
}

// replayOnCairn plays steps against a new broker.
func replayOnCairn(vhost string, steps []step, expected transcript) (transcript, error) {
	b, err := cairn.Start(cairn.Config{
		DataDir: "/data", FS: vfs.NewMem(), AMQPAddr: "127.0.0.1:0", Vhosts: []cairn.Vhost{{Name: vhost}},
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	if err != nil {
		return nil, err
	}
	heard, err := replay(target{b.AMQPAddr(), vhost}, steps, expected)
	if err != nil {
		heard = append(heard, "the run broke off: "+err.Error()+"\n")
	}
	return heard, b.Close()
}
