package replica

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/cairnmq/cairn/persist"
)

// throne is a leader's state. mu guards it.
type throne struct {
	reign  *persist.Reign
	depose context.CancelFunc // ends the reign at once
	resign context.CancelFunc // asks its broker to close
	// waiting has a channel for each entry of this term that is not applied. Only
	// the leader makes such entries, so they come back in this order.
	waiting []chan struct{}
	// raisedTo is the format that this reign has put in the log, and raised is closed
	// once that is applied.
	raisedTo persist.Format
	raised   <-chan struct{}
	goal     uint64 // what was committed a tick ago
	heir     uint64 // to hand over to
	retired  bool   // the node is closing, and is not to reign again
}

func (t *throne) vacate() {
	if t.reign != nil {
		t.depose()
		t.reign.End()
		t.reign = nil
	}
}

func (t *throne) applied() {
	close(t.waiting[0])
	t.waiting = t.waiting[1:]
}

// govern runs a broker whenever this member leads.
func (m *member) govern() {
	t := &m.throne
	for {
		var reign *persist.Reign
		var lasts, ctx context.Context
		if !m.await(m.ctx, func() bool {
			// Until all founders vote, a majority of the voters is not one of the nodes.
			if m.leader != m.id || !m.applied.roster.Formed || t.retired || m.raft.BasicStatus().LeadTransferee != raft.None {
				return false
			}
			reign = m.state.Reign(func(entry []byte) <-chan struct{} { return m.propose(reign, entry) })
			t.reign, t.raisedTo, t.raised = reign, 0, nil
			lasts, t.depose = context.WithCancel(m.ctx)
			ctx, t.resign = context.WithCancel(lasts)
			return true
		}) {
			return
		}
		var err error
		if m.prepare(ctx, reign) {
			err = m.node.config.Lead(ctx, reign)
		}
		// A broker that is deposed as it starts may say so in words of its own.
		if persist.IsDamage(err) || err != nil && lasts.Err() == nil {
			m.end(errors.Join(err, m.state.Err()))
		}
		m.drive(func() {
			if t.vacate(); m.leader == m.id && t.heir != raft.None {
				m.raft.TransferLeader(t.heir)
			}
			t.heir, t.resign = raft.None, nil
			m.announce()
		})
	}
}

// prepare waits until a broker may start, and is false if ctx ends first.
func (m *member) prepare(ctx context.Context, reign *persist.Reign) bool {
	// Once an entry of its own is applied, so is all that any leader confirmed.
	if !closes(ctx, m.propose(reign, persist.Barrier())) {
		return false
	}
	// A new cluster's configuration may need the newest format from the start.
	var raised <-chan struct{}
	m.drive(func() {
		m.raiseFormat()
		raised = m.throne.raised
	})
	return raised == nil || closes(ctx, raised)
}

// closes waits for done, and is false if ctx ends first.
func closes(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

// propose appends an entry that was built during a reign, unless that is over.
func (m *member) propose(reign *persist.Reign, entry []byte) <-chan struct{} {
	var applied <-chan struct{} = make(chan struct{})
	m.drive(func() {
		if m.throne.reign == reign {
			applied = m.appendEntry(entry)
		}
	})
	return applied
}

// appendEntry gives a channel that is closed once the entry is applied. It needs mu.
func (m *member) appendEntry(entry []byte) <-chan struct{} {
	t, applied := &m.throne, make(chan struct{})
	if m.raft.Propose(entry) != nil {
		t.vacate()
	} else {
		t.waiting = append(t.waiting, applied)
	}
	return applied
}

// abdicate closes the broker, so that it stops cleanly, and then has heir take
// over. It needs mu.
func (m *member) abdicate(heir uint64) {
	if t := &m.throne; t.resign != nil {
		t.heir = heir
		t.resign()
	} else if heir != raft.None {
		m.raft.TransferLeader(heir)
	}
}

// bestHeir gives the voter in touch that has most of the log, if there is one.
func (m *member) bestHeir() (heir uint64) {
	matches := m.matches()
	for _, s := range m.applied.roster.Seats {
		if s.Voter && s.ID != m.id && m.inTouch(s.ID) && matches[s.ID] >= matches[heir] {
			heir = s.ID
		}
	}
	return heir
}

// retire returns once a leader has closed its broker and another leads, or
// cannot.
func (m *member) retire() {
	m.drive(func() {
		m.throne.retired, m.throne.heir = true, raft.None
		m.abdicate(raft.None)
	})
	m.await(m.ctx, func() bool {
		if voters, up := m.countVoters(raft.None); 2*up <= voters { // the broker's last commit would wait in vain
			m.throne.vacate()
		}
		return m.throne.resign == nil
	})
	ctx, cancel := context.WithTimeout(m.ctx, 2*electionTicks*m.tick)
	defer cancel()
	heir := raft.None
	m.await(ctx, func() bool { return m.passOn(&heir) })
}

// passOn is one step of a retiring leader's handover, and says whether there is
// no more to wait for. It needs mu.
func (m *member) passOn(heir *uint64) bool {
	if m.leader != m.id {
		return m.leader != raft.None || !m.inTouch(*heir) // or the heir may need this node's vote
	}
	if voters, up := m.countVoters(m.id); 2*up <= voters+1 { // no heir could serve
		return true
	}
	if *heir = m.raft.BasicStatus().LeadTransferee; !m.inTouch(*heir) {
		*heir = m.bestHeir()
		m.raft.TransferLeader(*heir)
	}
	return false
}

// countVoters counts all but one, and those of them that are in touch.
func (m *member) countVoters(but uint64) (voters, up int) {
	for _, s := range m.applied.roster.Seats {
		if s.Voter && s.ID != but {
			if voters++; m.inTouch(s.ID) {
				up++
			}
		}
	}
	return voters, up
}

func (m *member) inTouch(id uint64) bool {
	return id == m.id || time.Since(m.heard[id]) < electionTicks*m.tick
}
