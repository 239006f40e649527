package persist

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
	"github.com/cairnmq/cairn/persist/repair"
)

type testSchema struct{}

func (testSchema) CheckHead([]byte) error          { return nil }
func (testSchema) Name(def []byte) (string, error) { return string(def), nil }
func (testSchema) Invent(id uint64) []byte         { return fmt.Append(nil, "salvaged-", id) }

func (r *rig) folder() repair.Folder { return repair.Folder{Dir: testDir, FS: r.disk} }

func (r *rig) check() repair.Report {
	r.t.Helper()
	report, err := repair.Check(r.folder(), testSchema{})
	r.must(err)
	return report
}

// salvage goes on with the salvaged copy, which must be whole.
func (r *rig) salvage() repair.Report {
	r.t.Helper()
	report, err := repair.Salvage(r.folder(), "/new", testSchema{})
	r.must(err)
	copied := vfs.NewCrashableMem()
	_, err = vfs.Clone(r.disk, copied, "/new", testDir, vfs.CloneSync)
	r.must(err)
	r.disk = copied
	if again := r.check(); len(again.Problems) > 0 || again.Messages != report.Messages {
		r.t.Fatalf("a salvage of %d messages made a store with %+v", report.Messages, again)
	}
	r.open()
	return report
}

func (r *rig) namedQueue(name string) *Queue {
	q := r.NewQueue(true)
	r.commit(func(b *Batch) { b.Define(q, []byte(name)) })
	return q
}

func wantProblem(t *testing.T, report repair.Report, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(report.Problems, "\n"), text) {
		t.Fatalf("problems %q, want one with %q", report.Problems, text)
	}
}

func TestASalvageKeepsTheCommitsAfterDamageInTheLog(t *testing.T) {
	t.Run("in a new store's first log", func(t *testing.T) { salvageAfterLogDamage(newRig(t)) })
	t.Run("in a later log, which has another format", func(t *testing.T) {
		r := newRig(t)
		r.reopen()
		salvageAfterLogDamage(r)
	})
}

func salvageAfterLogDamage(r *rig) {
	t, q := r.t, r.durableQueue()
	damaged := r.synced.Load() + 2
	for _, name := range []string{"before", "damaged", "after"} {
		r.must(r.Commit(onePut(q, name, 50_000, true)))
	}
	r.tick()
	r.switchTo(r.syncedImage())
	r.flipBit(".log", "damaged")
	if r.tryOpen() == nil { // and the refusal must not delete the log
		t.Fatal("a store that has lost commits was opened")
	}
	if len(r.check().Problems) == 0 {
		t.Fatal("the check found nothing")
	}
	wantProblem(t, r.salvage(), fmt.Sprintf("commits %d to %[1]d are lost", damaged))
	wantEqual(t, "messages", r.names(r.recovered[0].Queue), []string{"before", "after"})
}

func TestASalvageLosesOnlyWhatIsNearDamageInATable(t *testing.T) {
	for suffix, size := range map[string]int{".sst": 100, ".blob": 2000} {
		r := newRig(t)
		q := r.namedQueue("orders")
		const total = 500
		for i := range total {
			r.must(r.Commit(onePut(q, fmt.Sprintf("<%d>", i), size, false)))
		}
		r.close()
		if report := r.check(); len(report.Problems) > 0 || report.Messages != total {
			t.Fatalf("before the damage: %+v", report)
		}
		r.flipBit(suffix, "<250>")
		wantProblem(t, r.check(), "orders")
		report := r.salvage()
		wantProblem(t, report, "they say 500 messages")
		names := r.names(r.recovered[0].Queue)
		if len(names) != int(report.Messages) || len(names) < total-50 || slices.Contains(names, "<250>") || !slices.Contains(names, "<499>") {
			t.Fatalf("%s: %d of %d messages are left: %v", suffix, report.Messages, total, names)
		}
	}
}

func TestASalvageMendsRecordsThatDisagree(t *testing.T) {
	r := newRig(t)
	kept, nameless := r.namedQueue("kept"), r.namedQueue("nameless")
	r.fanOut(3, 1000, kept, nameless)
	lost := r.fanOut(2, 1000, kept, nameless)[0].Pack
	r.inspect(func(w *builder) {
		w.delete(layout.PackKey(nil, layout.PackID{Space: durable, Serial: lost}, layout.PartData))
		w.delete(layout.QueueKey(nil, layout.PrefixDefinition, nameless.id))
	})
	r.close()
	wantProblem(t, r.check(), "its body is missing")
	report := r.salvage()
	wantProblem(t, report, "salvaged-2")
	if report.Messages != 6 || len(r.recovered) != 2 || len(r.names(r.recovered[1].Queue)) != 3 {
		t.Fatalf("got %+v and queues %+v, want 3 messages in each of 2", report, r.recovered)
	}
}

