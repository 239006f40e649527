package settings

import (
	"math"
	"slices"
)

// The settings that a rule outside the table refers to.
const (
	deadLetterExchange = "x-dead-letter-exchange"
	deadLetterKey      = "x-dead-letter-routing-key"
	deadLetterStrategy = "x-dead-letter-strategy"
	maxPriority        = "x-max-priority"
	overflow           = "x-overflow"
	queueType          = "x-queue-type"
	deliveryLimit      = "x-delivery-limit"
	jmsPriorities      = "x-jms-priorities"
	maxDeliveries      = "x-max-deliveries"
	redeliveryDelay    = "x-redelivery-delay"
	errorQueue         = "x-error-queue"
	transacted         = "x-transacted"
	rejectOnDiscard    = "x-reject-on-discard"
	consumerTimeout    = "x-consumer-timeout"
)

// LastValueKey is the setting that makes a last-value queue.
const LastValueKey = "x-last-value-key"

// TraceWindow is the setting that says how long a queue keeps its messages' events.
const TraceWindow = "x-trace-window"

type traits uint8

const (
	// rabbit: RabbitMQ defines it, so a re-declare must repeat it.
	rabbit traits = 1 << iota
	// lowest: of the values in several layers, the lowest wins.
	lowest
	// drops: it can take messages out, so no policy gives it to an error queue.
	drops
	// hint: it tunes RabbitMQ, and is not among Cairn's settings. A declaration
	// may carry it, and is checked as RabbitMQ would. For a policy, see tuning.
	hint
	// alsoStreams: streams have it too. onlyStreams: queues do not.
	alsoStreams
	onlyStreams
)

// setting is one row of the vocabulary.
type setting struct {
	name   string
	kind   kind
	traits traits
	// set is nil for a hint that means nothing here, and for the two delivery limits, which Resolve
	// folds into one.
	set func(*Queue, value)
}

func (s *setting) is(t traits) bool { return s.traits&t != 0 }

var strategyName = oneOf("invalid_dlx_strategy", "at-most-once", "at-least-once")

