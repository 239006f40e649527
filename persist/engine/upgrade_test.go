package engine

// These tests hold what this package relies on and Pebble does not promise.

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/cairnmq/cairn/persist/internal/files"
)

const reviewedPebble = "v2.1.7"

// No test can show that a list of errors is complete, so an upgrade needs a reader.
func TestPebbleIsTheVersionThatWasReviewed(t *testing.T) {
	if mod := must(os.ReadFile("../../go.mod")); !bytes.Contains(mod, []byte("github.com/cockroachdb/pebble/v2 "+reviewedPebble+"\n")) {
		t.Errorf("Pebble is not %s. Read its changes for new panics and calls of Fatalf after I/O errors, which disk.go and "+
			"logfile.go must keep from ending the process, and then change reviewedPebble.", reviewedPebble)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inMemory() (Folder, *vfs.MemFS) {
	disk := vfs.NewCrashableMem()
	return Folder{Dir: "data", FS: disk}, disk
}

func trusted(db *DB, err error) *DB {
	must(db, err).Trust()
	return db
}

func valueOf(db *DB, key string) (value string) {
	must(db.Get([]byte(key), func(v []byte) error {
		value = string(v)
		return nil
	}))
	return value
}

// commitSynced gives the batch as it was encoded.
func commitSynced(t *testing.T, db *DB, key string, size int) []byte {
	b := db.NewBatch()
	check(t, b.Set([]byte(key), bytes.Repeat([]byte(key), size/len(key))))
	check(t, db.StartSync(b))
	encoded := bytes.Clone(b.Encoded())
	check(t, db.WaitForSync(b))
	return encoded
}

// flipBit damages the first of the files with that suffix that holds text.
func flipBit(t *testing.T, f Folder, suffix, text string) {
	t.Helper()
	for _, name := range f.files() {
		content := must(files.Read(f.FS, f.Path(name)))
		if at := bytes.Index(content, []byte(text)); at >= 0 && strings.HasSuffix(name, suffix) {
			content[at] ^= 1
			check(t, files.Replace(f.FS, f.Path(name), content))
			return
		}
	}
	t.Fatalf("no %s file holds %q", suffix, text)
}

// Nodes of different releases send each other these bytes, and keep them in their logs.
func TestABatchIsEncodedAsItAlwaysWas(t *testing.T) {
	const want = "0000000000000000" + "04000000" + "01016b0176" + "01016a027879" + "000164" + "0f01700171"
	f, _ := inMemory()
	db := trusted(Open(f))
	defer db.Close()
	b := db.NewBatch()
	check(t, errors.Join(b.Set([]byte("k"), []byte("v")), b.SetJoined([]byte("j"), [][]byte{[]byte("x"), []byte("y")}, 2),
		b.Delete([]byte("d")), b.DeletePrefix([]byte("p"))))
	if got := hex.EncodeToString(b.Encoded()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	check(t, b.Close())

	encoded := must(hex.DecodeString(want))
	if value, ok := FindInBatch(encoded, []byte("j")); !ok || string(value) != "xy" {
		t.Errorf("found %q in the batch", value)
	}
	for _, add := range []func(*Batch, []byte) error{(*Batch).Append, (*Batch).Adopt} {
		check(t, errors.Join(db.Set([]byte("k"), nil), db.Set([]byte("d"), []byte("old")), db.Set([]byte("p1"), []byte("old"))))
		b := db.NewBatch()
		check(t, errors.Join(add(b, bytes.Clone(encoded)), b.Commit()))
		if got := valueOf(db, "k") + valueOf(db, "j") + valueOf(db, "d") + valueOf(db, "p1"); got != "vxy" {
			t.Errorf("the batch has left %q", got)
		}
	}
}

// A new database's first log has short headers, and its later ones long ones.
func TestLogsAreReadAsPebbleWritesThem(t *testing.T) {
	f, disk := inMemory()
	for range 2 {
		db := trusted(Open(f))
		var want [][]byte
		for i, size := range []int{10, logBlockBytes - 60, 10, 3 * logBlockBytes, 500} {
			want = append(want, commitSynced(t, db, fmt.Sprint("key", i), size))
		}
		image := Folder{Dir: f.Dir, FS: disk.CrashClone(vfs.CrashCloneCfg{})}
		check(t, errors.Join(db.Flush(), db.Close()))
		wantLast := func(want [][]byte) {
			t.Helper()
			var got [][]byte
			check(t, image.ReadLogs(func(encoded []byte) error {
				got = append(got, encoded)
				return nil
			}, func(_ string, err error) { t.Error(err) }))
			if len(got) < len(want) || !slices.EqualFunc(got[len(got)-len(want):], want, bytes.Equal) {
				t.Fatalf("the logs have %d batches, which do not end with the %d that were written", len(got), len(want))
			}
		}
		wantLast(want)
		flipBit(t, image, logSuffix, string(want[3][:40]))
		wantLast(slices.Delete(want, 3, 4))
	}
}

// guardedDisk and Folder tell files apart by their names and by the calls that make them.
func TestPebbleMakesOnlyTheFilesThatAreGuarded(t *testing.T) {
	var mu sync.Mutex
	seen, number := map[string]bool{}, regexp.MustCompile(`\d{6}`)
	calls := map[errorfs.OpKind]string{errorfs.OpCreate: "create", errorfs.OpRename: "rename", errorfs.OpLink: "link", errorfs.OpReuseForWrite: "reuse"}
	f, disk := inMemory()
	f.FS = errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if call := calls[op.Kind]; call != "" {
			seen[call+" "+number.ReplaceAllString(path.Base(op.Path), "N")] = true
		}
		return nil
	}))
	db := trusted(Open(f))
	for range 4 {
		commitSynced(t, db, "large", 512)
		commitSynced(t, db, "larger", 1024)
		check(t, db.Flush())
	}
	check(t, db.Close())
	for _, want := range []string{
		"create N.log", "reuse N.log", "create N.sst", "create N.blob", "create MANIFEST-N", "create marker.manifest.N.MANIFEST-N",
		"create temporary.N.dbtmp", "rename temporary.N.dbtmp",
	} {
		if !seen[want] {
			t.Errorf("there was no %s", want)
		}
		delete(seen, want)
	}
	for call := range seen {
		if !strings.HasPrefix(call, "create marker.format-version.") {
			t.Errorf("%s is new", call)
		}
	}
	if names := f.files(); !slices.ContainsFunc(names, regexp.MustCompile(`^marker\.format-version\.\d+\.024$`).MatchString) {
		t.Errorf("the format on disk is not Pebble's 24, and a release could not open it: %v", names)
	}
	check(t, f.RemoveDatabase())
	if left := must(disk.List(f.Dir)); !slices.Equal(left, []string{"LOCK"}) {
		t.Errorf("%v are left of a removed database", left)
	}
}

