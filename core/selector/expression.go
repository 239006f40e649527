package selector

import "math"

// expression is a node that has a value.
type expression interface {
	eval(Source) Value
}

type literal struct{ value Value }

func (l *literal) eval(Source) Value { return l.value }

type identifier struct{ name string }

func (id *identifier) eval(src Source) Value { return src.Lookup(id.name) }

// outcome lets a condition in parentheses be compared with a boolean.
type outcome struct{ of condition }

func (o outcome) eval(src Source) Value {
	t := o.of.test(src)
	if t == unknown {
		return Value{}
	}
	return Bool(t == yes)
}

// arithmetic is a chain of operators of one precedence, applied from the left.
type arithmetic struct {
	first expression
	steps []step
}

type step struct {
	op      tokenKind
	operand expression
}

func (a *arithmetic) eval(src Source) Value {
	result := a.first.eval(src).asNumber()
	for _, s := range a.steps {
		result = calculate(s.op, result, s.operand.eval(src).asNumber())
	}
	return result
}

func calculate(op tokenKind, a, b Value) Value {
	switch {
	case a.kind == kindInt && b.kind == kindInt:
		if n, ok := calculateExact(op, int64(a.bits), int64(b.bits)); ok {
			return Int(n)
		}
		return Value{}
	case a.kind == kindNull || b.kind == kindNull:
		return Value{}
	case a.isNumber() && b.isNumber():
		return Float(calculateApproximate(op, a.float(), b.float()))
	default:
		return Value{kind: kindOpaque}
	}
}

// calculateExact fails on overflow and on division by zero.
func calculateExact(op tokenKind, a, b int64) (int64, bool) {
	switch op {
	case tokenPlus:
		return a + b, (a+b > a) == (b > 0)
	case tokenMinus:
		return a - b, (a-b < a) == (b > 0)
	case tokenTimes:
		if b == -1 {
			return -a, a != math.MinInt64
		}
		return a * b, b == 0 || a*b/b == a
	case tokenRemainder:
		if b == 0 {
			return 0, false
		}
		return a % b, true
	default:
		if b == 0 || (a == math.MinInt64 && b == -1) {
			return 0, false
		}
		return a / b, true
	}
}

func calculateApproximate(op tokenKind, a, b float64) float64 {
	switch op {
	case tokenPlus:
		return a + b
	case tokenMinus:
		return a - b
	case tokenTimes:
		return a * b
	case tokenRemainder:
		return math.Mod(a, b)
	default:
		return a / b
	}
}
