package settings

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/core/props"
)

const (
	stream = "stream"
	maxAge = "x-max-age"
)

var (
	calendarAge = regexp.MustCompile(`^(\d{1,5})([YMD])$`)
	daysIn      = map[string]int64{"Y": 365, "M": 30, "D": 1}
)

// ParseAge reads a duration that has a unit, which may also be RabbitMQ's Y, M or D.
func ParseAge(text string) (ms int64, ok bool) {
	const day = 24 * 60 * 60 * 1000
	text = strings.TrimSpace(text)
	if match := calendarAge.FindStringSubmatch(text); match != nil {
		n, err := strconv.ParseInt(match[1], 10, 64)
		return n * daysIn[match[2]] * day, err == nil
	}
	ms, ok = parseDuration(text)
	return ms, ok && ms >= 0 && strings.Trim(text, "+0123456789") != ""
}

// age takes no number without a unit, since whoever meant seconds would lose messages.
var age = kind{read: func(v props.Value) (value, error) {
	text, _ := textOf(v)
	ms, ok := ParseAge(text)
	if !ok || ms <= 0 || ms > 100*MaxDuration {
		return value{}, fmt.Errorf("invalid_max_age: got %s: use a number with a unit (s, m, h, D, M, Y) such as 7D", describe(v))
	}
	return value{n: ms}, nil
}}

// RabbitMQ's bounds on the sizes that tune its streams.
const (
	maxSegmentSize = 3_000_000_000
	minFilterSize  = 16
)

var filterSize = kind{read: func(v props.Value) (value, error) {
	n, err := rabbitInteger(v)
	if err == nil && (n < minFilterSize || n > math.MaxUint8) {
		err = fmt.Errorf("got %d: use %d to %d", n, minFilterSize, math.MaxUint8)
	}
	return value{n: n}, err
}, fromText: integerFromText}

// DeclaresStream says whether a table has x-queue-type=stream.
func DeclaresStream(t props.Table) bool {
	v, _ := byName[queueType].lookup(t)
	return v.text == stream
}

// WithConfiguredStream gives a new queue's arguments. If its entry in the configuration
// makes it a stream they say so too, since it must stay one without that entry.
func WithConfiguredStream(args, configured props.Table) props.Table {
	if DeclaresStream(configured) && !NamesType(args) {
		return args.With(queueType, props.String(stream))
	}
	return args
}

// suits says whether a setting means anything for a stream, or else for a queue.
func (s *setting) suits(isStream bool) bool {
	if isStream {
		return s.is(alsoStreams | onlyStreams)
	}
	return !s.is(onlyStreams)
}

func (s *setting) checkSuits(isStream bool) error {
	switch {
	case s.suits(isStream):
		return nil
	case isStream:
		return errors.New("a stream has no such setting")
	}
	return errors.New("it is for streams, so it needs x-queue-type=stream")
}

// Suits says whether a policy can apply to queues, and to streams. As on RabbitMQ, it
// applies to neither kind in part.
func Suits(def props.Table) (queues, streams bool) {
	queues, streams = true, true
	for name := range def.All() {
		switch s, types := byName[string(name)], tuning[string(name)]; {
		case string(name) == queueType:
			streams = false
		case s != nil:
			queues, streams = queues && s.suits(false), streams && s.suits(true)
		case types != 0:
			queues, streams = queues && types&AllQueues != 0, streams && types&Streams != 0
		}
	}
	return queues, streams
}
