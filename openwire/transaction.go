package openwire

import (
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/txn"
	"github.com/cairnmq/cairn/openwire/wire"
)

// transactionKey names a local transaction by its number, or an XA branch by its xid.
type transactionKey struct {
	kind   wire.Type
	number int64
	xid    string
}

func keyOf(id *wire.TransactionID) transactionKey {
	if id.Kind == wire.TypeXATransaction {
		return transactionKey{kind: id.Kind, xid: txn.XID{FormatID: id.FormatID, Global: id.Global, Branch: id.Branch}.Name()}
	}
	return transactionKey{kind: id.Kind, number: id.Value}
}

// transaction is a local one, or the connection's work in an XA branch.
type transaction struct {
	// tx is nil if the work is to be skipped: because its start has failed with err, or
	// because failover: replays a branch that has been prepared.
	tx  *core.Tx
	err error

	sessions int  // those that have started the branch, and not ended it
	doubtful bool // see replay
	hasAcks  bool
}

func (c *connection) transactionOf(id *wire.TransactionID) (*transaction, error) {
	t := c.transactions[keyOf(id)]
	if t == nil {
		return nil, errNoTransaction
	}
	return t, t.err
}

var errNoTransaction = fault.New(fault.RolledBack, "the transaction is not open on this connection")

// failInTransaction gives the error that a command's sender is to hear of. A client that
// does not wait for its command hears of it at the commit, which then fails.
func (c *connection) failInTransaction(command *wire.Header, id *wire.TransactionID, err error) error {
	if err == nil || id.Kind == 0 {
		return err
	}
	t := c.transactions[keyOf(id)]
	if t != nil && t.tx != nil {
		t.tx.SetRollbackOnly(err)
	}
	if t != nil && !command.ResponseRequired {
		return nil
	}
	return err
}

func (c *connection) transact(info *wire.TransactionInfo) {
	key := keyOf(&info.Transaction)
	switch {
	case info.Operation == wire.Recover:
		c.reply(&wire.Response{Kind: wire.TypeDataArrayResponse, CorrelationID: info.CommandID, Transactions: c.prepared()})
		_ = c.client.Flush() // the list may be long, so the next command waits until it is read; the driver meets any error again
	case key.kind != wire.TypeXATransaction:
		c.respond(&info.Header, c.transactLocally(key, info.Operation))
	case len(key.xid) > maxIDLength:
		c.respond(&info.Header, xaError{fault.New(fault.Invalid, "the xid is far longer than XA's 128 bytes"), xaInvalid})
	case info.Operation != wire.Prepare:
		c.respond(&info.Header, c.transactBranch(key, info.Operation))
	default:
		if vote, err := c.prepare(key); err != nil || !info.ResponseRequired {
			c.respond(&info.Header, err)
		} else {
			c.reply(&wire.Response{Kind: wire.TypeIntegerResponse, CorrelationID: info.CommandID, Integer: vote})
		}
	}
}

func (c *connection) addTransaction(key transactionKey) (*transaction, error) {
	if len(c.transactions) >= maxTransactions {
		return nil, fault.New(fault.Limit, "this connection has the limit of %d open transactions: commit some, or roll them back", maxTransactions)
	}
	if c.transactions == nil {
		c.transactions = map[transactionKey]*transaction{}
	}
	t := &transaction{}
	c.transactions[key], c.hasTransacted = t, true
	return t, nil
}

func (c *connection) transactLocally(key transactionKey, operation wire.Operation) (err error) {
	t := c.transactions[key]
	switch {
	case operation == wire.Begin && t == nil:
		if t, err = c.addTransaction(key); err == nil {
			t.tx, t.err = c.session.Begin()
			t.doubtful = c.consumers.count > 0 && c.replay.mayBeUnderWay()
		}
		return err
	case operation == wire.Begin, operation == wire.Rollback && t == nil:
		return nil
	case operation != wire.Rollback && operation != wire.CommitOnePhase:
		return fault.New(fault.WrongState, "a local transaction has no operation %d", operation)
	case t == nil:
		return errNoTransaction
	}
	delete(c.transactions, key)
	switch {
	case operation == wire.Rollback && t.tx != nil:
		t.tx.FailOnlySettled() // which spares core a search of all the connection's deliveries
		t.tx.Rollback("")
	case operation == wire.Rollback:
	case t.tx != nil:
		t.checkReplay()
		_, err = t.tx.Commit()
	default:
		err = t.err
	}
	if t.tx != nil {
		t.tx.End()
	}
	if err != nil {
		return fault.New(fault.RolledBack, "%v", err)
	}
	return nil
}
