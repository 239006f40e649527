package replica

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/cairnmq/cairn/persist"
)

const largeRecord = 12 << 20

func TestALargeCommitTravelsInSmallEntriesAlsoToANodeThatCatchesUp(t *testing.T) {
	c := startSteadyCluster(t)
	c.awaitNewestFormat()
	behind := c.followers()[0]
	c.cutPower(behind)
	c.write(2, largeRecord)
	c.start(behind)
	c.verifyOn(behind)
	c.inspect(behind, "the log", func(m *member) bool {
		first, _ := m.log.FirstIndex()
		last, _ := m.log.LastIndex()
		entries, err := m.log.Entries(first, last+1, math.MaxInt)
		for _, e := range entries {
			if size := len(e.GetData()); size > 2<<20 {
				t.Errorf("entry %d has %d bytes", e.GetIndex(), size)
			}
		}
		return err == nil
	})
}

// logOfCommits gives the entries of a small commit, and then of a large one.
func logOfCommits(t *testing.T) (entries []*pb.Entry) {
	state := emptyCopy(t, vfs.NewMem())
	applied := make(chan struct{})
	close(applied)
	add := func(entry []byte) <-chan struct{} {
		entries = append(entries, &pb.Entry{Index: new(uint64(len(entries) + 1)), Term: new(uint64(1)), Data: entry})
		must(t, state.Apply([][]byte{entry}, nil))
		return applied
	}
	add(persist.RaiseFormat(persist.Format2))
	store, _, err := persist.Open(persist.Options{Leadership: state.Lead(add)})
	must(t, err)
	must(t, errors.Join(store.Commit(numbered(0, 10)), store.Commit(numbered(1, largeRecord)), store.Close(), state.Close()))
	return entries
}

func emptyCopy(t *testing.T, disk vfs.FS) *persist.Copy {
	opts := persist.Options{Dir: testDir, FS: disk}
	must(t, persist.Import(opts, nil, (&position{encoded: []byte("{}")}).bytes()))
	state, err := persist.OpenCopy(opts)
	must(t, err)
	return state
}

func recordsIn(t *testing.T, state *persist.Copy) int {
	applied := make(chan struct{})
	close(applied)
	store, _, err := persist.Open(persist.Options{Leadership: state.Lead(func([]byte) <-chan struct{} { return applied })})
	must(t, err)
	found, err := countRecords(store)
	must(t, errors.Join(err, store.Close(), state.Close()))
	return found
}

func TestACommitInPartsIsAppliedWholeOrNotAtAll(t *testing.T) {
	entries := logOfCommits(t)
	first := 0
	for !persist.IsFirstPart(entries[first].GetData()) {
		first++
	}
	half := first + 5
	for name, test := range map[string]struct {
		rest func(from uint64) []*pb.Entry
		want int
	}{
		"the rest comes after a restart": {func(from uint64) []*pb.Entry { return entries[from:] }, 2},
		"another leader follows": {func(from uint64) []*pb.Entry {
			return append(entries[from:half:half], &pb.Entry{Index: new(uint64(half + 1)), Term: new(uint64(2)), Data: persist.Barrier()})
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			disk := vfs.NewMem()
			state, at := emptyCopy(t, disk), position{encoded: []byte("{}")}
			must(t, errors.Join(at.apply(state, entries[:half]), state.Close()))

			state, err := persist.OpenCopy(persist.Options{Dir: testDir, FS: disk})
			must(t, err)
			stored := func() position {
				snapshot, err := state.Snapshot()
				must(t, err)
				at, err := parsePosition(snapshot.Position)
				must(t, errors.Join(err, snapshot.Close()))
				return at
			}
			if at = stored(); at.Index != uint64(first) {
				t.Fatalf("the copy goes on after entry %d, and the first part is entry %d", at.Index, first+1)
			}
			must(t, at.apply(state, test.rest(at.Index)))
			if got := fmt.Sprint(stored().Index, recordsIn(t, state)); got != fmt.Sprint(at.Index, test.want) {
				t.Errorf("its entry and its records are %s, want %d %d", got, at.Index, test.want)
			}
		})
	}
}
