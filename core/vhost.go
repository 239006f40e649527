package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/core/stream"
	"github.com/cairnmq/cairn/core/topology"
	"github.com/cairnmq/cairn/core/txn"
	"github.com/cairnmq/cairn/persist"
)

// vhost is one namespace of queues, exchanges and bindings.
//
// A change is submitted to the store before mu is let go. So whatever anyone
// does with a new queue is stored after the queue itself.
type vhost struct {
	broker *Broker
	name   string
	// generation changes with anything that routing depends on. It is never 0.
	generation atomic.Uint64

	bytes atomic.Int64 // see vhost_bytes.go

	unknownRollbacks unknownRollbacks
	bridges          bridgeTargets
	xa               txn.Registry[*Tx, *prepared]

	mu            sync.RWMutex
	deleted       bool
	queues        map[string]*queueHost
	replyQueues   int // those among them that are direct reply-to addresses
	graph         *topology.Graph[*queueHost]
	clientIDs     map[string]*Client // those that are held uniquely
	connectionIDs map[string]*Client // see Client.TakeOver
	temporaries   temporaries
	wildcards     map[*wildcard]struct{} // the consumers that new queues are offered to
	policies      []policy               // the strongest first
	configured    map[string]props.Table // the settings of the configuration's queues

	traced          bool // see Broker.SetTracedVhosts
	quorumByDefault bool // the default queue type is quorum
}

type router = topology.Router[*queueHost]

func newVhost(b *Broker, name string) *vhost {
	v := &vhost{broker: b, name: name, queues: map[string]*queueHost{}, clientIDs: map[string]*Client{}, connectionIDs: map[string]*Client{}}
	v.graph = topology.New(name, func(name string) *queueHost { return v.queues[name] })
	v.generation.Store(1)
	return v
}

// change runs edit under the lock, and submits what it has added to the batch.
func (v *vhost) change(edit func(b *persist.Batch) error) (err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	defer func() { err = cmp.Or(err, v.broker.store.Err()) }()
	defer v.broker.stopOnPanic()
	if v.deleted {
		return errNoVhost(fault.NotAllowed, v.name)
	}
	batch := &persist.Batch{}
	err = edit(batch)
	v.generation.Add(1)
	if batch.Weight() > 0 {
		v.broker.store.Submit(batch, nil)
	}
	return err
}

func (v *vhost) queue(name string) *queueHost {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.queues[name]
}

// current replaces deleted queues by those that now have their names, or
// leaves them out.
func (v *vhost) current(queues []*queueHost) []*queueHost {
	for i, q := range queues {
		if q.deleted.Load() {
			queues[i] = v.queue(q.name)
		}
	}
	return slices.DeleteFunc(queues, func(q *queueHost) bool { return q == nil })
}

// route finds the queues for a message, and gives its exchange, or nil if that is
// missing. From is the publisher, if it is a client.
func (v *vhost) route(r *router, m *Message, headers props.Table, from topology.From) *exchange {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return r.Route(v.graph, m, headers, from)
}

func (v *vhost) describe(kind, name string) string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", kind, name, v.name)
}

func (q *queueHost) String() string { return q.vhost.describe("queue", q.name) }

func (v *vhost) errNoQueue(name string) error {
	return fault.New(fault.NotFound, "no %s", v.describe("queue", name))
}

// queueDefinition is what a queue was declared with.
type queueDefinition struct {
	QueueSpec
	// isErrorQueue stays set after the queues that named it are gone, so that
	// no policy expires what they left.
	isErrorQueue bool
}

// addQueue enters a queue. The caller holds mu.
func (v *vhost) addQueue(def queueDefinition, store *persist.Queue, owner *Client) *queueHost {
	q := &queueHost{
		broker: v.broker, vhost: v, name: def.Name, store: store, def: def,
		stored: def.Durable && owner == nil, owner: owner, autoDelete: def.AutoDelete,
		reply:   strings.HasPrefix(def.Name, replyPrefix),
		shelves: newShelves(), usage: queueUsage{at: v.broker.clock.Now()},
	}
	q.state = queue.New(&v.broker.queues, nil) // resolve gives it its settings
	if settings.DeclaresStream(def.Args) {
		q.stream = stream.New(&v.broker.streams, store)
	}
	v.queues[q.name] = q
	if q.reply {
		v.replyQueues++
	}
	v.resolve(q)
	if topic, ok := virtualTopic(q.name); ok {
		v.graph.BindImplied(q, topic)
	}
	if owner != nil {
		if owner.owned == nil {
			owner.owned = map[*queueHost]struct{}{}
		}
		owner.owned[q] = struct{}{}
	}
	return q
}

// virtualTopic gives the topic that feeds a queue named
// Consumer.NAME.VirtualTopic.t.
func virtualTopic(queueName string) (string, bool) {
	rest, isConsumer := strings.CutPrefix(queueName, "Consumer.")
	_, topic, _ := strings.Cut(rest, ".")
	return topic, isConsumer && strings.HasPrefix(topic, "VirtualTopic.")
}

