package audit

import (
	"strings"
	"time"
)

const (
	windowLength = time.Minute
	// In one window, a rationed class takes this many entries from one source, and this many in all.
	sourceRation, classRation = 200, 1000
	// maxRemembered ends a window early. Only a class that is not rationed gets there.
	maxRemembered = 4 * classRation
)

// Various stands in an entry for a field in which its events differ.
const Various = "*"

// window remembers a class's entries of the current minute, so that a repeat is counted in
// an entry that exists. It also rations a flood whose events all differ: past its source's
// ration an event loses its name and detail, and past the class's all but its action, and so
// it becomes a repeat.
type window struct {
	began    int64
	recent   map[Event]*recentEntry // by likeness
	bySource map[string]int
	entries  int
}

type recentEntry struct {
	Entry
	singles int  // it is the last of so many that are alike
	stored  bool // false while the cluster writes format 1
	changed bool // since it was stored
}

// likeness is equal for events that are repeats of each other, on whichever connection.
func likeness(e Event) Event {
	e.From, e.Count = hostOf(e.From), 0
	return e
}

func hostOf(address string) string {
	if colon := strings.LastIndexByte(address, ':'); colon > strings.LastIndexByte(address, ']') {
		return address[:colon]
	}
	return address
}

// sourceOf is the user, unless that is only a claim.
func sourceOf(e *Event) string {
	if e.Class == FailedLogin {
		return hostOf(e.From)
	}
	return e.User
}

func (w *window) isOver(now int64) bool {
	return w.recent != nil && (now-w.began >= windowLength.Milliseconds() || now < w.began || len(w.recent) >= maxRemembered)
}

// place gives the entry in which e is to be counted. A new one has no id yet.
func (w *window) place(e Event, now int64) *recentEntry {
	if w.recent == nil {
		*w = window{began: now, recent: map[Event]*recentEntry{}, bySource: map[string]int{}}
	}
	how, source := &treatments[e.Class], sourceOf(&e)
	before := w.recent[likeness(e)]
	if before != nil && before.singles >= how.singles {
		return before
	}
	if how.rationed && (w.bySource[source] >= sourceRation || w.entries >= classRation) {
		summary := Event{Actor: e.Actor, Class: e.Class, Action: e.Action, Vhost: Various, Name: Various}
		if e.Class == FailedLogin {
			summary.User, summary.Vhost, summary.Name = Various, "", ""
		}
		if w.recent[likeness(summary)] == nil && w.entries >= classRation {
			summary.Actor = Actor{Various, Various, Various}
		}
		if e, before = summary, w.recent[likeness(summary)]; before != nil {
			return before
		}
	}
	entry := &recentEntry{Entry: Entry{Event: e, At: now}, singles: 1}
	if entry.Count = 0; before != nil {
		entry.singles += before.singles
	}
	w.recent[likeness(e)] = entry
	w.bySource[source]++
	w.entries++
	return entry
}
