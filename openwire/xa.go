package openwire

import (
	"cmp"
	"math"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/txn"
	"github.com/cairnmq/cairn/openwire/wire"
)

// A client sends Begin for XA's start, join and resume alike, and End for its end and
// suspend. Neither of those two fails, and nor does the rollback of an unknown branch:
// after an error there, the client never closes the consumers that took part. The prepare
// or the commit fails instead.

func (c *connection) transactBranch(key transactionKey, operation wire.Operation) error {
	switch operation {
	case wire.Begin:
		return c.enterBranch(key)
	case wire.End:
		if t := c.transactions[key]; t != nil {
			t.checkReplay()
			if t.sessions--; t.sessions <= 0 && t.err == nil {
				_ = c.endBranch(key) // which gives t.err
			}
		}
		return nil
	case wire.CommitOnePhase:
		if err := c.endBranch(key); err != nil {
			return firstPhaseError(err)
		}
		return firstPhaseError(c.client.CommitBranch(key.xid))
	case wire.CommitTwoPhase:
		return c.commitPrepared(key)
	case wire.Rollback:
		if c.endBranch(key) != nil {
			return nil // its start had failed, and the xid may be another branch's
		}
		return secondPhaseError(c.client.Resolve(key.xid, false), xaHeuristicCommitted)
	case wire.Forget:
		return c.forget(key.xid)
	default:
		return xaError{fault.New(fault.Invalid, "a transaction has no operation %d", operation), xaInvalid}
	}
}

func (c *connection) enterBranch(key transactionKey) (err error) {
	t := c.transactions[key]
	if t != nil {
		t.sessions++
		return nil
	}
	if t, err = c.addTransaction(key); err != nil {
		return err
	}
	state := core.BranchUnknown
	if t.sessions = 1; c.replay.reconnected {
		state, t.err = c.client.BranchState(key.xid)
	}
	if t.err == nil && state != core.BranchPrepared && state != core.BranchCommitted {
		var again bool
		t.tx, again, t.err = c.session.EnterBranch(key.xid, c.faultTolerant)
		t.doubtful = t.err == nil && c.consumers.count > 0 && (again || c.replay.mayBeUnderWay())
	}
	return nil
}

// endBranch ends the connection's work in a branch, if it has any. It gives the error
// with which that failed to start.
func (c *connection) endBranch(key transactionKey) error {
	t := c.transactions[key]
	if t == nil {
		return nil
	}
	if delete(c.transactions, key); t.tx != nil {
		t.checkReplay()
		_ = t.tx.EndBranch(false) // if it has been rolled back, the next step finds that
	}
	return t.err
}

func (c *connection) prepare(key transactionKey) (vote int32, err error) {
	if err := c.endBranch(key); err != nil {
		return 0, firstPhaseError(err)
	}
	if c.replay.reconnected {
		// The answer to an earlier prepare may have been lost.
		if state, err := c.client.BranchState(key.xid); err != nil || state == core.BranchPrepared || state == core.BranchCommitted {
			return wire.XAOK, firstPhaseError(err)
		}
	}
	empty, err := c.client.PrepareBranch(key.xid)
	if empty {
		vote = wire.XAReadOnly
	}
	return vote, firstPhaseError(err)
}

func (c *connection) commitPrepared(key transactionKey) error {
	err := c.client.Resolve(key.xid, true)
	if fault.KindOf(err) == fault.UnknownXID {
		if state, _ := c.client.BranchState(key.xid); state == core.BranchOpen {
			return xaError{fault.New(fault.WrongState, "transaction %q has not been prepared", key.xid), xaOutOfOrder}
		}
	}
	return secondPhaseError(err, xaHeuristicRolledBack)
}

// forget is for a branch that an operator has resolved. The broker forgets outcomes by
// itself, and never drops a prepared branch for this.
func (c *connection) forget(xid string) error {
	switch state, err := c.client.BranchState(xid); {
	case err != nil:
		return xaError{err, xaUnavailable}
	case state == core.BranchUnknown:
		return xaError{fault.New(fault.UnknownXID, "no transaction has the xid %q", xid), xaUnknown}
	case state == core.BranchOpen, state == core.BranchPrepared:
		return xaError{fault.New(fault.WrongState, "transaction %q has no outcome to forget: commit it or roll it back", xid), xaOutOfOrder}
	}
	return nil
}

// prepared leaves out the transactions of other protocols, whose names are no xids.
func (c *connection) prepared() (xids []wire.TransactionID) {
	for _, p := range c.client.Prepared() {
		if x, ok := txn.ParseName(p.Xid); ok && len(xids) < math.MaxInt16 { // the most that an array holds
			xids = append(xids, wire.TransactionID{
				Kind: wire.TypeXATransaction, FormatID: x.FormatID, Global: append([]byte{}, x.Global...), Branch: append([]byte{}, x.Branch...),
			})
		}
	}
	return xids
}

var firstPhaseCodes = map[fault.Kind]xaCode{
	fault.UnknownXID: xaUnknown, fault.DuplicateXID: xaDuplicate, fault.WrongState: xaOutOfOrder,
	fault.AccessRefused: xaOutOfOrder, fault.Internal: xaUnavailable,
}

// firstPhaseError words the failure of a prepare, or of a commit in one phase.
func firstPhaseError(err error) error {
	if err == nil {
		return nil
	}
	return xaError{err, cmp.Or(firstPhaseCodes[fault.KindOf(err)], xaRolledBack)}
}

// secondPhaseError has the code opposite if the branch has had the other outcome.
func secondPhaseError(err error, opposite xaCode) error {
	switch kind := fault.KindOf(err); {
	case err == nil:
		return nil
	case kind == fault.Resolved:
		return xaError{err, opposite}
	case kind == fault.UnknownXID:
		return xaError{err, xaUnknown}
	}
	return xaError{err, xaUnavailable}
}
