package replica

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/internal/files"
	"github.com/cairnmq/cairn/persist/repair"
)

// formatVersion is that of the node file and of the log's records, whatever the
// entries in them hold. A newer one is refused.
const formatVersion = 1

// A node's files, in the data folder's persist.ClusterFolder:
//
//	NODE            its identity, which names the generation in use
//	data-N/state    a generation's copy of the store
//	data-N/log      and its log
//	set-aside       the last generation that was given up as damaged
const (
	generationPrefix = "data-"
	setAside         = "set-aside"
)

// identity is the node file: JSON, a line break, and a checksum in hex.
type identity struct {
	Format      int
	Name        string
	Cluster, ID uint64
	Generation  string
	Salt        uint64
	Converted   bool // the single broker's files beside it have been copied in
}

// folder is a node's data folder. A generation in it is one copy of the store with its
// log. A snapshot arrives as a new generation, and replacing the node file switches to
// that.
type folder struct {
	disk      vfs.FS
	root, dir string
	log       *slog.Logger
}

func newFolder(root string, disk vfs.FS, log *slog.Logger) folder {
	if disk == nil {
		disk = vfs.Default
	}
	return folder{disk, root, disk.PathJoin(root, persist.ClusterFolder), log}
}

func randomID() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it never fails
	// Raft keeps zero and the highest numbers for itself.
	return binary.BigEndian.Uint64(b[:])>>1 | 1
}

func newGeneration() string { return fmt.Sprintf("%s%016x", generationPrefix, randomID()) }

func (f folder) path(names ...string) string {
	return f.disk.PathJoin(append([]string{f.dir}, names...)...)
}

func (f folder) single() persist.Options { return persist.Options{Dir: f.root, FS: f.disk, Log: f.log} }

func (f folder) state(generation string) persist.Options {
	return persist.Options{Dir: f.path(generation, "state"), FS: f.disk, Log: f.log}
}

func (f folder) lock() (io.Closer, error) {
	if err := files.MakeDir(f.disk, f.dir); err != nil {
		return nil, files.CannotLock(f.root, err)
	}
	lock, err := f.disk.Lock(f.path("LOCK"))
	if err != nil {
		return nil, files.CannotLock(f.root, err)
	}
	return lock, nil
}

func withChecksum(text string) string {
	return fmt.Sprintf("%s\n%08x\n", text, crc32.Checksum([]byte(text), castagnoli))
}

// identity gives nil if there is none.
func (f folder) identity() (*identity, error) {
	path := f.path(persist.NodeFile)
	content, err := files.Read(f.disk, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var self identity
	text, _, _ := strings.Cut(string(content), "\n")
	if withChecksum(text) != string(content) || json.Unmarshal([]byte(text), &self) != nil {
		return nil, fmt.Errorf("%s: %w", path, codec.ErrDamaged)
	}
	if self.Format > formatVersion {
		return nil, fmt.Errorf("%s has format %d, and this Cairn reads up to %d: run the newer Cairn that wrote it", path, self.Format, formatVersion)
	}
	return &self, nil
}

// adopt gives a generation that has its state an empty log, and makes it the one
// in use.
func (f folder) adopt(self *identity, base place, term, vote uint64) error {
	self.Format, self.Salt = formatVersion, randomID()
	l, err := createLog(f.disk, f.path(self.Generation, "log"), self.Salt, base, term, vote)
	if err != nil {
		return err
	}
	if err := l.close(); err != nil {
		return err
	}
	return f.save(self)
}

func (f folder) save(self *identity) error {
	text, err := json.Marshal(self)
	if err != nil {
		return err
	}
	return files.Replace(f.disk, f.path(persist.NodeFile), []byte(withChecksum(string(text))))
}

// keepOthers sets aside what is not the given generation, in place of what was
// set aside before.
func (f folder) keepOthers(generation string) error {
	others, err := f.otherGenerations(generation)
	if err != nil || len(others) == 0 {
		return err
	}
	if err := errors.Join(f.disk.RemoveAll(f.path(setAside)), files.MakeDir(f.disk, f.path(setAside))); err != nil {
		return err
	}
	for _, name := range others {
		err = errors.Join(err, f.disk.Rename(f.path(name), f.path(setAside, name)))
	}
	f.log.Warn("this node's old data has been set aside: delete it when it is not needed", "dir", f.path(setAside))
	return err
}

func (f folder) otherGenerations(generation string) (others []string, err error) {
	names, err := f.disk.List(f.dir)
	for _, name := range names {
		if strings.HasPrefix(name, generationPrefix) && name != generation {
			others = append(others, name)
		}
	}
	return others, err
}

// tidy deletes what the generation in use has replaced.
func (f folder) tidy(self *identity) error {
	others, err := f.otherGenerations(self.Generation)
	for _, name := range others {
		err = errors.Join(err, f.disk.RemoveAll(f.path(name)))
	}
	if self.Converted {
		err = errors.Join(err, persist.Remove(f.single()))
	}
	return err
}

// piped feeds what write writes to read.
func piped(write func(io.Writer) error, read func(io.Reader) error) error {
	r, w := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		w.CloseWithError(write(w))
	}()
	err := read(r)
	r.CloseWithError(err)
	<-written
	return err
}

