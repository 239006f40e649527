package workload

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cairnmq/cairn/conformance/crash/internal/ledger"
	"github.com/cairnmq/cairn/conformance/internal/client"
)

// A message's address and properties go to the ledger as text that is the same
// whichever protocols sent and received it.

func address(exchange, key string) string {
	return fmt.Sprintf("exchange %q and key %q", exchange, key)
}

func addressOf(to client.Destination) string { return address(to.ExchangeName(), to.Name()) }

// typedHeaders are the names of all that addProperties may set.
var typedHeaders = []string{"small", "large", "ratio", "amount", "urgent", "digits"}

func (a *actor) addProperties(m *message) {
	id, n := m.traits.ID, a.random.IntN(1000)
	m.wire.CorrelationID = "about:" + id
	m.wire.Type, m.wire.ContentType = pick(a.random, "", "order"), pick(a.random, "", "text/plain")
	if a.protocol.Has(client.SenderID) {
		m.wire.SenderID = "own:" + id
	}
	values := []any{int32(n), int64(n) << 40, float32(n) + 0.5, float64(n) + 0.25, a.oneIn(2), fmt.Sprint(n)}
	m.wire.Typed = client.Table{}
	for i, name := range typedHeaders {
		if a.oneIn(2) {
			m.wire.Typed[name] = values[i]
		}
	}
}

func fields(persistent bool, priority int, senderID, correlationID, kind, contentType string) string {
	return fmt.Sprintf("persistent=%t priority=%d message-id=%q correlation-id=%q type=%q content-type=%q",
		persistent, cmp.Or(priority, client.DefaultPriority), senderID, correlationID, kind, contentType)
}

// sighting is as much of a delivery as its protocol shows.
func sighting(p client.Protocol, c ledger.Copy, d client.Delivery) ledger.Delivery {
	if strings.HasPrefix(d.SenderID, "ID:") { // a JMS sender's id is the message's
		d.ID, d.SenderID = cmp.Or(d.ID, d.SenderID), ""
	}
	seen := ledger.Delivery{
		Copy: c, Redelivered: d.Redelivered, Count: d.Count, BrokerID: d.ID, NoAddress: p.IsJMS(),
		Address: address(d.Exchange, d.RoutingKey), Properties: arrivedProperties(d),
	}
	if d.Count == 2 && !p.Has(client.CountAfterRestart) {
		seen.Count, seen.OrOneMore = 1, true
	}
	return seen
}

func sentProperties(m client.Message) string {
	text := fields(m.Mode != client.Transient, m.Priority, m.SenderID, m.CorrelationID, m.Type, m.ContentType)
	for _, name := range typedHeaders {
		if value, ok := m.Typed[name]; ok {
			text += fmt.Sprintf(" %s=%s(%v)", name, client.TypeName(value), value)
		}
	}
	return text
}

func arrivedProperties(d client.Delivery) string {
	text := fields(d.Persistent, d.Priority, d.SenderID, d.CorrelationID, d.Type, d.ContentType)
	for _, name := range typedHeaders {
		if value, ok := d.Headers[name]; ok {
			text += fmt.Sprintf(" %s=%s(%s)", name, d.HeaderType(name), value)
		}
	}
	return text
}
