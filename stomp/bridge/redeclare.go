package bridge

import (
	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
)

// declaresOnlyOnce says whether the target is a RabbitMQ queue. RabbitMQ declares that
// at a connection's first SEND to it. If it is then deleted, later messages on the
// connection are confirmed and dropped.
func (t *target) declaresOnlyOnce() bool {
	return t.product == rabbitMQ && t.route.Destination.Kind == corebridge.Queue
}

// redeclaringTarget sends each batch on a new connection, so that each declares the
// queue. STOMP has no cheaper way to ask for it: a SUBSCRIBE would take its messages.
// Batches to RabbitMQ never overlap, so Send does not replace a connection in use.
type redeclaringTarget struct {
	*target
	parent   corebridge.ConnContext // outlasts the connections
	declared bool                   // on this connection
}

func (r *redeclaringTarget) Send(batch []core.Message, forget []string) error {
	if len(batch) > 0 && r.declared {
		r.Close()
		next, err := openTarget(corebridge.NewConnContext(r.parent), r.route)
		if err != nil {
			return err
		}
		r.target = next
	}
	r.declared = r.declared || len(batch) > 0
	return r.target.Send(batch, forget)
}
