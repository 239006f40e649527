package selector

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func everyName(string) bool { return true }

// drawFilable draws a selector out of the conditions that a Set looks up, and some
// that look like them.
func drawFilable(t *rapid.T, depth int) string {
	name := pick(t, "a", "b")
	number := func() string {
		return pick(t, "0", "-0.0", "-1", "2", "7", "7.5", "9007199254740992", "9007199254740993", "9223372036854775807", "b", "-a")
	}
	switch form := pick(t, "order", "AND", "OR", "mirrored", "between", "text", "NOT"); {
	case depth > 0 && form == "NOT":
		return "NOT (" + drawFilable(t, depth-1) + ")"
	case depth > 0 && (form == "AND" || form == "OR"):
		return "(" + drawFilable(t, depth-1) + " " + form + " " + drawFilable(t, depth-1) + ")"
	case form == "mirrored":
		return number() + pick(t, " < ", " <= ", " > ", " >= ") + name
	case form == "between":
		return pick(t, name, name, "7") + pick(t, " BETWEEN ", " NOT BETWEEN ") + number() + " AND " + number()
	case form == "text":
		return name + pick(t, " = '7'", " IN ('07', 'abc')", " LIKE 'a%'", " LIKE '%c'", " IS NULL", "")
	default:
		return name + pick(t, " < ", " <= ", " > ", " >= ", " = ", " <> ") + number()
	}
}

func TestSetAgreesWithTryingEverySelector(t *testing.T) {
	values := []Value{
		{}, Int(0), Int(-1), Int(2), Int(7), Int(1 << 53), Int(1<<53 + 1), Int(math.MaxInt64), Int(math.MinInt64),
		Float(7.5), Float(math.Copysign(0, -1)), Float(math.NaN()), Float(math.Inf(1)), Float(math.Inf(-1)),
		typed("7"), typed("abc"), untyped("07"), untyped("7.25"), untyped("true"), Bool(true),
	}
	check(t, 3, func(rt *rapid.T) {
		var set Set[int]
		added := map[int]*Selector{}
		remove := func(item int) {
			set.Remove(added[item].Key(everyName), item)
			delete(added, item)
		}
		for item := range 60 {
			added[item] = compile(t, drawFilable(rt, 3))
			set.Add(added[item], added[item].Key(everyName), item)
			if old := rapid.IntRange(0, 2*item).Draw(rt, "removed"); added[old] != nil {
				remove(old)
			}
			m := message{"a": pick(rt, values...), "b": pick(rt, values...)}
			got, _ := set.AppendMatches(nil, m)
			for item, s := range added {
				if found := slices.Contains(got, item); found != s.Match(m) {
					rt.Fatalf("%s on %v: found is %t", s, m, found)
				}
			}
			if slices.ContainsFunc(got, func(item int) bool { return added[item] == nil }) {
				rt.Fatalf("%v has a removed item", got)
			}
		}
		for _, item := range slices.Sorted(maps.Keys(added)) {
			remove(item)
		}
		if !set.Empty() || !set.unkeyed.empty() || len(set.byShape) > 0 {
			rt.Fatalf("an emptied set keeps %+v", set)
		}
	})
}

func TestSetTriesFewOfManySelectors(t *testing.T) {
	const count, wanted = 10_000, 4321
	m := message{"n": Int(10*wanted + 5), "text": untyped(fmt.Sprint(10*wanted + 5)), "kind": typed("order"), "code": typed(fmt.Sprint(10*wanted, "-a"))}
	for _, form := range []string{
		"n BETWEEN %d AND %d",
		"text >= %d AND text < %d",
		"%d < n AND (kind <> 'x' AND %d.5 > n)",
		"text > 0 AND n > %d AND n <= %d",
		"kind = 'order' AND n BETWEEN %d AND %d",
		"code IN ('%d-a', 'b') OR n = %d",
		"code LIKE '%d-%%' OR n < -%d",
		"kind <> 'x' AND (n BETWEEN %d AND %d OR absent > 0)",
	} {
		t.Run(form, func(t *testing.T) {
			var set Set[int]
			for i := range count {
				s := compile(t, fmt.Sprintf(form, 10*i, 10*i+9))
				set.Add(s, s.Key(everyName), i)
			}
			if got, effort := set.AppendMatches(nil, m); !slices.Equal(got, []int{wanted}) || effort > 10 {
				t.Errorf("found %v with an effort of %d", got, effort)
			}
		})
	}
}

func (t *intervalTree[T]) depth() int {
	if t == nil {
		return 0
	}
	return 1 + max(t.left.depth(), t.right.depth())
}

// The depth is what an Add, a Remove or a search costs. It is about 30 here, and
// the odds of 100 are below one in 10^20.
func TestIntervalTreeStaysShallow(t *testing.T) {
	const count = 10_000
	var tree *intervalTree[int]
	at := func(i int) interval { return interval{float64(i), float64(i + 1)} }
	for i := range count {
		tree = tree.add(at(i), member[int]{item: i}).add(at(-1-i), member[int]{item: i})
	}
	full := tree.depth()
	for i := 0; i < count; i += 2 {
		tree = tree.remove(at(i), i)
	}
	if thinned := tree.depth(); max(full, thinned) > 100 {
		t.Errorf("the depth is %d, and %d after removals", full, thinned)
	}
}

// A queue keeps an index on disk for as long as HasShape is true, and only a whole
// selector's key can use one.
func TestHasShapeIgnoresTheSidesOfAnOr(t *testing.T) {
	var set Set[int]
	either, one := compile(t, "a = 1 OR b = 2"), compile(t, "a = 1")
	key := one.Key(everyName)
	set.Add(either, either.Key(everyName), 0)
	set.Add(one, key, 1)
	if !set.HasShape(key.Shape) || set.HasShape(nil) {
		t.Error("want the shape of a = 1, and not nil")
	}
	if set.Remove(key, 1); set.HasShape(key.Shape) {
		t.Error("the shape outlasts its selector")
	}
}