// The scheduler is one that Pebble offers for tests. The bubble's clock stands still,
// so no timer can be what starts a compaction.
func TestCompactionsStartWithoutATimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := inMemory()
		db := trusted(Open(f))
		defer db.Close()
		const flushes = 40
		for range flushes {
			commitSynced(t, db, "key", 10)
			check(t, db.Flush())
		}
		synctest.Wait()
		if tables := db.pebble.Metrics().Total().TablesCount; tables > flushes/4 {
			t.Errorf("%d flushes have left %d tables", flushes, tables)
		}
	})
}

// A cluster's node throws away its own log up to what GetFlushed shows.
func TestWithoutALogACrashGoesBackToWhatWasFlushed(t *testing.T) {
	f, disk := inMemory()
	db, key := trusted(OpenWithoutLog(f)), []byte("position")
	check(t, errors.Join(db.Set(key, []byte("flushed")), db.Flush(), db.Set(key, []byte("later"))))
	flushed := must(db.GetFlushed(key))
	f.FS = disk.CrashClone(vfs.CrashCloneCfg{})
	check(t, db.Close())
	db = trusted(OpenWithoutLog(f))
	defer db.Close()
	if after := valueOf(db, "position"); string(flushed) != "flushed" || after != "flushed" {
		t.Errorf("GetFlushed gave %q, and a crash left %q", flushed, after)
	}
}

func TestSyncMakesEarlierCommitsDurable(t *testing.T) {
	f, disk := inMemory()
	db := trusted(Open(f))
	check(t, errors.Join(db.Set([]byte("key"), []byte("value")), db.Sync()))
	f.FS = disk.CrashClone(vfs.CrashCloneCfg{})
	check(t, db.Close())
	db = trusted(Open(f))
	defer db.Close()
	if valueOf(db, "key") != "value" {
		t.Error("a crash has lost it")
	}
}

func TestFindTakesTheWholeKey(t *testing.T) {
	f, _ := inMemory()
	db := trusted(Open(f))
	defer db.Close()
	check(t, errors.Join(db.Set([]byte("pack"), nil), db.Set([]byte("piece2"), nil), db.Flush()))
	it := must(db.Iterate(nil, nil))
	defer it.Close()
	if !it.Find([]byte("pack")) || it.Find([]byte("piece")) {
		t.Error("it has missed a key, or found a longer one")
	}
}

func TestDamageInATableIsAnErrorForAReaderAndFailsAWriter(t *testing.T) {
	f, _ := inMemory()
	db := trusted(Open(f))
	commitSynced(t, db, "damaged", 100)
	check(t, errors.Join(db.Flush(), db.Close()))
	flipBit(t, f, ".sst", "damageddamaged")
	read := func(db *DB) error { return db.ScanPrefix([]byte("d"), func(_, _ []byte) error { return nil }) }

	db = must(OpenReadOnly(f))
	damaged := 0
	check(t, db.CheckTables(func(string, error) { damaged++ }))
	if err := read(db); damaged != 1 || !IsDamage(err) || db.Err() != nil {
		t.Errorf("%d tables are damaged, a read gave %v, and the database has %v", damaged, err, db.Err())
	}
	check(t, db.Close())

	db = trusted(Open(f))
	defer db.Close()
	if err := read(db); !IsDamage(err) || !IsDamage(db.Err()) {
		t.Errorf("a read gave %v, and the database has %v", err, db.Err())
	}
}

// On a real disk Pebble says this only in the text of an error.
func TestALockThatThisProcessHoldsIsRecognised(t *testing.T) {
	f := Folder{Dir: t.TempDir()}
	db := must(Open(f))
	defer db.Close()
	if _, err := Open(f); err == nil || !strings.Contains(err.Error(), "is locked") {
		t.Errorf("a second Open gave %v", err)
	}
}
