package selector

import (
	"flag"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The model draws a selector's text and works out its value in the same step,
// with none of the package's code. Its values are nil for NULL and unknown,
// bool, int64, float64, string, header and mismatch.
type (
	header   string
	mismatch struct{}
	term     struct {
		text  string
		value any
	}
	model struct {
		*rapid.T
		properties map[string]any
	}
)

var (
	modelNames    = []string{"a", "b", "c", "d"}
	modelIntegers = []int64{0, 1, -1, 2, 7, 1 << 32, 1<<53 + 1, math.MaxInt64, math.MinInt64}
	modelTexts    = []string{"", "7", "07", "-1", "7.5", "true", "FALSE", "abc"}
)

// check runs a property from a fixed seed, unless -rapid.seed gives another.
func check(t *testing.T, rounds int, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		for range rounds {
			property(t)
		}
	})
}

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

func TestMatchAgreesWithANaiveEvaluator(t *testing.T) {
	check(t, 50, func(rt *rapid.T) {
		m, msg := model{rt, map[string]any{}}, message{}
		for _, name := range modelNames {
			n, f, s, b := pick(rt, modelIntegers...), pick(rt, 0, 7, -7.5, math.NaN()), pick(rt, modelTexts...), pick(rt, true, false)
			i := rapid.IntRange(0, 5).Draw(rt, "type")
			m.properties[name] = []any{n, header(s), f, s, b, nil}[i]
			msg[name] = []Value{Int(n), untyped(s), Float(f), typed(s), Bool(b), {}}[i]
		}
		c := m.disjunction(2)
		s, err := Compile(c.text, testLimits)
		if err != nil {
			rt.Fatalf("%s: %v", c.text, err)
		}
		want := map[any]truth{true: yes, false: no, nil: unknown}[c.value]
		if got := s.root.test(msg); got != want {
			rt.Fatalf("%s is %v for %#v, want %v", c.text, got, m.properties, want)
		}
	})
}

func (m model) chain(operand func() term, apply func(op string, a, b any) any, ops ...string) term {
	result := operand()
	for range pick(m.T, 0, 0, 0, 1, 2) {
		op, next := pick(m.T, ops...), operand()
		result = term{result.text + " " + op + " " + next.text, apply(op, result.value, next.value)}
	}
	return result
}

func (m model) disjunction(depth int) term {
	return m.chain(func() term {
		return m.chain(func() term { return m.predicate(depth) }, naiveLogic, "AND")
	}, naiveLogic, "OR")
}

func (m model) predicate(depth int) term {
	name := m.name()
	switch form := pick(m.T, "order", "equality", "between", "not", "null", "in", "bare"); {
	case form == "not" && depth > 0:
		inner := m.disjunction(depth - 1)
		if inner.value == nil {
			return term{"NOT (" + inner.text + ")", nil}
		}
		return term{"NOT (" + inner.text + ")", inner.value == false}
	case form == "equality":
		s := pick(m.T, modelTexts...)
		return naiveComparison(name, pick(m.T, "=", "<>"), pick(m.T, m.name(), term{"'" + s + "'", s}, term{"FALSE", false}))
	case form == "between":
		v, low, high := m.sum(depth), m.sum(0), m.sum(0)
		value := naiveLogic("AND", naiveComparison(v, ">=", low).value, naiveComparison(v, "<=", high).value)
		return term{v.text + " BETWEEN " + low.text + " AND " + high.text, value}
	case form == "null":
		return term{name.text + " IS NOT NULL", name.value != nil}
	case form == "in":
		a, b := pick(m.T, modelTexts...), pick(m.T, modelTexts...)
		value := naiveLogic("OR", naiveComparison(name, "=", term{value: a}).value, naiveComparison(name, "=", term{value: b}).value)
		return term{fmt.Sprintf("%s IN ('%s', '%s')", name.text, a, b), value}
	case form == "bare":
		return term{name.text, naiveComparison(name, "=", term{value: true}).value}
	default:
		return naiveComparison(m.sum(depth), pick(m.T, "<", "<=", ">", ">=", "=", "<>"), m.sum(depth))
	}
}

func (m model) sum(depth int) term {
	return m.chain(func() term {
		return m.chain(func() term { return m.factor(depth) }, naiveArithmetic, "*", "/", "%")
	}, naiveArithmetic, "+", "-")
}

