// Package ledger records what clients asked of a broker and what it told them,
// and checks that against what its queues hold in the end. It knows no protocol
// and no broker. It belongs to the crash tests and is not offered as Go API.
//
// A client records an operation before it writes it to the socket, and the
// outcome after it has read it. An operation with no outcome may have happened
// or not. All methods are safe for concurrent use.
package ledger

import (
	"slices"
	"sync"
	"time"
)

// Copy is one message in one queue.
type Copy struct{ Queue, ID string }

func (c Copy) String() string { return c.ID + " in " + c.Queue }

// Message is what the promises about a send depend on.
type Message struct {
	ID        string
	Priority  int
	Transient bool // a restart may lose it
	Unordered bool // it may pass, or be passed by, others of its source
	// Repeatable says that it has a duplicate id: it may be sent again, and
	// still makes one copy. No other two sends may give the same Copy.
	Repeatable bool
	// If they are set, it must not be delivered before Due, and may be dropped
	// from Expires on.
	Due, Expires time.Time
	// Address and Properties are what a consumer must see, in any spelling that
	// Delivery shares. Only a Forward changes the address.
	Address, Properties string
	// Replayable says that it may be moved back from where it was forwarded to,
	// as a message that was never delivered.
	Replayable bool
	// MaxDeliveries, if it is set, is its queue's limit, and says that the ledger
	// is told of all that may fail a delivery of it: see MayHaveFailed.
	MaxDeliveries int
}

// Forward is where a queue's expired or undeliverable messages go. For each of
// Queues, a message must be either there or still in its own queue.
type Forward struct {
	Queues  []string
	Address string // with which they arrive
}

// Delivery is a Copy as a consumer got it.
type Delivery struct {
	Copy
	Redelivered bool
	Count       int
	OrOneMore   bool // the consumer's protocol cannot tell Count from Count+1
	NoAddress   bool // it does not show Address

	Address, Properties string
	BrokerID            string // empty if the consumer was not shown it
}

type outcome uint8

const (
	open      outcome = iota // a transaction whose commit was never asked for, or was refused
	requested                // no answer came
	confirmed
)

// Op is a transaction, a queue's deletion, or some sends or acks that each
// stand alone.
type Op struct {
	ledger  *Ledger
	source  string
	atomic  bool
	outcome outcome
	ordered bool // its acks take effect only after its send
	// leavesTrace says that its acks go with a send that shows sooner or later
	// if it happened.
	leavesTrace bool
	evident     bool // one of its sends was delivered
	refuted     bool // it is a deletion, and one of the queue's messages outlived it
}

// sighting is what consumers have seen of a message in one queue.
type sighting struct {
	life  int  // the broker's life in which it was first delivered, or 0
	fresh bool // it was delivered with redelivered false
	// count is its highest delivery count, and countBefore that of earlier lives.
	count, countBefore int
}

// record is the history of one Copy. If its queue forwards to several, it has a
// record for each of them.
type record struct {
	Message
	queue, forwardsTo          string
	brokerID                   string
	failures                   int  // how many of its deliveries may have failed
	number                     int  // rises with each send
	sentIn                     int  // the broker's life in which it was sent
	expired                    bool // the clock has been past Expires
	sentBy, ackedBy, droppedBy []*Op
	home, away                 sighting // in its queue, and in the one that it is forwarded to
}

func (r *record) copy() Copy { return Copy{r.queue, r.ID} }

// Ledger is the history of one broker's data, through any number of restarts.
type Ledger struct {
	now      func() time.Time
	forwards map[string]Forward

	mu         sync.Mutex
	life       int
	records    []*record
	byCopy     map[Copy][]*record
	brokerIDs  map[string]string // to the ID of the message that has each
	violations []Violation
}

