package migrate

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/peers"
)

// patience turns a hang into a failure.
const patience = 5 * time.Minute

type object = map[string]any

// broker is a running RabbitMQ or Cairn, in one test.
type broker struct {
	*testing.T
	*peers.Broker
}

func (b broker) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func adopt(t *testing.T, started *peers.Broker, err error) broker {
	b := broker{t, started}
	b.must(err)
	t.Cleanup(func() { b.must(b.Kill()) })
	return b
}

func buildCairn(t *testing.T) string {
	binary, err := peers.BuildCairn(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

func serve(t *testing.T, binary string) broker {
	b, err := peers.StartCairn(t.Context(), binary, peers.Options{Dir: t.TempDir()})
	return adopt(t, b, err)
}

func (b broker) url() string { return "http://guest:guest@" + b.HTTPAddr }

// call makes a request of the management API, which must succeed.
func (b broker) call(method string, body object, path ...string) {
	b.Helper()
	for i := range path {
		path[i] = url.PathEscape(path[i])
	}
	text, err := json.Marshal(body)
	if b.must(err); body == nil {
		text = nil
	}
	request, err := http.NewRequestWithContext(b.Context(), method, b.url()+"/api/"+strings.Join(path, "/"), strings.NewReader(string(text)))
	b.must(err)
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	b.must(err)
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode >= http.StatusMultipleChoices {
		b.Fatalf("%s %s: %s %s", method, path, response.Status, answer)
	}
}

// channel is on a connection of its own, for a user whose password is its name.
func (b broker) channel(user, vhost string) (ch *amqp.Channel, hangUp func()) {
	b.Helper()
	conn, err := amqp.DialConfig("amqp://"+user+":"+user+"@"+b.AMQPAddr, amqp.Config{Vhost: vhost, Heartbeat: time.Minute})
	b.must(err)
	hangUp = func() { _ = conn.Close() }
	b.Cleanup(hangUp)
	ch, err = conn.Channel()
	b.must(err)
	return ch, hangUp
}

func (b broker) ready(ch *amqp.Channel, queue string) int {
	b.Helper()
	q, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil)
	b.must(err)
	return q.Messages
}

// eventually polls, for state that no event announces to a client.
func (b broker) eventually(what string, holds func() bool) {
	b.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("%s never came to this: %s", b.Name, what)
		}
	}
}

func shovel(vhost, from, to string) object {
	local := "amqp:///" + url.PathEscape(vhost)
	return object{"value": object{"src-uri": local, "src-queue": from, "dest-uri": local, "dest-queue": to}}
}
