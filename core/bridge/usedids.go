package bridge

import (
	"errors"
	"sync"
)

// errIDInUse ends a pipeline at a message whose id the target still has for an earlier
// one. The next pipeline starts once that one is acked and its id forgotten.
var errIDInUse = errors.New("the target still has this id for an earlier message")

// usedIDs holds the ids that a pipeline's target has been given and has not forgotten.
// A Cairn delivers a message only once on a bridge's connection, so a second delivery
// with such an id is no repeat. It is another copy, which was moved into the queue under
// storage format 1 and so has no MoveID.
type usedIDs struct {
	mu  sync.Mutex
	ids map[string]bool
}

// add is false if the id is in use already.
func (u *usedIDs) add(id string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.ids[id] {
		return false
	}
	if u.ids == nil {
		u.ids = map[string]bool{}
	}
	u.ids[id] = true
	return true
}

func (u *usedIDs) remove(forgotten []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, id := range forgotten {
		delete(u.ids, id)
	}
}
