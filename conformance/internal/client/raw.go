package client

import "cmp"

// rawDriver is one whose protocol has no connection type of its own here.
type rawDriver interface{ lastWords(raw []byte) error }

// LastWords writes bytes as they are, over OpenWire or AMQP 1.0, and gives the refusal
// that the broker closes the connection with.
func (c *Client) LastWords(raw string) error { return c.driver.(rawDriver).lastWords([]byte(raw)) }

func (o *openWireDriver) lastWords(raw []byte) error {
	return cmp.Or(writeWithin(o.conn.socket, o.conn.patience, raw), o.conn.responses.awaitClose(o.conn.patience))
}

func (a *amqp10Driver) lastWords(raw []byte) error {
	return cmp.Or(writeWithin(a.conn.socket, a.conn.patience, raw), a.conn.answers.awaitClose(a.conn.patience))
}
