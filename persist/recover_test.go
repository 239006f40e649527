package persist

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// flipBit damages the one file with that suffix that holds text, or its first
// byte if text is empty.
func (r *rig) flipBit(suffix, text string) {
	r.t.Helper()
	names, err := r.disk.List(testDir)
	r.must(err)
	for _, name := range names {
		if !strings.HasSuffix(name, suffix) {
			continue
		}
		f, err := r.disk.OpenReadWrite(path.Join(testDir, name), vfs.WriteCategoryUnspecified)
		r.must(err)
		content, err := io.ReadAll(f)
		r.must(err)
		if at := bytes.Index(content, []byte(text)); at >= 0 {
			_, err = f.WriteAt([]byte{content[at] ^ 1}, int64(at))
			r.must(errors.Join(err, f.Close()))
			return
		}
		r.must(f.Close())
	}
	r.t.Fatalf("no %s file holds %q", suffix, text)
}

func TestANewerFormatIsRefused(t *testing.T) {
	r := newRig(t)
	r.inspect(func(w *builder) { w.set(layout.FormatKey, (NewestFormat + 1).Append(nil)) })
	r.close()
	for range 2 { // a refusal leaves the folder unlocked and its format alone
		wantError(t, r.tryOpen(), "run the newer Cairn")
	}
}

func TestAnotherProgramsDatabaseIsRefused(t *testing.T) {
	r := &rig{t: t, disk: vfs.NewMem()}
	db, err := engine.Open(r.folder())
	r.must(err)
	r.must(errors.Join(db.Set([]byte("theirs"), nil), db.Sync(), db.Close()))
	wantError(t, r.tryOpen(), "not Cairn's")
}

func TestALockedFolderIsRefused(t *testing.T) {
	second := &rig{t: t, disk: newRig(t).disk}
	wantError(t, second.tryOpen(), "stop the broker that uses it")
}

func TestAStoreBehindItsWitnessIsRefused(t *testing.T) {
	r := newRig(t)
	q := r.durableQueue()
	for _, name := range []string{"kept", "damaged", "after"} {
		r.must(r.Commit(onePut(q, name, 100, true)))
	}
	r.tick()
	r.switchTo(r.syncedImage())
	r.flipBit(".log", "damaged")
	for range 2 {
		wantError(t, r.tryOpen(), "confirmed messages may be missing")
	}

	r.must(r.disk.Remove(path.Join(testDir, engine.WitnessName)))
	r.open()
	wantEqual(t, "without the witness", r.names(r.recovered[0].Queue), []string{"kept"})
}

func TestADamagedWitnessIsRefused(t *testing.T) {
	r := newRig(t)
	r.close()
	r.flipBit(engine.WitnessName, "")
	wantError(t, r.tryOpen(), "WITNESS is damaged")
}

func TestADamagedChunkFailsTheStore(t *testing.T) {
	r := newRig(t)
	r.must(r.Commit(onePut(r.durableQueue(), "damaged", 4000, true)))
	r.close()
	r.flipBit(".blob", "damaged")
	r.open()
	err := r.Scan(r.recovered[0].Queue, 0, 0, 1, func(*Stored) bool {
		t.Error("a damaged message was shown")
		return true
	})
	if err == nil || r.Err() == nil || r.tryClose() == nil {
		t.Error("damage went unreported by the scan, the store or Close")
	}
}

func TestRecoveryReadsNoMessage(t *testing.T) {
	r := newRig(t)
	r.fill(r.durableQueue(), 2000, 1000)
	r.must(r.db.Flush()) // chunks are now in blob files, and nothing else is
	r.switchTo(r.syncedImage())
	var reads atomic.Int64
	r.onDisk(func(op errorfs.Op) error {
		if (op.Kind == errorfs.OpFileRead || op.Kind == errorfs.OpFileReadAt) && strings.HasSuffix(op.Path, ".blob") {
			reads.Add(1)
		}
		return nil
	})
	r.open()
	wantEqual(t, "lanes", r.recovered[0].Lanes, []RecoveredLane{{Next: 2000, SeenBelow: 2000, Count: 2000, Bytes: 2000 * 1000}})
	if n := reads.Load(); n != 0 {
		t.Errorf("recovery read from blob files %d times", n)
	}
	if len(r.names(r.recovered[0].Queue)) != 2000 || reads.Load() == 0 {
		t.Error("the messages are not in blob files, so this test shows nothing")
	}
}

func TestOnlyACrashMakesMessagesSeen(t *testing.T) {
	r := newRig(t)
	seenBelow := func() uint64 { return r.recovered[0].Lanes[0].SeenBelow }
	r.fill(r.durableQueue(), 3, 10)
	r.reopen()
	afterStop := seenBelow()
	r.cutPower()
	afterCrash := seenBelow()
	r.fill(r.recovered[0].Queue, 2, 10)
	r.reopen()
	wantEqual(t, "SeenBelow after a stop, a crash and a stop", []uint64{afterStop, afterCrash, seenBelow()}, []uint64{0, 3, 3})
}

func TestADroppedQueuesIDIsNotReused(t *testing.T) {
	r := newRig(t)
	q := r.durableQueue()
	r.commit(func(b *Batch) { b.Drop(q) })
	r.cutPower()
	if id := r.NewQueue(true).ID(); id <= q.ID() {
		t.Errorf("id %d follows id %d", id, q.ID())
	}
}

// The images are taken at every write of a first start, a stop and a recovery.
func TestACutWhileStartingOrStoppingLosesNothing(t *testing.T) {
	type image struct {
		disk   *vfs.MemFS
		filled bool
	}
	r := &rig{t: t, disk: vfs.NewCrashableMem()}
	images := make(chan image, 1000)
	var filled atomic.Bool
	var seed atomic.Uint64
	r.onDisk(func(op errorfs.Op) error {
		if isSync(op) || op.Kind == errorfs.OpRename || op.Kind == errorfs.OpRemove {
			wasFilled := filled.Load()
			keep := vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rand.New(rand.NewPCG(seed.Add(1), 3))}
			images <- image{r.disk.CrashClone(keep), wasFilled}
		}
		return nil
	})
	r.open()
	r.fill(r.durableQueue(), 2, 1000)
	filled.Store(true)
	r.cutPower()
	r.close()
	close(images)
	for image := range images {
		after := &rig{t: t, disk: image.disk}
		after.open()
		if image.filled {
			wantEqual(t, "after the cut", after.names(after.recovered[0].Queue), []string{"m0", "m1"})
		}
		after.close()
	}
}

func TestAStartThatCannotWriteTablesFails(t *testing.T) {
	r := newRig(t)
	r.must(r.Commit(onePut(r.durableQueue(), "kept", 100, true)))
	r.switchTo(r.syncedImage())
	r.onDisk(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") {
			return errorfs.ErrInjected
		}
		return nil
	})
	wantError(t, r.tryOpen(), "injected")
}
