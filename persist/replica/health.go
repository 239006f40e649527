package replica

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"go.etcd.io/raft/v3"
)

// Health is a node as it sees itself.
type Health struct {
	Role      Role
	HasLeader bool
	Lag       uint64 // entries that it knows to be committed, and has not applied
	// Missing is the nodes that did not answer when it last looked for a leader. It is
	// empty while there is one.
	Missing []string
	// AwaitsCreation is how long it has seemed that some nodes do not exist yet: their names
	// are unknown, and all the others answer that they have no leader.
	AwaitsCreation time.Duration
}

// Health waits for no other node.
func (n *Node) Health() Health {
	h := Health{Role: Invited}
	if m := n.current.Load(); m != nil {
		m.drive(func() {
			h.HasLeader = m.leader != raft.None && m.inTouch(m.leader) && m.applied.membership.Formed
			commit := max(m.leaderCommit, m.raft.BasicStatus().GetCommit())
			h.Lag = commit - min(commit, m.applied.Index)
			if p := m.applied.membership.byID(m.id); m.leader == m.id {
				h.Role = Leader
			} else if p != nil && p.Voter {
				h.Role = Follower
			} else if p != nil {
				h.Role = Learner
			}
		})
	}
	if found := n.lastSearch.Load(); found != nil && !h.HasLeader {
		if h.Missing = found.missing; !found.uncreatedSince.IsZero() {
			h.AwaitsCreation = time.Since(found.uncreatedSince)
		}
	}
	return h
}

// findings is what a node that has no leader knows of the others.
type findings struct {
	missing        []string
	uncreatedSince time.Time // see Health.AwaitsCreation
}

// search is askAll for a node that has no leader. Health tells what came of it.
func (n *Node) search(ctx context.Context, addrs map[string]string, g greeting) map[string]answer {
	answers := n.askAll(ctx, addrs, g)
	n.lastSearch.Store(judge(answers, n.lastSearch.Load(), time.Now()))
	return answers
}

// judge takes nil for the first search.
func judge(answers map[string]answer, before *findings, now time.Time) *findings {
	found, mayServe := &findings{}, false
	for _, name := range slices.Sorted(maps.Keys(answers)) {
		a := answers[name]
		if a.err != nil {
			found.missing = append(found.missing, name)
		}
		lookup, isLookup := errors.AsType[*net.DNSError](a.err)
		mayServe = mayServe || a.HasLeader || a.err != nil && (!isLookup || !lookup.IsNotFound)
	}
	if len(found.missing) > 0 && !mayServe {
		if found.uncreatedSince = now; before != nil && !before.uncreatedSince.IsZero() {
			found.uncreatedSince = before.uncreatedSince
		}
	}
	return found
}

// NoLeader gives ErrNoLeader, with the nodes that are missing.
func (n *Node) NoLeader() error {
	if missing := n.Health().Missing; len(missing) > 0 {
		return fmt.Errorf("%w; node %s cannot reach %s", ErrNoLeader, n.config.Name, strings.Join(missing, ", "))
	}
	return ErrNoLeader
}

// CheckCaughtUp fails unless a node could make a majority at once if another stopped: it
// votes, is in touch, and has all that was committed an election timeout ago. It works only
// on the leader.
func (n *Node) CheckCaughtUp(ctx context.Context, name string) error {
	return n.asLeader(ctx, func(m *member) (bool, error) {
		needed := m.raft.BasicStatus().GetCommit()
		if recent := m.leading.recentCommits; len(recent) > 0 {
			needed = recent[0]
		}
		switch p := m.applied.membership.byName(name); {
		case p == nil:
			return false, errUnknown(name)
		case p.ID == m.id:
		case !m.inTouch(p.ID):
			return false, refuse("the leader does not hear from node %s", name)
		case !p.Voter || m.matches()[p.ID] < needed:
			return false, refuse("node %s is catching up", name)
		}
		return true, nil
	})
}

// noteCommit keeps what was committed at each tick of the last election timeout. It needs mu.
func (m *member) noteCommit() {
	if l := &m.leading; m.leader == m.id {
		l.recentCommits = append(l.recentCommits[max(0, len(l.recentCommits)-electionTicks):], m.raft.BasicStatus().GetCommit())
	}
}

// Question is what one node's broker asks of another's. See Config.Answer.
type Question string

// Ask puts a question to the other nodes that are in touch, and gives the answers that came,
// by name. An older release gives none. It works only on the leader.
func (n *Node) Ask(ctx context.Context, q Question) (map[string]json.RawMessage, error) {
	addrs := map[string]string{}
	if err := n.asLeader(ctx, func(m *member) (bool, error) {
		for _, p := range m.applied.membership.Peers {
			if m.inTouch(p.ID) {
				_, addrs[p.Name] = m.locate(p.ID)
			}
		}
		return true, nil
	}); err != nil {
		return nil, err
	}
	given := map[string]json.RawMessage{}
	for name, a := range n.askAll(ctx, addrs, greeting{Purpose: forAsking, Question: q}) {
		if a.err == nil && a.Answer != nil {
			given[name] = a.Answer
		}
	}
	return given, nil
}
