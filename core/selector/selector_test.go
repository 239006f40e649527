package selector

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

var testLimits = Limits{MaxLength: 32 << 10, MaxDepth: 100}

type message map[string]Value

func (m message) Lookup(name string) Value { return m[name] }

func typed(s string) Value   { return String([]byte(s)) }
func untyped(s string) Value { return Untyped([]byte(s)) }

var sample = message{
	"n": Int(7), "f": Float(7.5), "s": typed("7"), "b": Bool(true), "empty": typed(""), "price": typed("€5"),
	"max": Int(math.MaxInt64), "min": Int(math.MinInt64), "nan": Float(math.NaN()),
	"u": untyped("07"), "u10": untyped("10"), "uf": untyped("7.5"), "ub": untyped("True"), "word": untyped("abc"),
	"name": typed("O'Brien"), "city": typed("Zürich"), "path": typed("a_b%c\\\n"),
	"my-h": typed("v"), `a"b`: Int(1), "and": Int(2), "größe": Int(3), "$_1": Int(4), "ın": Int(5),
	"single": Of(props.Float32(0.1), false), "table": Of(props.Nested(nil), false),
	"void": Of(props.Void(), false), "time": Of(props.Timestamp(60), false),
	"byte": Of(props.Int8(-1), true), "flag": Of(props.Bool(false), true),
	"strict": Of(props.String("7"), false), "loose": Of(props.String("7"), true),
}

func compile(t testing.TB, text string) *Selector {
	t.Helper()
	s, err := Compile(text, testLimits)
	if err != nil {
		t.Fatalf("%.80s: %v", text, err)
	}
	return s
}

// truthFor tells false from unknown the way a user can: by negating.
func truthFor(t testing.TB, text string, m message) truth {
	t.Helper()
	switch {
	case compile(t, text).Match(m):
		return yes
	case compile(t, "NOT ("+text+")").Match(m):
		return no
	default:
		return unknown
	}
}

func (v truth) String() string { return [...]string{"false", "unknown", "true"}[v] }

