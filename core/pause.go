package core

// A paused session's consumers are set aside once they have been offered a message, so
// that the connection's other work does not offer it to them again and again.

// Pause holds back the further deliveries of all the session's consumers, or lets them go
// on. A drain waits meanwhile. Any goroutine may call it.
func (s *Session) Pause(paused bool) {
	o := &s.client.outbox
	o.locked(func() {
		s.paused = paused
		s.resumeConsumers()
	})
	o.nudge()
}

// Pause does that for all the client's sessions, apart from their own pauses.
func (c *Client) Pause(paused bool) {
	c.outbox.locked(func() {
		c.outbox.paused = paused
		for s := range c.sessions {
			s.resumeConsumers()
		}
	})
	c.outbox.nudge()
}

// The rest need outbox.mu.

func (s *Session) isPaused() bool { return s.paused || s.client.outbox.paused }

func (s *Session) setAside(k *Consumer) {
	if s.aside == nil {
		s.aside = map[*Consumer]struct{}{}
	}
	s.aside[k] = struct{}{}
}

func (s *Session) resumeConsumers() {
	if s.isPaused() {
		return
	}
	for k := range s.aside {
		s.client.outbox.block(k)
	}
	s.aside = nil
}