func (m model) factor(depth int) term {
	switch form := pick(m.T, "name", "integer", "float", "negative"); {
	case form == "name":
		return m.name()
	case form == "float":
		return pick(m.T, term{"0.0", 0.0}, term{"7.5", 7.5}, term{"-1E3", -1e3})
	case form == "negative" && depth > 0:
		inner := m.sum(depth - 1)
		return term{"-(" + inner.text + ")", naiveArithmetic("*", int64(-1), inner.value)}
	default:
		n := pick(m.T, modelIntegers...)
		return term{fmt.Sprint(n), n}
	}
}

func (m model) name() term {
	name := pick(m.T, modelNames...)
	return term{name, m.properties[name]}
}

func naiveLogic(op string, a, b any) any {
	decisive := op == "OR"
	switch {
	case a == decisive || b == decisive:
		return decisive
	case a == nil || b == nil:
		return nil
	default:
		return !decisive
	}
}

// resolve gives a header the type of the value that it meets.
func resolve(v, other any) any {
	h, ok := v.(header)
	if !ok {
		return v
	}
	switch other.(type) {
	case string, header:
		return string(h)
	case bool:
		if b, ok := map[string]bool{"true": true, "false": false}[strings.ToLower(string(h))]; ok {
			return b
		}
	case int64, float64:
		if n, err := strconv.ParseInt(string(h), 10, 64); err == nil {
			return n
		}
		if f, err := strconv.ParseFloat(string(h), 64); err == nil {
			return f
		}
	}
	return mismatch{}
}

func promote(v any) (float64, bool) {
	if n, ok := v.(int64); ok {
		return float64(n), true
	}
	f, ok := v.(float64)
	return f, ok
}

func naiveArithmetic(op string, a, b any) any {
	if a == nil || b == nil {
		return nil
	}
	a, b = resolve(a, 0.0), resolve(b, 0.0)
	i, exactA := a.(int64)
	j, exactB := b.(int64)
	if exactA && exactB {
		if (op == "/" || op == "%") && j == 0 {
			return nil
		}
		z := new(big.Int)
		map[string]func(x, y *big.Int) *big.Int{"+": z.Add, "-": z.Sub, "*": z.Mul, "/": z.Quo, "%": z.Rem}[op](big.NewInt(i), big.NewInt(j))
		if !z.IsInt64() {
			return nil
		}
		return z.Int64()
	}
	x, numberA := promote(a)
	y, numberB := promote(b)
	if !numberA || !numberB {
		return mismatch{}
	}
	return map[string]float64{"+": x + y, "-": x - y, "*": x * y, "/": x / y, "%": math.Mod(x, y)}[op]
}

func naiveComparison(left term, op string, right term) term {
	result := term{text: left.text + " " + op + " " + right.text}
	if left.value == nil || right.value == nil {
		return result
	}
	equality := op == "=" || op == "<>"
	a, b := resolve(left.value, 0.0), resolve(right.value, 0.0)
	if equality {
		a, b = resolve(left.value, right.value), resolve(right.value, left.value)
	}
	i, exactA := a.(int64)
	j, exactB := b.(int64)
	x, numberA := promote(a)
	y, numberB := promote(b)
	switch {
	case exactA && exactB:
		result.value = naiveOrder(i, j)[op]
	case numberA && numberB:
		result.value = naiveOrder(x, y)[op]
	case equality && a != mismatch{} && fmt.Sprintf("%T", a) == fmt.Sprintf("%T", b):
		result.value = (a == b) == (op == "=")
	default:
		result.value = false
	}
	return result
}

func naiveOrder[T int64 | float64](a, b T) map[string]bool {
	return map[string]bool{"=": a == b, "<>": a != b, "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b}
}

func TestLikeAgreesWithARegularExpression(t *testing.T) {
	meanings := map[string]string{"%": ".*", "_": ".", "a": "a", "b": "b", "é": "é", "!%": "%", "!_": "_", "!!": "!"}
	parts := rapid.SliceOfN(rapid.SampledFrom([]string{"%", "a", "_", "b", "é", "!%", "!_", "!!"}), 0, 7)
	characters := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "é", "\xc3", "\xa9", "%", "_", "!", "\n"}), 0, 8)
	check(t, 50, func(rt *rapid.T) {
		var like, expression string
		for _, part := range parts.Draw(rt, "pattern") {
			like += part
			expression += meanings[part]
		}
		s, oracle := compile(t, "s LIKE '"+like+"' ESCAPE '!'"), regexp.MustCompile("(?s)^"+expression+"$")
		for range 5 {
			text := strings.Join(characters.Draw(rt, "text"), "")
			if got := s.Match(message{"s": typed(text)}); got != oracle.MatchString(text) {
				rt.Fatalf("%q LIKE %q is %t", text, like, got)
			}
		}
	})
}
