package txn

import (
	"slices"

	"github.com/cairnmq/cairn/core/fault"
)

// Branch is a transaction that has an xid and is not yet prepared. Sessions of any
// of its user's connections may work in it, each in a part of its own. XA's suspend
// is the end of a part, and its resume is a join.
type Branch[Part any] struct {
	xid, user string
	clients   []uint64 // those that have worked in it
	active    int      // parts that have not ended
	ended     []Part
	failed    bool // it can only roll back
}

// maxLost is how many branches that ended with a connection are remembered.
const maxLost = 10_000

// lostBranches are those. A protocol may not say whether a session starts a branch or
// joins it, and one that joins a lost branch must not commit what is left of it.
type lostBranches struct {
	// owners has, for each xid, the identity of the only client that may start it again, or "".
	owners map[string]string
	oldest []string
}

func (l *lostBranches) add(xid, owner string) {
	if l.owners == nil {
		l.owners = map[string]string{}
	}
	if _, known := l.owners[xid]; !known {
		l.oldest = append(l.oldest, xid)
	}
	if l.owners[xid] = owner; len(l.oldest) > maxLost {
		delete(l.owners, l.oldest[0])
		l.oldest = l.oldest[1:]
	}
}

// IsOpen says whether a branch has been started, and not yet prepared or finished.
func (r *Registry[Part, Prepared]) IsOpen(xid string) bool {
	r.lock()
	defer r.mu.Unlock()
	return r.open[xid] != nil
}

// Enter starts a branch, or joins it if it is open. If the branch has been lost with a
// connection it can only roll back, unless the client is that one, reconnected: see AbortAll.
func (r *Registry[Part, Prepared]) Enter(xid, user string, client uint64, identity string) (*Branch[Part], error) {
	r.lock()
	defer r.mu.Unlock()
	if r.open[xid] != nil {
		return r.join(xid, user, client)
	}
	b, err := r.start(xid, user, client)
	if owner, lost := r.lost.owners[xid]; lost && err == nil {
		b.failed = owner == "" || owner != identity
	}
	return b, err
}

// start opens a branch, with one active part.
func (r *Registry[Part, Prepared]) start(xid, user string, client uint64) (*Branch[Part], error) {
	if r.prepared[xid] != nil {
		return nil, fault.New(fault.DuplicateXID, "a transaction is already prepared as %q: use a new xid", xid)
	}
	b := &Branch[Part]{xid: xid, user: user}
	r.open[xid] = b
	r.addPart(b, client)
	return b, nil
}

// join adds an active part to an open branch.
func (r *Registry[Part, Prepared]) join(xid, user string, client uint64) (*Branch[Part], error) {
	b, err := r.find(xid, user)
	if err == nil {
		r.addPart(b, client)
	}
	return b, err
}

func (r *Registry[Part, Prepared]) find(xid, user string) (*Branch[Part], error) {
	switch b := r.open[xid]; {
	case b == nil && r.prepared[xid] != nil:
		return nil, fault.New(fault.WrongState, "transaction %q is prepared: commit it or roll it back", xid)
	case b == nil:
		return nil, fault.New(fault.UnknownXID, "no open transaction has the xid %q", xid)
	case b.user != user:
		return nil, fault.New(fault.AccessRefused, "transaction %q is another user's", xid)
	default:
		return b, nil
	}
}

func (r *Registry[Part, Prepared]) addPart(b *Branch[Part], client uint64) {
	if b.active++; slices.Contains(b.clients, client) {
		return
	}
	if b.clients = append(b.clients, client); r.byClient[client] == nil {
		r.byClient[client] = map[*Branch[Part]]struct{}{}
	}
	r.byClient[client][b] = struct{}{}
}

// End gives a part to its branch, which can only roll back if the part has failed.
// If the branch has been rolled back meanwhile, the part stays the caller's.
func (r *Registry[Part, Prepared]) End(b *Branch[Part], part Part, failed bool) error {
	r.lock()
	defer r.mu.Unlock()
	if r.open[b.xid] != b {
		return fault.New(fault.RolledBack, "transaction %q has been rolled back", b.xid)
	}
	b.active, b.ended, b.failed = b.active-1, append(b.ended, part), b.failed || failed
	return nil
}

// Take closes a branch that is to be prepared or committed, and gives its parts in
// the order of towner ends. If it gives parts and an error, they are to be rolled back.
func (r *Registry[Part, Prepared]) Take(xid, user string) ([]Part, error) {
	r.lock()
	defer r.mu.Unlock()
	b, err := r.find(xid, user)
	switch {
	case err != nil:
		return nil, err
	case b.active > 0:
		return nil, fault.New(fault.WrongState, "a session still works in transaction %q: end its part first", xid)
	case b.failed:
		err = fault.New(fault.RolledBack, "a part of transaction %q has failed, so it is rolled back", xid)
	}
	return r.close(b), err
}

// Abort closes a branch, if it is open, and gives the parts to roll back. Those that
// are active learn of it at towner End.
func (r *Registry[Part, Prepared]) Abort(xid, user string) ([]Part, error) {
	r.lock()
	defer r.mu.Unlock()
	if r.open[xid] == nil {
		return nil, nil
	}
	b, err := r.find(xid, user)
	if err != nil {
		return nil, err
	}
	return r.close(b), nil
}

// AbortAll is Abort for each open branch that a client has worked in. A later client
// with the same identity, if that is not "", repeats this one's work, and so may start
// again those in which no other has worked.
func (r *Registry[Part, Prepared]) AbortAll(client uint64, identity string) (parts []Part) {
	r.lock()
	defer r.mu.Unlock()
	for b := range r.byClient[client] {
		owner := identity
		if len(b.clients) > 1 || b.failed {
			owner = ""
		}
		r.lost.add(b.xid, owner)
		parts = append(parts, r.close(b)...)
	}
	return parts
}

func (r *Registry[Part, Prepared]) close(b *Branch[Part]) []Part {
	delete(r.open, b.xid)
	for _, client := range b.clients {
		if delete(r.byClient[client], b); len(r.byClient[client]) == 0 {
			delete(r.byClient, client)
		}
	}
	return b.ended
}