var semantics = map[string]map[truth][]string{
	"logic": {
		yes:     {"TRUE", "b", "x OR b", "b OR b AND FALSE", "NOT n = 8", "NOT NOT b", "(n > 5) = b", "b <> FALSE", "b\taNd\r\n\fnot false"},
		no:      {"FALSE", "x AND FALSE", "(b OR b) AND FALSE", "NOT b AND FALSE", "n", "s", "flag"},
		unknown: {"x", "NOT x", "x AND b", "x OR FALSE", "x = x", "x <> 1", "(x > 1) = TRUE", "N = 7"},
	},
	"literals": {
		yes: {
			"n = 7L", "n = 0x7", "010 = 8", "0x1F = 31", "n = 7.", "n = 7E0", "n = .7e+1", "n = 7d", "n = +7", "08.5 = 8.5",
			"min = -9223372036854775808", "single = 0.1f", "name = 'O''Brien'", "empty = ''", "n=7AND b",
			"1_000 = 1000", "0b101 = 5", "0B1__1L = 3", "0_7 = n", "0xF_F = 255", "1_0.2_5e0_1 = 102.5", "0x1.8p1 = 3", "0xFp0 = 15", "0x.8P1f = 1",
			"0xFFFFFFFFFFFFFFFFL = -1", "-0xFFFFFFFFFFFFFFFFL = 1", "01777777777777777777777L = -1", "min = 0x8000000000000000L",
			"0xFFFFFFFF = 4294967295", "0xFFFFFFFFp0 = 4294967295",
		},
		no: {"single = 0.1", "name = 'o''brien'"},
	},
	"names": {
		yes: {`"my-h" = 'v'`, `"a""b" = 1`, `"and" = 2`, "größe = 3", "$_1 = 4", "ın = 5", "notes IS NULL"},
	},
	"arithmetic": {
		yes: {
			"1 + 2 * 3 = n", "(1 + 2) * 3 = 9", "10 - 2 - 1 = n", "n / 2 = 3", "-n / 2 = -3", "n / 2.0 = 3.5", "n -1 = 6",
			"- -n = 7", "+f = 7.5", "max - 1 < max", "max <> 9223372036854775806", "f / 0 > max", "nan <> nan", "n / 0 = 1 OR b",
		},
		no:      {"s + 1 = 8", "s + 1 <> 8", "-s < 0", "b + 1 > 0", "nan = nan", "nan >= 0"},
		unknown: {"x + 1 = 1", "s + x = 1", "n / 0 = 0", "max + 1 < 0", "min - 1 > 0", "max * 2 < 0", "-min < 0", "min / -1 < 0", "-1 * min < 0"},
	},
	"typed properties compare strictly": {
		yes: {"s = '7'", "n < f", "time = 60", "byte = -1", "loose = 7", "table IS NOT NULL", "void IS NULL"},
		no:  {"s > 5", "s = 7", "s <> 7", "n = '7'", "n <> '7'", "b = 1", "b <> 'true'", "s >= s", "strict = 7", "table = table", "table <> 1"},
	},
	"untyped headers follow the other side": {
		yes: {"u > 5", "u = 7", "u = n", "u = '07'", "uf > 5", "u + 1 = 8", "u < u10", "u <> loose", "ub", "ub = TRUE", "u BETWEEN 5 AND 8", "u IN ('07')", "u LIKE '0_'"},
		no:  {"u = '7'", "u = s", "u <> 7", "word > 5", "word <> 5", "word = FALSE", "word <> FALSE", "u = TRUE"},
	},
	"between": {
		yes:     {"n BETWEEN 7 AND 7", "n BETWEEN 1 AND f AND b", "n + 1 NOT BETWEEN 1 AND 7", "n NOT BETWEEN x AND 6"},
		no:      {"n BETWEEN 8 AND 1", "n BETWEEN x AND 6", "s BETWEEN 1 AND 9", "s NOT BETWEEN 1 AND 2"},
		unknown: {"x BETWEEN 1 AND 2", "x NOT BETWEEN 1 AND 2", "n BETWEEN 1 AND x"},
	},
	"in": {
		yes:     {"s IN ('6', '7')", "s NOT IN ('8')", "empty IN ('')", "n NOT IN ('7')"},
		no:      {"s IN ('77')", "n IN ('7', '')"},
		unknown: {"x IN ('')", "x NOT IN ('a')"},
	},
	"like": {
		yes: {
			"city LIKE 'Z_rich'", "city LIKE '%ü%'", "city LIKE '%_____'", "empty LIKE '%%'", "empty LIKE ''", "city NOT LIKE 'z%'",
			`path LIKE 'a!_b!%c\_' ESCAPE '!'`, `path LIKE '%\\%' ESCAPE '\'`, "path LIKE 'a_b%%c__' ESCAPE '%'", "path LIKE 'aé_%' ESCAPE 'é'",
		},
		no:      {"city LIKE 'Z__rich'", "city LIKE 'Z.*'", "city LIKE 'Zür%rich'", "empty LIKE '_'", "price LIKE '%__5%'", "n LIKE '%'", "city LIKE 'Z!%' ESCAPE '!'"},
		unknown: {"x LIKE '%'", "x NOT LIKE 'a'"},
	},
}

func TestSemantics(t *testing.T) {
	for name, cases := range semantics {
		t.Run(name, func(t *testing.T) {
			for want, texts := range cases {
				for _, text := range texts {
					if got := truthFor(t, text, sample); got != want {
						t.Errorf("%s is %v, want %v", text, got, want)
					}
				}
			}
		})
	}
}

func TestBlankSelectorMatchesEverything(t *testing.T) {
	for _, text := range []string{"", " \n"} {
		if s := compile(t, text); !s.Match(message{}) || s.String() != text {
			t.Errorf("%q does not match, or has become %q", text, s)
		}
	}
}

