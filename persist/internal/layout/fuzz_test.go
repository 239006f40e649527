package layout

import (
	"reflect"
	"testing"
)

// FuzzRecords reads its input as each kind of record. None may panic, and what
// is accepted must mean the same once it has been written again.
func FuzzRecords(f *testing.F) {
	state := ChunkState{Removed: []byte{5}, Marks: []IndexedMark{{1, Mark{Failures: 2, NotBefore: 3, Seen: true}}}, Dues: []int64{25}}
	f.Add(state.Append(nil))
	f.Add((&Header{Commit: 7, Serial: 300, LastQueueID: 2, Clean: true}).Append(nil))
	f.Add([]byte{0, 0, 0, 0, 4, 1, 9, 1, 2, 200, 1}) // a queue's counts
	f.Add([]byte("\x00\x03" + "\x01\x09\x00\x00\x04head\x04body" + "\x00" + "\x02\x09\x0a\x01\x04head\x7f\x03\x10"))
	f.Add([]byte("\x00\x01\x02\x09\x00\x00\x00\x04\x00\x00")) // a body in pack 0, which none is
	f.Fuzz(func(t *testing.T, value []byte) {
		var st, stAgain ChunkState
		if st.Parse(value) == nil && (stAgain.Parse(st.Append(nil)) != nil || !reflect.DeepEqual(st, stAgain)) {
			t.Fatalf("the state %+v came back as %+v", st, stAgain)
		}
		var h, hAgain Header
		if h.Parse(value) == nil && (hAgain.Parse(h.Append(nil)) != nil || h != hAgain) {
			t.Fatalf("the header %+v came back as %+v", h, hAgain)
		}
		var c, cAgain Counts
		if c.Parse(value) == nil && (cAgain.Parse(c.Append(nil)) != nil || !reflect.DeepEqual(c, cAgain)) {
			t.Fatalf("the counts %+v came back as %+v", c, cAgain)
		}
		count, r := OpenChunk(value)
		for i := 0; i < count && r.Err() == nil; i++ {
			var m Record
			if m.Parse(&r) && m.Pack == 0 && len(m.Body) != int(m.Size) {
				t.Fatalf("message %d has no pack, and %d of its %d bytes", i, len(m.Body), m.Size)
			}
		}
	})
}
