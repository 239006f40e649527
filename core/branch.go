package core

import (
	"slices"

	"github.com/cairnmq/cairn/core/fault"
)

// An XA branch is made of parts, and each is a Tx of one session. Once a part has
// ended it belongs to the registry, and then to whichever client finishes the branch.
// That client reaches the part's deliveries only under their session's outbox.mu.

func (s *Session) beginPart(xid string) (*Tx, error) {
	t, err := s.Begin()
	if err != nil {
		return nil, err
	}
	// An empty branch counts against the connection's limit too.
	if err = t.grow(int64(len(xid))); err == nil {
		c := s.client
		t.branch, err = c.vhost.xa.Enter(xid, c.user, c.number, c.connectionID)
	}
	if err != nil {
		t.End()
		return nil, err
	}
	return t, nil
}

// EndBranch ends or suspends the session's work in its branch, and t with it. If
// that work has failed, the branch can only roll back.
func (t *Tx) EndBranch(failed bool) error {
	s, branch := t.session, t.branch
	if branch == nil {
		return fault.New(fault.WrongState, "this transaction is no part of an XA branch")
	}
	s.txs = slices.DeleteFunc(s.txs, func(other *Tx) bool { return other == t })
	t.branch, t.decided = nil, true
	// A bridge's messages may only be committed by the session that holds the bridge.
	err := s.client.vhost.xa.End(branch, t, failed || s.bridge != nil)
	if err != nil {
		t.rollback(s.client.work(), "")
	}
	return err
}

// PrepareBranch is the first phase of a branch whose parts have all ended, and
// returns once that is durable. An empty branch is over with that, and needs no second.
func (c *Client) PrepareBranch(xid string) (empty bool, err error) {
	err = c.finishBranch(xid, func(w *txWork) error {
		if empty = len(w.sends)+w.decisions() == 0; empty {
			return w.check()
		}
		return w.prepare(xid)
	})
	return empty, err
}

// CommitBranch commits such a branch in one phase. As with Tx.Commit, that is not yet
// durable when it returns: answer with Client.Reply.
func (c *Client) CommitBranch(xid string) error { return c.finishBranch(xid, (*txWork).apply) }

// finishBranch rolls the branch back if finish fails.
func (c *Client) finishBranch(xid string, finish func(*txWork) error) error {
	parts, err := c.vhost.xa.Take(xid, c.user)
	w, noted := txWork{client: c, parts: parts}, slices.ContainsFunc(parts, func(t *Tx) bool { return t.noted })
	if err == nil {
		for _, t := range parts {
			w.sends = append(w.sends, t.sends...)
		}
		c.sent = true
		err = finish(&w)
	}
	if err != nil {
		c.rollbackParts(parts)
		return err
	}
	if noted {
		c.forgetBranch(xid)
	}
	w.countUnroutable()
	for _, t := range parts {
		t.reset()
	}
	return c.flushIfLarge()
}

func (c *Client) rollbackParts(parts []*Tx) {
	for _, t := range parts {
		t.rollback(c.work(), "")
	}
	if len(parts) > 0 {
		c.broker.totals.rollbacks.Add(1)
	}
}
