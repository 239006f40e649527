package engine

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/persist/internal/files"
)

// Pebble's log, in the pinned format version, is fragments that do not cross a
// block's end: a checksum of four bytes, a size of two, a kind of one, the log's
// number of four, in the long kinds a synced offset of eight, and the payload. A
// batch is one whole fragment, or a first, middles and a last.
const (
	logSuffix     = ".log"
	logBlockBytes = 32 << 10

	shortHeader, shortKinds = 11, 5
	longHeader, longKinds   = 19, 9
)

// A fragment's kind, less shortKinds or longKinds.
const (
	fragmentWhole = iota
	fragmentFirst
	_
	fragmentLast
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// OpenTables is OpenReadOnly without the commits that are only in the logs, which
// Pebble stops reading at the first damage. ReadLogs gives those.
func OpenTables(f Folder) (*DB, error) {
	f.FS = withoutLogs{f.WithDefaults().FS}
	return OpenReadOnly(f)
}

type withoutLogs struct{ vfs.FS }

func (d withoutLogs) List(dir string) ([]string, error) {
	names, err := d.FS.List(dir)
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, logSuffix) }), err
}

// ReadLogs gives away each encoded batch that is whole in the folder's logs, oldest
// first. Some may be in the tables already.
func (f Folder) ReadLogs(visit func(encoded []byte) error, unreadable func(file string, cause error)) error {
	f = f.WithDefaults()
	names, err := f.FS.List(f.Dir)
	if err != nil {
		return err
	}
	slices.SortFunc(names, func(a, b string) int { return int(logNumber(a)) - int(logNumber(b)) })
	for _, name := range names {
		if logNumber(name) == 0 {
			continue
		}
		content, err := files.Read(f.FS, f.Path(name))
		if err != nil {
			unreadable(name, err)
		}
		for encoded := range logBatches(content, logNumber(name)) {
			if err := visit(encoded); err != nil {
				return err
			}
		}
	}
	return nil
}

// logNumber is 0 for a file that is not a log.
func logNumber(name string) uint32 {
	digits, isLog := strings.CutSuffix(name, logSuffix)
	n, err := strconv.ParseUint(digits, 10, 64)
	if !isLog || err != nil {
		return 0
	}
	return uint32(n)
}

// logBatches gives the batches that are whole, also those after damage.
func logBatches(log []byte, number uint32) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var batch []byte // nil unless its fragments so far are whole
		for at := 0; at+shortHeader <= len(log); {
			part, header, end := parseFragment(log[at:], number)
			if end == 0 {
				batch, at = nil, at+1
				continue
			}
			if part == fragmentWhole || part == fragmentFirst {
				batch = []byte{}
			}
			if batch != nil {
				if batch = append(batch, log[at+header:at+end]...); part == fragmentWhole || part == fragmentLast {
					if !yield(batch) {
						return
					}
					batch = nil
				}
			}
			if at += end; logBlockBytes-at%logBlockBytes < header {
				at += logBlockBytes - at%logBlockBytes
			}
		}
	}
}

// parseFragment gives an end of 0 unless b starts with a whole fragment of this log.
func parseFragment(b []byte, number uint32) (part byte, header, end int) {
	if part, header = b[6]-shortKinds, shortHeader; b[6] >= longKinds {
		part, header = b[6]-longKinds, longHeader
	}
	end = header + int(binary.LittleEndian.Uint16(b[4:]))
	if part > fragmentLast || binary.LittleEndian.Uint32(b[7:]) != number || end > len(b) {
		return 0, 0, 0
	}
	const mask = 0xa282ead8 // the format stores its checksums rotated and offset
	if sum := crc32.Checksum(b[6:end], castagnoli); binary.LittleEndian.Uint32(b) != (sum>>15|sum<<17)+mask {
		return 0, 0, 0
	}
	return part, header, end
}
