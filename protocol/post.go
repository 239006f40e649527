package protocol

import (
	"sync"
	"time"
)

// postedWork is what other goroutines have asked the reader to do.
type postedWork struct {
	mu     sync.Mutex
	work   []func() error
	signal chan struct{} // there may be some

	timers map[*time.Timer]struct{} // of PostAfter; the reader's
}

// Post has the reader run work soon, between two reads, in an alarm too. Its error ends
// the connection. Any goroutine may call it, and it does not wait. The caller bounds what
// it posts.
func (d *Driver) Post(work func() error) {
	p := &d.posted
	p.mu.Lock()
	p.work = append(p.work, work)
	p.mu.Unlock()
	select {
	case p.signal <- struct{}{}:
		d.conn.wake()
	default:
	}
}

// PostAfter is Post after a while, unless the reader calls cancel or the connection ends first.
func (d *Driver) PostAfter(wait time.Duration, work func()) (cancel func()) {
	p := &d.posted
	if p.timers == nil {
		p.timers = map[*time.Timer]struct{}{}
	}
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		d.Post(func() error {
			if _, wanted := p.timers[timer]; wanted {
				delete(p.timers, timer)
				work()
			}
			return nil
		})
	})
	p.timers[timer] = struct{}{}
	return func() {
		timer.Stop()
		delete(p.timers, timer)
	}
}

// stopTimers keeps a long wait from holding a connection in memory after its end.
func (p *postedWork) stopTimers() {
	for timer := range p.timers {
		timer.Stop()
	}
}

func (d *Driver) runPosted() error {
	p := &d.posted
	select {
	case <-p.signal:
	default:
	}
	p.mu.Lock()
	posted := p.work
	p.work = nil
	p.mu.Unlock()
	for _, work := range posted {
		if err := work(); err != nil {
			return err
		}
	}
	return nil
}
