package queue

// stepsPerTurn is how long one consumer with a Source is served before the next is.
const stepsPerTurn = 256

// Source gives a consumer messages that are not the queue's: it is a stream's reader.
// The queue then keeps only that consumer's credit, and the counts. Its deliveries
// are not for Settle.
type Source interface {
	// Next finds the next delivery, and counts the steps down. Unless it has one, or has
	// run out of steps, it is asked again only after Queue.Wake.
	Next(steps *int) (Delivery, SourceState)
	// Delivered says that the consumer has taken what Next gave.
	Delivered()
	// Active is false while another consumer reads in its place.
	Active() bool
}

// SourceState is what a Source has found.
type SourceState uint8

// The states.
const (
	SourceHasNext    SourceState = iota
	SourceOutOfSteps             // it is to be asked again
	SourceWaits                  // for the store, or for deliveries that come back
	SourceCaughtUp               // it has nothing more for now
	SourceDone                   // it is a browser's, and at its end
)

// sourced is the state of a consumer with a Source.
type sourced struct {
	awake bool // it is in Queue.sourced
	state SourceState
}

func (q *Queue) addSourced(k *Consumer) {
	if k.sourced = new(sourced); k.spec.Browse {
		k.element = q.browsers.PushBack(k)
	} else if k.element = q.consumers.PushBack(k); k.spec.Sole && q.active == nil {
		q.chooseActive()
	}
}

func (q *Queue) wakeSourced(k *Consumer) {
	if !k.sourced.awake {
		k.sourced.awake, q.sourced = true, append(q.sourced, k)
	}
}

func (q *Queue) serveSourced() {
	for len(q.sourced) > 0 && q.steps > 0 {
		k := q.sourced[0]
		q.sourced[0], q.sourced, k.sourced.awake = nil, q.sourced[1:], false
		left := stepsPerTurn
		q.serveFromSource(k, &left)
		q.steps -= stepsPerTurn - left + 1
	}
}

func (q *Queue) serveFromSource(k *Consumer, steps *int) {
	// A browser's end needs no credit.
	for k.started && (q.hasRoom(k) || k.spec.Browse) {
		var d Delivery
		switch d, k.sourced.state = k.spec.Source.Next(steps); k.sourced.state {
		case SourceOutOfSteps:
			q.wakeSourced(k)
		case SourceDone:
			k.started = false
			k.spec.Outlet.BrowseDone()
		}
		if k.sourced.state != SourceHasNext || !q.hasRoom(k) || !q.offerDelivery(k, d.Entry, d.Message, d.Failures, d.Redelivered, 0) {
			return
		}
		if k.spec.Source.Delivered(); k.spec.Browse {
			continue
		}
		if q.counts.Delivered++; d.Redelivered {
			q.counts.Redelivered++
		}
	}
}

// CountAcked counts the ack of a delivery from a Source.
func (q *Queue) CountAcked() { q.counts.Acked++ }

// Charge counts memory that is not a queue's against the budget.
func (s *Shared) Charge(bytes int64) { s.used.Add(bytes) }
