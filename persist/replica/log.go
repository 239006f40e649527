package replica

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/internal/files"
)

// cachedBytes is how much of the log's end is also kept in memory.
const cachedBytes = 16 << 20

// diskLog is Raft's log, in segments. It is not a second Pebble, which would
// write every entry twice. One goroutine writes it; any may read or trim.
type diskLog struct {
	disk vfs.FS
	dir  string
	salt uint64

	// The writer's.
	newest       *segment
	file         *files.Appender
	segmentLimit int64

	mu         sync.Mutex
	term, vote uint64
	commit     uint64 // as it was read
	segments   []*segment
	base       place // the last entry that is no longer here
	entries    []logged
	cachedFrom int // the entries from this one on are in memory
	cached     int64
}

// place names an entry.
type place struct{ Index, Term uint64 }

type logged struct {
	term     uint64
	segment  *segment
	at, size int64
	entry    *pb.Entry // nil if it is only on disk
}

// createLog starts an empty log after base.
func createLog(disk vfs.FS, dir string, salt uint64, base place, term, vote uint64) (*diskLog, error) {
	l := &diskLog{disk: disk, dir: dir, salt: salt, base: base, term: term, vote: vote, segmentLimit: segmentBytes}
	if err := files.MakeDir(disk, dir); err != nil {
		return nil, err
	}
	if err := l.startSegment(); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

// openLog reads a log. It writes nothing until the first append.
func openLog(disk vfs.FS, dir string, salt uint64) (*diskLog, error) {
	l := &diskLog{disk: disk, dir: dir, salt: salt, segmentLimit: segmentBytes}
	names, err := disk.List(dir)
	if err != nil {
		return nil, errors.Join(err, codec.ErrDamaged)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".seg") })
	slices.Sort(names)
	for i, name := range names {
		if err := l.readSegment(name, i == len(names)-1); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", disk.PathJoin(dir, name), err), l.close())
		}
	}
	if len(l.segments) == 0 {
		return nil, fmt.Errorf("the log in %s is missing: %w", dir, codec.ErrDamaged)
	}
	l.cachedFrom = len(l.entries)
	return l, nil
}

func (l *diskLog) readSegment(name string, isLast bool) (err error) {
	seg, path := &segment{}, l.disk.PathJoin(l.dir, name)
	if seg.number, err = strconv.ParseUint(strings.TrimSuffix(name, ".seg"), 16, 64); err != nil {
		return errors.Join(err, codec.ErrDamaged)
	}
	content, err := files.Read(l.disk, path)
	if err != nil {
		return err
	}
	seg.size, err = scanSegment(content, l.salt, func(at int64, r record) error { return l.replay(seg, at, r) })
	switch {
	case err != nil:
		return err
	case seg.size == 0 && isLast: // the power failed while it was being started
		return nil
	case seg.size == 0:
		return codec.ErrDamaged
	}
	if seg.reader, err = l.disk.Open(path); err != nil {
		return err
	}
	l.segments, l.newest = append(l.segments, seg), seg
	if !isLast {
		return nil
	}
	// What a killed process wrote can be read without being on disk.
	f, err := l.disk.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close(), files.SyncDir(l.disk, l.dir))
}

func (l *diskLog) replay(seg *segment, at int64, rec record) error {
	r := codec.NewReader(rec.payload)
	switch {
	case (rec.kind == recordStart) != (at == 0):
		r.Reject()
	case rec.kind == recordStart:
		before, base := int64(r.Uint()), place{r.Uint(), r.Uint()}
		l.term, l.vote, seg.base = r.Uint(), r.Uint(), base.Index
		if last := l.newest; last == nil {
			l.base = base
		} else if last.number+1 != seg.number || last.size != before {
			r.Reject()
		}
	case rec.kind == recordState:
		l.term, l.vote = r.Uint(), r.Uint()
	case rec.kind == recordEntry:
		if index := r.Uint(); index > l.last()+1 {
			r.Reject()
		} else {
			l.add(index, logged{term: r.Uint(), segment: seg, at: at, size: rec.size()})
			l.commit = max(l.commit, r.Uint())
		}
	default:
		r.Reject()
	}
	return r.Err()
}

