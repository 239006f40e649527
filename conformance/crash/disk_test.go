package crash

import (
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/cairnmq/cairn/conformance/crash/internal/workload"
)

// disk is a file system in memory, for one life of a broker.
type disk struct {
	memory    *vfs.MemFS
	trap      atomic.Pointer[trap]
	low       atomic.Bool   // it says that it has less than diskFreeLimit free
	witnessed chan struct{} // the store has replaced its witness file
}

// trap waits for the n-th changing operation of a disk. Without an error, that
// one and all after it hang, so that an image can be taken of the moment.
type trap struct {
	err       error
	once      bool // only one operation fails
	onlySyncs bool

	left     atomic.Int64
	sprung   chan struct{}
	released chan struct{}
	release  func()
}

func newDisk(memory *vfs.MemFS) *disk {
	return &disk{memory: memory, witnessed: make(chan struct{}, 1)}
}

func (d *disk) fs() vfs.FS {
	return errorfs.Wrap(gauged{d.memory, &d.low}, errorfs.InjectorFunc(d.before))
}

// diskFreeLimit is where a broker on a disk raises its alarm.
const diskFreeLimit = 1 << 40

// gauged always says that its free space is near the limit, so that a broker
// looks at it often. It gives no total size, so that a broker reserves none of it.
type gauged struct {
	*vfs.MemFS
	low *atomic.Bool
}

func (g gauged) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if g.low.Load() {
		return vfs.DiskUsage{AvailBytes: diskFreeLimit - 1}, nil
	}
	return vfs.DiskUsage{AvailBytes: diskFreeLimit + 1}, nil
}

func (d *disk) set(t *trap, n int) *trap {
	t.sprung, t.released = make(chan struct{}), make(chan struct{})
	t.release = sync.OnceFunc(func() { close(t.released) })
	t.left.Store(int64(n))
	d.trap.Store(t)
	return t
}

func (d *disk) heal() {
	if t := d.trap.Swap(nil); t != nil {
		t.release()
	}
}

func (d *disk) before(op errorfs.Op) error {
	if op.Kind == errorfs.OpRename && strings.Contains(op.Path, "WITNESS") {
		select {
		case d.witnessed <- struct{}{}:
		default:
		}
	}
	t := d.trap.Load()
	syncs := op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
	if t == nil || op.Kind.ReadOrWrite() != errorfs.OpIsWrite || t.onlySyncs && !syncs {
		return nil
	}
	left := t.left.Add(-1)
	if left == 0 {
		close(t.sprung)
	}
	if left > 0 || left < 0 && t.once {
		return nil
	}
	if t.err == nil {
		<-t.released
	}
	return t.err
}

// image is what a power cut leaves: all that was synced, and a random part of
// the other blocks and directory entries.
func (d *disk) image(random *rand.Rand) *vfs.MemFS {
	return d.keeping([]int{0, 30, 70, 100}[random.IntN(4)], random)
}

func (d *disk) keeping(percent int, random *rand.Rand) *vfs.MemFS {
	return d.memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: workload.Fork(random)})
}