// New makes a ledger for a broker with empty queues, whose clock is now.
// Forwards names the queues whose expired or undeliverable messages move on.
func New(now func() time.Time, forwards map[string]Forward) *Ledger {
	return &Ledger{now: now, forwards: forwards, life: 1, byCopy: map[Copy][]*record{}, brokerIDs: map[string]string{}}
}

// Restarted says that the broker has started anew. No client of the old one may
// record anything after it.
func (l *Ledger) Restarted() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.life++
	for _, r := range l.records {
		r.home.countBefore, r.away.countBefore = r.home.count, r.away.count
	}
}

// ClockReached says that the clock has shown this time. It must be called when
// the clock is set back, which may happen only while no client is at work.
func (l *Ledger) ClockReached(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.records {
		r.expired = r.hasExpired(now)
		if !now.Before(r.Due) {
			r.Due = time.Time{}
		}
	}
}

func (r *record) hasExpired(now time.Time) bool {
	return r.expired || !r.Expires.IsZero() && !now.Before(r.Expires)
}

// Request starts sends or acks outside a transaction. The sends of one source
// must reach each queue in order.
func (l *Ledger) Request(source string) *Op {
	return &Op{ledger: l, source: source, outcome: requested}
}

// Relay starts one send and then acks, outside a transaction and with no answer.
// The send may happen without the acks, but not the acks without the send.
func (l *Ledger) Relay(source string) *Op {
	return &Op{ledger: l, source: source, outcome: requested, ordered: true}
}

// Begin starts a transaction. Without a call of Commit it counts as rolled back.
func (l *Ledger) Begin(source string) *Op { return &Op{ledger: l, source: source, atomic: true} }

// Delete starts the deletion of a queue, to which nothing may be on its way.
// No transaction may send to such a queue.
func (l *Ledger) Delete(source, queue string) *Op {
	op := l.Request(source)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.records {
		if r.queue == queue && !slices.ContainsFunc(r.droppedBy, (*Op).applied) {
			r.droppedBy = append(r.droppedBy, op)
		}
	}
	return op
}

// Send records a message bound for these queues.
func (op *Op) Send(m Message, queues ...string) {
	l := op.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	op.leavesTrace = op.leavesTrace || (op.atomic || op.ordered) && !m.Transient && !m.Repeatable && m.Expires.IsZero()
	for _, queue := range queues {
		c := Copy{queue, m.ID}
		if l.byCopy[c] == nil {
			l.addRecords(m, queue)
		}
		for _, r := range l.byCopy[c] {
			r.sentBy = append(r.sentBy, op)
		}
	}
}

func (l *Ledger) addRecords(m Message, queue string) {
	add := func(forwardsTo string) *record {
		r := &record{Message: m, queue: queue, forwardsTo: forwardsTo, number: len(l.records), sentIn: l.life}
		l.records, l.byCopy[r.copy()] = append(l.records, r), append(l.byCopy[r.copy()], r)
		return r
	}
	targets := l.forwards[queue].Queues
	if len(targets) == 0 {
		add("")
	}
	for _, to := range targets {
		l.byCopy[Copy{to, m.ID}] = []*record{add(to)}
	}
}

// Ack records the acknowledgement of a delivery.
func (op *Op) Ack(c Copy) {
	op.ledger.mu.Lock()
	defer op.ledger.mu.Unlock()
	for _, r := range op.ledger.byCopy[c] {
		r.ackedBy = append(r.ackedBy, op)
	}
}

// Commit says that the transaction's commit is about to be asked for. For one in
// two phases, that is the second.
func (op *Op) Commit() { op.reach(requested) }

// Confirmed says that the broker has promised that the operation is durable.
func (op *Op) Confirmed() { op.reach(confirmed) }

// Refused says that the broker has promised that nothing of the transaction
// happened.
func (op *Op) Refused() { op.reach(open) }

func (op *Op) reach(o outcome) {
	op.ledger.mu.Lock()
	defer op.ledger.mu.Unlock()
	op.outcome = o
}

func (op *Op) asked() bool { return op.outcome != open }
