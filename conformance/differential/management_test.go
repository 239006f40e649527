//go:build differential

package differential

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
)

func TestTheManagementAPIAnswersAsRabbitMQsDoes(t *testing.T) {
	amqpAddr, httpAddr := findRabbitMQ(t, "collect_statistics_interval = 1000")
	own := cairn.StartTest(t, cairn.Config{HTTP: cairn.HTTPConfig{Dialect: "rabbitmq"}, Logger: slog.New(slog.DiscardHandler)})
	rabbit, ours := newManaged(t, httpAddr, amqpAddr), newManaged(t, own.HTTPAddr(), own.AMQPAddr())

	listed, requests := readListedDifferences(t), 0
	for line := range strings.Lines(readFile(t, "testdata/management.txt")) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line == "traffic":
			rabbit.startTraffic()
			ours.startTraffic()
		case strings.HasPrefix(line, "await "):
			rabbit.await(line)
			ours.await(line)
		default:
			r := parseRequest(line)
			for _, difference := range listed.beyond(r, rabbit.send(r), ours.send(r)) {
				t.Errorf("%s: %s", r, difference)
			}
			requests++
		}
	}
	for _, entry := range listed.unusedStatuses() {
		t.Errorf("%s lists %s, which is no difference", differencesPage, entry)
	}
	t.Logf("%d requests", requests)
}

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// apiRequest is a line of testdata/management.txt.
type apiRequest struct {
	user, method, path, body string
	sameValues               bool
}

func parseRequest(line string) (r apiRequest) {
	line, r.sameValues = strings.CutPrefix(line, "= ")
	if line[0] == '@' {
		r.user, line, _ = strings.Cut(line[1:], " ")
	}
	r.method, line, _ = strings.Cut(line, " ")
	r.path, r.body, _ = strings.Cut(line, " ")
	return r
}

func (r apiRequest) String() string {
	if r.user != "" {
		return "@" + r.user + " " + r.method + " " + r.path
	}
	return r.method + " " + r.path
}

type apiAnswer struct {
	status int
	body   json.RawMessage
}

// managed is one broker's management API.
type managed struct {
	t                  *testing.T
	httpAddr, amqpAddr string
	names              []string // placeholders of the script, each with this broker's value
}

func newManaged(t *testing.T, httpAddr, amqpAddr string) *managed {
	m := &managed{t: t, httpAddr: httpAddr, amqpAddr: amqpAddr}
	m.await(`await "node" /api/overview`) // RabbitMQ listens before it can answer
	var overview struct{ Node string }
	m.check(json.Unmarshal(m.send(parseRequest("GET /api/overview")).body, &overview))
	_, port, _ := net.SplitHostPort(amqpAddr)
	m.names = []string{"{node}", overview.Node, "{port}", port}
	return m
}

func (m *managed) check(err error) {
	if m.t.Helper(); err != nil {
		m.t.Fatal(err)
	}
}

func (m *managed) send(r apiRequest) apiAnswer {
	address := "http://" + m.httpAddr + strings.NewReplacer(m.names...).Replace(r.path)
	request, err := http.NewRequestWithContext(m.t.Context(), r.method, address, strings.NewReader(r.body))
	m.check(err)
	request.SetBasicAuth(cmp.Or(r.user, "guest"), cmp.Or(r.user, "guest"))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	m.check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	m.check(err)
	return apiAnswer{response.StatusCode, bytes.TrimSpace(body)}
}

func (m *managed) await(line string) {
	words := strings.Fields(line)
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		got := m.send(parseRequest("GET " + words[2]))
		if bytes.Contains(got.body, []byte(words[1])) {
			return
		}
		if time.Now().After(deadline) {
			m.t.Fatalf("%s: the last answer is %d %s", line, got.status, got.body)
		}
	}
}

// startTraffic leaves a connection with a consumer that has acked one message.
func (m *managed) startTraffic() {
	conn, err := amqp.DialConfig("amqp://"+m.amqpAddr+"/v", amqp.Config{Properties: amqp.Table{"connection_name": "worker"}})
	m.check(err)
	m.t.Cleanup(func() { _ = conn.Close() })
	m.names = append(m.names, "{connection}", url.PathEscape(conn.LocalAddr().String()+" -> "+m.amqpAddr))
	ch, err := conn.Channel()
	m.check(err)
	m.check(ch.Publish("x", "eu.fr", false, false, amqp.Publishing{}))
	deliveries, err := ch.Consume("q", "worker", false, false, false, false, nil)
	m.check(err)
	m.check((<-deliveries).Ack(false))
}
