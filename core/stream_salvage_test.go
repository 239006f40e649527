package core

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// damageLog changes a text wherever the store's log has it.
func (r *rig) damageLog(disk vfs.FS, dir, text string) {
	r.t.Helper()
	names, err := disk.List(dir)
	r.must(err)
	for _, name := range names {
		path := disk.PathJoin(dir, name)
		info, err := disk.Stat(path)
		if r.must(err); info.IsDir() {
			r.damageLog(disk, path, text)
		} else if strings.HasSuffix(name, ".log") {
			f, err := disk.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
			r.must(err)
			data, err := io.ReadAll(f)
			r.must(err)
			_, err = f.WriteAt(bytes.ReplaceAll(data, []byte(text), bytes.ToUpper([]byte(text))), 0)
			r.must(err)
			r.must(f.Close())
		}
	}
}

func TestANamedReaderGetsTheMessagesThatTakeTheOffsetsWhichASalvageHasLost(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	r.declare("filler", nil)
	named := r.reading(StreamOffset, "first", StreamConsumer, "worker")
	for _, body := range []string{"kept", "damaged"} {
		r.put(persistent("s", body, nil))
		r.put(persistent("filler", strings.Repeat(".", 100_000), nil)) // so that the damage stays near
	}
	s, _ := r.take(named)
	r.must(s.Settle(All(), Accepted, "", nil))
	r.settleQueues()
	disk := r.disk.CrashClone(vfs.CrashCloneCfg{})
	r.close()
	r.disk = disk
	r.damageLog(disk, "data", "damaged")
	_, err := Folder{Dir: "data", FS: disk}.Salvage("salvaged")
	r.must(err)
	r.must(disk.RemoveAll("data"))
	r.must(disk.Rename("salvaged", "data"))
	r.open()
	r.put(persistent("s", "new", nil))
	r.read(r.reading(StreamOffset, "first"), "kept", "new")
	r.read(named, "new")
}