// createQueue makes a new queue, and its error queue. The caller holds mu.
func (v *vhost) createQueue(batch *persist.Batch, def queueDefinition, owner *Client) (*queueHost, error) {
	if limit := v.broker.limits.Load().MaxQueues; len(v.queues) >= limit {
		return nil, fault.New(fault.Limit, "cannot declare %s: queue limit (%d) is reached (max-queues)", v.describe("queue", def.Name), limit)
	}
	def.Args = settings.WithConfiguredStream(def.Args, v.configured[def.Name])
	if err := v.checkStream(&def); err != nil {
		return nil, err
	}
	def.Args, def.Defaults = slices.Clone(def.Args), slices.Clone(def.Defaults)
	q := v.addQueue(def, v.broker.store.NewQueue(def.Durable && owner == nil), owner)
	q.save(batch)
	v.offerToWildcards(q)
	if name := q.settings().ErrorQueue; name != "" {
		_, _ = v.ensureErrorQueue(batch, name) // tried again at each move
	}
	return q, nil
}

func (q *queueHost) save(batch *persist.Batch) {
	if q.stored {
		batch.Define(q.store, appendQueue(nil, q.vhost.name, &q.def))
	}
}

func (v *vhost) layers(def *queueDefinition, p *Policy) settings.Layers {
	return settings.Layers{
		Args: def.Args, Configured: v.configured[def.Name], Policy: p.definition(),
		Defaults: def.Defaults, IsErrorQueue: def.isErrorQueue,
	}
}

// resolve works out a queue's settings afresh. The caller holds mu.
func (v *vhost) resolve(q *queueHost) {
	subject := v.policySubject(&q.def)
	q.policy, q.operatorPolicy = v.policyFor(subject), v.policyFor(subject.forOperator())
	layers := v.layers(&q.def, q.policy)
	layers.Operator = q.operatorPolicy.definition()
	s := settings.Resolve(q.name, layers)
	if v.traced {
		s.TraceWindow = cmp.Or(s.TraceWindow, vhostTraceWindow.Milliseconds())
	}
	q.update(func() {
		if was := q.settings(); was == nil || was.TraceWindow != s.TraceWindow {
			q.tracedSince.Store(q.now)
		}
		q.current.Store(&s)
		if q.state.SetSettings(&s); q.stream != nil {
			q.stream.SetSettings(&s)
		}
	})
}

// ensureErrorQueue needs mu.
func (v *vhost) ensureErrorQueue(batch *persist.Batch, name string) (*queueHost, error) {
	q := v.queues[name]
	if q == nil {
		return v.createQueue(batch, queueDefinition{QueueSpec{Name: name, Durable: true}, true}, nil)
	}
	if !q.def.isErrorQueue {
		q.def.isErrorQueue = true
		q.save(batch)
		v.resolve(q)
	}
	return q, nil
}

// errorQueue gives the named queue, which it creates if it has been deleted.
func (v *vhost) errorQueue(name string) (q *queueHost, err error) {
	v.mu.RLock()
	q = v.queues[name]
	ready := q != nil && q.def.isErrorQueue
	v.mu.RUnlock()
	if !ready {
		err = v.change(func(batch *persist.Batch) error {
			q, err = v.ensureErrorQueue(batch, name)
			return err
		})
	}
	return q, err
}

// removeQueue deletes a queue unless refuse, which runs with the queue locked,
// objects. It says how many messages were ready. The caller holds mu.
func (v *vhost) removeQueue(batch *persist.Batch, q *queueHost, refuse func() error) (ready int64, err error) {
	closed := false
	q.updateLive(func() {
		if err = refuse(); err == nil {
			ready, closed = q.close(), true
		}
	})
	if !closed {
		return 0, err
	}
	delete(v.queues, q.name)
	if q.reply {
		v.replyQueues--
	}
	if q.owner != nil {
		delete(q.owner.owned, q)
		if t, ok := ParseTemporary(q.name, false); ok {
			v.temporaries.remove(t)
		}
	}
	for b := range v.graph.BindingsTo(q) {
		v.graph.Unbind(batch, b)
	}
	q.traceDeletion(batch)
	batch.Drop(q.store)
	return ready, nil
}

var errStillUsed = fault.New(fault.InUse, "the queue is in use again")

// deleteIf deletes a queue for a reason of the broker's own, if unused, which
// runs with the queue locked, still agrees.
func (v *vhost) deleteIf(q *queueHost, unused func() bool) {
	_ = v.change(func(batch *persist.Batch) error {
		lost := int64(-1) // until it is known to go
		_, err := v.removeQueue(batch, q, func() error {
			if !unused() {
				return errStillUsed
			}
			lost = q.depth()
			return nil
		})
		if q.owner == nil && lost >= 0 {
			v.broker.audit.Record(audit.Event{
				Class: audit.Topology, Action: audit.QueueDelete, Vhost: v.name, Name: q.name, Detail: "unused: auto-delete or x-expires", Count: lost,
			})
		}
		return err
	})
}

func (v *vhost) deleteOwned(c *Client) {
	v.mu.RLock()
	owned := make([]*queueHost, 0, len(c.owned))
	for q := range c.owned {
		owned = append(owned, q)
	}
	v.mu.RUnlock()
	for _, q := range owned {
		v.deleteIf(q, func() bool { return true })
	}
}
