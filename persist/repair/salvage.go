package repair

import (
	"bytes"
	"errors"

	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// Salvage copies what is whole of a stopped store to a new one in dir, and
// reports what is not. It leaves the old store as it is.
//
// It copies the tables, adds the commits that are only in the logs, and then has an
// audit make the counts agree with the messages that have come through.
func Salvage(from Folder, dir string, schema Schema) (Report, error) {
	a, to := newAudit(schema), from
	to.Dir = dir
	err := inspect(from, engine.OpenTables, func(old *engine.DB) error {
		a.noteIfUnfinished(old)
		return Create(to, func(db *engine.DB) error {
			if err := a.copyTables(old, db); err != nil {
				return err
			}
			err := from.ReadLogs(
				func(commit []byte) error { return a.replay(commit, db) },
				func(file string, cause error) { a.problem("%s cannot be read: %v", file, cause) },
			)
			if err != nil {
				return err
			}
			if err := old.CheckWitness(a.header.Commit); errors.Is(err, engine.ErrBehindWitness) {
				a.problem("the last commits are lost: the store ends at commit %d, and had more", a.header.Commit)
			}
			batch := db.NewBatch() // the logs have brought transient messages too
			return errors.Join(batch.DeletePrefix([]byte{layout.Transient.Prefix()}), batch.Commit(), a.run(db, db))
		})
	})
	return a.Report, err
}

func (a *audit) copyTables(from, to *engine.DB) error {
	batch := to.NewBatch()
	err := a.walk(from, layout.DurableEnd, func(key, value []byte) error {
		if key[0] == layout.PrefixDefinition || bytes.Equal(key, layout.HeaderKey) {
			_ = a.read(key, value) // for names in reports, and the last commit; the audit reads them again
		}
		err := batch.Set(key, value)
		if err == nil && len(batch.Encoded()) >= blockBytes {
			err = batch.Commit()
			batch = to.NewBatch()
		}
		return err
	})
	for _, q := range a.queues {
		q.defined = false // the logs may delete it
	}
	return errors.Join(err, batch.Commit())
}

// replay applies a commit from a log, unless the tables had it. Each commit writes
// the header, whose numbers show which commits are missing.
func (a *audit) replay(commit []byte, to *engine.DB) error {
	var h layout.Header
	if value, ok := engine.FindInBatch(commit, layout.HeaderKey); !ok || h.Parse(value) != nil || h.Commit <= a.header.Commit {
		return nil
	}
	if a.header.Commit > 0 && h.Commit > a.header.Commit+1 {
		a.problem("commits %d to %d are lost, with the messages and acks in them", a.header.Commit+1, h.Commit-1)
	}
	a.header = h
	batch := to.NewBatch()
	if err := batch.Adopt(commit); err != nil {
		return errors.Join(err, batch.Close())
	}
	return batch.Commit()
}
