package client

import (
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrTimeout means that the broker did not answer within Endpoint.Patience.
var ErrTimeout = errors.New("nothing came from the broker in time")

// mailbox keeps what a connection has received until one reader asks for it.
type mailbox[T any] struct {
	mu      sync.Mutex
	items   []T
	ended   error
	changed chan struct{}
}

func newMailbox[T any]() *mailbox[T] {
	return &mailbox[T]{changed: make(chan struct{}, 1)}
}

func (m *mailbox[T]) put(item T) {
	m.mu.Lock()
	m.items = append(m.items, item)
	m.mu.Unlock()
	m.wake()
}

// end says why nothing more will come. The first reason stands.
func (m *mailbox[T]) end(why error) {
	m.mu.Lock()
	if m.ended == nil {
		m.ended = why
	}
	m.mu.Unlock()
	m.wake()
}

func (m *mailbox[T]) wake() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// take waits for the oldest item that is wanted, and leaves the others.
func (m *mailbox[T]) take(patience time.Duration, wanted func(T) bool) (T, error) {
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for {
		item, found, err := m.poll(wanted)
		if found || err != nil {
			return item, err
		}
		select {
		case <-m.changed:
		case <-timeout.C:
			return item, ErrTimeout
		}
	}
}

func (m *mailbox[T]) poll(wanted func(T) bool) (item T, found bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.items, wanted)
	if i < 0 {
		return item, false, m.ended
	}
	item = m.items[i]
	if i == 0 {
		m.items = m.items[1:]
	} else {
		m.items = slices.Delete(m.items, i, i+1)
	}
	return item, true, nil
}

// awaitClose gives nil if the broker closes the connection without a complaint.
func (m *mailbox[T]) awaitClose(patience time.Duration) error {
	_, err := m.take(patience, func(T) bool { return false })
	if errors.Is(err, errClosed) {
		return nil
	}
	return err
}
