package audit

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/cairnmq/cairn/persist/codec"
)

// Record is the first byte of the trail's keys among core's records, since persist.Format2:
//
//	a              the ledger
//	a class id     an entry
const Record = 'a'

var ledgerKey = []byte{Record}

func entryKey(class Class, id uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{Record, byte(class)}, id)
}

// idsPerMillisecond makes an id at least that many times its entry's time, and keeps it exact in JavaScript.
const idsPerMillisecond = 1000

// ledger is stored with each change, so that a start need not read the entries.
type ledger struct {
	lastID uint64
	shares [classes]share
}

type share struct {
	bytes int64
	floor uint64 // no entry has a lower id, so no read walks over deleted keys
}

func (l *ledger) nextID(now int64) uint64 {
	l.lastID = max(l.lastID+1, uint64(now)*idsPerMillisecond)
	return l.lastID
}

func (l *ledger) append(b []byte) []byte {
	b = codec.Uint(b, l.lastID)
	for _, s := range l.shares {
		b = codec.Uint(codec.Uint(b, uint64(s.bytes)), s.floor)
	}
	return b
}

func (l *ledger) parse(value []byte) error {
	r := codec.NewReader(value)
	l.lastID = r.Uint()
	for class := range l.shares {
		l.shares[class] = share{int64(r.Uint()), r.Uint()}
	}
	if err := r.Err(); err != nil {
		return fmt.Errorf("the audit trail's ledger: %w", err)
	}
	return nil
}

func (t *Trail) shareOf(class Class) share {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ledger.shares[class]
}

// scan shows the entries of a class with from <= id < to, until visit is false.
func (t *Trail) scan(class Class, from, to uint64, newestFirst bool, visit func(*Entry) bool) error {
	if from >= to {
		return nil
	}
	return t.store.ScanMetaRange(entryKey(class, from), entryKey(class, to), newestFirst, func(key, value []byte) (bool, error) {
		e := Entry{Event: Event{Class: class}, ID: binary.BigEndian.Uint64(key[2:])}
		if err := e.parse(value); err != nil {
			return false, fmt.Errorf("entry %d of the audit trail: %w", e.ID, err)
		}
		return visit(&e), nil
	})
}

func (t *Trail) expiredBefore() int64 { return t.clock.Now() - t.retention.MaxAge.Milliseconds() }

// trim deletes a class's oldest entries while they are too old or too many, in small writes. It needs ticking.
func (t *Trail) trim(class Class) error {
	const atOnce = 1024
	for {
		var (
			before  = t.shareOf(class)
			excess  = before.bytes - t.retention.MaxBytes/100*treatments[class].percent
			expired = t.expiredBefore()
			ids     []uint64
			freed   int64
		)
		err := t.scan(class, before.floor, math.MaxUint64, false, func(e *Entry) bool {
			if freed >= excess && e.Last >= expired {
				return false
			}
			ids, freed = append(ids, e.ID), freed+e.size()
			return len(ids) < atOnce
		})
		if err != nil || len(ids) == 0 {
			return err
		}
		t.update(func(u *update) {
			for _, id := range ids {
				u.batch().DeleteMeta(entryKey(class, id))
			}
			s := &t.ledger.shares[class]
			s.bytes, s.floor = max(0, s.bytes-freed), ids[len(ids)-1]+1
		})
		if len(ids) < atOnce {
			return nil
		}
		if err := t.Wait(); err != nil {
			return err
		}
	}
}
