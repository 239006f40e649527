package audit

import (
	"cmp"
	"math"
	"slices"
)

// Query chooses entries. A field that is zero chooses all.
type Query struct {
	Since, Until      int64 // epoch milliseconds; Until is the first that is left out
	User, Vhost, Name string
	Action            string // see Action.Is
	After             uint64 // the id of the previous page's last entry
}

func (q *Query) matches(e *Entry) bool {
	is := func(wanted, got string) bool { return wanted == "" || wanted == got }
	return e.Last >= q.Since && (q.Until == 0 || e.At < q.Until) &&
		is(q.User, e.User) && is(q.Vhost, e.Vhost) && is(q.Name, e.Name) && (q.Action == "" || e.Action.Is(q.Action))
}

// Find gives up to limit entries, newest first, and says whether there are more.
func (t *Trail) Find(q Query, limit int) (page []Entry, more bool, err error) {
	t.update((*update).saveRepeats)
	if err := t.Wait(); err != nil {
		return nil, false, err
	}
	q.Since = max(q.Since, t.expiredBefore(), 0)
	// An entry's last event is at most a window after its first, and its id is no older than that.
	from := uint64(max(0, q.Since-windowLength.Milliseconds())) * idsPerMillisecond
	for class := range classes {
		found := 0
		err := t.scan(class, max(from, t.shareOf(class).floor), cmp.Or(q.After, math.MaxUint64), true, func(e *Entry) bool {
			if q.matches(e) {
				page, found = append(page, *e), found+1
			}
			return found <= limit
		})
		if err != nil {
			return nil, false, err
		}
	}
	slices.SortFunc(page, func(a, b Entry) int { return cmp.Compare(b.ID, a.ID) })
	return page[:min(limit, len(page))], len(page) > limit, nil
}
