package settings

import (
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// operatorKeys are the keys that an operator policy may have, as on RabbitMQ.
var operatorKeys = []string{
	"delivery-limit", "expires", "max-in-memory-bytes", "max-in-memory-length", "max-length", "max-length-bytes",
	"message-ttl", "overflow", "queue-version", "target-group-size",
}

// ValidateOperatorPolicy is ValidatePolicy for an operator policy.
func ValidateOperatorPolicy(def props.Table) error {
	for name := range def.All() {
		if !slices.Contains(operatorKeys, bare(string(name))) {
			return fault.New(fault.Invalid, "an operator policy cannot have '%s': it takes %s", clip(bare(string(name))), strings.Join(operatorKeys, ", "))
		}
	}
	return ValidatePolicy(def)
}

// Merged gives a policy's definition under an operator policy's: of two numbers the
// lower, and otherwise the operator's value.
func Merged(policy, operator props.Table) props.Table {
	for name, raw := range operator.All() {
		if s := byName[string(name)]; s != nil && s.name != overflow {
			imposed, _ := s.lookup(operator)
			if own, ok := s.lookup(policy); ok && own.n <= imposed.n {
				continue
			}
		}
		policy = policy.With(string(name), raw)
	}
	return policy
}

// impose gives the operator policy its last word. Resolve has merged it with the
// policy, which settles lengths and TTLs: the lowest wins. As on RabbitMQ, its
// overflow beats a declared one only on a quorum queue.
func (l *Layers) impose(q *Queue) {
	if v, ok := byName[overflow].lookup(l.Operator); ok && q.Quorum {
		q.Overflow = Overflow(v.n)
	}
	if v, ok := byName[deliveryLimit].lookup(l.Operator); ok && !l.IsErrorQueue {
		byDefault := l.source(maxDeliveries) == nowhere && l.source(deliveryLimit) == nowhere
		if byDefault || q.MaxDeliveries == 0 || v.n < int64(q.MaxDeliveries) {
			q.MaxDeliveries = uint32(v.or(0))
		}
	}
}
