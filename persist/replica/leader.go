package replica

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/cairnmq/cairn/persist"
)

// leaderState is what a member keeps while it leads. mu guards it.
type leaderState struct {
	leadership  *persist.Leadership
	abort       context.CancelFunc // ends the leadership at once
	closeBroker context.CancelFunc // asks its broker to close
	// waiting has a channel for each entry of this term that is not applied. Only
	// the leader makes such entries, so they come back in this order.
	waiting []chan struct{}
	// raisedTo is the format that this leader has put in the log, and raised is closed
	// once that entry is applied.
	raisedTo      persist.Format
	raised        <-chan struct{}
	lastCommit    uint64   // what was committed a tick ago; see promote
	recentCommits []uint64 // see noteCommit
	transferee    uint64   // to hand over to
	stopping      bool     // the node is closing, and is to start no broker again
}

// stepDown fails the broker's store at once, so that it confirms nothing more.
func (l *leaderState) stepDown() {
	if l.leadership != nil {
		l.abort()
		l.leadership.End()
		l.leadership = nil
	}
}

func (l *leaderState) applied() {
	close(l.waiting[0])
	l.waiting = l.waiting[1:]
}

// runBrokers runs a broker whenever this member leads.
func (m *member) runBrokers() {
	l := &m.leading
	for {
		var leadership *persist.Leadership
		var unaborted, ctx context.Context
		if !m.await(m.ctx, func() bool {
			// A new cluster starts with one voter. Until all its first peers vote, that node would
			// confirm what is on its own disk alone.
			if m.leader != m.id || !m.applied.membership.Formed || l.stopping || m.raft.BasicStatus().LeadTransferee != raft.None {
				return false
			}
			leadership = m.state.Lead(func(entry []byte) <-chan struct{} { return m.propose(leadership, entry) })
			l.leadership, l.raisedTo, l.raised = leadership, 0, nil
			unaborted, l.abort = context.WithCancel(m.ctx)
			ctx, l.closeBroker = context.WithCancel(unaborted)
			return true
		}) {
			return
		}
		var err error
		if m.prepare(ctx, leadership) {
			err = m.node.config.Lead(ctx, leadership)
		}
		// A broker whose node steps down as it starts may fail with any error, and that is no
		// reason to stop the node.
		if persist.IsDamage(err) || err != nil && unaborted.Err() == nil {
			m.end(errors.Join(err, m.state.Err()))
		}
		m.drive(func() {
			if l.stepDown(); m.leader == m.id && l.transferee != raft.None {
				m.raft.TransferLeader(l.transferee)
			}
			l.transferee, l.closeBroker = raft.None, nil
			m.announce()
		})
	}
}

// prepare waits until a broker may start, and is false if ctx ends first.
func (m *member) prepare(ctx context.Context, leadership *persist.Leadership) bool {
	// Once an entry of its own is applied, so is all that any leader confirmed.
	if !closes(ctx, m.propose(leadership, persist.Barrier())) {
		return false
	}
	// A new cluster's configuration may need the newest format from the start.
	var raised <-chan struct{}
	m.drive(func() {
		m.raiseFormat()
		raised = m.leading.raised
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

// propose appends an entry. If the leadership that built it is over, the entry is
// dropped and the channel is never closed.
func (m *member) propose(leadership *persist.Leadership, entry []byte) <-chan struct{} {
	applied := make(<-chan struct{})
	m.drive(func() {
		if m.leading.leadership == leadership {
			applied = m.appendEntry(entry)
		}
	})
	return applied
}

// appendEntry gives a channel that is closed once the entry is applied. It needs mu.
func (m *member) appendEntry(entry []byte) <-chan struct{} {
	l, applied := &m.leading, make(chan struct{})
	if m.raft.Propose(entry) != nil {
		l.stepDown()
	} else {
		l.waiting = append(l.waiting, applied)
	}
	return applied
}

// transferLeadership closes the broker, so that it stops cleanly, and then has Raft
// pass the lead to transferee. With raft.None it only closes the broker. It needs mu.
func (m *member) transferLeadership(transferee uint64) {
	if l := &m.leading; l.closeBroker != nil {
		l.transferee = transferee
		l.closeBroker()
	} else if transferee != raft.None {
		m.raft.TransferLeader(transferee)
	}
}

// bestTransferee gives the voter in touch that has most of the log, if there is one.
func (m *member) bestTransferee() (transferee uint64) {
	matches := m.matches()
	for _, p := range m.applied.membership.Peers {
		if p.Voter && p.ID != m.id && m.inTouch(p.ID) && matches[p.ID] >= matches[transferee] {
			transferee = p.ID
		}
	}
	return transferee
}

// resign is for a node that stops. If it leads, it closes its broker and waits until
// another node leads, or none can, so that clients wait for no election timeout.
func (m *member) resign() {
	m.drive(func() {
		m.leading.stopping, m.leading.transferee = true, raft.None
		m.transferLeadership(raft.None)
	})
	m.await(m.ctx, func() bool {
		if voters, up := m.countVoters(raft.None); 2*up <= voters { // the broker's last commit would wait in vain
			m.leading.stepDown()
		}
		return m.leading.closeBroker == nil
	})
	ctx, cancel := context.WithTimeout(m.ctx, 2*electionTicks*m.tick)
	defer cancel()
	transferee := raft.None
	m.await(ctx, func() bool { return m.continueTransfer(&transferee) })
}

// continueTransfer is one step of resign's transfer, and says whether there is no more
// to wait for. It needs mu.
func (m *member) continueTransfer(transferee *uint64) bool {
	if m.leader != m.id {
		return m.leader != raft.None || !m.inTouch(*transferee) // or the transferee may need this node's vote
	}
	if voters, up := m.countVoters(m.id); 2*up <= voters+1 { // the others would have no majority without this node
		return true
	}
	if *transferee = m.raft.BasicStatus().LeadTransferee; !m.inTouch(*transferee) {
		*transferee = m.bestTransferee()
		m.raft.TransferLeader(*transferee)
	}
	return false
}

// countVoters counts the voters apart from one, and those of them that are in touch.
func (m *member) countVoters(but uint64) (voters, up int) {
	for _, p := range m.applied.membership.Peers {
		if p.Voter && p.ID != but {
			if voters++; m.inTouch(p.ID) {
				up++
			}
		}
	}
	return voters, up
}

// inTouch says whether a member has been heard within an election timeout.
func (m *member) inTouch(id uint64) bool {
	return id == m.id || time.Since(m.heard[id]) < electionTicks*m.tick
}
