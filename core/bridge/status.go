package bridge

import "sync"

// State is what a bridge is doing.
type State string

// The states.
const (
	Stopped      State = "stopped"
	Reconnecting State = "reconnecting" // also before its first connection
	Running      State = "running"
	Failed       State = "failed" // it waits for an operator
)

// Progress is how a bridge is faring.
type Progress struct {
	State     State
	QoS       QoS    // in effect; 0 until the ends have been asked
	Degraded  string // why that is not the level that was asked for
	Warning   string // what its ends may drop or change without an error
	Error     string
	Forwarded uint64 // since the broker started
	Failures  uint64 // so too
	Unacked   int64  // what the source has delivered, and the bridge has yet to ack
	// NextOffset is where it has got to in a stream, and nil until it has seen that the stream has such a place.
	NextOffset *int64
}

// status is a Progress that a runner writes while others read it.
type status struct {
	mu    sync.Mutex
	now   Progress
	inbox *Inbox // of the source's connection, or nil
}

func (s *status) get() Progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.now
	if s.inbox != nil {
		p.Unacked = s.inbox.unacked.Load()
	}
	return p
}

func (s *status) watch(inbox *Inbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inbox = inbox
}

func (s *status) change(edit func(*Progress)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.now)
}

// moved notes a finished batch, which shows that the last error is over.
func (s *status) moved(messages int) {
	s.change(func(p *Progress) { p.Forwarded, p.Error = p.Forwarded+uint64(messages), "" })
}

func (s *status) trouble(state State, err error) {
	s.change(func(p *Progress) {
		if p.State, p.Error, p.Failures = state, err.Error(), p.Failures+1; state == Failed {
			p.QoS, p.Degraded = 0, ""
		}
	})
}
