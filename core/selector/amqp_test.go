package selector

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/core/fault"
)

func applicationProperty(key string) string {
	return Field{Plain, ApplicationProperties, key}.lookupName()
}

var amqpSample = func() message {
	m := message{Field{Plain, Properties, "subject"}.lookupName(): typed("order"), Field{Plain, Header, "priority"}.lookupName(): Int(4), "jms": Int(1)}
	for key, value := range map[string]Value{
		"n": Int(7), "f": Float(7.5), "s": typed("abc"), "b": Bool(true), "min": Int(math.MinInt64), "large": Uint(math.MaxUint64),
		"list": Opaque(), "void": Null(), "a [b].c": Int(1), "between": Int(2), "JMSPriority": Int(3), "bytes": typed("\xff\x00"), "quotes": typed(`'"}`),
	} {
		m[applicationProperty(key)] = value
	}
	return m
}()

var amqpSemantics = map[truth][]string{
	yes: {
		"n = 7", "a.n = 7.0", "application_properties.n = 007", "[a [[b]].c] = 1", "a.[n] = 7", "between = 2", "JMSPriority = 3", "jms IS NULL",
		"p.subject = 'order'", `properties.subject = "order"`, "h.priority = 4", "header.priority < 5", "p.to IS NULL", "list IS NOT NULL",
		"EXISTS(n)", "EXISTS(void) AND void IS NULL", "NOT EXISTS(x)",
		`quotes = '''"}'`, `quotes = "'""}"`, "bytes = 0xFF00", "s = 0x616263", "f = 0.75E1",
		"n != 8", "n <> '7'", "b <> 1", "s > 'ab'", "s <= 'abc'", "'B' < 'a'", "n < f", "(n > 5) = b", "b", "NOT n = 8", "x OR b",
		"n / 2 = 3.5", "n % 4 = 3", "-n % 4 = -3", "1 + n * 2 = 15", "min = -9223372036854775808", "min - 1 < 0", "-min = 9223372036854775808",
		"large = 18446744073709551615", "large > 18446744073709551614", "large % 10 = 5", "large - large = 0", "large * 2 > large", "large > n",
		"n IN (1, 3 + 4)", "s IN ('abc')", "n + 1 IN (x, 'a', 8.0)", "n NOT IN (x)", "s LIKE 'a_%'", `'a%' LIKE 'a\%' ESCAPE '\'`, "UTC() > 1700000000000",
	},
	no:      {"n = '7'", "s > 1", "b > FALSE", "s > n", "list = list", "n IN ('7')", "s LIKE 'b%'", "large = 18446744073709551614", "x AND FALSE"},
	unknown: {"x", "n", "s", "x = 1", "x <> 1", "x < 'a'", "x IN (1)", "x IN ('a')", "n LIKE '7'", "s + 1 = 1", "-s = 1", "n / 0 = 1", "f / 0.0 = 1", "n % 0 = 1", "f % 2 = 1.5", "b AND n"},
}

func fromAMQP(t testing.TB, sql string) string {
	t.Helper()
	text, err := FromAMQP(sql, Plain)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return text
}

func TestAMQPFilterSemantics(t *testing.T) {
	for want, filters := range amqpSemantics {
		for _, sql := range filters {
			if got := truthFor(t, fromAMQP(t, sql), amqpSample); got != want {
				t.Errorf("%s is %v, want %v", sql, got, want)
			}
		}
	}
}

func TestAMQPFilterErrors(t *testing.T) {
	for sql, want := range map[string]string{
		"":                              "position 1: expected a name or a value",
		"a = 1 and b = 2":               "position 7: write AND in capitals",
		"UPPER(s) = 'A'":                "UPPER is not supported",
		"n BETWEEN 1 AND 2":             "position 3: expected an operator",
		"p.group-id = 'g'":              `"p.group" is no property`,
		"h.ttl = 1":                     "only priority",
		"m.x = 1":                       "goes in [brackets]",
		"é = 1":                         "put the name in [brackets]",
		"[a = 1":                        "never closed",
		"a == 1":                        "write =",
		"a = 0xF":                       "position 6: expected an operator",
		"a = 1E999":                     "out of range",
		"a = NULL":                      "IS NULL",
		"1 IS NULL":                     "expected a name",
		"UTC > 1":                       `expected "("`,
		"a} OR amqp{b":                  `found "}"`,
		"a} OR (TRUE":                   "position 2: expected an operator",
		strings.Repeat("(", 2000):       "nested more than",
		strings.Repeat("a IN ((", 2000): "nested more than",
	} {
		if _, err := FromAMQP(sql, Plain); fault.KindOf(err) != fault.InvalidSelector || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", sql, err, want)
		}
	}
}

func TestEachGrammarEndsAtTheBraces(t *testing.T) {
	if s := compile(t, `"jms" BETWEEN 1 and 2 and amqp{s != "x"} and n is null`); !s.Match(amqpSample) || !s.HasAMQPFilter() || s.ReadsClock() {
		t.Errorf("%s: got %v, with %+v", s, s.Match(amqpSample), s.traits)
	}
	for _, text := range []string{"amqp{b} AND n != 1", "amqp{b} AND s > 'a'", "amqp{b", "amqp{b} + 1 = 2", "amqp:other{b}", "b}"} {
		if _, err := Compile(text, testLimits); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
	if compile(t, "amqp = 'amqp{b}'").HasAMQPFilter() {
		t.Error("a string was taken for a filter")
	}
}

func TestUTCIsTheTimeOfTheMatch(t *testing.T) {
	s := compile(t, fromAMQP(t, "at <= UTC()"))
	at := func(when time.Time) message { return message{applicationProperty("at"): Int(when.UnixMilli())} }
	if !s.Match(at(time.Now())) || s.Match(at(time.Now().Add(time.Hour))) || !s.ReadsClock() {
		t.Error("UTC() is not now")
	}
}

func TestUsualAMQPFiltersAreFoundByTheirValues(t *testing.T) {
	for _, sql := range []string{"n = 7", "p.subject LIKE 'or%'", "s IN ('abc', 'd')", "n > -1", "n = 7 OR f <= 8"} {
		if compile(t, fromAMQP(t, sql)).Key(func(string) bool { return true }).filings == nil {
			t.Errorf("%s is tried on every message", sql)
		}
	}
}

// FuzzAMQPFilter checks that what is accepted compiles, and that a Set finds it when it matches.
func FuzzAMQPFilter(f *testing.F) {
	for _, filters := range amqpSemantics {
		for _, sql := range filters {
			f.Add(sql)
		}
	}
	f.Fuzz(func(t *testing.T, sql string) {
		text, err := FromAMQP(sql, Plain)
		if err != nil {
			return
		}
		s, err := Compile(text, Limits{})
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		var set Set[int]
		set.Add(s, s.Key(func(string) bool { return true }), 1)
		if found, _ := set.AppendMatches(nil, amqpSample); !s.ReadsClock() && len(found) > 0 != s.Match(amqpSample) {
			t.Fatalf("%s: a set finds %v", text, found)
		}
	})
}
