package repair

import (
	"fmt"

	"github.com/cairnmq/cairn/persist/engine"
	"github.com/cairnmq/cairn/persist/internal/layout"
)

// maxProblems bounds a Report.
const maxProblems = 1000

// Report is what a check or a salvage has found.
type Report struct {
	Queues, Messages int64    // the durable ones that are whole
	Problems         []string // none, if the store is whole
}

func (r *Report) problem(format string, args ...any) {
	if len(r.Problems) < maxProblems {
		r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
	} else if len(r.Problems) == maxProblems {
		r.Problems = append(r.Problems, "there are more problems than these")
	}
}

func (r *Report) noteIfUnfinished(db *engine.DB) {
	if unfinished, _ := layout.IsUnfinished(db); unfinished { // a walk reports an error
		r.problem("%v", layout.ErrUnfinished)
	}
}

// walk shows every record that can be read below upper, and reports the rest.
func (a *audit) walk(db *engine.DB, upper []byte, visit func(key, value []byte) error) error {
	return db.Walk(upper, engine.Walker{
		Record:    visit,
		LostValue: func(key []byte, cause error) { a.problem("%s cannot be read: %v", a.describe(key), cause) },
		LostRange: func(after, before []byte, cause error) {
			a.problem("nothing can be read between %s and %s: %v", a.describe(after), a.describe(before), cause)
		},
	})
}

// describe says what a key is of, for an operator.
func (a *audit) describe(key []byte) string {
	switch {
	case key == nil:
		return "the end"
	case len(key) == 0:
		return "the start"
	case key[0] == layout.PrefixMeta:
		return fmt.Sprintf("the definition %.80q", key[1:])
	case key[0] == layout.PrefixJournal:
		return "the journal of counts"
	case key[0] == layout.PrefixStore || key[0] == layout.PrefixStaged || len(key) < layout.OwnerLen:
		return fmt.Sprintf("the record %q", key)
	case layout.Owner(key) == layout.SharedOwner:
		return fmt.Sprintf("the shared record %x", key[layout.OwnerLen:])
	}
	name := a.queue(layout.Owner(key)).name
	if len(key) == layout.ChunkKeyLen && layout.Kind(key) == layout.KindChunk {
		lane, last, _ := layout.ParseChunkKey(key)
		return fmt.Sprintf("the chunk of %s that ends at message %d of priority %d", name, last, lane)
	}
	if len(key) > layout.KindLen && layout.Kind(key) == layout.KindShelf {
		return "a delayed message of " + name
	}
	return "a record of " + name
}