// vocabulary lists RabbitMQ's arguments in the order in which it checks them,
// so that a declaration with two faults is told of the same one.
var vocabulary = []setting{
	{"x-expires", rabbitDuration(1), rabbit | lowest | drops, func(q *Queue, v value) { q.Expires = v.n }},
	{"x-message-ttl", rabbitDuration(0), rabbit | lowest | drops, func(q *Queue, v value) { q.MessageTTL = v.n }},
	{deadLetterExchange, shortText, rabbit, func(q *Queue, v value) { q.HasDeadLetter, q.DeadLetterExchange = true, v.text }},
	{deadLetterKey, shortText, rabbit, func(q *Queue, v value) { q.HasDeadLetterKey, q.DeadLetterKey = true, v.text }},
	{deadLetterStrategy, strategyName, rabbit | hint, func(q *Queue, v value) { q.KeepsDeadLetters = v.n == 1 }},
	{"x-max-length", rabbitCount(math.MaxInt64), rabbit | lowest | drops, func(q *Queue, v value) { q.MaxLength = v.n }},
	{"x-max-length-bytes", rabbitCount(math.MaxInt64), rabbit | lowest | drops | alsoStreams, func(q *Queue, v value) { q.MaxLengthBytes = v.n }},
	{maxAge, age, rabbit | lowest | drops | onlyStreams, func(q *Queue, v value) { q.MaxAge = v.n }},
	{"x-stream-max-segment-size-bytes", rabbitCount(maxSegmentSize), rabbit | hint | onlyStreams, nil},
	{"x-stream-filter-size-bytes", filterSize, hint | onlyStreams, nil},
	// RabbitMQ takes a maximum of 0 as 1.
	{maxPriority, rabbitCount(math.MaxUint8), rabbit, func(q *Queue, v value) { q.MaxPriority = max(1, uint8(v.n)) }},
	{overflow, oneOf("invalid_overflow", overflowNames...), rabbit, func(q *Queue, v value) { q.Overflow = Overflow(v.n) }},
	{"x-queue-mode", oneOf(`"unsupported queue mode"`, "default", "lazy"), rabbit | hint, nil},
	{"x-queue-version", rabbitCount(2), rabbit | hint, nil},
	{"x-single-active-consumer", boolean, rabbit, func(q *Queue, v value) { q.SingleActive = v.on }},
	{queueType, queueTypeName, rabbit | alsoStreams, func(q *Queue, v value) { q.Quorum = v.text == quorum }},
	{"x-quorum-initial-group-size", rabbitCount(math.MaxInt64), rabbit | hint, nil},
	{"x-queue-leader-locator", anyValue, rabbit | hint | alsoStreams, nil},
	{"x-queue-master-locator", anyValue, rabbit | hint, nil},
	{deliveryLimit, redeliveryCount, rabbit | drops, nil},

	{jmsPriorities, boolean, 0, func(q *Queue, v value) { q.JMSPriorities = v.on }},
	{"x-group-rebalance", boolean, 0, func(q *Queue, v value) { q.GroupRebalance = v.on }},
	{maxDeliveries, zeroIsUnlimited(count(math.MaxInt32)), drops, nil},
	{redeliveryDelay, duration, 0, func(q *Queue, v value) { q.RedeliveryDelay = v.n }},
	{"x-redelivery-multiplier", number(1, 1000), 0, func(q *Queue, v value) { q.RedeliveryMultiplier = v.f }},
	{"x-redelivery-max-delay", duration, 0, func(q *Queue, v value) { q.RedeliveryMaxDelay = v.n }},
	{"x-redelivery-jitter", number(0, 1), 0, func(q *Queue, v value) { q.RedeliveryJitter = v.f }},
	{"x-stop-on", nameList, drops, func(q *Queue, v value) { q.StopOn = v.list }},
	{errorQueue, errorQueueName, drops, func(q *Queue, v value) { q.ErrorQueue = v.text }},
	{transacted, boolean, 0, func(q *Queue, v value) { q.Transacted = v.on }},
	{rejectOnDiscard, boolean, 0, func(q *Queue, v value) { q.RejectOnDiscard = v.on }},
	{LastValueKey, headerName, drops, func(q *Queue, v value) { q.LastValueKey = v.text }},
	{"x-dedup-window", duration, alsoStreams, func(q *Queue, v value) { q.DedupWindow = v.n }},
	{TraceWindow, duration, alsoStreams, func(q *Queue, v value) { q.TraceWindow = v.n }},
	{"x-default-priority", count(math.MaxUint8), 0, func(q *Queue, v value) { q.DefaultPriority = int16(v.n) }},
	{"x-default-ttl", zeroIsUnlimited(duration), lowest | drops, func(q *Queue, v value) { q.DefaultTTL = v.or(None) }},
	{"x-default-persistent", boolean, 0, func(q *Queue, v value) { q.HasDefaultPersistent, q.DefaultPersistent = true, v.on }},
	{consumerTimeout, duration, alsoStreams, func(q *Queue, v value) { q.ConsumerTimeout = v.n }},
}

// byName holds all but the hints.
var byName = func() map[string]*setting {
	index := make(map[string]*setting, len(vocabulary))
	for i := range vocabulary {
		if s := &vocabulary[i]; !s.is(hint) {
			index[s.name] = s
		}
	}
	return index
}()

// Known reports whether name, with its "x-", is a queue setting.
func Known(name string) bool { return byName[name] != nil }

// IsArgument reports whether a declaration's argument is a setting, or one that tunes RabbitMQ.
func IsArgument(name string) bool {
	return slices.ContainsFunc(vocabulary, func(s setting) bool { return s.name == name })
}

// Names lists the queue settings, sorted, with their "x-".
func Names() []string {
	names := make([]string, 0, len(byName))
	for name := range byName {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
