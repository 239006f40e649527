package topology

import (
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/persist/codec"
)

// A consistent-hash exchange uses weighted rendezvous hashing. For each message every
// binding draws a score from the message's value and its own destination's name, and the
// lowest score wins. So the order of the bindings does not matter, one that comes or goes
// moves only its own values, and a weight is a divisor and takes no memory.
//
// Users rely on a value staying with its queue through an upgrade, so the draw must never change.

// The arguments that say what is hashed in place of the routing key.
const (
	argHashHeader   = "hash-header"
	argHashProperty = "hash-property"
)

// hashSource is what an exchange hashes. The zero value is the routing key.
type hashSource struct {
	hasHeader        bool
	header, property string
}

func parseHashSource(args props.Table) (source hashSource, err error) {
	header, hasHeader := args.Get(argHashHeader)
	property, hasProperty := args.Get(argHashProperty)
	source = hashSource{hasHeader, header.String(), property.String()}
	switch {
	case hasHeader && hasProperty:
		err = fault.New(fault.Invalid, "%s and %s are mutually exclusive", argHashHeader, argHashProperty)
	case hasHeader && header.Type() != props.TypeString:
		err = fault.New(fault.Invalid, "%s must be a string that names a header", argHashHeader)
	case hasProperty && !slices.Contains([]string{"correlation_id", "message_id", "timestamp"}, source.property):
		err = fault.New(fault.Invalid, "Unsupported property: %.64s: %s is correlation_id, message_id or timestamp", source.property, argHashProperty)
	}
	return source, err
}

// hash takes a value as text, so that all protocols agree. A missing one is empty.
func (s hashSource) hash(m *message.Message, headers props.Table) uint64 {
	var value props.Value
	switch {
	case s.hasHeader:
		value, _ = headers.Get(s.header)
	case s.property == "correlation_id":
		value = new(m.View()).Property("correlation-id")
	case s.property == "message_id":
		value = new(m.View()).Property("message-id")
	case s.property == "timestamp":
		if v := m.View(); v.Has(props.HasTimestamp) {
			value = props.Timestamp(v.Timestamp)
		}
	default:
		return xxhash.Sum64String(m.RoutingKey)
	}
	var room [64]byte
	return xxhash.Sum64(value.AppendText(room[:0]))
}

// parseWeight reads a binding key. Its length keeps it within the range of a float64.
func parseWeight(key string) (float64, error) {
	switch n, isInteger := new(big.Int).SetString(key, 10); {
	case !isInteger:
		return 0, fault.New(fault.Invalid, "The binding key must be an integer: %q is not a weight, such as 1", key)
	case n.Sign() <= 0:
		return 0, fault.New(fault.Invalid, "The binding key must be greater than 0")
	}
	return strconv.ParseFloat(key, 64)
}

// hashTable is the bindings of a consistent-hash exchange.
type hashTable[D Destination] struct {
	source  hashSource
	members []hashMember[D]
}

type hashMember[D Destination] struct {
	// seed depends on the destination alone, so of several bindings to one
	// destination the heaviest decides its share.
	seed    uint64
	weight  float64
	binding *Binding[D]
}

func (t *hashTable[D]) add(b *Binding[D]) {
	spec := b.Spec()
	weight, _ := parseWeight(b.key) // compile has checked it
	seed := xxhash.Sum64(codec.Bool([]byte(spec.Destination), spec.ToExchange))
	b.position, t.members = len(t.members), append(t.members, hashMember[D]{seed, weight, b})
}

func (t *hashTable[D]) remove(b *Binding[D]) {
	last := len(t.members) - 1
	t.members[b.position], t.members[last].binding.position = t.members[last], b.position
	t.members = slices.Delete(t.members, last, last+1)
}

// draw gives a number in (0, 1), by the finalizer of SplitMix64.
func draw(hash, seed uint64) float64 {
	z := hash ^ seed
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return float64(int64((z^z>>31)>>11|1)) / (1 << 53)
}

// followHash adds the one place to which a consistent-hash exchange sends a message. A
// binding whose selector refuses the message leaves it to the others.
func (r *Router[D]) followHash(t *hashTable[D], m *message.Message, headers props.Table, from From) (matched bool) {
	r.ByContent = r.ByContent || t.source != hashSource{}
	hash, lowest := t.source.hash(m, headers), math.Inf(+1)
	var winner *Binding[D]
	for i := range t.members {
		member := &t.members[i]
		u := draw(hash, member.seed)
		// The score is at least u/weight, which spares nearly all the logarithms.
		if u > lowest*member.weight {
			continue
		}
		score, b := -math.Log1p(-u)/member.weight, member.binding
		if score >= lowest || b.skips(from) {
			continue
		}
		if r.ByContent = r.ByContent || b.selector != nil; r.subject.Matches(b.selector, m, 0, false) {
			winner, lowest = b, score
		}
	}
	return winner != nil && r.take([]*Binding[D]{winner}, from)
}

// IsHash says whether it is a consistent-hash exchange.
func (x *Exchange[D]) IsHash() bool { return x.hashed != nil }

// CheckSameHash refuses a declaration that would hash something else than the exchange
// does. As on RabbitMQ, CheckRedeclare lets that pass.
func (x *Exchange[D]) CheckSameHash(spec ExchangeSpec) error {
	if !x.IsHash() {
		return nil
	}
	return x.checkSameArguments(spec, argHashHeader, argHashProperty)
}
