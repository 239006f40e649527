package settings

import (
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

const alternateExchange = "x-alternate-exchange"

// QueueTypes is a set of RabbitMQ's types of queue.
type QueueTypes uint8

// The types that Cairn has.
const (
	ClassicQueues QueueTypes = 1 << iota
	QuorumQueues
	Streams
	AllQueues = ClassicQueues | QuorumQueues // without streams
)

// tuning lists the policy keys that tune RabbitMQ's storage or replication. Only
// dead-letter-strategy does anything here. With each are the types of queue to which RabbitMQ applies a
// policy that has it.
var tuning = map[string]QueueTypes{
	"x-queue-mode":               ClassicQueues,
	"x-queue-master-locator":     ClassicQueues,
	"x-ha-mode":                  ClassicQueues,
	"x-ha-params":                ClassicQueues,
	"x-ha-sync-mode":             ClassicQueues,
	"x-ha-promote-on-shutdown":   ClassicQueues,
	"x-ha-promote-on-failure":    ClassicQueues,
	deadLetterStrategy:           QuorumQueues,
	"x-max-in-memory-length":     QuorumQueues,
	"x-max-in-memory-bytes":      QuorumQueues,
	"x-target-group-size":        QuorumQueues,
	"x-ha-sync-batch-size":       AllQueues | Streams,
	"x-stream-filter-size-bytes": AllQueues | Streams,
	"x-queue-version":            AllQueues | Streams,
	"x-queue-leader-locator":     AllQueues | Streams,

	"x-stream-max-segment-size-bytes": Streams,
	"x-initial-cluster-size":          Streams,
}

// rabbitPolicyKeys is the same for the settings that RabbitMQ takes in a policy.
// It gives a policy with a key of streams to no other queue.
var rabbitPolicyKeys = map[string]QueueTypes{
	alternateExchange: AllQueues, deadLetterExchange: AllQueues, deadLetterKey: AllQueues, overflow: AllQueues,
	"x-expires": AllQueues, "x-message-ttl": AllQueues, "x-max-length": AllQueues, "x-max-length-bytes": AllQueues,
	consumerTimeout: AllQueues, deliveryLimit: QuorumQueues,
	maxAge: Streams,
}

// OnRabbitMQ gives the types of queue to which RabbitMQ would apply a policy: it
// passes over one that has any key which a queue's type lacks. A policy that has
// one of Cairn's own settings was not written for RabbitMQ, and suits them all.
func OnRabbitMQ(def props.Table) QueueTypes {
	types := AllQueues
	for name := range def.All() {
		if only, ok := tuning[string(name)]; ok {
			types &= only
		} else if only, ok := rabbitPolicyKeys[string(name)]; ok {
			types &= only
		} else if Known(string(name)) {
			return AllQueues
		}
	}
	return types
}

// TunedFor is OnRabbitMQ by the tuning keys alone: delivery-limit works on every
// queue here.
func TunedFor(def props.Table) QueueTypes {
	return OnRabbitMQ(def.Without(deliveryLimit))
}

// HasTuning says whether a policy has a key that only tunes RabbitMQ.
func HasTuning(def props.Table) bool {
	for name := range def.All() {
		if IsTuning(string(name)) {
			return true
		}
	}
	return false
}

// IsTuning says whether a policy's key, with its "x-", only tunes RabbitMQ.
func IsTuning(name string) bool { return tuning[name] != 0 }

// TuningNames lists those keys, sorted, with their "x-".
func TuningNames() []string { return slices.Sorted(maps.Keys(tuning)) }

// InPolicy reports whether a policy may have name, with its "x-".
func InPolicy(name string) bool { return Known(name) || name == alternateExchange || IsTuning(name) }

// ValidatePolicy checks a policy's definition: queue settings,
// x-alternate-exchange and tuning keys. Unknown keys are refused, and any value
// may be text.
func ValidatePolicy(def props.Table) error {
	if DeclaresStream(def) {
		return fault.New(fault.Invalid, "invalid setting 'queue-type': only its declaration makes a stream")
	}
	if queues, streams := Suits(def); !queues && !streams {
		return fault.New(fault.Invalid, "it has a setting that only streams have, such as max-age, and one that they lack: make it two policies")
	}
	for name, raw := range def.All() {
		k := shortText
		switch s := byName[string(name)]; {
		case s != nil:
			k = s.kind
		case string(name) == deadLetterStrategy:
			k = strategyName
		case IsTuning(string(name)):
			continue
		case string(name) != alternateExchange:
			return errUnknown(string(name))
		}
		if _, err := k.readLoosely(raw); err != nil {
			return fault.New(fault.Invalid, "invalid setting '%s': %v", bare(string(name)), err)
		}
	}
	return nil
}

// WithoutLimits gives a policy's definition without the settings that take
// messages out of a queue. It keeps the places that such messages go to.
func WithoutLimits(def props.Table) props.Table {
	for name, s := range byName {
		if s.is(drops) && name != errorQueue {
			def = def.Without(name)
		}
	}
	return def
}