func TestHeadersThatAreNumbers(t *testing.T) {
	for text, literal := range map[string]string{
		"010": "10", "+7": "7", "-7": "-7", "7.": "7", ".5": "0.5", "-1.5E-1": "-0.15", "1e3": "1000",
		"9223372036854775807": "max AND h - 1 <> max", "-9223372036854775808": "min AND h + 1 <> min",
		"9223372036854775808": "9223372036854775808.0", "18446744073709551617": "18446744073709551617.0",
	} {
		if m := (message{"h": untyped(text), "max": sample["max"], "min": sample["min"]}); truthFor(t, "h = "+literal, m) != yes {
			t.Errorf("%q is not %s", text, literal)
		}
	}
	for _, text := range []string{"", "-", ".", "e1", "1e", "1e999", " 7", "7 ", "7L", "0x7", "1_0", "inf", "NaN", strings.Repeat("1", 65)} {
		if truthFor(t, "h = 0 OR h <> 0", message{"h": untyped(text)}) != no {
			t.Errorf("%q was read as a number", text)
		}
	}
}

var refusals = []struct {
	text     string
	position int
	cause    string
}{
	{"n >>", 4, `found ">"`},
	{"n >", 4, "found the end"},
	{"größe = = 1", 9, "expected a name or a value"},
	{"n = 1 n", 7, "expected an operator"},
	{"a = b = c", 7, "expected an operator"},
	{"(n = 1", 7, `")"`},
	{"n = 1)", 6, `found ")"`},
	{"s = 'it''s", 5, "never closed"},
	{`"s = 1`, 1, "never closed"},
	{`s = ""`, 5, "single quotes"},
	{"n != 1", 3, "write <>"},
	{"a.b = 1", 2, "double quotes"},
	{"s = '\xff'", 6, "UTF-8"},
	{"n = NULL", 5, "IS NULL"},
	{"n IS 1", 6, "expected NULL"},
	{"n > '5'", 5, "only with = and <>"},
	{"TRUE < n", 1, "only with = and <>"},
	{"n BETWEEN 1 AND 'z'", 17, "only with = and <>"},
	{"n BETWEEN 1 OR 2", 13, "expected AND"},
	{"n + 1", 1, "expected a condition, found a number"},
	{"b AND 'x'", 7, "expected a condition, found a string"},
	{"NOT 1", 5, "expected a condition"},
	{"n + 'a' = 1", 5, "expected a number"},
	{"-(n > 1) = 1", 2, "expected a number"},
	{"n NOT 1", 7, "BETWEEN, IN or LIKE"},
	{"n IN (1)", 7, "a string"},
	{"n IN ()", 7, "a string"},
	{"n IN ('a',)", 11, "a string"},
	{"n IN ('a' 'b')", 11, `","`},
	{"1 IN ('a')", 1, "a name before IN"},
	{"s LIKE s", 8, "a string"},
	{"s LIKE 'a' ESCAPE 'ab'", 19, "one character"},
	{"s LIKE 'a!' ESCAPE '!'", 8, "ends with its escape"},
	{"n = 9223372036854775808", 5, "out of range"},
	{"n = 1e999", 5, "out of range"},
	{"n = 08", 5, "octal"},
	{"n = 0x1FFFFFFFFFFFFFFFFL", 5, "out of range"},
	{"n = 1_", 6, "expected an operator"},
	{"n = 0x_1", 6, "expected an operator"},
	{"like = 1", 1, `found "like"`},
	{"n '" + strings.Repeat("x", 1000) + "'", 3, "expected an operator"},
	{"b" + strings.Repeat(" ", 32<<10), 32<<10 + 1, "the limit is 32768"},
}

