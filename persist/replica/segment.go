package replica

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/persist/codec"
)

// A segment is a file of records. A record is the log's salt, a checksum of the
// rest, the payload's size, how much of the file was synced when it was written,
// its kind, and the payload. Zeros may follow the last record.
//
// The salt is random and never leaves the node, so no message body can pass for
// a record. That lets a reader look behind a bad record: if a later one says
// that the bad one had been synced, it is damage and no torn end.
const (
	segmentBytes = 64 << 20
	recordHeader = 8 + 4 + 4 + 8 + 1
)

const (
	// recordStart is a segment's first: the size of the segment before, the index
	// and term of the log's last entry, and what recordState has.
	recordStart = iota + 1
	recordState // term and vote
	recordEntry // index, term, commit, type and data; it replaces any from that index on
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type segment struct {
	number uint64
	base   uint64 // the log's last index when it was started
	size   int64
	reader vfs.File
}

func segmentName(number uint64) string { return fmt.Sprintf("%016x.seg", number) }

// beginRecord leaves room for a header, which endRecord fills.
func beginRecord(b []byte) []byte { return append(b, make([]byte, recordHeader)...) }

// endRecord is for a record that is head, which beginRecord has begun, and then rest.
func endRecord(head, rest []byte, salt uint64, synced int64, kind byte) {
	binary.BigEndian.PutUint64(head, salt)
	binary.BigEndian.PutUint32(head[12:], uint32(len(head)+len(rest)-recordHeader))
	binary.BigEndian.PutUint64(head[16:], uint64(synced))
	head[24] = kind
	binary.BigEndian.PutUint32(head[8:], crc32.Update(crc32.Checksum(head[12:], castagnoli), castagnoli, rest))
}

type record struct {
	kind    byte
	synced  int64
	payload []byte
}

func (r *record) size() int64 { return recordHeader + int64(len(r.payload)) }

// parseRecord is false unless b starts with a whole record.
func parseRecord(b []byte, salt uint64) (record, bool) {
	if len(b) < recordHeader || binary.BigEndian.Uint64(b) != salt {
		return record{}, false
	}
	end := recordHeader + int64(binary.BigEndian.Uint32(b[12:]))
	if end > int64(len(b)) || binary.BigEndian.Uint32(b[8:]) != crc32.Checksum(b[12:end], castagnoli) {
		return record{}, false
	}
	return record{b[24], int64(binary.BigEndian.Uint64(b[16:])), b[recordHeader:end]}, true
}

// scanSegment shows a file's records, and gives the size of those that are whole.
func scanSegment(content []byte, salt uint64, visit func(at int64, r record) error) (int64, error) {
	end := int64(0)
	for r, ok := parseRecord(content, salt); ok; r, ok = parseRecord(content[end:], salt) {
		if err := visit(end, r); err != nil {
			return 0, err
		}
		end += r.size()
	}
	mark := binary.BigEndian.AppendUint64(nil, salt)
	for rest := content[end:]; ; rest = rest[1:] {
		at := bytes.Index(rest, mark)
		if at < 0 {
			return end, nil
		}
		rest = rest[at:]
		if r, ok := parseRecord(rest, salt); ok && r.synced > end {
			return 0, errors.Join(fmt.Errorf("byte %d had been synced", end), codec.ErrDamaged)
		}
	}
}