func (l *diskLog) last() uint64 { return l.base.Index + uint64(len(l.entries)) }

func (l *diskLog) termAt(index uint64) uint64 {
	if index == l.base.Index {
		return l.base.Term
	}
	return l.entries[index-l.base.Index-1].term
}

func (l *diskLog) add(index uint64, e logged) {
	if index <= l.base.Index { // it replaced an entry of a segment that has been trimmed since
		l.base, l.entries = place{index, e.term}, nil
		return
	}
	keep := int(index - l.base.Index - 1)
	for _, old := range l.entries[max(keep, min(l.cachedFrom, len(l.entries))):] {
		l.cached -= int64(len(old.entry.GetData()))
	}
	l.entries, l.cachedFrom = append(l.entries[:keep], e), min(l.cachedFrom, keep)
	for l.cached += int64(len(e.entry.GetData())); l.cached > cachedBytes && l.cachedFrom < keep; l.cachedFrom++ {
		l.cached -= int64(len(l.entries[l.cachedFrom].entry.GetData()))
		l.entries[l.cachedFrom].entry = nil
	}
}

// startSegment needs the last one to be synced.
func (l *diskLog) startSegment() (err error) {
	l.mu.Lock()
	seg, before, baseTerm := &segment{number: 1, base: l.last()}, int64(0), l.termAt(l.last())
	l.mu.Unlock()
	if l.newest != nil {
		seg.number, before = l.newest.number+1, l.newest.size
	}
	if l.file != nil {
		if err, l.file = l.file.Close(), nil; err != nil {
			return err
		}
	}
	path := l.disk.PathJoin(l.dir, segmentName(seg.number))
	created, err := l.disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if l.file, err = files.NewAppender(created); err != nil {
		return err
	}
	b := codec.Uint(codec.Uint(codec.Uint(beginRecord(nil), uint64(before)), seg.base), baseTerm)
	b = codec.Uint(codec.Uint(b, l.term), l.vote)
	endRecord(b, nil, l.salt, 0, recordStart)
	seg.size = int64(len(b))
	_, err = l.file.Write(b)
	if err = errors.Join(err, l.file.Sync(), files.SyncDir(l.disk, l.dir)); err != nil {
		return err
	}
	if seg.reader, err = l.disk.Open(path); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments, l.newest = append(l.segments, seg), seg
	return nil
}

// appended is an entry, with what was known to be committed when it came.
//
// That is stored with it, and not by itself. A restart may forget commits, but
// not the one of a change of members that has another behind it in the log: the
// node would then count votes by a membership that is two changes old.
type appended struct {
	*pb.Entry
	commit uint64
}

// save makes entries, a term and a vote durable with one sync. After an error
// the log must not be written again.
func (l *diskLog) save(entries []appended, term, vote uint64) error {
	if len(entries) == 0 && term == l.term && vote == l.vote {
		return nil
	}
	if l.file == nil || l.newest.size >= l.segmentLimit {
		if err := l.startSegment(); err != nil {
			return err
		}
	}
	seg, end := l.newest, l.newest.size
	var err error
	// write adds a record whose payload is the end of head, and then data.
	write := func(kind byte, head, data []byte) {
		endRecord(head, data, l.salt, seg.size, kind)
		for _, b := range [...][]byte{head, data} {
			if end += int64(len(b)); err == nil {
				_, err = l.file.Write(b)
			}
		}
	}
	head := make([]byte, 0, 2*recordHeader)
	// The term goes first, so that no torn end has an entry of a later one.
	if term != l.term || vote != l.vote {
		write(recordState, codec.Uint(codec.Uint(beginRecord(head), term), vote), nil)
	}
	added := make([]logged, len(entries))
	for i, e := range entries {
		start := end
		head = codec.Uint(codec.Uint(codec.Uint(beginRecord(head[:0]), e.GetIndex()), e.GetTerm()), min(e.commit, e.GetIndex()))
		write(recordEntry, codec.Uint(head, uint64(e.GetType())), e.GetData())
		added[i] = logged{e.GetTerm(), seg, start, end - start, e.Entry}
	}
	if err != nil {
		return err
	}
	if err := l.file.SyncData(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	seg.size, l.term, l.vote = end, term, vote
	for _, e := range added {
		l.add(e.entry.GetIndex(), e)
	}
	return nil
}

// excess gives the index up to which the log must go to be within bounds.
func (l *diskLog) excess(maxBytes int64, maxEntries uint64) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	index := l.last() - min(l.last(), maxEntries)
	for _, seg := range slices.Backward(l.segments) {
		if maxBytes -= seg.size; maxBytes < 0 {
			return max(index, seg.base)
		}
	}
	return index
}

