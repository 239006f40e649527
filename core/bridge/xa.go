package bridge

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/txn"
)

// A target that cannot remember ids gives exactly-once by XA. For each batch the bridge
//
//  1. prepares a branch at the target,
//  2. stores its xid and its messages' ids in the ledger,
//  3. commits it,
//
// and only then acks at the source. So the messages of a branch that is still prepared are
// all at the source, and recovery rolls it back, once it is out of the ledger. A branch in
// the ledger that is no longer prepared has been committed, and its messages are not sent again.

// XATarget is a Target that is an XA resource too. It admits one connection of a
// Route.ClientID at a time, so no step of an earlier connection is still under way.
type XATarget interface {
	Target
	// Prepare sends a batch in a new branch, and prepares that. One that is read-only has
	// nothing to commit, since the broker has kept none of the messages.
	Prepare(xid txn.XID, batch []core.Message) (readOnly bool, err error)
	Commit(txn.XID) error
	Rollback(txn.XID) error
	// Recover lists the prepared branches.
	Recover() ([]txn.XID, error)
}

// The errors of Commit and Rollback that say what has become of the branch.
var (
	ErrUnknownBranch = errors.New("it has no such branch")
	ErrRolledBack    = errors.New("it has rolled the branch back")
)

// xidFormat is "CAIR" in ASCII. Branches are found by it and by globalID, so neither may change.
const xidFormat = 0x43414952

func (p *plan) globalID() []byte { return []byte("cairn-bridge-" + Digest(p.brokerID, p.spec.Name)) }

// coordinator commits batches at an XATarget.
type coordinator struct {
	target XATarget
	ledger *ledger
	at     string // the target's resourceManager
	global []byte
}

func (p *plan) newCoordinator(target XATarget, l *ledger) *coordinator {
	return &coordinator{target: target, ledger: l, at: p.spec.Target.Address.resourceManager(), global: p.globalID()}
}

// commit is Target.Send and Await in one, with each message's id.
func (c *coordinator) commit(batch []core.Message, ids, forget []string) error {
	if len(batch)+len(forget) == 0 { // the bridge is checking its connections
		if err := c.target.Send(nil, nil); err != nil {
			return err
		}
		return c.target.Await()
	}
	c.ledger.forget(forget)
	var (
		fresh    []core.Message
		freshIDs []string
	)
	for i, id := range ids {
		if !c.ledger.has(id) {
			fresh, freshIDs = append(fresh, batch[i]), append(freshIDs, id)
		}
	}
	if len(fresh) == 0 {
		return c.ledger.save()
	}
	xid := txn.XID{FormatID: xidFormat, Global: c.global, Branch: []byte(rand.Text())}
	readOnly, err := c.target.Prepare(xid, fresh)
	if err != nil {
		return err
	}
	if c.ledger.add(xid.Name(), c.at, freshIDs); readOnly {
		c.ledger.noteCommitted(xid.Name())
	}
	if err := c.ledger.save(); err != nil || readOnly {
		return err
	}
	switch err = c.target.Commit(xid); {
	case err == nil:
		c.ledger.noteCommitted(xid.Name()) // the next save will do: recovery would find the same
	case errors.Is(err, ErrRolledBack), errors.Is(err, ErrUnknownBranch): // an operator has resolved it
		c.ledger.remove(xid.Name())
		err = errors.Join(err, c.ledger.save())
	}
	return err
}

// recover leaves no branch of the bridge in doubt at this target.
func (c *coordinator) recover() error {
	prepared, err := c.target.Recover()
	if err != nil {
		return fmt.Errorf("cannot list its prepared XA branches: %w", err)
	}
	prepared = slices.DeleteFunc(prepared, func(xid txn.XID) bool { return xid.FormatID != xidFormat || !bytes.Equal(xid.Global, c.global) })
	for _, xid := range prepared {
		c.ledger.remove(xid.Name())
	}
	for _, name := range c.ledger.inDoubt() {
		if c.ledger.branches[name].InDoubtAt == c.at {
			if err := c.learnOutcome(name); err != nil {
				return err
			}
		}
	}
	// This write comes before any rollback. A leader that has been replaced fails it, and
	// so cannot roll back a branch of its successor.
	if err := c.ledger.save(); err != nil {
		return err
	}
	for _, xid := range prepared {
		if err := c.target.Rollback(xid); err != nil {
			return fmt.Errorf("cannot roll back the XA branch %s: %w", xid.Name(), err)
		}
	}
	return nil
}

