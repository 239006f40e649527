package core

import (
	"maps"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/persist"
)

// Rehearsal gives a broker in memory that has this one's vhosts, exchanges and
// queues, and no messages, bindings, users or policies. Declarations meet the same
// refusals there as here, so a set of them can be tried before any is made. No
// queue acts in it. The caller closes it.
func (b *Broker) Rehearsal() (*Broker, error) {
	trial, _, err := openStore(Options{Dir: "rehearsal", FS: vfs.NewMem(), Auth: auth.NewRegistry(nil), Limits: b.Limits()})
	if err != nil {
		return nil, err
	}
	for _, v := range b.allVhosts() {
		v.copyTopology(trial.ensureVhost(v.name))
	}
	return trial, nil
}

func (v *vhost) copyTopology(to *vhost) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	_ = to.change(func(batch *persist.Batch) error {
		to.configured, to.quorumByDefault = maps.Clone(v.configured), v.quorumByDefault
		for x := range v.graph.Exchanges() {
			if !x.IsBuiltIn() {
				same, _ := to.graph.NewExchange(x.ExchangeSpec) // it was valid once
				to.graph.AddExchange(batch, same)
			}
		}
		for _, q := range v.queues {
			to.addQueue(q.def, to.broker.store.NewQueue(q.stored), q.rehearsalOwner()).save(batch)
		}
		return nil
	})
}

// rehearsalOwner stands in for the connection that owns an exclusive queue.
func (q *queueHost) rehearsalOwner() *Client {
	if q.owner == nil {
		return nil
	}
	return &Client{}
}
