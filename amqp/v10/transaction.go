package v10

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
)

// maxTransactions bounds those that a connection has declared and not discharged.
const maxTransactions = 4096

var (
	errSessionEnded = errors.New("a session that had worked in it has ended")
	errHalfSent     = refuse(wire.TransactionRollback, "the commit failed, and nothing was sent or settled: it came before the last frame of one of its messages")
)

// coordinator is the node that begins and ends transactions.
type coordinator struct{ session *session }

// transaction belongs to the link that has declared it. Any of the connection's sessions
// may work in it.
type transaction struct {
	number      uint64 // its id
	coordinator *coordinator
	// parts begin with their first work, so that max-transaction-age does not count the
	// time for which a JMS session, which always has a transaction, is idle.
	parts   []*part
	failure error // why it cannot commit
}

// part is what one session has done in a transaction.
type part struct {
	session   *session
	tx        *core.Tx
	unsettled []unsettledRange
}

// unsettledRange is deliveries that the client leaves for the broker to settle at the end.
type unsettledRange struct {
	first, last uint32
	outcome     wire.StateKind
}

func (k *coordinator) take(m *content.Incoming, a *arrival) (outcome wire.State, err error) {
	section, command := wire.Value(m.Sections.Body).Descriptor()
	switch kind, _ := command.Descriptor(); {
	case a.txnID != nil:
		return outcome, refuse(wire.NotAllowed, "a message to the coordinator cannot be part of a transaction")
	case section == wire.DescValue && kind == wire.DescDeclare:
		return k.declare(command, a)
	case section == wire.DescValue && kind == wire.DescDischarge:
		return k.discharge(command)
	}
	return outcome, refuse(wire.DecodeError, "a message to the coordinator must be an amqp-value with a declare or a discharge")
}

func (k *coordinator) declare(command wire.Value, a *arrival) (outcome wire.State, err error) {
	c := k.session.c
	var declare wire.Declare
	switch err := declare.Parse(command); {
	case err != nil:
		return outcome, err
	case declare.GlobalID != nil:
		return outcome, refuse(wire.NotImplemented, "a declare cannot have a global-id: for two phases, send the control verb xa.prepare in the transaction")
	case a.settled:
		return outcome, refuse(wire.IllegalState, "a declare must be sent unsettled, because its answer is the transaction's id")
	case len(c.transactions) >= maxTransactions:
		return outcome, refuse(wire.ResourceLimitExceeded, "%d transactions are open, which is the limit: discharge some", maxTransactions)
	case c.transactions == nil:
		c.transactions = map[uint64]*transaction{}
	}
	c.lastTransaction++
	c.transactions[c.lastTransaction] = &transaction{number: c.lastTransaction, coordinator: k}
	return wire.State{Kind: wire.Declared, TxnID: binary.BigEndian.AppendUint64(nil, c.lastTransaction)}, nil
}

func (k *coordinator) discharge(command wire.Value) (outcome wire.State, err error) {
	c := k.session.c
	var discharge wire.Discharge
	if err := discharge.Parse(command); err != nil {
		return outcome, err
	}
	t := c.transaction(discharge.TxnID)
	if t == nil || t.coordinator != k {
		return outcome, errUnknownTransaction(discharge.TxnID)
	}
	if !discharge.Fail && c.isReceivingFor(discharge.TxnID) { // the specification ends the link, and so the transaction
		return outcome, linkError{errHalfSent}
	}
	if err := t.end(!discharge.Fail); err != nil {
		return outcome, c.errRolledBack(err)
	}
	return wire.State{Kind: wire.Accepted}, nil
}

// isReceivingFor says whether a message of a transaction is still arriving.
func (c *connection) isReceivingFor(id []byte) bool {
	for l := range c.receiving {
		if bytes.Equal(l.arrival.txnID, id) {
			return true
		}
	}
	return false
}

// errRolledBack words a failed commit. Qpid JMS takes the specification's condition for
// a transaction in doubt, and any other for one that has been rolled back.
func (c *connection) errRolledBack(cause error) error {
	e := c.word(cause)
	if e.Condition = wire.TransactionRollback; c.isQpidJMS {
		e.Condition = wire.PreconditionFailed
	}
	return e
}

func (k *coordinator) leave() {
	k.session.c.rollBack(func(t *transaction) bool { return t.coordinator == k })
}

func errUnknownTransaction(id []byte) error {
	return refuse(wire.UnknownTransaction, "the transaction %.32x has not been declared here, or has been discharged", id)
}

// transactionOf gives the id of the transaction that a frame is work in, or nil.
func transactionOf(p wire.Performative) []byte {
	switch p := p.(type) {
	case *wire.Transfer:
		return p.State.TxnID
	case *wire.Disposition:
		return p.State.TxnID
	}
	return nil
}

// transaction gives nil if there is none with that id.
func (c *connection) transaction(id []byte) *transaction {
	if len(id) != 8 {
		return nil
	}
	return c.transactions[binary.BigEndian.Uint64(id)]
}

// doom makes the commit of a transaction fail, if there is one with that id.
func (c *connection) doom(id []byte, cause error) {
	if t := c.transaction(id); t != nil {
		t.doom(cause)
	}
}

func (t *transaction) doom(cause error) {
	if t.failure == nil {
		t.failure = refuse(wire.TransactionRollback, "the commit failed, and nothing was sent or settled: %v", cause)
	}
}

// partOf gives nil for work outside a transaction.
func (s *session) partOf(id []byte) (*core.Tx, error) {
	if id == nil {
		return nil, nil
	}
	t := s.c.transaction(id)
	if t == nil {
		return nil, errUnknownTransaction(id)
	}
	p, err := t.partOn(s)
	if err != nil {
		return nil, err
	}
	return p.tx, nil
}

func (t *transaction) partOn(s *session) (*part, error) {
	for _, p := range t.parts {
		if p.session == s {
			return p, nil
		}
	}
	tx, err := s.core.Begin()
	if err != nil {
		return nil, err
	}
	tx.FailOnlySettled()
	t.parts = append(t.parts, &part{session: s, tx: tx})
	return t.parts[len(t.parts)-1], nil
}

// lose rolls back the part of a session that ends. The rest can then only follow.
func (t *transaction) lose(s *session) {
	if i := slices.IndexFunc(t.parts, func(p *part) bool { return p.session == s }); i >= 0 {
		t.parts[i].tx.Rollback("")
		t.parts = slices.Delete(t.parts, i, i+1)
		t.doom(errSessionEnded)
	}
}

func (c *connection) rollBack(chosen func(*transaction) bool) {
	for _, number := range slices.Sorted(maps.Keys(c.transactions)) {
		if t := c.transactions[number]; chosen(t) {
			_ = t.end(false) // only a commit can fail
		}
	}
}

// end commits the transaction, or rolls it back. After an error it has been rolled back.
func (t *transaction) end(commit bool) (err error) {
	c := t.coordinator.session.c
	delete(c.transactions, t.number)
	c.returning = true
	txs := make([]*core.Tx, len(t.parts))
	for i, p := range t.parts {
		txs[i] = p.tx
	}
	if commit && t.failure == nil {
		err = core.CommitTogether(txs)
	} else {
		for _, tx := range txs {
			tx.Rollback("")
		}
		if commit {
			err = t.failure
		}
	}
	for _, p := range t.parts {
		p.tx.End()
		for _, r := range p.unsettled {
			if !commit || err != nil {
				r.outcome = wire.Modified
			}
			p.session.confirm(r.first, r.last, r.outcome)
		}
	}
	return err
}
