package selector

import (
	"bytes"
	"math/big"
	"time"
)

// These are the nodes of an AMQP filter that mean something else than JMS's do.

// boolean lets a value stand as a condition, which is unknown unless it is a boolean.
type boolean struct{ of expression }

func (c boolean) test(src Source) truth {
	if v := c.of.eval(src); v.kind == kindBool {
		return truthOf(v.bits != 0)
	}
	return unknown
}

type exists struct{ name string }

func (c exists) test(src Source) truth {
	v := src.Lookup(c.name)
	return truthOf(v.kind != kindNull || v.bits == Null().bits)
}

// ordering is <, <=, > or >=, which also order strings, by their bytes.
type ordering comparison

func (c *ordering) test(src Source) truth {
	a, b := c.left.eval(src), c.right.eval(src)
	if a.isText() && b.isText() {
		return truthOf(holds(c.op, int64(bytes.Compare(a.text, b.text)), 0))
	}
	return compareNumbers(c.op, a, b)
}

// inList is unknown only if its subject is NULL. An item that is NULL equals nothing.
type inList struct {
	subject expression
	items   []expression
}

func (c *inList) test(src Source) truth {
	v := c.subject.eval(src)
	if v.kind == kindNull {
		return unknown
	}
	for _, item := range c.items {
		if equate(tokenEqual, v, item.eval(src)) == yes {
			return yes
		}
	}
	return no
}

// textLike is unknown for anything but a string.
type textLike struct {
	subject expression
	pattern pattern
}

func (c *textLike) test(src Source) truth {
	if v := c.subject.eval(src); v.isText() {
		return truthOf(c.pattern.match(v.text))
	}
	return unknown
}

// now is UTC().
type now struct{}

func (now) eval(Source) Value { return Int(time.Now().UnixMilli()) }

// filterArithmetic gives NULL for anything but numbers. Its division does not truncate,
// and an integer beyond 64 bits becomes approximate.
type filterArithmetic arithmetic

func (a *filterArithmetic) eval(src Source) Value {
	result := a.first.eval(src)
	for _, s := range a.steps {
		result = calculateInFilter(s.op, result, s.operand.eval(src))
	}
	return result
}

func calculateInFilter(op tokenKind, a, b Value) Value {
	exact := a.isExact() && b.isExact()
	switch {
	case !a.isNumber() || !b.isNumber(), op == tokenRemainder && !exact:
		return Value{}
	case (op == tokenDivide || op == tokenRemainder) && b.float() == 0:
		return Value{}
	case op == tokenDivide || !exact:
		return Float(calculateApproximate(op, a.float(), b.float()))
	case a.kind == kindInt && b.kind == kindInt:
		if n, ok := calculateExact(op, int64(a.bits), int64(b.bits)); ok {
			return Int(n)
		}
	}
	return calculateLarge(op, a.big(), b.big())
}

func (v Value) big() *big.Int {
	if v.kind == kindLarge {
		return new(big.Int).SetUint64(v.bits)
	}
	return big.NewInt(int64(v.bits))
}

func calculateLarge(op tokenKind, a, b *big.Int) Value {
	switch op {
	case tokenPlus:
		a.Add(a, b)
	case tokenMinus:
		a.Sub(a, b)
	case tokenTimes:
		a.Mul(a, b)
	default:
		a.Rem(a, b)
	}
	switch {
	case a.IsInt64():
		return Int(a.Int64())
	case a.IsUint64():
		return Uint(a.Uint64())
	}
	f, _ := a.Float64()
	return Float(f)
}
