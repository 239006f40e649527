package selector

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func anyName(string) bool { return true }

// drawCondition favours the forms that keys are made of, and values that are equal
// without being the same.
func drawCondition(t *rapid.T, depth int) string {
	if depth > 0 && pick(t, true, true, false) {
		return "(" + drawCondition(t, depth-1) + pick(t, " AND ", " OR ") + drawCondition(t, depth-1) + ")"
	}
	name := pick(t, "a", "a", "b", "c", "d")
	text := func() string { return "'" + pick(t, modelTexts...) + "'" }
	literal := pick(t, text(), "7", "7.0", "0", "-0.0", "-1", "7.5", "9007199254740993", "9007199254740992.0", "TRUE", "FALSE")
	return pick(t,
		name+" = "+literal, literal+" = "+name, name+" <> "+literal, "NOT "+name+" = "+literal, name, "NOT "+name, name+" IS NULL",
		name+pick(t, " IN (", " NOT IN (")+text()+", "+text()+")",
		name+pick(t, " LIKE ", " NOT LIKE ")+pick(t, "'a%'", "'ab_'", "'7'", "'7%'", "'_7'", "'%c'", "''", "'a!%%' ESCAPE '!'"),
	)
}

func drawMessage(t *rapid.T) message {
	m := message{}
	for _, name := range modelNames {
		text := pick(t, pick(t, modelTexts...), pick(t, "a%c", "-0", "7.0", "9007199254740993"))
		m[name] = pick(t, untyped(text), typed(text), Int(pick[int64](t, 0, -1, 7, 1<<53, 1<<53+1)),
			Float(pick(t, 7, 7.5, math.Copysign(0, -1), 1<<53, math.NaN())), Bool(pick(t, true, false)), Value{})
	}
	return m
}

func TestKeysAndSetsMissNoMatch(t *testing.T) {
	check(t, 2, func(rt *rapid.T) {
		var set Set[*Selector]
		var members []*Selector
		for range 20 {
			s := compile(t, drawCondition(rt, 2))
			set.Add(s, s.Key(anyName), s)
			members = append(members, s)
		}
		for _, s := range members[15:] {
			set.Remove(s.Key(anyName), s)
		}
		for range 10 {
			m := drawMessage(rt)
			found, _ := set.AppendMatches(nil, m)
			for i, s := range members {
				if want := i < 15 && s.Match(m); slices.Contains(found, s) != want {
					rt.Fatalf("the set does not say %t of %s for %v", want, s, m)
				}
				key := s.Key(anyName)
				inKey := func(hash uint64) bool { return slices.Contains(key.Hashes, hash) }
				if key.Shape != nil && s.Match(m) && !slices.ContainsFunc(key.Shape.AppendHashes(nil, m), inKey) {
					rt.Fatalf("%s matches %v, and its key does not", s, m)
				}
			}
		}
		for _, s := range members[:15] {
			set.Remove(s.Key(anyName), s)
		}
		if !set.Empty() {
			rt.Fatalf("the set keeps %+v", set)
		}
	})
}

func TestWhichSelectorsShareAShape(t *testing.T) {
	shape := func(text string) string {
		return compile(t, text).Key(func(name string) bool { return name != "changing" }).Shape.String()
	}
	seen := map[string]bool{}
	for i, alike := range [][]string{
		{"n > 5", "a <> 'x'", "NOT a = 'x'", "a = 'x' OR b = 'y'", "a LIKE '%x'", "changing = 1"}, // these have no key
		{"a = 'x'", "7 = a", "a", "a IN ('x', 'y')", "a = 1 OR a = 2", "a = 'x' AND n > 5 AND changing = 1"},
		{"a = 'x' AND b = 'y'", "b = 1 AND a = 2"},
		{"a LIKE 'xy%'", "a LIKE 'ab_d'"},
	} {
		want := shape(alike[0])
		for _, text := range alike {
			if got := shape(text); got != want || seen[got] || (got == "") != (i == 0) {
				t.Errorf("%s has the shape %q, and %s has %q", text, got, alike[0], want)
			}
		}
		seen[want] = true
	}
}

func TestASetTriesOnlyTheSelectorsWithTheMessagesKey(t *testing.T) {
	var set Set[int]
	for i := range 1000 {
		s := compile(t, fmt.Sprintf("kind = 'reply' AND id = 'c%d'", i))
		set.Add(s, s.Key(anyName), i)
	}
	if found, effort := set.AppendMatches(nil, message{"kind": typed("reply"), "id": untyped("c7")}); !slices.Equal(found, []int{7}) || effort > 2 {
		t.Errorf("found %v with an effort of %d", found, effort)
	}
}
