package offsets

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cairnmq/cairn/persist/codec"
)

func TestASetAgreesWithOneFlagForEachOffset(t *testing.T) {
	const size = 60
	random := rand.New(rand.NewPCG(1, 2))
	var set Set
	var has [size + 1]bool
	for range 5000 {
		if at := random.Uint64N(size); random.IntN(5) > 0 {
			set.Remove(at)
			has[at] = false
		} else {
			span := Span{at, min(size, at+random.Uint64N(20))}
			set.Add(span)
			for n := span.From; n < span.To; n++ {
				has[n] = true
			}
		}
		for n, want := range has {
			if got := set.Lacks(One(uint64(n))) == 0; got != want {
				t.Fatalf("%v has %d: %t, want %t", set, n, got, want)
			}
		}
		for i := 1; i < len(set); i++ {
			if set[i-1].To >= set[i].From {
				t.Fatalf("%v has spans without a gap", set)
			}
		}
		gap := set.FirstGap()
		if want := slices.Index(has[:], false); gap.From != uint64(want) || set.Lacks(gap) != gap.To-gap.From || gap.To < size && !has[gap.To] {
			t.Fatalf("the first gap of %v is %v", set, gap)
		}
		r := codec.NewReader(set.Append(nil))
		if got := Parse(&r); !slices.Equal(got, set) || r.Err() != nil {
			t.Fatalf("%v was read as %v: %v", set, got, r.Err())
		}
	}
}
