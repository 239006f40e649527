package settings

import "github.com/cairnmq/cairn/core/props"

// Table gives the settings for an operator to read, without those that are off.
func (q *Queue) Table() props.Table {
	var t props.Table
	add := func(on bool, name string, v props.Value) {
		if on {
			t = t.Append(name, v)
		}
	}
	flag := func(name string, on bool) { add(on, name, props.Bool(true)) }
	unless := func(off int64, name string, n int64) { add(n != off, name, props.Int64(n)) }
	var stopOn []props.Value
	for _, name := range q.StopOn {
		stopOn = append(stopOn, props.String(name))
	}

	unless(None, "x-expires", q.Expires)
	unless(None, "x-message-ttl", q.MessageTTL)
	unless(None, "x-max-length", q.MaxLength)
	unless(None, "x-max-length-bytes", q.MaxLengthBytes)
	unless(0, maxAge, q.MaxAge)
	add(q.Stream, queueType, props.String(stream))
	add(!q.Stream, overflow, props.String(q.Overflow.String()))
	add(!q.Stream, rejectOnDiscard, props.Bool(q.RejectOnDiscard))
	add(q.HasDeadLetter, deadLetterExchange, props.String(q.DeadLetterExchange))
	add(q.HasDeadLetterKey, deadLetterKey, props.String(q.DeadLetterKey))
	add(q.KeepsDeadLetters, deadLetterStrategy, props.String("at-least-once"))
	unless(0, maxPriority, int64(q.MaxPriority))
	flag(jmsPriorities, q.JMSPriorities)
	flag("x-single-active-consumer", q.SingleActive)
	flag("x-group-rebalance", q.GroupRebalance)
	add(q.Quorum, queueType, props.String(quorum))
	flag(transacted, q.Transacted)
	unless(0, maxDeliveries, int64(q.MaxDeliveries))
	unless(0, redeliveryDelay, q.RedeliveryDelay)
	add(q.RedeliveryMultiplier != 1, "x-redelivery-multiplier", props.Float64(q.RedeliveryMultiplier))
	unless(0, "x-redelivery-max-delay", q.RedeliveryMaxDelay)
	add(q.RedeliveryJitter != 0, "x-redelivery-jitter", props.Float64(q.RedeliveryJitter))
	add(stopOn != nil, "x-stop-on", props.Array(stopOn...))
	add(q.ErrorQueue != "", errorQueue, props.String(q.ErrorQueue))
	unless(0, consumerTimeout, q.ConsumerTimeout)
	add(q.LastValueKey != "", LastValueKey, props.String(q.LastValueKey))
	add(true, "x-dedup-window", props.Int64(q.DedupWindow))
	unless(0, TraceWindow, q.TraceWindow)
	unless(None, "x-default-ttl", q.DefaultTTL)
	unless(None, "x-default-priority", int64(q.DefaultPriority))
	add(q.HasDefaultPersistent, "x-default-persistent", props.Bool(q.DefaultPersistent))
	return t
}
