package assembly_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/peers"
)

// singleAndNode runs a test on a single broker, and on a cluster of one node.
func singleAndNode(t *testing.T, test func(*testing.T, cairn.Config)) {
	t.Run("single", func(t *testing.T) { test(t, isolated(cairn.Config{})) })
	t.Run("node", func(t *testing.T) {
		test(t, isolated(cairn.Config{
			Node: "a", Peers: fmt.Sprint("a=127.0.0.1:", must(peers.LastingPorts(1))),
			Cluster: cairn.ClusterConfig{Secret: "0123456789abcdef", ElectionTimeout: 200 * time.Millisecond},
		}))
	})
}

func failedStart(t *testing.T, c cairn.Config) error {
	t.Helper()
	b, err := cairn.Start(c)
	if err == nil {
		t.Fatal("it started, and stopped with", b.Close())
	}
	return err
}

func TestAFolderThatCannotBeUsedIsRefusedWithTheCause(t *testing.T) {
	singleAndNode(t, func(t *testing.T, c cairn.Config) {
		disk := c.FS
		running := start(t, c)
		wantError(t, failedStart(t, c), "is locked")
		check(t, running.Close())
		for cause, says := range map[syscall.Errno]string{
			syscall.EROFS: "mount it", syscall.EACCES: "permissions", syscall.ENOSPC: "free some space",
			syscall.EDQUOT: "quota", syscall.EMFILE: "ulimit", syscall.EIO: syscall.EIO.Error(),
		} {
			c.FS = errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind == errorfs.OpLock {
					return &fs.PathError{Op: "open", Path: op.Path, Err: cause}
				}
				return nil
			}))
			err := failedStart(t, c)
			wantError(t, err, says)
			wantNone(t, err.Error(), "locked")
		}
		c.FS, c.DataDir = nil, writeFile(t, t.TempDir(), "data", "")
		wantError(t, failedStart(t, c), "is a file")
		c.DataDir = filepath.Join(c.DataDir, "inner")
		wantError(t, failedStart(t, c), "is a file")
	})
}

// A node gives up data that is damaged, and asks the cluster for a new copy.
func TestFilesThatMayNotBeReadAreNotTakenForDamage(t *testing.T) {
	singleAndNode(t, func(t *testing.T, c cairn.Config) {
		var refuse atomic.Bool
		c.FS = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if refuse.Load() && op.Kind == errorfs.OpOpen && strings.Contains(op.Path, "MANIFEST") {
				return &fs.PathError{Op: "open", Path: op.Path, Err: syscall.EACCES}
			}
			return nil
		}))
		check(t, start(t, c).Close())
		refuse.Store(true)
		wantError(t, failedStart(t, c), "fix its owner or permissions")
		refuse.Store(false)
		start(t, c)
	})
}
