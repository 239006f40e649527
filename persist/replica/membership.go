package replica

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// membership is who belongs to the cluster. It is replaced whole, never changed.
type membership struct {
	Peers  []peer `json:"Seats"` // the name that is stored and sent
	Formed bool   // all its first peers have become voters
}

// peer is a node of the cluster. It keeps its name when it loses its data, and then
// joins again under a new Raft id.
type peer struct {
	Name, Addr string
	ID         uint64 // 0 until the node has joined
	Voter      bool
}

func (r *membership) byName(name string) *peer {
	if i := slices.IndexFunc(r.Peers, func(p peer) bool { return p.Name == name }); i >= 0 {
		return &r.Peers[i]
	}
	return nil
}

func (r *membership) byID(id uint64) *peer {
	if i := slices.IndexFunc(r.Peers, func(p peer) bool { return p.ID == id }); i >= 0 && id != raft.None {
		return &r.Peers[i]
	}
	return nil
}

func (r *membership) confState() *pb.ConfState {
	state := &pb.ConfState{AutoLeave: new(false)}
	for _, p := range r.Peers {
		if p.Voter {
			state.Voters = append(state.Voters, p.ID)
		} else if p.ID != raft.None {
			state.Learners = append(state.Learners, p.ID)
		}
	}
	return state
}

// proposeChange proposes one change of members. Raft drops it while an earlier one is
// not applied, so callers try again until the membership is as they want it. It
// needs mu, as does everything below.
func (m *member) proposeChange(kind pb.ConfChangeType, id uint64, edit func(*membership)) {
	next := m.applied.membership
	next.Peers = slices.Clone(next.Peers)
	edit(&next)
	next.Formed = next.Formed || !slices.ContainsFunc(next.Peers, func(p peer) bool { return !p.Voter })
	encoded, _ := json.Marshal(next) // it has only plain fields
	_ = m.raft.ProposeConfChange(&pb.ConfChange{Type: kind.Enum(), NodeId: new(id), Context: encoded})
}

var (
	errRemoved  = errors.New("this node has been removed from the cluster: to bring it back, run `cairn cluster add` and start it with an empty data folder")
	errReplaced = errors.New("the cluster has given up the data that this node holds")
)

func (m *member) noteMembership() {
	r := &m.applied.membership
	for id, s := range m.senders {
		if r.byID(id) == nil && id != m.leader {
			s.cancel()
			delete(m.senders, id)
			delete(m.heard, id)
		}
	}
	m.announce()
}

// matches gives how much of the leader's log each member has.
func (m *member) matches() map[uint64]uint64 {
	matches := map[uint64]uint64{}
	m.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) { matches[id] = p.Match })
	return matches
}

// promote makes a voter of a learner that has all that was committed a tick ago. Under
// load no learner would ever have what is committed at this very instant.
func (m *member) promote() {
	if m.leader != m.id {
		return
	}
	lastCommit := m.leading.lastCommit
	m.leading.lastCommit = m.raft.BasicStatus().GetCommit()
	for _, p := range m.applied.membership.Peers {
		if !p.Voter && p.ID != raft.None && lastCommit > 0 && m.inTouch(p.ID) && m.matches()[p.ID] >= lastCommit {
			m.proposeChange(pb.ConfChangeAddNode, p.ID, func(r *membership) { r.byName(p.Name).Voter = true })
			return
		}
	}
}

// verdict is a leader's answer to a node that has heard from none.
type verdict string

const (
	verdictNone     verdict = ""         // nothing is wrong, or the node that was asked does not lead
	verdictUnknown  verdict = "no-seat"  // the cluster has no node of that name
	verdictReplaced verdict = "replaced" // it has one, under another id
)

// considerJoin answers a node that is in touch with no leader. If that node has lost
// its data, it is given a learner's place in two steps, one for each call: its old id
// is removed, and then its new one is added.
func (m *member) considerJoin(g *greeting) (v verdict) {
	m.drive(func() {
		// A leader that has applied no entry of its own term may lack the latest membership,
		// and one that is behind the caller may have been replaced without knowing it.
		if m.leader != m.id || m.applied.Term != m.term || m.applied.Index < g.Applied {
			return
		}
		switch p := m.applied.membership.byName(g.From); {
		case p == nil:
			v = verdictUnknown
		case p.ID == g.ID:
		case !g.Empty:
			v = verdictReplaced
		case p.ID == raft.None:
			m.node.log.Info("a node joins as a learner", "node", g.From)
			m.proposeChange(pb.ConfChangeAddLearnerNode, g.ID, func(r *membership) { r.byName(g.From).ID = g.ID })
		case !m.inTouch(p.ID): // or two processes of one name would drive each other out
			m.proposeChange(pb.ConfChangeRemoveNode, p.ID, func(r *membership) { *r.byName(g.From) = peer{Name: p.Name, Addr: p.Addr} })
		}
	})
	return v
}

// checkMembership asks the other nodes about this one whenever it hears from no
// leader. That is how a node asks to join, and how it learns that it was removed or
// replaced.
func (m *member) checkMembership() {
	n := m.node
	for {
		var addrs map[string]string
		g := greeting{Purpose: forJoining, ID: m.id, Empty: m.state == nil}
		if !m.await(m.ctx, func() bool {
			addrs, g.Applied = n.contacts(m.applied.membership.Peers), m.applied.Index
			// A learner holds no elections, so it still names a leader that has long been silent.
			if m.leader == raft.None || !m.inTouch(m.leader) {
				return true
			}
			n.lastSearch.Store(nil)
			return false
		}) {
			return
		}
		answers := n.search(m.ctx, addrs, g)
		if err := n.majorityRefusal(answers); err != nil {
			m.end(err)
		}
		for _, a := range answers {
			switch {
			case a.Verdict == verdictReplaced:
				m.end(errReplaced)
			case a.Verdict == verdictUnknown && m.state != nil:
				m.end(errRemoved)
			case a.Verdict == verdictUnknown:
				n.network.warn("waiting to be let in", fmt.Errorf("the cluster has no node %q: run `cairn cluster add %[1]s %s`", n.config.Name, n.config.Peers[n.config.Name]))
			}
		}
		pause(m.ctx, m.tick)
	}
}