func TestBadSelectorIsRefusedWithItsPosition(t *testing.T) {
	for _, c := range refusals {
		s, err := Compile(c.text, testLimits)
		if s != nil || fault.KindOf(err) != fault.InvalidSelector {
			t.Errorf("%.40s: got %v, want a refusal", c.text, err)
			continue
		}
		text := err.Error()
		if !strings.Contains(text, fmt.Sprintf("position %d:", c.position)) || !strings.Contains(text, c.cause) || len(text) > 200 {
			t.Errorf("%.40s: got %q, want position %d and %q", c.text, text, c.position, c.cause)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	for _, c := range []struct{ open, core, close string }{
		{"(", "b", ")"}, {"NOT ", "b", ""}, {"NOT (", "b", ")"}, {"-", "n = 7", ""}, {"(b AND ", "b", ")"},
	} {
		nest := func(depth int) string {
			return strings.Repeat(c.open, depth) + c.core + strings.Repeat(c.close, depth)
		}
		if !compile(t, nest(100)).Match(sample) {
			t.Errorf("%q 100 deep does not match", c.open)
		}
		for depth, limits := range map[int]Limits{101: testLimits, 1001: {}, 1002: {MaxDepth: math.MaxInt}} {
			if _, err := Compile(nest(depth), limits); err == nil || !strings.Contains(err.Error(), "nested") {
				t.Errorf("%q %d deep: got %v", c.open, depth, err)
			}
		}
	}
}

func TestLongFlatSelectorsAreNotNesting(t *testing.T) {
	const terms = 10_000
	for _, text := range []string{
		strings.Repeat("(n = 0) OR ", terms) + "n = 7",
		strings.Repeat("NOT flag AND ", terms) + "b",
		strings.Repeat("1 + ", terms) + "n = 10007",
		strings.Repeat("1 * ", terms) + "-n = -7",
		"s IN (" + strings.Repeat("'a', ", terms) + "'7')",
	} {
		s, err := Compile(text, Limits{MaxDepth: 1})
		if err != nil || !s.Match(sample) {
			t.Errorf("%.30s does not match: %v", text, err)
		}
	}
}

// A matcher that revisits its choices would never finish these.
func TestLikeDoesNotBacktrack(t *testing.T) {
	m := message{"s": typed(strings.Repeat("a", 50_000))}
	for _, unit := range []string{"%a", "%_", "%a_", "%%"} {
		prefix := "s LIKE '" + strings.Repeat(unit, 1000)
		if compile(t, prefix+"%b%'").Match(m) || compile(t, prefix+"b'").Match(m) || !compile(t, prefix+"%a'").Match(m) {
			t.Errorf("wrong answer for a run of %q", unit)
		}
	}
}

func TestMatchDoesNotAllocate(t *testing.T) {
	for _, cases := range semantics {
		for _, texts := range cases {
			for _, text := range texts {
				s := compile(t, text)
				if n := testing.AllocsPerRun(10, func() { s.Match(sample) }); n != 0 {
					t.Errorf("%s allocates %v times", text, n)
				}
			}
		}
	}
}

func FuzzCompileAndMatch(f *testing.F) {
	for _, cases := range semantics {
		for _, text := range cases[yes] {
			f.Add(text, "7.5")
		}
	}
	for _, c := range refusals {
		f.Add(c.text[:min(len(c.text), 40)], "\xffé")
	}
	f.Fuzz(func(t *testing.T, text, header string) {
		s, err := Compile(text, testLimits)
		if err != nil {
			if fault.KindOf(err) != fault.InvalidSelector || !strings.Contains(err.Error(), "position") {
				t.Fatalf("unclear refusal: %v", err)
			}
			return
		}
		m := message{"n": Int(7), "u": untyped(header), "s": typed(header), "city": typed(header)}
		if strings.TrimSpace(text) == "" {
			return
		}
		negated, err := Compile("NOT ("+text+")", Limits{})
		if err != nil {
			t.Fatalf("the negation is refused: %v", err)
		}
		if got, want := negated.root.test(m), yes-s.root.test(m); got != want {
			t.Fatalf("the negation is %v, want %v", got, want)
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	s := compile(b, "u > 5 AND city LIKE 'Z%ch' AND s IN ('6', '7')")
	for b.Loop() {
		s.Match(sample)
	}
}
