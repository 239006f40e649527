package core

import (
	"errors"

	"github.com/cairnmq/cairn/persist"
)

// Some clients carry on with an open branch after a lost connection, and after a restart
// of the broker too. They repeat that connection's sends, but neither its acks nor the work
// of other connections. So the store notes who has worked in such a client's branch, before
// the end of that work is answered, and until the branch is finished.

// severalWorkers is a note that no connection's id equals.
const severalWorkers = "*"

var errPartLost = errors.New("a connection that had worked in it was lost, and its work with it")

// EnterBranch opens a transaction that is part of an XA branch: a new one, or one that any
// session has started. It takes Tx.EndBranch in place of Commit. A client
// that repeats must have called TakeOver. For it, again says that it alone had worked in the
// branch before it reconnected: any acks of that time are lost.
func (s *Session) EnterBranch(xid string, repeats bool) (t *Tx, again bool, err error) {
	c := s.client
	joins := c.vhost.xa.IsOpen(xid)
	var worker []byte
	if repeats {
		err = c.broker.RequireFormat(persist.Format2, "an XA transaction of a client that reconnects")
	}
	if err == nil && (repeats || joins) {
		worker, err = c.broker.store.Kept(c.branchNoteKey(xid))
	}
	if err != nil {
		return nil, false, err
	}
	t, err = s.beginPart(xid)
	if err != nil || !repeats && len(worker) == 0 {
		return t, false, err
	}
	switch t.noted = true; {
	case string(worker) == c.connectionID:
		again = !joins
	case joins:
		c.noteBranch(xid, severalWorkers)
	case len(worker) == 0:
		c.noteBranch(xid, c.connectionID)
	default:
		t.SetRollbackOnly(errPartLost)
	}
	return t, again, nil
}

func (c *Client) branchNoteKey(xid string) string { return string(xaKey(idBranch, c.vhost.name, xid)) }

func (c *Client) noteBranch(xid, worker string) {
	batch := &c.work().batch
	batch.Keep(c.branchNoteKey(xid), []byte(worker), c.time()+outcomeMemory.Milliseconds())
	batch.Sync = true
}

// forgetBranch is not for one that has failed to finish: its client may not have heard that.
func (c *Client) forgetBranch(xid string) {
	c.work().batch.Keep(c.branchNoteKey(xid), nil, c.time())
}
