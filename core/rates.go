package core

// A queue's rates come from two samples of its counts. No timer takes them: the first
// update after a sampling time does, before it changes anything, so what it reads is
// what the counts were at that time. An idle queue therefore costs nothing, and a
// rate is right at the first request.

const (
	sampleInterval = 5000 // milliseconds
	// shortestSpan keeps a new queue's first message from looking like a flood.
	shortestSpan = 1000
)

// Rates are changes per second, over the last 5 to 10 seconds.
type Rates struct {
	Published, Delivered, Acked, Redelivered float64
	Messages, Ready, Unacked                 float64 // negative while they fall
}

// Add adds another queue's rates.
func (r *Rates) Add(other Rates) {
	r.Published += other.Published
	r.Delivered += other.Delivered
	r.Acked += other.Acked
	r.Redelivered += other.Redelivered
	r.Messages += other.Messages
	r.Ready += other.Ready
	r.Unacked += other.Unacked
}

type sample struct {
	at int64
	Flow
	messages, ready, unacked int64
}

func sampleOf(s *QueueStats, now int64) sample {
	return sample{now, s.Flow, s.Messages(), s.Ready, s.Unacked}
}

// sampler holds the counts at the last two sampling times.
type sampler struct {
	started           bool
	previous, current sample
}

func (r *sampler) isDue(now int64) bool {
	return !r.started || now >= r.current.at+sampleInterval || now < r.current.at
}

// record takes the counts as they have been since the last update.
func (r *sampler) record(s sample) {
	if !r.started || s.at < r.current.at { // or the clock was set back
		*r = sampler{true, s, s}
		return
	}
	passed := (s.at - r.current.at) / sampleInterval
	s.at = r.current.at + passed*sampleInterval
	if r.previous, r.current = r.current, s; passed > 1 {
		r.previous = s
		r.previous.at -= sampleInterval
	}
}

// rates compares the counts now with the older sample.
func (r *sampler) rates(now sample) Rates {
	if r.isDue(now.at) {
		r.record(now)
	}
	was := &r.previous
	perSecond := func(change int64) float64 { return float64(change) * 1000 / float64(max(now.at-was.at, shortestSpan)) }
	return Rates{
		Published: perSecond(int64(now.Published - was.Published)), Delivered: perSecond(int64(now.Delivered - was.Delivered)),
		Acked: perSecond(int64(now.Acked - was.Acked)), Redelivered: perSecond(int64(now.Redelivered - was.Redelivered)),
		Messages: perSecond(now.messages - was.messages), Ready: perSecond(now.ready - was.ready), Unacked: perSecond(now.unacked - was.unacked),
	}
}

// takeSample passes over a queue that is still being made or recovered: a backlog that
// is found at a start has not just arrived. The queue is locked.
func (q *queueHost) takeSample() {
	if q.settings() != nil && q.broker.started.Load() {
		q.sampler.record(sampleOf(new(q.counts()), q.now))
	}
}