// LogEnd names a log's last entry. Of two logs, the one with the higher Term has
// all that the other has committed; Index counts only if those are equal.
type LogEnd struct{ Index, Term uint64 }

// Recover makes a single broker's data, in the new folder to, of a stopped
// node's. It includes the end of the log that the node did not know to be
// committed, because that may have been confirmed. The node's folder is not
// changed in what it holds.
func Recover(dir, to string, disk vfs.FS) (end LogEnd, err error) {
	f := newFolder(dir, disk, slog.New(slog.DiscardHandler))
	self, err := f.identity()
	if err == nil && self == nil {
		err = fmt.Errorf("%s holds no data of a cluster's node: name one's data folder with --data", dir)
	}
	if err != nil {
		return end, err
	}
	lock, err := f.lock()
	if err != nil {
		return end, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	l, err := openLog(f.disk, f.path(self.Generation, "log"), self.Salt)
	if err != nil {
		return end, err
	}
	defer func() { err = errors.Join(err, l.close()) }()

	// The log is applied to a generation of its own, which the node deletes.
	scratch := newGeneration()
	defer func() { err = errors.Join(err, f.disk.RemoveAll(f.path(scratch))) }()
	at, err := f.cloneState(self.Generation, scratch, l)
	if err != nil {
		return end, err
	}
	state, err := persist.OpenCopy(f.state(scratch))
	if err != nil {
		return end, err
	}
	defer func() { err = errors.Join(err, state.Close()) }()
	state.Trust()
	for at.Index < l.last() {
		entries, err := l.Entries(at.Index+1, l.last()+1, applyBytes)
		if err == nil {
			err = at.apply(state, entries)
		}
		if err != nil {
			return end, err
		}
	}
	return LogEnd(at.place), export(state, func(r io.Reader, _ []byte) error { return repair.Restore(repair.Folder{Dir: to, FS: f.disk}, r) })
}

func (f folder) cloneState(from, to string, l *diskLog) (at position, err error) {
	state, at, err := openState(f.state(from), l)
	if err != nil {
		return at, err
	}
	err = export(state, func(r io.Reader, position []byte) error { return persist.Import(f.state(to), r, position) })
	return at, errors.Join(err, state.Close())
}

func export(state *persist.Copy, read func(r io.Reader, position []byte) error) error {
	snapshot, err := state.Snapshot()
	if err != nil {
		return err
	}
	return errors.Join(piped(snapshot.Export, func(r io.Reader) error { return read(r, snapshot.Position) }), snapshot.Close())
}

// StateFolder gives the folder of a stopped node's copy of the store, or "" if
// dir is not a node's.
func StateFolder(dir string, disk vfs.FS) (string, error) {
	f := newFolder(dir, disk, nil)
	self, err := f.identity()
	if self == nil {
		return "", err
	}
	return f.state(self.Generation).Dir, nil
}
