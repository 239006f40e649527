package persist

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

const testDir = "/var/data"

type testMessage struct{ head, body []byte }

func (m *testMessage) AppendHead(b []byte) []byte { return append(b, m.head...) }
func (m *testMessage) Payload() []byte            { return m.body }

// message has a body that no other name gives.
func message(name string, size int) *testMessage {
	return &testMessage{[]byte(name), bytes.Repeat([]byte(name+" "), size/(len(name)+1)+1)[:size]}
}

// rig is a store on a disk in memory, with a clock and a janitor that move only
// when the test moves them.
type rig struct {
	*Store
	t              *testing.T
	disk           *vfs.MemFS
	hook           atomic.Pointer[func(errorfs.Op) error]
	now            atomic.Int64
	recovered      []Recovered
	nextLeadership func() *Leadership // nil unless the store is replicated
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, disk: vfs.NewCrashableMem()}
	r.now.Store(1_000_000)
	r.open()
	t.Cleanup(func() {
		if r.Store != nil {
			r.close()
		}
	})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// onDisk has f called before each operation on the disk, which fails if f does.
func (r *rig) onDisk(f func(errorfs.Op) error) { r.hook.Store(&f) }

func isSync(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
}

func isLogSync(op errorfs.Op) bool { return isSync(op) && strings.HasSuffix(op.Path, ".log") }

func (r *rig) tryOpen() (err error) {
	disk := errorfs.Wrap(r.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if f := r.hook.Load(); f != nil {
			return (*f)(op)
		}
		return nil
	}))
	opts := Options{Dir: testDir, FS: disk, Now: r.now.Load}
	if r.nextLeadership != nil {
		opts.Leadership = r.nextLeadership()
	}
	if r.Store, r.recovered, err = Open(opts); err != nil {
		return err
	}
	r.stopJanitor()
	return nil
}

func (r *rig) open() {
	r.t.Helper()
	r.must(r.tryOpen())
}

func (r *rig) tryClose() error {
	s := r.Store
	r.Store = nil
	return s.Close()
}

func (r *rig) close() {
	r.t.Helper()
	r.must(r.tryClose())
}

func (r *rig) reopen() {
	r.t.Helper()
	r.close()
	r.open()
}

// switchTo stops the store and goes on with an image of its disk.
func (r *rig) switchTo(image *vfs.MemFS) {
	r.t.Helper()
	r.close()
	r.disk = image
}

func (r *rig) syncedImage() *vfs.MemFS { return r.disk.CrashClone(vfs.CrashCloneCfg{}) }

func (r *rig) cutPower() {
	r.t.Helper()
	r.switchTo(r.syncedImage())
	r.open()
}

func (r *rig) commit(fill func(*Batch)) *Batch {
	r.t.Helper()
	b := &Batch{Sync: true}
	fill(b)
	r.must(r.Commit(b))
	return b
}

// inspect runs f on the committer, which owns the derived state.
func (r *rig) inspect(f func(*builder)) {
	r.t.Helper()
	r.must(r.Commit(&Batch{task: f}))
}

func (r *rig) durableQueue() *Queue {
	r.t.Helper()
	q := r.NewQueue(true)
	r.commit(func(b *Batch) { b.Define(q, []byte("queue")) })
	return q
}

// fill commits n durable messages to lane 0 at once.
func (r *rig) fill(q *Queue, n, size int) []Ref {
	r.t.Helper()
	b := r.commit(func(b *Batch) {
		for i := range n {
			b.Put(&Put{Queue: q, Message: message(fmt.Sprint("m", i), size), Durable: true}, size)
		}
	})
	refs := make([]Ref, n)
	for i := range refs {
		refs[i] = b.Puts[i].Ref
	}
	return refs
}

func (r *rig) remove(q *Queue, refs ...Ref) {
	r.t.Helper()
	r.commit(func(b *Batch) {
		for _, ref := range refs {
			b.Remove(q, ref)
		}
	})
}

func (r *rig) bounds(q *Queue, number uint8) (floor, next uint64) {
	r.t.Helper()
	r.inspect(func(*builder) { floor, next = q.lane(number).floor, q.lane(number).next })
	return floor, next
}

// names lists lane 0, and checks each body against its name.
func (r *rig) names(q *Queue) (names []string) {
	r.t.Helper()
	floor, next := r.bounds(q, 0)
	r.must(r.Scan(q, 0, floor, next, func(m *Stored) bool {
		name := string(m.Head)
		if !bytes.Equal(m.Body(), message(name, int(m.Size)).body) {
			r.t.Errorf("message %s has another's body", name)
		}
		names = append(names, name)
		return true
	}))
	return names
}

func (r *rig) tick() survey {
	r.t.Helper()
	found, err := r.Store.tick(r.t.Context())
	r.must(err)
	return found
}

// tidy runs the janitor until it has nothing left to do but compact.
func (r *rig) tidy() {
	r.t.Helper()
	for range 1000 {
		r.tick()
		busy := false
		r.inspect(func(w *builder) { busy = w.hasTasks() || len(w.states.byID) > 0 || len(w.cleanup.staleFloors) > 0 })
		if !busy {
			return
		}
	}
	r.t.Fatal("the janitor never finishes")
}

// stored lists the keys that start with any of the bytes of prefixes, and adds
// up the sizes of their values.
func (r *rig) stored(prefixes string) (keys []string, size int) {
	r.t.Helper()
	for _, prefix := range []byte(prefixes) {
		r.must(r.db.ScanPrefix([]byte{prefix}, func(key, value []byte) error {
			keys, size = append(keys, string(prefix)+string(key)), size+len(value)
			return nil
		}))
	}
	return keys, size
}

func (r *rig) wantNoKeys(prefixes string) {
	r.t.Helper()
	if keys, _ := r.stored(prefixes); len(keys) > 0 {
		r.t.Fatalf("%d keys are left, such as %q", len(keys), keys[:min(len(keys), 5)])
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func ignore([]byte) error { return nil }
