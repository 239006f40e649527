package engine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"

	"github.com/cairnmq/cairn/persist/internal/files"
)

// WitnessName is a file beside Pebble's that holds the number of a commit which is known
// to be synced. Pebble takes damage in its newest log for a write that a crash cut
// short, and opens without the synced commits that follow. The witness lets such a
// loss be noticed, up to the last time that it was written.
const WitnessName = "WITNESS"

// ErrBehindWitness is among the causes when synced commits have been lost.
var ErrBehindWitness = errors.New("confirmed messages may be missing")

func witnessBytes(commit uint64) []byte {
	b := binary.BigEndian.AppendUint64(nil, commit)
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
}

// WriteWitness records that the owner's commit of this number is on disk.
func (db *DB) WriteWitness(commit uint64) error {
	return files.Replace(db.folder.FS, db.folder.Path(WitnessName), witnessBytes(commit))
}

// CheckWitness fails if a later commit than this, the last in the database, was on disk.
func (db *DB) CheckWitness(commit uint64) error {
	path := db.folder.Path(WitnessName)
	b, err := files.Read(db.folder.FS, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if len(b) < 8 || string(witnessBytes(binary.BigEndian.Uint64(b))) != string(b) {
		return fmt.Errorf("%s is damaged, so a loss of commits cannot be ruled out: delete that file to start anyway", path)
	}
	if witnessed := binary.BigEndian.Uint64(b); commit < witnessed {
		return fmt.Errorf("it ends at commit %d, but commit %d was on disk, and %w, %s",
			commit, witnessed, ErrBehindWitness, damageRemedy)
	}
	return nil
}
