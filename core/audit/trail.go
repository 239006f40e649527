// Package audit keeps the audit trail: who has destroyed, changed or read what, and who was
// refused. It is not offered as Go API.
//
// An entry goes to the log, and is a record in the store, so it is replicated and backed up
// with the rest. Each Class has its own range of keys, in order of id.
package audit

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/cairnmq/cairn/persist"
)

// Retention bounds the trail. Zero means the default.
type Retention struct {
	MaxAge   time.Duration
	MaxBytes int64
}

// The defaults of Retention.
const (
	DefaultMaxAge   = 90 * 24 * time.Hour
	DefaultMaxBytes = 64 << 20
)

// Clock is the broker's.
type Clock interface {
	Now() int64
	AfterFunc(d time.Duration, f func()) (stop func() bool)
}

// A tick stores repeats, and deletes what is past the retention.
const busyTick, idleTick = time.Second, time.Minute

// Trail is a broker's audit trail. Any goroutine may use it. Record and Begin take no lock of
// core's and never wait for the disk.
type Trail struct {
	store     *persist.Store
	log       *slog.Logger
	clock     Clock
	retention Retention

	ticking sync.Mutex // held for a tick, and taken before mu

	mu       sync.Mutex // a batch is submitted under it, so the stored ledger is the latest
	open     bool
	ledger   ledger
	windows  [classes]window
	stopTick func() bool
	busy     bool // the next tick is a busyTick away at most
}

// New makes a trail that only logs until it is opened.
func New(store *persist.Store, log *slog.Logger, clock Clock, r Retention) *Trail {
	r.MaxAge, r.MaxBytes = cmp.Or(r.MaxAge, DefaultMaxAge), cmp.Or(r.MaxBytes, DefaultMaxBytes)
	return &Trail{store: store, log: log, clock: clock, retention: r}
}

// Open goes on from what the store has. It reads no entry.
func (t *Trail) Open() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	found, err := t.store.Meta(ledgerKey, t.ledger.parse)
	if t.open = err == nil; found {
		t.scheduleTick(true)
	}
	return err
}

// Close submits what is left. Call it before the store is closed.
func (t *Trail) Close() {
	t.ticking.Lock()
	defer t.ticking.Unlock()
	t.update(func(u *update) {
		for class := range classes {
			u.endWindow(class)
		}
		if t.open = false; t.stopTick != nil {
			t.stopTick()
		}
	})
}

// IsStored is false while the cluster writes a format that has no trail. Entries are then only logged.
func (t *Trail) IsStored() bool { return t.store.Format() >= persist.Format2 }

// Record adds an event. Its entry is in the store ahead of whatever is submitted afterwards.
func (t *Trail) Record(e Event) { t.update(func(u *update) { u.record(e) }) }

// Wait returns once the entries so far can be read, and those of a synced class are durable.
func (t *Trail) Wait() error { return t.store.Commit(&persist.Batch{}) }

// Intent is an action that has begun. It must be finished or cancelled, once.
type Intent struct {
	trail *Trail
	key   []byte // nil if nothing was stored
}

// Begin is for an action that takes several writes, or whose outcome is not known yet. It stores an
// unfinished entry ahead of those, so that no crash leaves a change without a trace.
func (t *Trail) Begin(e Event) Intent {
	intent := Intent{trail: t}
	if treatments[e.Class].rationed {
		return intent
	}
	t.update(func(u *update) {
		if e.clip(); u.stores {
			e.Unfinished = true
			entry := Entry{Event: e, ID: t.ledger.nextID(u.now), At: u.now, Last: u.now, Times: 1, provisional: true}
			intent.key = entryKey(e.Class, entry.ID)
			u.batch().SetMeta(intent.key, entry.append(nil))
		}
	})
	return intent
}

// Finish replaces the unfinished entry by what has happened.
func (i Intent) Finish(e Event) {
	i.trail.update(func(u *update) {
		u.withdraw(i.key)
		u.record(e)
	})
}

