package protocol

import "sync"

// postedWork is what other goroutines have asked the reader to do.
type postedWork struct {
	mu     sync.Mutex
	work   []func() error
	signal chan struct{} // there may be some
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
