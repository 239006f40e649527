package core

import (
	"bytes"
	"fmt"
	"runtime"
	"sync"
	"unsafe"
	"weak"

	"github.com/cairnmq/cairn/persist"
)

// queueStorage is a queue's part of the store, as a queue.Store. It belongs to one
// goroutine.
type queueStorage struct {
	store *persist.Store
	queue *queueHost
	head  Message
}

func (q *queueHost) storage() *queueStorage { return &queueStorage{store: q.broker.store, queue: q} }

func (s *queueStorage) Scan(lane uint8, from, to uint64, visit func(*persist.Stored) bool) error {
	return s.check(s.store.Scan(s.queue.store, lane, from, to, visit))
}

func (s *queueStorage) ScanExpiry(from persist.ExpiryKey, visit func(persist.ExpiryKey) bool) error {
	return s.store.ScanExpiry(s.queue.store, from, visit)
}

func (s *queueStorage) ScanChunk(at persist.ExpiryKey, visit func(*persist.Stored) bool) error {
	return s.check(s.store.ScanChunk(s.queue.store, at, visit))
}

// check adds the failure that Head may have caused.
func (s *queueStorage) check(err error) error {
	if err != nil {
		return err
	}
	return s.store.Err()
}

// Head fails the store if the message is damaged.
func (s *queueStorage) Head(m *persist.Stored) *Message {
	if err := s.head.ParseHead(m.Head); err != nil {
		s.store.Fail(fmt.Errorf("message %d of queue %q: %w", m.Seq, s.queue.name, err))
		return nil
	}
	return &s.head
}

func (s *queueStorage) Load(m *persist.Stored) *Message {
	if m.Pack == 0 || m.Size < minCachedBody {
		return s.head.WithBody(m.Body(), m.BodyRef())
	}
	loaded := s.head.WithBody(nil, m.BodyRef())
	loaded.Body = s.queue.broker.bodies.load(m)
	return loaded
}

func (s *queueStorage) Post(index uint32, postings []persist.Posting) error {
	var batch persist.Batch
	batch.Post(s.queue.store, index, postings)
	return s.store.Commit(&batch)
}

func (s *queueStorage) Lookup(index uint32, from persist.Posting, visit func(seq uint64) bool) error {
	return s.store.Lookup(s.queue.store, index, from, visit)
}

func (s *queueStorage) DropIndex(index uint32, postings int64) {
	batch := &persist.Batch{}
	batch.DropIndex(s.queue.store, index, postings)
	s.store.Submit(batch, nil)
}

// minCachedBody is the size from which a body goes through the bodyCache. Smaller
// ones fit the page that any queue may read.
const minCachedBody = 32 << 10

// bodyCache lets the queues that share a stored body share it in memory too. It
// keeps no body alive: it knows one for as long as some message has it.
//
// Each body's cleanup holds the cache, so the cache must not lie inside the Broker or
// point to it: the broker holds the bodies, and none of them would ever be freed.
type bodyCache struct {
	mu    sync.Mutex
	byRef map[persist.BodyRef]*cachedBody
}

type cachedBody struct {
	mu    sync.Mutex // held while it is read, so that it is read once
	first weak.Pointer[byte]
}

func (c *bodyCache) load(m *persist.Stored) []byte {
	ref := m.BodyRef()
	cached := c.find(ref)
	cached.mu.Lock()
	defer cached.mu.Unlock()
	if first := cached.first.Value(); first != nil {
		return unsafe.Slice(first, m.Size)
	}
	body := bytes.Clone(m.Body())
	if len(body) > 0 { // otherwise the read has failed
		cached.first = weak.Make(&body[0])
		runtime.AddCleanup(&body[0], c.forget, ref)
	}
	return body
}

func (c *bodyCache) find(ref persist.BodyRef) *cachedBody {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byRef[ref] == nil {
		if c.byRef == nil {
			c.byRef = map[persist.BodyRef]*cachedBody{}
		}
		c.byRef[ref] = &cachedBody{}
	}
	return c.byRef[ref]
}

// forget may come after the body has been read again, which costs one more copy.
func (c *bodyCache) forget(ref persist.BodyRef) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byRef, ref)
}
