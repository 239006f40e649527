package settings

import "github.com/cairnmq/cairn/core/props"

const (
	defaultDedupWindow     = 10 * 60 * 1000
	defaultTransactedDelay = 15 * 1000
	defaultQuorumLimit     = 20 // redeliveries
)

// Layers is every source of one queue's settings, strongest first.
type Layers struct {
	Args       props.Table // of the declaration that created the queue
	Configured props.Table // its entry in the configuration; nil only if it has none
	Policy     props.Table // the definition of the policy that matches it
	Defaults   props.Table // what the adapter that created it implies

	// Operator is the definition of its operator policy, which bounds the others.
	Operator props.Table

	// IsErrorQueue says that the queue is some queue's error queue. No policy
	// then gives it a setting that takes messages out.
	IsErrorQueue bool
}

// layer names one of the Layers. A greater one is stronger.
type layer uint8

const (
	nowhere layer = iota
	inDefaults
	inPolicy
	inConfigured
	inArgs
)

func (l *Layers) table(at layer) props.Table {
	return [...]props.Table{inDefaults: l.Defaults, inPolicy: l.Policy, inConfigured: l.Configured, inArgs: l.Args}[at]
}

// lookup reads s from one table. A bad value counts as absent.
func (s *setting) lookup(t props.Table) (value, bool) {
	raw, ok := t.Get(s.name)
	if !ok {
		return value{}, false
	}
	v, err := s.kind.readLoosely(raw)
	return v, err == nil
}

// pick gives the value of s that wins, and where it comes from.
func (l *Layers) pick(s *setting) (winner value, from layer) {
	for at := inArgs; at > nowhere; at-- {
		if at == inPolicy && l.IsErrorQueue && s.is(drops) {
			continue
		}
		v, ok := s.lookup(l.table(at))
		if ok && (from == nowhere || s.is(lowest) && at != inDefaults && v.n < winner.n) {
			winner, from = v, at
		}
	}
	return winner, from
}

func (l *Layers) source(name string) layer {
	_, from := l.pick(byName[name])
	return from
}

// Resolve gives the settings in effect on the named queue. Of two lengths or
// TTLs the lower wins; otherwise the stronger layer does.
func Resolve(name string, l Layers) Queue {
	if v, _ := byName[errorQueue].lookup(l.Policy); v.text != "" && v.text == name {
		l.IsErrorQueue = true // the policy's pattern covers its own error queue
	}
	l.Policy = Merged(l.Policy, l.Operator.Without(deliveryLimit))
	q := Queue{
		MessageTTL: None, Expires: None, MaxLength: None, MaxLengthBytes: None, DefaultTTL: None, DefaultPriority: None,
		Stream: DeclaresStream(l.Args), RejectOnDiscard: true, RedeliveryMultiplier: 1, DedupWindow: defaultDedupWindow,
	}
	for i := range vocabulary {
		s := &vocabulary[i]
		if v, from := l.pick(s); from != nowhere && s.set != nil && s.suits(q.Stream) {
			s.set(&q, v)
		}
	}
	if q.Stream {
		return q
	}
	if q.ErrorQueue == name {
		q.ErrorQueue = ""
	}
	if !q.HasDeadLetter {
		q.HasDeadLetterKey, q.DeadLetterKey, q.KeepsDeadLetters = false, "", false
	}
	l.imply(&q)
	q.MaxDeliveries = l.deliveries(&q)
	l.impose(&q)
	return q
}

// imply applies the defaults that depend on another setting.
func (l *Layers) imply(q *Queue) {
	if l.source(overflow) == nowhere && (l.source(transacted) != nowhere || l.source(rejectOnDiscard) != nowhere) {
		q.Overflow = RejectPublish
	}
	if q.Transacted && l.source(redeliveryDelay) == nowhere {
		q.RedeliveryDelay = defaultTransactedDelay
	}
	if l.source(jmsPriorities) == inDefaults && l.source(maxPriority) != nowhere {
		q.JMSPriorities = false
	}
}

// deliveries folds the two spellings of the delivery limit into one: the
// stronger layer wins, and within a layer the lower limit.
func (l *Layers) deliveries(q *Queue) uint32 {
	limit, from := l.pick(byName[maxDeliveries])
	if other, otherFrom := l.pick(byName[deliveryLimit]); otherFrom > from || otherFrom == from && other.n < limit.n {
		limit, from = other, otherFrom
	}
	switch {
	case from != nowhere:
		return uint32(limit.or(0))
	case l.IsErrorQueue && l.source(queueType) == inPolicy:
		return 0
	case q.Quorum && (q.HasDeadLetter || q.ErrorQueue != ""):
		return defaultQuorumLimit + 1
	}
	return 0
}