// trim deletes the oldest segments that hold nothing after index. The caller
// keeps Raft from reading meanwhile, and then removes the files.
func (l *diskLog) trim(index uint64) (trimmed []*segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.segments) > 1 && l.segments[1].base <= index {
		trimmed, l.segments = append(trimmed, l.segments[0]), l.segments[1:]
		if base := l.segments[0].base; base > l.base.Index {
			n := int(base - l.base.Index)
			for _, old := range l.entries[min(l.cachedFrom, n):n] {
				l.cached -= int64(len(old.entry.GetData()))
			}
			l.base = place{base, l.termAt(base)}
			l.entries, l.cachedFrom = slices.Clone(l.entries[n:]), max(0, l.cachedFrom-n)
		}
	}
	return trimmed
}

// remove syncs after each, so that a power cut leaves no gap among segments.
func (l *diskLog) remove(trimmed []*segment) (err error) {
	for _, seg := range trimmed {
		if err = errors.Join(err, seg.reader.Close()); err == nil {
			err = errors.Join(l.disk.Remove(l.disk.PathJoin(l.dir, segmentName(seg.number))), files.SyncDir(l.disk, l.dir))
		}
	}
	return err
}

func (l *diskLog) close() (err error) {
	if l.file != nil {
		err = l.file.Close()
	}
	for _, seg := range l.segments {
		err = errors.Join(err, seg.reader.Close())
	}
	return err
}

// Entries implements raft.Storage.
func (l *diskLog) Entries(lo, hi, maxSize uint64) ([]*pb.Entry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if lo <= l.base.Index {
		return nil, raft.ErrCompacted
	}
	if hi > l.last()+1 {
		return nil, raft.ErrUnavailable
	}
	var entries []*pb.Entry
	size := uint64(0)
	for _, e := range l.entries[lo-l.base.Index-1 : hi-l.base.Index-1] {
		if size += uint64(e.size); size > maxSize && len(entries) > 0 {
			break
		}
		entry, err := l.load(e)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (l *diskLog) load(e logged) (*pb.Entry, error) {
	if e.entry != nil {
		return e.entry, nil
	}
	b := make([]byte, e.size)
	if n, err := e.segment.reader.ReadAt(b, e.at); n < len(b) {
		return nil, err
	}
	rec, ok := parseRecord(b, l.salt)
	if !ok {
		return nil, fmt.Errorf("%s at byte %d: %w", segmentName(e.segment.number), e.at, codec.ErrDamaged)
	}
	r := codec.NewReader(rec.payload)
	index, term, _ := r.Uint(), r.Uint(), r.Uint()
	entry := &pb.Entry{Index: &index, Term: &term, Type: pb.EntryType(r.Uint()).Enum(), Data: r.Rest()}
	return entry, r.Err()
}

// Term implements raft.Storage.
func (l *diskLog) Term(index uint64) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if index < l.base.Index {
		return 0, raft.ErrCompacted
	}
	if index > l.last() {
		return 0, raft.ErrUnavailable
	}
	return l.termAt(index), nil
}

// FirstIndex implements raft.Storage.
func (l *diskLog) FirstIndex() (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.base.Index + 1, nil
}

// LastIndex implements raft.Storage.
func (l *diskLog) LastIndex() (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last(), nil
}
