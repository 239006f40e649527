package engine

import (
	"errors"
	"log/slog"
	"regexp"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Folder says where a database lives.
type Folder struct {
	Dir string
	FS  vfs.FS       // nil is the real disk
	Log *slog.Logger // nil discards
}

// WithDefaults fills in what is nil.
func (f Folder) WithDefaults() Folder {
	if f.FS == nil {
		f.FS = vfs.Default
	}
	if f.Log == nil {
		f.Log = slog.New(slog.DiscardHandler)
	}
	return f
}

// Path gives the path of a file in the folder.
func (f Folder) Path(name string) string { return f.FS.PathJoin(f.Dir, name) }

var databaseFile = regexp.MustCompile(`^(\d+\.(log|sst|blob)|(MANIFEST|OPTIONS)-\d+|marker\..*|` + WitnessName + `|` + ballastName + `)$`)

// files lists those of the database, apart from its lock.
func (f Folder) files() []string {
	names, _ := f.WithDefaults().FS.List(f.Dir) // a folder that cannot be listed cannot be opened either
	return slices.DeleteFunc(names, func(name string) bool { return !databaseFile.MatchString(name) })
}

// HasDatabase says whether the folder holds one, whole or not.
func (f Folder) HasDatabase() bool { return len(f.files()) > 0 }

// RemoveDatabase deletes one that is not open, and nothing else in the folder.
func (f Folder) RemoveDatabase() (err error) {
	f = f.WithDefaults()
	for _, name := range f.files() {
		err = errors.Join(err, f.FS.Remove(f.Path(name)))
	}
	return err
}
