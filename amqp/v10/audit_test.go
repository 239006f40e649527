package v10

import (
	"fmt"
	"testing"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core/audit"
)

func TestTheManagementLinkLeavesAuditEntries(t *testing.T) {
	b := startBroker(t)
	a, none := b.manage(), wire.Map()
	for _, step := range []struct {
		verb, path string
		body       wire.Value
		status     int
		entry      string
	}{
		{"PUT", "/queues/q", none, 201, "queue.declare q"},
		{"PUT", "/exchanges/x", none, 204, "exchange.declare x"},
		{"POST", "/bindings", fields(none, "source", "x", "destination_queue", "q", "binding_key", "k"), 204, "binding.add q"},
		{"DELETE", "/bindings/src=x;dstq=q;key=k;args=", nil, 204, "binding.delete q"},
		{"DELETE", "/exchanges/x", nil, 204, "exchange.delete x"},
		{"DELETE", "/queues/q/messages", nil, 200, "queue.purge q"},
		{"DELETE", "/queues/q", nil, 200, "queue.delete q"},
		{"DELETE", "/exchanges/amq.topic", nil, 403, "access.refused amq.topic"},
	} {
		a.expect(step.verb, step.path, step.body, step.status)
		newest, _, err := b.core.Audit().Find(audit.Query{}, 1)
		check(err)
		e := newest[0]
		same(t, step.verb+" "+step.path, fmt.Sprint(e.Action, " ", e.Name, " by ", e.User, " over ", e.Protocol), step.entry+" by guest over AMQP 1.0")
	}
}
