package replica

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// Role is what a node does in the cluster.
type Role string

// The roles.
const (
	Leader   Role = "leader"
	Follower Role = "follower"
	Learner  Role = "learner" // it is catching up, and does not vote
	Invited  Role = "invited" // it has not joined yet
)

// Status is a node as the leader sees it.
type Status struct {
	Name, Addr string
	Role       Role
	Lag        uint64 // committed entries that it does not have
	InTouch    bool
	Build      // empty unless it is in touch
}

// RequestError is an operator's request that cannot be met as it stands.
type RequestError struct {
	Text    string
	Unknown bool // it names a node that the cluster does not have
}

func (e *RequestError) Error() string { return e.Text }

func refuse(format string, args ...any) error {
	return &RequestError{Text: fmt.Sprintf(format, args...)}
}

func errUnknown(name string) error {
	return &RequestError{Text: fmt.Sprintf("the cluster has no node %q", name), Unknown: true}
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// CheckNode says what is wrong with a node's name or address.
func CheckNode(name, addr string) error {
	if !validName.MatchString(name) {
		return refuse("%.80q is not a node's name: use up to 63 letters, digits, dots, dashes and underscores", name)
	}
	if host, port, err := net.SplitHostPort(addr); err != nil || host == "" || port == "" || len(addr) > 300 {
		return refuse("the address %.80q of node %s is not HOST:PORT", addr, name)
	}
	return nil
}

// asLeader tries a step under the member's lock until that is done or fails.
func (n *Node) asLeader(ctx context.Context, step func(*member) (done bool, err error)) error {
	m, err := n.current.Load(), ErrNoLeader
	if m == nil {
		return err
	}
	if !m.await(ctx, func() (done bool) {
		if err = ErrNoLeader; m.leader == m.id {
			done, err = step(m)
		}
		return done || err != nil
	}) {
		return errors.Join(ErrNoLeader, ctx.Err())
	}
	return err
}

// Votes says whether this node counts towards a majority. One that is new, or has
// lost its data, does so only once it has caught up.
func (n *Node) Votes() (votes bool) {
	if m := n.current.Load(); m != nil {
		m.drive(func() {
			p := m.applied.membership.byID(m.id)
			votes = p != nil && p.Voter
		})
	}
	return votes
}

// Nodes lists the cluster. Like the changes below, it works only on the leader.
func (n *Node) Nodes(ctx context.Context) (list []Status, err error) {
	err = n.asLeader(ctx, func(m *member) (bool, error) {
		matches, commit := m.matches(), m.raft.BasicStatus().GetCommit()
		for _, p := range m.applied.membership.Peers {
			status := Status{p.Name, p.Addr, Learner, commit - min(commit, matches[p.ID]), m.inTouch(p.ID), m.buildOf(p.ID)}
			switch {
			case p.ID == m.id:
				status.Role, status.Lag = Leader, 0
			case p.Voter:
				status.Role = Follower
			case p.ID == raft.None:
				status.Role = Invited
			}
			list = append(list, status)
		}
		return true, nil
	})
	return list, err
}

// Add invites a node, or changes its address. The node joins when it is started with
// an empty folder.
func (n *Node) Add(ctx context.Context, name, addr string) error {
	if err := CheckNode(name, addr); err != nil {
		return err
	}
	return n.asLeader(ctx, func(m *member) (bool, error) {
		if p := m.applied.membership.byName(name); p != nil && p.Addr == addr {
			return true, nil
		}
		m.proposeChange(pb.ConfChangeUpdateNode, raft.None, func(r *membership) {
			if r.byName(name) == nil {
				r.Peers = append(r.Peers, peer{Name: name})
			}
			r.byName(name).Addr = addr
		})
		return false, nil
	})
}

// Remove takes a node out of the cluster.
func (n *Node) Remove(ctx context.Context, name string) error {
	proposed := false
	return n.asLeader(ctx, func(m *member) (bool, error) {
		p := m.applied.membership.byName(name)
		switch {
		case p == nil && !proposed:
			return false, errUnknown(name)
		case p == nil:
			return true, nil
		case p.ID == m.id:
			return false, refuse("node %s is the leader: run `cairn cluster handover` first", name)
		}
		if voters, up := m.countVoters(p.ID); 2*up <= voters {
			return false, refuse("without node %s only %d of %d voters would be up, which is no majority: remove or bring back those that are down first", name, up, voters)
		}
		proposed = true
		m.proposeChange(pb.ConfChangeRemoveNode, p.ID, func(r *membership) {
			r.Peers = slices.DeleteFunc(r.Peers, func(p peer) bool { return p.Name == name })
		})
		return false, nil
	})
}

// HandOver starts to pass the lead to a node, or to the best one if name is "",
// and gives that node's name. This node's broker is closed for it.
func (n *Node) HandOver(ctx context.Context, name string) (string, error) {
	err := n.asLeader(ctx, func(m *member) (bool, error) {
		p := m.applied.membership.byName(name)
		if name == "" {
			if p = m.applied.membership.byID(m.bestTransferee()); p == nil {
				return false, refuse("no other voter is in touch, so none can take over")
			}
		}
		switch {
		case p == nil:
			return false, errUnknown(name)
		case !p.Voter || !m.inTouch(p.ID):
			return false, refuse("node %s cannot lead: it is down, or has not caught up", p.Name)
		case p.ID != m.id:
			m.transferLeadership(p.ID)
		}
		name = p.Name
		return true, nil
	})
	return name, err
}
