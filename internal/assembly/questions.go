package assembly

import (
	"context"
	"encoding/json"
	"time"

	"github.com/cairnmq/cairn/persist/replica"
	"github.com/cairnmq/cairn/protocol/admin"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// What the leader asks of the other nodes.
const (
	askReport replica.Question = "report" // answered with an admin.NodeReport
	askReload replica.Question = "reload" // answered with an api.Reloaded

	reportTimeout = 2 * time.Second
)

func (n *node) answer(q replica.Question) (answer json.RawMessage) {
	<-n.started
	switch q { // both answers always encode
	case askReport:
		answer, _ = json.Marshal(admin.ReportOf(n.broker.health(), n.startedAt))
	case askReload:
		keys, err := n.broker.ReloadFromSource()
		result := api.Reloaded{Node: n.broker.config.Node, NeedsRestart: keys}
		if err != nil {
			result.Error = err.Error()
		}
		answer, _ = json.Marshal(result)
	}
	return answer
}

// ask leaves out the nodes that give no answer.
func ask[T admin.NodeReport | api.Reloaded](ctx context.Context, n *replica.Node, q replica.Question) map[string]T {
	answers, _ := n.Ask(ctx, q) // a node that no longer leads gets none
	decoded := map[string]T{}
	for name, answer := range answers {
		var value T
		if json.Unmarshal(answer, &value) == nil {
			decoded[name] = value
		}
	}
	return decoded
}

func (o operator) Reports(ctx context.Context) map[string]admin.NodeReport {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	return ask[admin.NodeReport](ctx, o.node, askReport)
}

// reloadEveryNode asks no other node if this one fails: only the leader can tell
// whether a file fits the queues that exist.
func (b *Broker) reloadEveryNode(ctx context.Context) ([]api.Reloaded, error) {
	keys, err := b.ReloadFromSource()
	results := []api.Reloaded{{Node: b.config.Node, NeedsRestart: keys}}
	if err != nil || b.node == nil {
		return results, err
	}
	members, err := b.node.replica.Nodes(ctx)
	answers := ask[api.Reloaded](ctx, b.node.replica, askReload)
	for _, m := range members {
		if result, given := answers[m.Name]; given {
			results = append(results, result)
		} else if m.Name != b.config.Node {
			results = append(results, api.Reloaded{Node: m.Name, Error: "it did not answer: if it is running, send it SIGHUP"})
		}
	}
	return results, err
}
