package stream

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist/offsets"
)

// Start is where a new reader begins. The zero value is after the newest message.
type Start struct {
	kind startKind
	n    int64
}

type startKind uint8

const (
	atNext startKind = iota
	atLast
	atOffset // n
	atTime   // n is epoch milliseconds
	atAge    // n is milliseconds
)

// First is the oldest message.
var First = Start{kind: atOffset}

// AtTime is the first message that entered the stream at or after a time, in epoch milliseconds.
func AtTime(ms int64) Start { return Start{atTime, ms} }

func atSecond(seconds int64) Start { return AtTime(min(max(seconds, 0), math.MaxInt64/1000) * 1000) }

// ParseStart reads a value of x-stream-offset. As text it also takes offset=N and
// timestamp=SECONDS, which is how RabbitMQ's STOMP spells those.
func ParseStart(v props.Value) (Start, error) {
	if n, ok := v.Int(); ok {
		return Start{atOffset, n}, nil
	}
	if seconds, ok := v.Time(); ok {
		return atSecond(seconds), nil
	}
	raw, _ := v.Raw()
	text := strings.TrimSpace(string(raw))
	if start, ok := map[string]Start{"first": First, "last": {kind: atLast}, "next": {kind: atNext}}[strings.ToLower(text)]; ok {
		return start, nil
	}
	if n, err := strconv.ParseInt(strings.TrimPrefix(text, "offset="), 10, 64); err == nil {
		return Start{atOffset, n}, nil
	}
	if seconds, err := strconv.ParseInt(strings.TrimPrefix(text, "timestamp="), 10, 64); err == nil {
		return atSecond(seconds), nil
	}
	if age, ok := settings.ParseAge(text); ok && age > 0 {
		return Start{atAge, age}, nil
	}
	return Start{}, fmt.Errorf("got '%.40s': use first, last, next, an offset, a timestamp, or an age such as 2h", v.String())
}

// Find gives the offset in a stream that has those. SeekTime searches it by time.
func (s Start) Find(in offsets.Span, now int64, seekTime func(at int64) (uint64, error)) (uint64, error) {
	switch s.kind {
	case atLast:
		return max(in.To, 1) - 1, nil
	case atOffset:
		return uint64(max(s.n, 0)), nil
	case atTime:
		return seekTime(s.n)
	case atAge:
		return seekTime(now - s.n)
	}
	return in.To, nil
}
