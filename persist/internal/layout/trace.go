package layout

import "math/bits"

// The kinds of record in a trace period.
const (
	TraceEvents = 'e'
	TraceIndex  = 'i'
)

// TracePeriod gives the period of a record that is to be kept for a window from now: a time
// at which it is over. Records of one period are deleted together, so there are about
// sixteen periods for a window of any length.
func TracePeriod(now, window int64) int64 {
	const shortest = 1 << 12
	length := max(shortest, int64(1)<<bits.Len64(uint64(window))>>4)
	return (now+window)/length*length + length
}

// TracePrefix starts the keys of a period.
func TracePrefix(b []byte, period int64) []byte { return be64(append(b, PrefixTrace), uint64(period)) }

// TraceKey is that of a record, or with fewer numbers the start of several.
func TraceKey(b []byte, period int64, kind byte, numbers ...uint64) []byte {
	b = append(TracePrefix(b, period), kind)
	for _, n := range numbers {
		b = be64(b, n)
	}
	return b
}