func TestCheckRefusesARunningOrMissingStore(t *testing.T) {
	r := newRig(t)
	_, err := repair.Check(r.folder(), testSchema{})
	wantError(t, err, "stop the broker")
	_, err = repair.Check(repair.Folder{Dir: "/elsewhere", FS: r.disk}, testSchema{})
	wantError(t, err, "no store")
}

func (r *rig) backup() []byte {
	var file bytes.Buffer
	r.must(r.Backup(&file))
	return file.Bytes()
}

// busyWriter changes the store while a backup is being written.
type busyWriter struct {
	bytes.Buffer
	work func()
}

func (w *busyWriter) Write(b []byte) (int, error) {
	w.work()
	return w.Buffer.Write(b)
}

func TestABackupIsOfOneMoment(t *testing.T) {
	r := newRig(t)
	q := r.durableQueue()
	refs := r.fill(q, 300, 10_000)
	want := r.names(q)
	file := &busyWriter{work: func() {
		r.remove(q, refs[len(refs)-1])
		refs = refs[:len(refs)-1]
	}}
	r.must(r.Backup(file))
	r.switchTo(vfs.NewCrashableMem())
	r.must(repair.Restore(r.folder(), file))
	r.disk = r.syncedImage()
	r.open()
	wantEqual(t, "messages", r.names(r.recovered[0].Queue), want)
}

func TestADamagedBackupIsRefusedAndLeavesNothing(t *testing.T) {
	r := newRig(t)
	r.fill(r.durableQueue(), 10, 100)
	whole := r.backup()
	random := rand.New(rand.NewPCG(1, 2))
	files := [][]byte{nil, whole[:len(whole)-8], whole[:len(whole)-1], append(bytes.Clone(whole), 0)}
	for range 10 {
		flipped := bytes.Clone(whole)
		flipped[random.IntN(len(whole))] ^= 1 << random.IntN(8)
		files = append(files, flipped, whole[:random.IntN(len(whole))])
	}
	for i, file := range files {
		disk := vfs.NewMem()
		wantError(t, repair.Restore(repair.Folder{Dir: testDir, FS: disk}, bytes.NewReader(file)), "backup")
		if names, _ := disk.List(testDir); len(names) > 0 {
			t.Fatalf("file %d left %v", i, names)
		}
	}
}

func TestRestoreNeverOverwrites(t *testing.T) {
	r := newRig(t)
	file := r.backup()
	r.fill(r.durableQueue(), 1, 10)
	r.close()
	wantError(t, repair.Restore(r.folder(), bytes.NewReader(file)), "never overwritten")
	if r.open(); len(r.recovered) != 1 {
		t.Fatalf("the store has %d queues, want its own 1", len(r.recovered))
	}
}

func TestAnInterruptedRestoreIsRefused(t *testing.T) {
	r := &rig{t: t, disk: vfs.NewCrashableMem()}
	var image *vfs.MemFS
	r.must(repair.Create(r.folder(), func(db *engine.DB) error {
		err := errors.Join(db.Set(layout.FormatKey, NewestFormat.Append(nil)), db.Sync())
		image = r.syncedImage()
		return err
	}))
	r.disk = image
	wantError(t, r.tryOpen(), "was interrupted")
}

// sizedDisk has as much free space as the test says.
type sizedDisk struct {
	vfs.FS
	free *uint64
}

func (d sizedDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: *d.free, TotalBytes: 1 << 40}, nil
}

func TestAStartOnAFullDiskSpendsTheBallastUntilThereIsRoom(t *testing.T) {
	free := uint64(1 << 30)
	disk := sizedDisk{vfs.NewMem(), &free}
	expect := func(s *Store, spent bool) {
		t.Helper()
		got := s.BallastSpent()
		if _, err := disk.Stat(path.Join(testDir, "BALLAST")); got != spent || (err != nil) != spent {
			t.Fatalf("with %d bytes free: spent %t, ballast %v", free, got, err)
		}
	}
	s, _, err := Open(Options{Dir: testDir, FS: disk})
	if err != nil {
		t.Fatal(err)
	}
	expect(s, false)
	closeErr := s.Close()
	free = 0
	if s, _, err = Open(Options{Dir: testDir, FS: disk}); errors.Join(err, closeErr) != nil {
		t.Fatal(err, closeErr)
	}
	defer s.Close()
	expect(s, true)
	free = 2 * 5 * engine.MemTableBytes
	expect(s, false)
}
