package route

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// The random tests repeat; -rapid.seed tries others.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// subject is a binding or a message.
type subject struct {
	key   string
	table props.Table
}

// agrees drives an Index and a list that is scanned with naive, and gives the
// index with every binding removed again.
func agrees(t *rapid.T, k Kind, bindings, messages *rapid.Generator[subject], naive func(binding, message subject) bool) Index[int] {
	index, twin := New[int](k), New[int](k)
	all := rapid.SliceOfN(bindings, 1, 120).Draw(t, "bindings")
	bound := make([]bool, len(all))
	bind := func(id int, on bool) {
		for _, x := range []Index[int]{index, twin} {
			if on {
				x.Add(all[id].key, all[id].table, id)
			} else {
				x.Remove(all[id].key, all[id].table, id)
			}
		}
		bound[id] = on
	}
	for id := range all {
		bind(id, true)
	}
	for range 30 {
		bind(rapid.IntRange(0, len(all)-1).Draw(t, "id"), rapid.Bool().Draw(t, "on"))
		m := messages.Draw(t, "message")
		want := []int{-1}
		for id, b := range all {
			if bound[id] && naive(b, m) {
				want = append(want, id)
			}
		}
		got := index.Match([]int{-1}, m.key, m.table)
		if again := twin.Match([]int{-1}, m.key, m.table); !slices.Equal(got, again) {
			t.Fatalf("one history gave both %v and %v", got, again)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	for id := range all {
		bind(id, false)
	}
	return index
}

func keys(most int, words ...string) *rapid.Generator[subject] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(words), 0, most), func(w []string) subject {
		return subject{key: strings.Join(w, ".")}
	})
}

func wordsOf(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func naiveTopic(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return naiveTopic(pattern[1:], key) || len(key) > 0 && naiveTopic(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && naiveTopic(pattern[1:], key[1:])
}

func TestDirectAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := keys(1, "a", "#")
		left := agrees(t, Direct, key, key, func(b, m subject) bool { return b.key == m.key })
		if len(left.(directIndex[int])) > 0 {
			t.Fatalf("left behind: %v", left)
		}
	})
}

func TestFanoutAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		agrees(t, Fanout, keys(1, "a"), keys(1, "b"), func(_, _ subject) bool { return true })
	})
}

func TestTopicAgreesWithBacktracking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		left := agrees(t, Topic, keys(6, "#", "*", "a", "b", "", "a*"), keys(7, "a", "b", "", "*", "#", "a*"),
			func(b, m subject) bool { return naiveTopic(wordsOf(b.key), wordsOf(m.key)) }).(*topicIndex[int])
		if !left.root.isLeaf() || len(left.exact) > 0 {
			t.Fatalf("left behind: %+v", left)
		}
	})
}

// The expected keys are what RabbitMQ 4.2 routes.
func TestTopicTreatsEmptyKeysAndWordsAsRabbitMQDoes(t *testing.T) {
	all := []string{"", ".", "a", "a.", ".a", "*", "#"}
	for pattern, want := range map[string][]string{
		"": {""}, ".": {"."}, "*": {"a", "*", "#"}, "*.*": {".", "a.", ".a"}, "a.*": {"a."},
		"#": all, "#.#": all, "*.#": all[1:],
	} {
		index := New[int](Topic)
		index.Add(pattern, nil, 1)
		for _, key := range all {
			if got := index.Match(nil, key, nil); (len(got) == 1) != slices.Contains(want, key) {
				t.Errorf("pattern %q, key %q: got %v", pattern, key, got)
			}
		}
	}
}

// Backtracking would not finish this.
func TestTopicWithManyHashesMatchesOnce(t *testing.T) {
	index := New[int](Topic)
	index.Add(strings.Repeat("#.a.", 60)+"b", nil, 1)
	index.Add(strings.Repeat("#.a.", 60)+"#", nil, 2)
	index.Add(strings.Repeat("#.", 120)+"a", nil, 3)
	got := index.Match(nil, strings.Repeat("a.", 127)+"a", nil)
	if slices.Sort(got); !slices.Equal(got, []int{2, 3}) {
		t.Errorf("got %v", got)
	}
}

// alike groups values that match each other and no others.
var alike = [][]props.Value{
	{props.Void()},
	{props.Int8(1), props.Int64(1)},
	{props.String("1"), props.Bytes([]byte("1"))},
	{props.Float32(1), props.Float64(1)},
	{props.Bool(true)},
	{props.Bool(false)},
	{props.Timestamp(1)},
	{props.Array(props.Int8(1)), props.Array(props.Int32(1))},
	{props.Nested(nil)},
}