// learnOutcome asks about a branch that is not prepared, by repeating its commit. A Cairn
// remembers if an operator has rolled it back. ActiveMQ remembers nothing.
func (c *coordinator) learnOutcome(name string) error {
	xid, _ := txn.ParseName(name)
	switch err := c.target.Commit(xid); {
	case err == nil, errors.Is(err, ErrUnknownBranch):
		c.ledger.noteCommitted(name)
	case errors.Is(err, ErrRolledBack):
		c.ledger.remove(name)
	default:
		return fmt.Errorf("cannot commit the XA branch %s: %w", name, err)
	}
	return nil
}

// settleBranches deals with what earlier connections have left in doubt, and gives the
// target its coordinator if it needs one.
func (r *runner) settleBranches(target *targetEnd, qos QoS) error {
	l, err := r.openLedger()
	if err != nil {
		return err
	}
	if xa, ok := target.Target.(XATarget); ok {
		c := r.newCoordinator(xa, l)
		if err := r.connect(target.ctx, c.recover); err != nil {
			return fmt.Errorf("target: %w", err)
		}
		if qos == ExactlyOnce {
			target.coordinator = c
		}
	}
	for _, xid := range l.inDoubt() { // the bridge has had another target
		b := l.branches[xid]
		if qos == ExactlyOnce {
			return failf("%d messages are in doubt at the former target %s, in the XA branch %s. Point the bridge there until it has connected, "+
				"or run it once at %s, which sends them again", len(b.IDs), b.InDoubtAt, xid, DuplicateOkay)
		}
		r.log.Warn("messages that are in doubt at a former target are sent again: roll their XA branch back, if it is still prepared there",
			"messages", len(b.IDs), "target", b.InDoubtAt, "xid", xid)
		l.remove(xid)
	}
	return l.save()
}

// leaveTarget rolls back what a bridge may have prepared at a target that it is not going to
// connect to again, if that answers. The bridge has stopped.
func (m *Manager) leaveTarget(old Spec) {
	if old.Target.Address.Protocol != OpenWire || old.QoS != ExactlyOnce {
		return
	}
	p := m.plan(old, record{})
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
	defer cancel()
	if err := p.recoverOnce(NewConnContext(ctx)); err != nil {
		m.Log.Warn("a bridge may have left an XA branch prepared at its former target: its messages are still at the source. "+
			"Point the bridge there again, or roll the branch back if it never will be",
			"bridge", old.Name, "target", old.Target.Address.resourceManager(), "format_id", xidFormat, "global_id", string(p.globalID()), "error", err)
	}
}

func (p *plan) recoverOnce(ctx ConnContext) error {
	l, err := p.openLedger()
	if err != nil {
		return err
	}
	target, err := p.to.Target(ctx, p.route())
	if err != nil {
		return err
	}
	defer target.Close()
	if xa, ok := target.(XATarget); ok {
		return p.newCoordinator(xa, l).recover()
	}
	return nil
}

// warnOfBranches tells of those in doubt that no bridge is going to recover.
func (m *Manager) warnOfBranches() error {
	all, err := storedBranches(m.Broker)
	for xid, b := range all {
		if b.InDoubtAt != "" && m.entries[b.Bridge] == nil {
			m.Log.Warn("a bridge that is gone has left an XA branch in doubt: make the bridge again, and it finishes that",
				"bridge", b.Bridge, "target", b.InDoubtAt, "xid", xid, "messages", len(b.IDs))
		}
	}
	return err
}
