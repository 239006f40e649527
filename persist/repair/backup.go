package repair

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/cairnmq/cairn/persist/codec"
	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// A backup is backupMagic and then blocks: four bytes of length, that many
// bytes of keys and values, and a checksum that goes on from the last block's.
// An empty block ends it. The storage format is among the keys.
const (
	backupMagic = "CAIRN BACKUP 1\n"
	blockBytes  = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// BackUpStopped writes a backup of a store that is not running.
func BackUpStopped(f Folder, w io.Writer) error {
	return inspect(f, engine.OpenReadOnly, func(db *engine.DB) error {
		var h layout.Header
		_, headerErr := db.Get(layout.HeaderKey, h.Parse)
		_, formatErr := layout.CheckFormat(db)
		if err := errors.Join(headerErr, formatErr, db.CheckWitness(h.Commit)); err != nil {
			return fmt.Errorf("data folder %s: %w", f.Dir, err)
		}
		snapshot := db.NewSnapshot()
		return errors.Join(BackUp(snapshot, w, db.Failure), snapshot.Close())
	})
}

// BackUp writes all that is durable in a snapshot. A record that cannot be read is a
// failure of the store, and an error of w is not.
func BackUp(snapshot engine.Snapshot, w io.Writer, failure *engine.Failure) (err error) {
	if _, err := io.WriteString(w, backupMagic); err != nil {
		return err
	}
	var block, from []byte
	for sum, last := uint32(0), false; !last; {
		if block, from, err = appendRecords(append(block[:0], 0, 0, 0, 0), snapshot, from); failure.FailOn(err) != nil {
			return err
		}
		last = len(block) == 4
		binary.BigEndian.PutUint32(block, uint32(len(block)-4))
		sum = crc32.Update(sum, castagnoli, block)
		if _, err := w.Write(binary.BigEndian.AppendUint32(block, sum)); err != nil {
			return err
		}
	}
	return failure.Err()
}

// appendRecords adds a block's worth of records, and gives the key to go on
// from. It keeps no iterator open while a slow reader takes the block.
func appendRecords(block []byte, snapshot engine.Snapshot, from []byte) (_, next []byte, err error) {
	it, err := snapshot.Iterate(from, layout.DurableEnd)
	if err != nil {
		return nil, nil, err
	}
	next = layout.DurableEnd
	for ok := it.First(); ok && err == nil; ok = it.Next() {
		if len(block) >= blockBytes {
			next = bytes.Clone(it.Key())
			break
		}
		var value []byte
		value, err = it.Value()
		if !bytes.Equal(it.Key(), layout.PositionKey) {
			block = codec.Bytes(codec.Bytes(block, it.Key()), value)
		}
	}
	return block, next, errors.Join(err, it.Close())
}

// Restore makes a new store from a backup. It refuses a folder that holds
// anything, and leaves nothing behind if the backup is not whole.
func Restore(f Folder, r io.Reader) error {
	return Create(f, func(db *engine.DB) error {
		if err := Load(db, r); err != nil {
			return err
		}
		return expectEnd(r)
	})
}

// VerifyBackup reads a backup to its end, and fails unless it is whole.
func VerifyBackup(r io.Reader) error {
	if err := readBackup(r, func([]byte) error { return nil }); err != nil {
		return err
	}
	return expectEnd(r)
}

// Load writes a backup's records to a store that is being created. More may follow in r.
func Load(db *engine.DB, r io.Reader) error {
	if err := readBackup(r, func(records []byte) error { return writeRecords(db, records) }); err != nil {
		return err
	}
	_, err := layout.ReadFormat(db)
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

func writeRecords(db *engine.DB, records []byte) error {
	batch := db.NewBatch()
	r := codec.NewReader(records)
	var err error
	for len(r.Rest()) > 0 && err == nil {
		err = batch.Set(r.Bytes(), r.Bytes())
	}
	if err = errors.Join(err, r.Err()); err != nil {
		return errors.Join(err, batch.Close())
	}
	return batch.Commit()
}
