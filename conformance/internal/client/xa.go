package client

import "github.com/cairnmq/cairn/core/txn"

const controlExchange = "cairn.control"

// XID gives a transaction a name that every protocol can spell, OpenWire too.
func XID(name string) string {
	return txn.XID{FormatID: 1, Global: []byte(name), Branch: []byte{1}}.Name()
}

// nativeXA is a driver whose protocol has XA. The others use control verbs.
type nativeXA interface {
	beginBranch(xid string) error
	prepare() error
	resolve(xid string, commit bool) error
	prepared() ([]string, error)
}

// TryVerb sends a control verb about a transaction.
func (c *Client) TryVerb(verb, xid string) error {
	return c.TryPublish(Exchange(controlExchange, verb), Message{Headers: Table{"xid": xid}})
}

// TryBeginBranch opens a transaction that TryPrepare ends.
func (c *Client) TryBeginBranch(xid string) error {
	if native, ok := c.driver.(nativeXA); ok {
		return native.beginBranch(xid)
	}
	c.xid = xid
	return c.TryBegin()
}

// TryPrepare is the first phase of the open branch.
func (c *Client) TryPrepare() error {
	if native, ok := c.driver.(nativeXA); ok {
		return c.closeIfRefused(native.prepare())
	}
	if err := c.TryVerb("xa.prepare", c.xid); err != nil {
		return err
	}
	return c.TryCommit()
}

// TryResolve is the second phase of any branch.
func (c *Client) TryResolve(xid string, commit bool) error {
	if native, ok := c.driver.(nativeXA); ok {
		return native.resolve(xid, commit)
	}
	if commit {
		return c.TryVerb("xa.commit", xid)
	}
	return c.TryVerb("xa.rollback", xid)
}

// TryRecoverBranches lists the prepared transactions, by a protocol that has no
// need of control verbs for that.
func (c *Client) TryRecoverBranches() ([]string, error) { return c.driver.(nativeXA).prepared() }
