package filter

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	_ "github.com/cairnmq/cairn/amqp/v10/content" // shows messages to filters
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/selector"
)

func only(kind wire.Descriptor, value wire.Value) wire.Value {
	return wire.Map(wire.Symbol("f"), wire.Described(kind, value))
}

func onProperty(name string, reference wire.Value) wire.Value {
	return only(wire.DescPropertiesFilter, wire.Map(wire.Symbol(name), reference))
}

func onKey(key string, reference wire.Value) wire.Value {
	return only(wire.DescApplicationPropertiesFilter, wire.Map(wire.String(key), reference))
}

// matches tries filters on a message with one application property.
func matches(t *testing.T, filters wire.Value, key string, value wire.Value) bool {
	t.Helper()
	s, err := Read(filters, selector.Plain)
	if err != nil {
		t.Fatal(err)
	}
	sel, err := selector.Compile(s.Selector, selector.Limits{})
	if err != nil {
		t.Fatalf("%s: %v", s.Selector, err)
	}
	m := &message.Message{Encoding: message.AMQP10, Props: wire.AppendSection(nil, wire.DescApplicationProperties, wire.Map(wire.String(key), value))}
	return new(message.Subject).Matches(sel, m, 0, false)
}

func TestModifiers(t *testing.T) {
	values := []string{`a%_\'z`, `abc\'z`, "&p:a", ""}
	for reference, want := range map[string][]string{
		"&p:a": values[:2], "&p:a%_": values[:1], `&s:_\'z`: values[:1], "&s:": values, "&&p:a": {"&p:a"}, "a": nil, "": {""},
	} {
		got := slices.DeleteFunc(slices.Clone(values), func(v string) bool { return !matches(t, onKey("k", wire.String(reference)), "k", wire.String(v)) })
		if !slices.Equal(got, want) {
			t.Errorf("%q matches %q, want %q", reference, got, want)
		}
	}
}

func TestFiltersThatCannotBeApplied(t *testing.T) {
	for want, filters := range map[string]wire.Value{
		"must be a map":     only(wire.DescPropertiesFilter, wire.List()),
		"must be a string":  only(wire.DescSQLFilter, wire.Int(1)),
		"position 5":        only(wire.DescSQLFilter, wire.String("a = = 1")),
		"position 2":        only(wire.DescSelectorFilter, wire.String("a) OR (b")),
		"descriptor 0x170":  only(0x170, wire.Map()),
		"a key is a int":    only(wire.DescApplicationPropertiesFilter, wire.Map(wire.Int(1), wire.Int(1))),
		"is no property":    onProperty("colour", wire.String("red")),
		"one of [timestamp": onProperty("creation-time", wire.Long(1)),
		"p: for a prefix":   onKey("k", wire.String("&x:a")),
		"not UTF-8":         onKey("k", wire.String("\xff")),
		"a list cannot":     onKey("k", wire.List()),
		"NaN cannot":        onKey("k", wire.Double(math.NaN())),
	} {
		if _, err := Read(filters, selector.Plain); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzPropertyFilter checks that a filter, whatever its key and reference value, matches that
// value under that key and under no other.
func FuzzPropertyFilter(f *testing.F) {
	for _, value := range []wire.Value{
		wire.String("'}"), wire.Symbol("&p:"), wire.Binary(nil), wire.Binary([]byte{0xff}), wire.UUID([16]byte{1}), wire.Bool(false), wire.Char('é'),
		wire.Ulong(math.MaxUint64), wire.Long(math.MinInt64), wire.Float(0.1), wire.Double(-1e300), wire.Double(1), wire.Timestamp(-1),
	} {
		f.Add("]] OR [[a]\n", []byte(value))
	}
	f.Add("", []byte(wire.Int(1)))
	f.Fuzz(func(t *testing.T, key string, encoded []byte) {
		value := wire.Value(encoded)
		filters := onKey(key, value)
		if _, err := Read(filters, selector.Plain); err != nil || value.IsNull() || value.Validate(10) != nil {
			return
		}
		modified := value.Type() == wire.TypeString && bytes.HasPrefix(value.Payload(), []byte("&"))
		if !matches(t, filters, key, value) && !modified || matches(t, filters, key+"]", value) {
			t.Fatalf("%q: %x", key, encoded)
		}
	})
}

// FuzzRead checks that any set of filters is refused, or gives a selector that compiles.
func FuzzRead(f *testing.F) {
	f.Add([]byte(onProperty("subject", wire.String("&s:%"))))
	f.Add([]byte(wire.Map(
		wire.Symbol("a"), wire.Described(wire.DescSQLFilter, wire.String("a != 1")), wire.Symbol("b"), wire.Described(wire.DescSelectorFilter, wire.String("b")),
		wire.Symbol("x-stream-offset"), wire.Timestamp(1), wire.Symbol("x-stream-filter"), wire.Strings("a"))))
	f.Fuzz(func(t *testing.T, filters []byte) {
		if wire.Value(filters).Validate(20) != nil {
			return
		}
		if s, err := Read(filters, selector.RabbitMQ); err == nil {
			if _, err := selector.Compile(s.Selector, selector.Limits{}); err != nil && !strings.Contains(err.Error(), "max-nesting") {
				t.Fatalf("%s: %v", s.Selector, err)
			}
		}
	})
}
