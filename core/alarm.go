package core

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	diskAlarm         = "low on disk space"
	shortestDiskCheck = 50 * time.Millisecond
	longestDiskCheck  = time.Second
	diskFillTime      = time.Nanosecond // for a byte, at the fastest that publishers write
)

// alarm tells adapters when to hold publishes back.
type alarm struct {
	now atomic.Pointer[alarmState] // read at each socket read, so without the lock

	mu        sync.Mutex
	watchers  map[*func(string)]struct{}
	stopCheck func() bool
	closed    bool
}

type alarmState struct {
	reason  string
	changed chan struct{}
}

// Alarm gives the reason why publishes are to be held, or "" if they are not,
// and a channel that is closed when that changes. Acks and control verbs are
// never held.
func (b *Broker) Alarm() (reason string, changed <-chan struct{}) {
	now := b.alarm.now.Load()
	return now.reason, now.changed
}

// WatchAlarm calls watch, which must not wait, at each change of the alarm.
func (b *Broker) WatchAlarm(watch func(reason string)) (stop func()) {
	a := &b.alarm
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.watchers == nil {
		a.watchers = map[*func(string)]struct{}{}
	}
	a.watchers[&watch] = struct{}{}
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.watchers, &watch)
	}
}

// set says whether the reason is a change.
func (a *alarm) set(reason string) bool {
	a.mu.Lock()
	if a.now.Load().reason == reason {
		a.mu.Unlock()
		return false
	}
	close(a.now.Swap(&alarmState{reason, make(chan struct{})}).changed)
	watchers := slices.Collect(maps.Keys(a.watchers))
	a.mu.Unlock()
	for _, watch := range watchers {
		(*watch)(reason)
	}
	return true
}

func (a *alarm) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	if a.stopCheck != nil {
		a.stopCheck()
	}
}

// watchDisk checks the free space now and from now on, more often as it runs out.
func (b *Broker) watchDisk() {
	if !b.tasks.enter() {
		return
	}
	defer b.tasks.leave()
	a, limit := &b.alarm, b.diskFreeLimit
	spent := b.store.BallastSpent()
	free, known := b.store.FreeBytes()
	if spent || known && free < limit {
		if a.set(diskAlarm) {
			b.log.Warn("publishers are blocked until the disk has more free space", "free", free, "limit", limit)
		}
	} else if a.set("") {
		b.log.Info("publishers are no longer blocked", "free", free, "limit", limit)
	}
	wait := longestDiskCheck
	if known {
		wait = min(wait, max(shortestDiskCheck, time.Duration(free-limit)*diskFillTime))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed && (limit > 0 || spent) {
		a.stopCheck = b.clock.AfterFunc(wait, b.watchDisk)
	}
}
