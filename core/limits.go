package core

import (
	"cmp"
	"time"

	"github.com/cairnmq/cairn/core/selector"
)

// Limits bounds what clients can ask of the broker. A zero field has its
// default.
type Limits struct {
	MaxBody     int64 // bytes in a message's body, at most BodyCeiling
	MaxHeaders  int   // bytes in a message's properties, or in a table of arguments
	MaxNesting  int   // depth of a table or a selector
	MaxSelector int   // bytes in a selector
	// MaxTxBytes bounds the open transactions of one connection together.
	MaxTxBytes int64
	MaxTxAge   time.Duration // from a transaction's first operation
	// MaxInFlightBytes bounds the open transactions and partly read messages of all connections.
	MaxInFlightBytes int64
	// MaxPrefetch caps a consumer's unacked deliveries, "unlimited" included.
	// A session holds at most ten times as many.
	MaxPrefetch  int
	MaxQueues    int // in a vhost; it may have as many exchanges, and ten times the bindings
	MaxConsumers int // on one connection
	MaxChannels  int // on one AMQP connection
}

// BodyCeiling is the highest MaxBody and MaxTxBytes that the store can take.
const BodyCeiling = 1 << 30

const (
	bindingsPerQueue     = 10
	prefetchesPerSession = 10
)

// DefaultLimits gives the limits of a broker that sets none.
func DefaultLimits() Limits {
	return Limits{
		MaxBody:      128 << 20,
		MaxHeaders:   1 << 20,
		MaxNesting:   100,
		MaxSelector:  32 << 10,
		MaxTxBytes:   256 << 20,
		MaxTxAge:     time.Hour,
		MaxPrefetch:  100_000,
		MaxQueues:    1_000_000,
		MaxConsumers: 100_000,
		MaxChannels:  2047,
	}
}

func (l Limits) withDefaults() Limits {
	d := DefaultLimits()
	l.MaxBody, l.MaxTxBytes = cmp.Or(l.MaxBody, d.MaxBody), cmp.Or(l.MaxTxBytes, d.MaxTxBytes)
	return Limits{
		MaxBody:     l.MaxBody,
		MaxHeaders:  cmp.Or(l.MaxHeaders, d.MaxHeaders),
		MaxNesting:  cmp.Or(l.MaxNesting, d.MaxNesting),
		MaxSelector: cmp.Or(l.MaxSelector, d.MaxSelector),
		MaxTxBytes:  l.MaxTxBytes,
		// By default one client can still reach either limit. A read buffer may take twice its message.
		MaxInFlightBytes: cmp.Or(l.MaxInFlightBytes, max(d.MaxTxBytes, l.MaxTxBytes, 2*l.MaxBody)*3/2),
		MaxTxAge:         cmp.Or(l.MaxTxAge, d.MaxTxAge),
		MaxPrefetch:      cmp.Or(l.MaxPrefetch, d.MaxPrefetch),
		MaxQueues:        cmp.Or(l.MaxQueues, d.MaxQueues),
		MaxConsumers:     cmp.Or(l.MaxConsumers, d.MaxConsumers),
		MaxChannels:      cmp.Or(l.MaxChannels, d.MaxChannels),
	}
}

// capPrefetch gives the prefetch in effect for the one that a client has asked for.
func (l *Limits) capPrefetch(prefetch int) int {
	if prefetch <= 0 {
		return l.MaxPrefetch
	}
	return min(prefetch, l.MaxPrefetch)
}

func (l *Limits) forSelectors() selector.Limits {
	return selector.Limits{MaxLength: l.MaxSelector, MaxDepth: l.MaxNesting}
}
