package selector

import "bytes"

// truth is ordered so that AND is the minimum and OR the maximum.
type truth uint8

const (
	no truth = iota
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// condition is a node that is true, false or unknown.
type condition interface {
	test(Source) truth
}

type allOf []condition

func (terms allOf) test(src Source) truth {
	result := yes
	for _, term := range terms {
		if result = min(result, term.test(src)); result == no {
			break
		}
	}
	return result
}

type anyOf []condition

func (terms anyOf) test(src Source) truth {
	result := no
	for _, term := range terms {
		if result = max(result, term.test(src)); result == yes {
			break
		}
	}
	return result
}

type negation struct{ of condition }

func (n negation) test(src Source) truth { return yes - n.of.test(src) }

// isTrue lets a name or a boolean literal stand as a condition.
type isTrue struct{ of expression }

func (c isTrue) test(src Source) truth { return equate(tokenEqual, c.of.eval(src), Bool(true)) }

type isNull struct{ name string }

func (c isNull) test(src Source) truth { return truthOf(src.Lookup(c.name).kind == kindNull) }

type inSet struct {
	name string
	set  map[string]struct{}
}

func (c *inSet) test(src Source) truth {
	v := src.Lookup(c.name)
	if v.kind == kindNull {
		return unknown
	}
	_, found := c.set[string(v.text)]
	return truthOf(found && v.isText())
}

type like struct {
	name    string
	pattern pattern
}

func (c *like) test(src Source) truth {
	v := src.Lookup(c.name)
	if v.kind == kindNull {
		return unknown
	}
	return truthOf(v.isText() && c.pattern.match(v.text))
}

// between is not a pair of comparisons, so that its subject is evaluated once.
type between struct {
	subject, low, high expression
	negated            bool
}

func (c *between) test(src Source) truth {
	v, low, high := c.subject.eval(src).asNumber(), c.low.eval(src), c.high.eval(src)
	if c.negated {
		return max(compareNumbers(tokenLess, v, low), compareNumbers(tokenGreater, v, high))
	}
	return min(compareNumbers(tokenGreaterEqual, v, low), compareNumbers(tokenLessEqual, v, high))
}

type comparison struct {
	op          tokenKind
	left, right expression
}

func (c *comparison) test(src Source) truth {
	a, b := c.left.eval(src), c.right.eval(src)
	if c.op == tokenEqual || c.op == tokenNotEqual {
		return equate(c.op, a, b)
	}
	return compareNumbers(c.op, a, b)
}

// equate applies = or <>. JMS makes both false for values of unlike types.
func equate(op tokenKind, a, b Value) truth {
	switch {
	case a.kind == kindNull || b.kind == kindNull:
		return unknown
	case a.isText() && b.isText():
		return truthOf(bytes.Equal(a.text, b.text) == (op == tokenEqual))
	case a.kind == kindBool || b.kind == kindBool:
		a, b = a.asBool(), b.asBool()
		return truthOf(a.kind == b.kind && (a.bits == b.bits) == (op == tokenEqual))
	default:
		return compareNumbers(op, a, b)
	}
}

func compareNumbers(op tokenKind, a, b Value) truth {
	a, b = a.asNumber(), b.asNumber()
	switch {
	case a.kind == kindInt && b.kind == kindInt:
		return truthOf(holds(op, int64(a.bits), int64(b.bits)))
	case a.kind == kindNull || b.kind == kindNull:
		return unknown
	case a.isExact() && b.isExact():
		return truthOf(holds(op, int64(a.big().Cmp(b.big())), 0))
	default:
		return truthOf(a.isNumber() && b.isNumber() && holds(op, a.float(), b.float()))
	}
}

func holds[T int64 | float64](op tokenKind, a, b T) bool {
	switch op {
	case tokenEqual:
		return a == b
	case tokenNotEqual:
		return a != b
	case tokenLess:
		return a < b
	case tokenLessEqual:
		return a <= b
	case tokenGreater:
		return a > b
	default:
		return a >= b
	}
}
