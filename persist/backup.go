package persist

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/cockroachdb/pebble/v2"

	"github.com/cairnmq/cairn/persist/codec"
)

// A backup is backupMagic and then blocks: four bytes of length, that many
// bytes of keys and values, and a checksum that goes on from the last block's.
// An empty block ends it. The storage format is among the keys.
const (
	backupMagic      = "CAIRN BACKUP 1\n"
	backupBlockBytes = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// durableEnd is the first key that a restart does not keep.
var durableEnd = []byte{transient.prefix()}

// Backup writes all that is durable, as of one moment between two commits,
// while the store goes on. It must return before the store is closed.
func (s *Store) Backup(w io.Writer) error {
	snapshot := s.db.NewSnapshot()
	return errors.Join(s.export(w, snapshot), snapshot.Close())
}

func (s *Store) export(w io.Writer, snapshot *pebble.Snapshot) (err error) {
	if _, err := io.WriteString(w, backupMagic); err != nil {
		return err
	}
	var block, from []byte
	for sum, last := uint32(0), false; !last; {
		if block, from, err = appendRecords(append(block[:0], 0, 0, 0, 0), snapshot, from); s.failOn(err) != nil {
			return err
		}
		last = len(block) == 4
		binary.BigEndian.PutUint32(block, uint32(len(block)-4))
		sum = crc32.Update(sum, castagnoli, block)
		if _, err := w.Write(binary.BigEndian.AppendUint32(block, sum)); err != nil {
			return err
		}
	}
	return s.Err()
}

// appendRecords adds a block's worth of records, and gives the key to go on
// from. It keeps no iterator open while a slow reader takes the block.
func appendRecords(block []byte, snapshot *pebble.Snapshot, from []byte) (_, next []byte, err error) {
	it, err := snapshot.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: durableEnd})
	if err != nil {
		return nil, nil, err
	}
	next = durableEnd
	for ok := it.First(); ok && err == nil; ok = it.Next() {
		if len(block) >= backupBlockBytes {
			next = bytes.Clone(it.Key())
			break
		}
		var value []byte
		value, err = it.ValueAndErr()
		if !bytes.Equal(it.Key(), positionKey) {
			block = codec.Bytes(codec.Bytes(block, it.Key()), value)
		}
	}
	return block, next, errors.Join(err, it.Close())
}

// Restore makes a new store from a backup. It refuses a folder that holds
// anything, and leaves nothing behind if the backup is not whole.
func Restore(opts Options, r io.Reader) error {
	return create(opts, func(s *Store) error {
		if err := s.load(r); err != nil {
			return err
		}
		return expectEnd(r)
	})
}

// VerifyBackup reads a backup to its end, and fails unless it is whole.
func VerifyBackup(r io.Reader) error {
	if err := readBackup(r, ignore); err != nil {
		return err
	}
	return expectEnd(r)
}

func (s *Store) load(r io.Reader) error {
	if err := readBackup(r, s.writeRecords); err != nil {
		return err
	}
	_, err := s.get(formatKey, parseFormat)
	return err
}

// readBackup reads no further than the backup's last block.
func readBackup(r io.Reader, use func(records []byte) error) error {
	magic := make([]byte, len(backupMagic))
	if _, err := io.ReadFull(r, magic); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("cannot read the backup: %w", err)
	} else if string(magic) != backupMagic {
		return errors.New("this is not a backup that this version of Cairn can read")
	}
	var block bytes.Buffer
	for sum := uint32(0); ; {
		records, err := readBlock(r, &block, &sum)
		if err != nil || len(records) == 0 {
			return err
		}
		if err := use(records); err != nil {
			return err
		}
	}
}

func expectEnd(r io.Reader) error {
	if n, _ := io.CopyN(io.Discard, r, 1); n > 0 {
		return errors.New("the backup is damaged: there is more after its end")
	}
	return nil
}

// readBlock allocates only for the bytes that arrive.
func readBlock(r io.Reader, block *bytes.Buffer, sum *uint32) ([]byte, error) {
	block.Reset()
	_, err := io.CopyN(block, r, 4)
	if err == nil {
		_, err = io.CopyN(block, r, int64(binary.BigEndian.Uint32(block.Bytes()))+4)
	}
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the backup is truncated: take or copy it again")
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the backup: %w", err)
	}
	content, stated := block.Bytes()[:block.Len()-4], block.Bytes()[block.Len()-4:]
	if *sum = crc32.Update(*sum, castagnoli, content); *sum != binary.BigEndian.Uint32(stated) {
		return nil, errors.New("the backup is damaged: a checksum does not match")
	}
	return content[4:], nil
}

func (s *Store) writeRecords(records []byte) error {
	batch := s.db.NewBatch()
	r := codec.NewReader(records)
	var err error
	for len(r.Rest()) > 0 && err == nil {
		err = batch.Set(r.Bytes(), r.Bytes(), nil)
	}
	if err = errors.Join(err, r.Err()); err == nil {
		err = batch.Commit(pebble.NoSync)
	}
	return errors.Join(err, batch.Close())
}

// create makes a store in an empty folder, and has fill write its records. Open
// refuses one that a crash has left unfinished.
func create(opts Options, fill func(*Store) error) error {
	s := newStore(opts)
	disk, dir := s.opts.FS, s.opts.Dir
	names, _ := disk.List(dir) // if it is not just missing, making it fails
	for _, name := range names {
		if name != "lost+found" {
			return fmt.Errorf("%s is not empty, and data is never overwritten: name a new folder", dir)
		}
	}
	opened := false
	err := s.unlessFailed(func() error {
		if err := s.openPebble(); err != nil {
			return err
		}
		opened = true
		s.disk.trust()
		err := s.db.Set(unfinishedKey, nil, pebble.Sync)
		if err == nil {
			err = fill(s)
		}
		if err == nil {
			err = errors.Join(s.db.Delete(unfinishedKey, pebble.Sync), s.db.Flush())
		}
		return errors.Join(err, s.closePebble())
	})
	if err != nil && opened {
		names, _ = disk.List(dir)
		for _, name := range names {
			_ = disk.Remove(disk.PathJoin(dir, name)) // what is left is still refused
		}
	}
	return err
}
