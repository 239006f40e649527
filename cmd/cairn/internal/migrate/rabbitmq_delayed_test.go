package migrate

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestNotEverythingIsCarriedWhileADelayedExchangeMayHoldMessages(t *testing.T) {
	for name, test := range map[string]struct{ count, secondNode, note string }{
		"empty":       {`, "messages_delayed": 0`, "a", ""},
		"some wait":   {`, "messages_delayed": 3`, "a", "they wait in a delayed exchange"},
		"not counted": {"", "a", "does not count"},
		"a cluster":   {`, "messages_delayed": 0`, "b", "does not count"},
	} {
		t.Run(name, func(t *testing.T) {
			exchanges := `[{"vhost": "/", "name": "plain", "type": "direct"}, {"vhost": "/", "name": "later", "type": "x-delayed-message"%s}]`
			answers := map[string]string{
				"/api/overview": `{"product_name": "RabbitMQ", "node": "a", "listeners": [{"node": "a", "protocol": "amqp", "port": 1}, {"node": "` +
					test.secondNode + `", "protocol": "clustering"}]}`,
				"/api/definitions": `{"exchanges": ` + fmt.Sprintf(exchanges, "") + `}`,
				"/api/exchanges":   fmt.Sprintf(exchanges, test.count),
				"/api/queues":      "[]",
			}
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, answers[r.URL.Path]) }))
			defer server.Close()
			source, err := Open(From{URL: server.URL})
			if err != nil {
				t.Fatal(err)
			}
			defer source.Close()
			if _, err := source.Survey(t.Context()); err != nil {
				t.Fatal(err)
			}
			m, p := &Migration{Source: source, tracks: map[queueKey]*track{}}, &Plan{}
			if p.Queues, err = m.queues(t.Context()); err != nil {
				t.Fatal(err)
			}
			for i := range p.Queues {
				p.addFindingsOf(&p.Queues[i])
			}
			if p.Blocked() || len(m.movable(p.Queues)) > 0 {
				t.Errorf("the plan is %+v", p)
			}
			r := m.result(p, p.Queues, nil, nil)
			if carried := r.Err() == nil; carried != (test.note == "") || !carried && (len(r.Queues) != 1 || !strings.Contains(r.Queues[0].Note, test.note)) {
				t.Errorf("the result is %+v", r)
			}
			if err := m.result(p, nil, nil, nil).Err(); err != nil {
				t.Errorf("once the exchange is empty or gone: %v", err)
			}
		})
	}
}
