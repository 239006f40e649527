package persist

import (
	"testing"

	"github.com/cairnmq/cairn/persist/codec"
)

// FuzzRef must not panic, and what it accepts must mean the same once it has been
// written again.
func FuzzRef(f *testing.F) {
	f.Add(Ref{Seq: 300, Pack: 7, Size: 1 << 20, Index: 2, Count: 3, Lane: 4, Durable: true}.Append(nil))
	f.Fuzz(func(t *testing.T, value []byte) {
		r := codec.NewReader(value)
		if ref := ParseRef(&r); r.Err() == nil {
			if r = codec.NewReader(ref.Append(nil)); ParseRef(&r) != ref {
				t.Fatalf("the reference %+v did not come back", ref)
			}
		}
	})
}