// Cancel is for an action that has changed nothing.
func (i Intent) Cancel() { i.trail.update(func(u *update) { u.withdraw(i.key) }) }

// update is one change of the trail, under its lock.
type update struct {
	*Trail
	now     int64
	stores  bool
	changes *persist.Batch // nil until there is one
	sync    bool
	toLog   []Entry
}

func (t *Trail) update(change func(*update)) {
	u := update{Trail: t}
	func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		u.now, u.stores = t.clock.Now(), t.open && t.IsStored()
		if change(&u); u.changes != nil {
			u.changes.SetMeta(ledgerKey, t.ledger.append(nil))
			u.changes.Sync = u.sync
			t.store.Submit(u.changes, nil)
		}
	}()
	for i := range u.toLog {
		e := &u.toLog[i]
		t.log.LogAttrs(context.Background(), treatments[e.Class].level, "audit", e.attrs()...)
	}
}

func (u *update) batch() *persist.Batch {
	if u.changes == nil {
		u.changes = &persist.Batch{}
	}
	return u.changes
}

func (u *update) withdraw(key []byte) {
	if key != nil && u.stores {
		u.batch().DeleteMeta(key)
	}
}

func (u *update) record(e Event) {
	how, w := &treatments[e.Class], &u.windows[e.Class]
	if e.clip(); w.isOver(u.now) {
		u.endWindow(e.Class)
	}
	entry := w.place(e, u.now)
	entry.Last, entry.Times, entry.Count, entry.changed = u.now, entry.Times+1, entry.Count+e.Count, true
	switch {
	case !how.rationed:
		u.toLog = append(u.toLog, Entry{Event: e})
		u.save(entry)
	case entry.Times == 1:
		u.toLog = append(u.toLog, entry.Entry)
		u.save(entry)
	}
	u.scheduleTick(true)
}

// save stores an entry that has changed. One that was trimmed meanwhile becomes the newest.
func (u *update) save(e *recentEntry) {
	if !e.changed || !u.stores {
		return
	}
	if share := &u.ledger.shares[e.Class]; !e.stored || e.ID < share.floor {
		e.ID, share.bytes = u.ledger.nextID(u.now), share.bytes+e.size()
	}
	e.stored, e.changed, u.sync = true, false, u.sync || treatments[e.Class].synced
	u.batch().SetMeta(entryKey(e.Class, e.ID), e.append(nil))
}

func (u *update) saveRepeats() {
	for class := range u.windows {
		for _, e := range u.windows[class].recent {
			u.save(e)
		}
	}
}

// endWindow logs the totals of the entries whose repeats were not logged.
func (u *update) endWindow(class Class) {
	for _, e := range u.windows[class].recent {
		if u.save(e); e.Times > 1 && treatments[class].rationed {
			u.toLog = append(u.toLog, e.Entry)
		}
	}
	u.windows[class] = window{}
}

// scheduleTick needs mu.
func (t *Trail) scheduleTick(busy bool) {
	if !t.open || t.stopTick != nil && (t.busy || !busy) {
		return
	}
	if t.stopTick != nil {
		t.stopTick()
	}
	wait := idleTick
	if t.busy = busy; busy {
		wait = busyTick
	}
	t.stopTick = t.clock.AfterFunc(wait, t.tick)
}

func (t *Trail) tick() {
	t.ticking.Lock()
	defer t.ticking.Unlock()
	open := false
	t.update(func(u *update) {
		if open = t.open; !open {
			return
		}
		u.saveRepeats()
		for class := range classes {
			if t.windows[class].isOver(u.now) {
				u.endWindow(class)
			}
		}
		t.stopTick() // in case this tick was replaced just as it fired
		t.stopTick = nil
		t.scheduleTick(false)
	})
	for class := Class(0); open && class < classes; class++ {
		open = t.trim(class) == nil // the store reports its own failure
	}
}
