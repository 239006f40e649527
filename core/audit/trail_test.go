package audit

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/persist"
)

// rig is a trail on a crashable disk. It is also the clock, whose ticks the test gives by hand.
type rig struct {
	*Trail
	t    *testing.T
	disk *vfs.MemFS
	now  atomic.Int64
	text bytes.Buffer
}

func (r *rig) Now() int64 { return r.now.Load() }

func (*rig) AfterFunc(time.Duration, func()) func() bool { return func() bool { return true } }

func newRig(t *testing.T, retention Retention) *rig {
	r := &rig{t: t, disk: vfs.NewCrashableMem()}
	r.now.Store(1_800_000_000_000)
	r.start(retention)
	t.Cleanup(r.stop)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start(retention Retention) {
	store, _, err := persist.Open(persist.Options{Dir: "data", FS: r.disk})
	r.must(err)
	r.Trail = New(store, slog.New(slog.NewTextHandler(&r.text, nil)), r, retention)
	r.must(r.Open())
}

func (r *rig) stop() {
	r.Close()
	r.must(r.store.Close())
}

func (r *rig) losePower() {
	left := r.disk.CrashClone(vfs.CrashCloneCfg{})
	r.stop()
	r.disk = left
	r.start(r.retention)
}

func (r *rig) pass(d time.Duration) {
	r.now.Add(d.Milliseconds())
	r.must(r.Wait())
	r.tick()
	r.must(r.Wait())
}

func (r *rig) find(q Query) []Entry {
	entries, _, err := r.Find(q, 1<<30)
	r.must(err)
	return entries
}

// stored gives the size of a class's records, past its floor too, and checks the ledger against it.
func (r *rig) stored(class Class) (size int64) {
	r.t.Helper()
	r.must(r.scan(class, 0, 1<<63, false, func(e *Entry) bool {
		size += e.size()
		return true
	}))
	if counted := r.shareOf(class).bytes; counted != size {
		r.t.Fatalf("the ledger has %d bytes for class %d, and the store %d", counted, class, size)
	}
	return size
}

var purge = Event{Actor: Actor{"alice", "10.0.0.1:1", "HTTP"}, Class: Destruction, Action: QueuePurge, Vhost: "/", Name: "orders", Count: 7}

// flood gives the i-th of events that all differ.
func flood(class Class, i int) Event {
	return Event{Actor: Actor{fmt.Sprint("u", i%7), fmt.Sprintf("10.0.%d.1:%d", i%7, i), "AMQP"}, Class: class, Action: QueueDelete, Name: fmt.Sprint("q", i), Count: 1}
}

func TestAFloodIsCountedInFewEntriesAndPushesOutOnlyItsOwnKind(t *testing.T) {
	const size, events = 200 << 10, 5000
	for class := range classes {
		if !treatments[class].rationed {
			continue
		}
		r := newRig(t, Retention{MaxBytes: size})
		r.Record(purge)
		for i := range events {
			r.Record(flood(class, i))
		}
		entries := r.find(Query{Action: "delete"})
		var times, count int64
		for _, e := range entries {
			times, count = times+e.Times, count+e.Count
		}
		if lines := strings.Count(r.text.String(), "\n"); times != events || count != events || len(entries) > classRation+1 || lines > classRation+2 {
			t.Fatalf("class %d: %d entries and %d lines stand for %d events, with a count of %d", class, len(entries), lines, times, count)
		}
		r.pass(time.Minute)
		if kept, share := r.stored(class), size/100*treatments[class].percent; kept > share || kept < share*9/10 {
			t.Errorf("class %d keeps %d bytes, with a share of %d", class, kept, share)
		}
		if got := r.find(Query{Action: "purge"}); len(got) != 1 || got[0].Event != purge {
			t.Errorf("class %d has left %+v of the purge", class, got)
		}
	}
}

func TestOneSourcesFloodLeavesOthersTheirDetail(t *testing.T) {
	r := newRig(t, Retention{})
	for i := range 3 * classRation {
		r.Record(Event{Actor: Actor{User: fmt.Sprint("guess", i), From: fmt.Sprint("[::1]:", i)}, Class: FailedLogin, Action: LoginFailed})
	}
	r.Record(Event{Actor: Actor{User: "bob", From: "10.0.0.2:1"}, Class: FailedLogin, Action: LoginFailed})
	got := r.find(Query{})
	if len(got) != sourceRation+2 || got[0].User != "bob" || got[1].User != Various || got[1].Times != 3*classRation-sourceRation {
		t.Fatalf("%d entries, of which the newest are %+v", len(got), got[:2])
	}
}

func TestRepeatsOfARefusalWriteNothingUntilTheTick(t *testing.T) {
	r := newRig(t, Retention{})
	refusal := Event{Actor: purge.Actor, Class: Refusal, Action: AccessRefused}
	r.Record(refusal)
	r.must(r.Wait())
	before := r.store.Commits()
	for range 1000 {
		r.Record(refusal)
	}
	if r.must(r.Wait()); r.store.Commits() > before+1 {
		t.Errorf("they made %d commits", r.store.Commits()-before)
	}
	r.pass(time.Minute)
	if got := r.find(Query{}); len(got) != 1 || got[0].Times != 1001 || !strings.Contains(r.text.String(), "times=1001") {
		t.Errorf("the trail has %+v, and the log:\n%s", got, &r.text)
	}
}

func TestEachRepeatOfAPurgeIsDurable(t *testing.T) {
	r := newRig(t, Retention{})
	for range 25 {
		r.Record(purge)
	}
	r.must(r.Wait())
	r.losePower()
	if got := r.find(Query{}); len(got) != 10 || got[0].Times != 16 || got[0].Count != 16*7 || r.stored(Destruction) == 0 {
		t.Errorf("the trail has %+v", got)
	}
}

func TestACrashLeavesAnUnfinishedEntry(t *testing.T) {
	r := newRig(t, Retention{})
	r.Begin(purge).Cancel()
	r.Begin(purge).Finish(purge)
	r.Begin(purge)
	change := &persist.Batch{}
	change.SetMeta([]byte("the action's first write"), nil)
	r.must(r.store.Commit(change))
	r.losePower()
	if got := r.find(Query{}); len(got) != 2 || !got[0].Unfinished || got[1].Event != purge || r.stored(Destruction) == 0 {
		t.Errorf("the trail has %+v", got)
	}
}

func TestOldEntriesAreDeletedAfterARestartToo(t *testing.T) {
	r := newRig(t, Retention{MaxAge: time.Hour})
	for i := range 2500 { // more than one write deletes
		r.Record(flood(Administration, i))
	}
	r.pass(40 * time.Minute)
	r.Record(purge)
	r.must(r.Wait())
	r.losePower()
	r.pass(21 * time.Minute)
	if got := r.find(Query{}); len(got) != 1 || r.stored(Administration) != 0 {
		t.Errorf("%d entries are left", len(got))
	}
}

func TestOrderOutlastsAClockThatIsSetBack(t *testing.T) {
	r := newRig(t, Retention{})
	r.Record(purge)
	r.must(r.Wait())
	r.now.Add(-time.Hour.Milliseconds())
	r.losePower()
	r.Record(Event{Class: Administration, Action: UserSet, Name: strings.Repeat("é", 1000)})
	if got := r.find(Query{}); len(got) != 2 || got[0].Action != UserSet || len(got[0].Name) > maxName+len("…") {
		t.Errorf("the trail has %+v", got)
	}
}

func TestAClusterInFormat1OnlyLogs(t *testing.T) {
	r, folder := &rig{t: t}, persist.Options{Dir: "data", FS: vfs.NewMem()}
	r.must(persist.Import(folder, nil, []byte("position")))
	replica, err := persist.OpenCopy(folder)
	r.must(err)
	defer replica.Close()
	store, _, err := persist.Open(persist.Options{Leadership: replica.Lead(func(entry []byte) <-chan struct{} {
		applied := make(chan struct{})
		if err := replica.Apply([][]byte{entry}, []byte("position")); err != nil {
			t.Error(err)
		}
		close(applied)
		return applied
	})})
	r.must(err)
	r.Trail = New(store, slog.New(slog.NewTextHandler(&r.text, nil)), r, Retention{})
	r.must(r.Open())
	defer r.stop()
	r.Begin(purge).Finish(purge)
	r.pass(time.Minute)
	r.must(store.ScanMeta(ledgerKey, func(key, _ []byte) error { return fmt.Errorf("the store has the record %q", key) }))
	if r.IsStored() || !strings.Contains(r.text.String(), "action=queue.purge user=alice from=10.0.0.1:1 protocol=HTTP vhost=/ name=orders count=7") {
		t.Errorf("the log is:\n%s", &r.text)
	}
}
