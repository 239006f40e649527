package bridge

import (
	"math"
	"net"
	"sync"
	"testing"
	"time"
)

// relay is a network path that the test can slow, cut and make deaf.
type relay struct {
	addr string

	mu      sync.Mutex
	changed sync.Cond
	pairs   map[*pair]bool
	passed  int  // bytes, both ways
	limit   int  // it stalls there
	deaf    bool // the server's answers are lost
}

type pair struct {
	client, server net.Conn
	halfOpen       bool // the server is not to learn of the cut at once
}

func newRelay(t *testing.T, to string) *relay {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{addr: ln.Addr().String(), pairs: map[*pair]bool{}, limit: math.MaxInt}
	r.changed.L = &r.mu
	t.Cleanup(func() {
		_ = ln.Close()
		r.cut(false)
	})
	go func() {
		for client, err := ln.Accept(); err == nil; client, err = ln.Accept() {
			server, err := net.Dial("tcp", to)
			if err != nil {
				_ = client.Close()
				continue
			}
			p := &pair{client: client, server: server}
			r.change(func() { r.pairs[p] = true })
			go r.pass(p, client, server)
			go r.pass(p, server, client)
		}
	}()
	return r
}

func (r *relay) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	r.changed.Broadcast()
}

func (r *relay) pass(p *pair, from, to net.Conn) {
	buf := make([]byte, 4<<10)
	for n, err := from.Read(buf); err == nil; n, err = from.Read(buf) {
		lost := false
		r.change(func() {
			for r.passed >= r.limit && r.pairs[p] {
				r.changed.Wait()
			}
			r.passed, lost = r.passed+n, r.deaf && from == p.server
		})
		if !lost {
			if _, err := to.Write(buf[:n]); err != nil {
				break
			}
		}
	}
	r.change(func() {
		delete(r.pairs, p)
		if _ = p.client.Close(); !p.halfOpen {
			_ = p.server.Close()
		}
	})
}

// cut ends the connections, and restores the path.
func (r *relay) cut(halfOpen bool) {
	r.change(func() {
		for p := range r.pairs {
			_ = p.client.Close()
			if p.halfOpen = halfOpen; halfOpen {
				time.AfterFunc(200*time.Millisecond, func() { _ = p.server.Close() })
			} else {
				_ = p.server.Close()
			}
		}
		clear(r.pairs)
		r.deaf = false
	})
}

// reach lets bytes pass up to limit, and says whether they have come to mark.
func (r *relay) reach(mark, limit int) (reached bool) {
	deadline := time.Now().Add(patience)
	defer time.AfterFunc(patience, func() { r.change(func() {}) }).Stop()
	r.change(func() { r.limit = limit })
	r.change(func() {
		for r.passed < mark && time.Now().Before(deadline) {
			r.changed.Wait()
		}
		reached = r.passed >= mark
	})
	return reached
}
