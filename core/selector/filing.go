package selector

import (
	"math"
	"slices"
)

// maxFilings bounds the places of one selector in a Set. An OR that would need
// more is tried on every message.
const maxFilings = 16

// filing is a place for a selector in a Set: under a key, under a range, or under
// both. With neither, the selector is tried on every message.
type filing struct {
	shape  *Shape // nil without a key
	hashes []uint64
	within numberRange
}

// numberRange says that a name is a number within an interval. The name is "" if
// there is no such condition.
type numberRange struct {
	name string
	interval
}

// filingsOf gives places such that a message for which c is true leads to at least
// one of them, or nil. `a = 1 OR b > 2` has two, and `a = 1 AND b > 2` has one.
func filingsOf(c condition, usable func(string) bool) (filings []filing) {
	key, within := keyOf(c, usable).complete(), bestRange(appendRanges(nil, c, usable))
	if key.Shape != nil || within.name != "" {
		return []filing{{key.Shape, key.Hashes, within}}
	}
	switch c := c.(type) {
	case allOf:
		for _, term := range c {
			if filings = filingsOf(term, usable); filings != nil {
				break
			}
		}
	case anyOf:
		for _, term := range c {
			more := filingsOf(term, usable)
			if filings = append(filings, more...); more == nil || len(filings) > maxFilings {
				return nil
			}
		}
	}
	return filings
}

// appendRanges appends ranges that all hold wherever c is true. They include their
// ends even for < and >, because a large integer and its neighbour can round to the
// same float.
func appendRanges(ranges []numberRange, c condition, usable func(string) bool) []numberRange {
	// atMost notes that small <= large, if one is a name and the other a number.
	atMost := func(small, large expression) {
		if name, n, ok := nameAndNumber(small, large); ok && usable(name) {
			ranges = append(ranges, numberRange{name, interval{math.Inf(-1), n}})
		} else if name, n, ok := nameAndNumber(large, small); ok && usable(name) {
			ranges = append(ranges, numberRange{name, interval{n, math.Inf(+1)}})
		}
	}
	switch c := c.(type) {
	case *comparison:
		switch c.op {
		case tokenLess, tokenLessEqual:
			atMost(c.left, c.right)
		case tokenGreater, tokenGreaterEqual:
			atMost(c.right, c.left)
		}
	case *between:
		if !c.negated {
			atMost(c.low, c.subject)
			atMost(c.subject, c.high)
		}
	case allOf:
		for _, term := range c {
			ranges = appendRanges(ranges, term, usable)
		}
	}
	return ranges
}

func nameAndNumber(a, b expression) (name string, number float64, ok bool) {
	id, isName := a.(*identifier)
	if l, isLiteral := b.(*literal); isName && isLiteral && l.value.isNumber() {
		return id.name, l.value.float(), true
	}
	return "", 0, false
}

// bestRange joins the ranges of each name. It prefers a name that is bounded on both
// sides, as n is in `version > 0 AND n >= 10 AND n < 20`, and otherwise takes the first.
func bestRange(ranges []numberRange) numberRange {
	if len(ranges) == 0 {
		return numberRange{}
	}
	joined := map[string]interval{}
	for _, r := range ranges {
		if other, ok := joined[r.name]; ok {
			r.interval = interval{max(r.low, other.low), min(r.high, other.high)}
		}
		joined[r.name] = r.interval
	}
	bounded := slices.IndexFunc(ranges, func(r numberRange) bool {
		return !math.IsInf(joined[r.name].low, 0) && !math.IsInf(joined[r.name].high, 0)
	})
	name := ranges[max(bounded, 0)].name
	return numberRange{name, joined[name]}
}
