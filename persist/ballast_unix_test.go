//go:build unix

package persist

import (
	"bytes"
	"compress/flate"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const smallBallast = 4 << 20

// smallDisk is the real disk, said to be so small that its ballast is smallBallast.
type smallDisk struct{ vfs.FS }

func (smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: 3 * smallBallast, TotalBytes: 4 * smallBallast}, nil
}

// A copy keeps neither blocks that were only allocated nor, often, runs of zeros,
// and a filesystem that compresses gives them no room.
func TestTheBallastIsRealBytesAfterEachStart(t *testing.T) {
	single := func(opts Options) error {
		s, _, err := Open(opts)
		if err != nil {
			return err
		}
		return s.Close()
	}
	node := func(opts Options) error {
		if !Exists(opts) {
			if err := Import(opts, nil, []byte("position")); err != nil {
				return err
			}
		}
		c, err := OpenCopy(opts)
		if err != nil {
			return err
		}
		c.Trust()
		return c.Close()
	}
	for name, startAndStop := range map[string]func(Options) error{"single": single, "node": node} {
		t.Run(name, func(t *testing.T) {
			r, opts := rig{t: t}, Options{Dir: t.TempDir(), FS: smallDisk{vfs.Default}}
			path := filepath.Join(opts.Dir, "BALLAST")
			wantReal := func(after string) {
				t.Helper()
				r.must(startAndStop(opts))
				content, err := os.ReadFile(path)
				r.must(err)
				var packed bytes.Buffer
				w, _ := flate.NewWriter(&packed, flate.BestSpeed)
				_, _ = w.Write(content)
				if r.must(w.Close()); len(content) != smallBallast || packed.Len() < smallBallast {
					t.Fatalf("after %s the ballast has %d bytes, which compress to %d", after, len(content), packed.Len())
				}
			}
			wantReal("the first start")
			r.must(os.Truncate(path, 0))
			wantReal("a copy that left it empty")
			r.must(os.Truncate(path, 0))
			r.must(os.Truncate(path, smallBallast))
			wantReal("a copy that left a hole")
		})
	}
}
