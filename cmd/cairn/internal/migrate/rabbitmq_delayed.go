package migrate

import (
	"context"
	"slices"
)

const delayedExchange = "x-delayed-message"

// listedExchange is an item of RabbitMQ's GET /api/exchanges, or of its definitions.
type listedExchange struct {
	Vhost, Name, Type string
	Delayed           *int64 `json:"messages_delayed"` // on the node that answers
}

// delayedBacklogs gives the exchanges of the delayed-message plugin that hold messages, or may.
func (r *rabbitMQ) delayedBacklogs(ctx context.Context) (backlogs []Queue, err error) {
	if r.overview.isCairn() || !slices.ContainsFunc(r.defined.Exchanges, func(x listedExchange) bool { return x.Type == delayedExchange }) {
		return nil, nil // a Cairn's delayed messages wait in their queues
	}
	listed, err := get[[]listedExchange](ctx, r, "exchanges")
	for _, x := range listed {
		q := Queue{Vhost: x.Vhost, Name: x.Name + " (exchange)", Type: x.Type, ComesLater: true, Uncounted: x.Delayed == nil || r.overview.isCluster()}
		if x.Delayed != nil {
			q.Held = *x.Delayed
		}
		q.Unreachable = "they wait in a delayed exchange: run the command again once its longest delay has passed"
		if q.Uncounted {
			q.Unreachable = "the old broker does not count all that waits in a delayed exchange: " +
				"once its longest delay has passed, delete it there and run the command again"
		}
		if x.Type == delayedExchange && q.leavesMessages() {
			backlogs = append(backlogs, q)
		}
	}
	return backlogs, err
}

func (o *overview) isCluster() bool {
	for _, l := range o.Listeners {
		if l.Node != o.Node {
			return true
		}
	}
	return false
}
