package admin

import (
	"sync"
	"time"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

const (
	// readingInterval is the least time between the readings that are kept.
	readingInterval = 5 * time.Second
	// readingLifetime is how long one lasts, at least, when nobody asks again.
	readingLifetime = 10 * time.Minute
)

// readings gives rates for the figures that core does not sample, such as a connection's
// bytes, by comparing each with what earlier requests have read. It costs nothing
// between requests.
type readings struct {
	mu sync.Mutex
	// A series that is read moves to recent. Those left in older are dropped with it.
	recent, older map[figure]readingPair
	rotatedAt     time.Time
}

// figure names a series: the field, and whose it is.
type figure struct{ field, owner string }

type reading struct {
	at    time.Time
	value int64
}

type readingPair struct{ previous, current reading }

// rate compares now with a kept reading, or with first for a new series.
func (r *readings) rate(f figure, first, now reading) api.Rate {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.at.Sub(r.rotatedAt) > readingLifetime {
		r.recent, r.older, r.rotatedAt = map[figure]readingPair{}, r.recent, now.at
	}
	pair, known := r.recent[f]
	if !known {
		if pair, known = r.older[f]; !known {
			pair = readingPair{first, first}
		}
	}
	if now.at.Sub(pair.current.at) >= readingInterval {
		pair = readingPair{pair.current, now}
	}
	r.recent[f] = pair
	return rateOf(float64(now.value-pair.previous.value) / max(now.at.Sub(pair.previous.at), time.Second).Seconds())
}

// counterRate is for a count that was 0 at a time. Owner must not be used again for another.
func (r *readings) counterRate(f figure, since time.Time, count int64) api.Rate {
	return r.rate(f, reading{at: since}, reading{time.Now(), count})
}

// gaugeRate is for a figure of the node's, and is 0 at the first request.
func (r *readings) gaugeRate(field string, value int64) api.Rate {
	now := reading{time.Now(), value}
	return r.rate(figure{field: field}, now, now)
}
