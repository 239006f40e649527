// Package repair checks, salvages, backs up and restores a store. It works on the
// stored records alone, and shares no state with a store that serves. It is not
// offered as Go API.
//
// Its tests need a store to fill and to damage, and so are in package persist.
package repair

import (
	"errors"
	"fmt"

	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// Folder says where a store lives.
type Folder = engine.Folder

// Schema is what the store's user knows about the bytes that it stores.
type Schema interface {
	CheckHead(head []byte) error
	// Name gives the unique name of the queue that a definition is of.
	Name(definition []byte) (string, error)
	// Invent makes a definition for a queue that has lost its own.
	Invent(id uint64) []byte
}

// Check reads all of a stopped store, and changes nothing. Damage is in the
// Report; an error means that the store could not be looked at.
func Check(f Folder, schema Schema) (Report, error) {
	a := newAudit(schema)
	err := inspect(f, engine.OpenReadOnly, func(db *engine.DB) error {
		a.noteIfUnfinished(db)
		err := errors.Join(a.run(db, noRepairs{}), db.CheckTables(func(file string, cause error) {
			a.problem("%s is damaged: %v", file, cause)
		}))
		if err != nil {
			return err
		}
		if err := db.CheckWitness(a.header.Commit); err != nil {
			a.problem("%v", err)
		}
		return nil
	})
	if errors.Is(err, engine.ErrUnreadable) {
		a.problem("%v", err)
		err = nil
	}
	return a.Report, err
}

// inspect opens a stopped store for reading only, lets look at it, and closes it.
func inspect(f Folder, open func(Folder) (*engine.DB, error), look func(*engine.DB) error) error {
	if !f.HasDatabase() {
		return fmt.Errorf("there is no store in %s: name a data folder with --data", f.Dir)
	}
	db, err := open(f)
	if err != nil {
		return err
	}
	return db.Run(func() error {
		_, err := layout.ReadFormat(db)
		if !errors.Is(err, layout.ErrNewerFormat) { // any other error is damage, for look to find
			err = look(db)
		}
		return errors.Join(err, db.Close())
	})
}

// Create makes a store in an empty folder, and has fill write its records. After an
// error it leaves nothing. After a crash it leaves a store that is refused as unfinished.
func Create(f Folder, fill func(*engine.DB) error) error {
	f = f.WithDefaults()
	names, _ := f.FS.List(f.Dir) // if it is not just missing, making it fails
	for _, name := range names {
		if name != "lost+found" {
			return fmt.Errorf("%s is not empty, and data is never overwritten: name a new folder", f.Dir)
		}
	}
	db, err := engine.Open(f)
	if err != nil {
		return err
	}
	db.Trust()
	err = db.Run(func() error {
		err := errors.Join(db.Set(layout.UnfinishedKey, nil), db.Sync())
		if err == nil {
			err = fill(db)
		}
		if err == nil {
			err = errors.Join(db.Delete(layout.UnfinishedKey), db.Sync(), db.Flush())
		}
		return errors.Join(err, db.Close())
	})
	if err != nil {
		names, _ = f.FS.List(f.Dir)
		for _, name := range names {
			_ = f.FS.Remove(f.Path(name)) // what is left is still refused
		}
	}
	return err
}
