package bridge

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/txn"
	"github.com/cairnmq/cairn/openwire/wire"
)

// The codes of an XAException that say what has become of a branch.
const (
	xaUnknown             = -4 // XAER_NOTA
	xaHeuristicRolledBack = 6  // XA_HEURRB
	xaFirstRolledBack     = 100
	xaLastRolledBack      = 107
)

var _ corebridge.XATarget = (*target)(nil)

func branch(xid txn.XID) wire.TransactionID {
	return wire.TransactionID{Kind: wire.TypeXATransaction, FormatID: xid.FormatID, Global: xid.Global, Branch: xid.Branch}
}

func (t *target) Prepare(xid txn.XID, batch []core.Message) (readOnly bool, err error) {
	id := branch(xid)
	if err := t.fill(id, batch); err != nil {
		return false, err
	}
	// ActiveMQ answers these two in order, and the end cannot fail.
	vote, err := t.call(t.step(wire.End, id), t.step(wire.Prepare, id))
	if err != nil {
		return false, asRefusal(err)
	}
	return vote.Kind == wire.TypeIntegerResponse && vote.Integer == wire.XAReadOnly, nil
}

func (t *target) Commit(xid txn.XID) error { return t.resolve(wire.CommitTwoPhase, xid) }

func (t *target) Rollback(xid txn.XID) error { return t.resolve(wire.Rollback, xid) }

func (t *target) resolve(operation wire.Operation, xid txn.XID) error {
	_, err := t.call(t.step(operation, branch(xid)))
	e, refused := errors.AsType[*exception](err)
	if !refused {
		return err
	}
	_, codeText, _ := strings.Cut(e.text, "xaErrorCode:") // OpenWire has no other place for it
	switch code, _ := strconv.Atoi(strings.TrimSpace(codeText)); {
	case code == xaUnknown, strings.Contains(e.text, "has not been started"): // as older brokers say, without a code
		return fmt.Errorf("%w: %w", corebridge.ErrUnknownBranch, err)
	case code == xaHeuristicRolledBack, code >= xaFirstRolledBack && code <= xaLastRolledBack:
		return fmt.Errorf("%w: %w", corebridge.ErrRolledBack, err)
	}
	return err
}

// Recover lists the branches that are prepared, whoever they belong to.
func (c *connection) Recover() (prepared []txn.XID, err error) {
	list, err := c.call(c.step(wire.Recover, wire.TransactionID{}))
	if err != nil {
		return nil, err
	}
	for _, id := range list.Transactions {
		prepared = append(prepared, txn.XID{FormatID: id.FormatID, Global: id.Global, Branch: id.Branch})
	}
	return prepared, nil
}