func groupOf(v props.Value) int {
	return slices.IndexFunc(alike, func(group []props.Value) bool { return slices.ContainsFunc(group, v.Equal) })
}

func tables(most int, modes ...string) *rapid.Generator[subject] {
	return rapid.Custom(func(t *rapid.T) (s subject) {
		if mode := rapid.SampledFrom(modes).Draw(t, "mode"); mode != "" {
			s.table = s.table.Append("x-match", props.String(mode))
		}
		for range rapid.IntRange(0, most).Draw(t, "entries") {
			s.table = s.table.Append(rapid.SampledFrom([]string{"a", "b", "x-c", "x-selector"}).Draw(t, "name"),
				rapid.SampledFrom(slices.Concat(alike...)).Draw(t, "value"))
		}
		return s
	})
}

func naiveHeaders(binding, message subject) bool {
	v, _ := binding.table.Get("x-match")
	mode, _ := v.Str()
	names := []string{"a", "b"}
	if strings.HasSuffix(mode, "-with-x") {
		names = append(names, "x-c")
	}
	var met, missed bool
	for _, name := range names {
		if want, ok := binding.table.Get(name); ok {
			got, ok := message.table.Get(name)
			ok = ok && (want.Type() == props.TypeVoid || groupOf(got) == groupOf(want))
			met, missed = met || ok, missed || !ok
		}
	}
	if strings.HasPrefix(mode, "any") {
		return met
	}
	return !missed
}

func TestHeadersAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		left := agrees(t, Headers, tables(4, "", "all", "any", "all-with-x", "any-with-x"), tables(20, ""), naiveHeaders).(*headersIndex[int])
		if len(left.fields)+len(left.bindings)+len(left.unconditional.items) > 0 {
			t.Fatalf("left behind: %+v", left)
		}
	})
}

func TestBadMatchModeIsRefusedOnlyForHeaders(t *testing.T) {
	for want, v := range map[string]props.Value{
		`Invalid x-match field value <<"x">>; expected all, any, all-with-x, or any-with-x`: props.String("x"),
		"Invalid x-match field type signedint (value 1); expected longstr":                  props.Int32(1),
	} {
		args := props.Table(nil).Append("x-match", v)
		if err := ValidateBinding(Headers, args); fault.KindOf(err) != fault.Invalid || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
		if err := ValidateBinding(Topic, args); err != nil {
			t.Error(err)
		}
	}
}

func TestKindsRoundTripByName(t *testing.T) {
	for name, want := range map[string]Kind{"direct": Direct, "fanout": Fanout, "topic": Topic, "headers": Headers} {
		if k, ok := ParseKind(name); !ok || k != want || k.String() != name {
			t.Errorf("%s: got %v, %t", name, k, ok)
		}
	}
	if _, ok := ParseKind("Direct"); ok {
		t.Error("a wrong name was accepted")
	}
}

// crowded gives an index of n bindings, and a message that matches one.
func crowded(k Kind, n int) (Index[int], subject) {
	headers := func(i int) props.Table {
		return props.Table(nil).Append("kind", props.String("order")).Append("customer", props.String(fmt.Sprintf("%040d", i)))
	}
	index := New[int](k)
	for i := range n {
		index.Add(fmt.Sprintf("orders.%d.*.#", i), headers(i), i)
	}
	return index, subject{"orders.7.*.#", headers(7)}
}

func TestMatchDoesNotAllocate(t *testing.T) {
	for _, k := range []Kind{Direct, Topic, Headers} {
		index, m := crowded(k, 100)
		dst := make([]int, 0, 1)
		allocs := testing.AllocsPerRun(10, func() { dst = index.Match(dst[:0], m.key, m.table) })
		if allocs > 0 || !slices.Equal(dst, []int{7}) {
			t.Errorf("%s: got %v with %v allocations", k, dst, allocs)
		}
	}
}

func BenchmarkMatchAmong100000(b *testing.B) {
	for _, k := range []Kind{Direct, Topic, Headers} {
		b.Run(k.String(), func(b *testing.B) {
			index, m := crowded(k, 100_000)
			var dst []int
			b.ReportAllocs()
			for b.Loop() {
				dst = index.Match(dst[:0], m.key, m.table)
			}
		})
	}
}
