package core

// Reply is an answer to a client, of a type that its adapter defines. It is encoded
// by the connection's writer, so it can carry what only that knows, such as how many
// deliveries have gone before it.
type Reply interface {
	// Write encodes it into the connection's Wire. An error ends the connection.
	Write() error
	// Size is about the bytes that it holds, which count while it is unread.
	Size() int
}

// Reply has r written once all the client's earlier work is durable and visible,
// and after its earlier replies.
func (c *Client) Reply(r Reply) {
	u := c.work()
	u.replies, u.replyBytes = append(u.replies, r), u.replyBytes+r.Size()
}

// ReplyNow has r written without waiting for anything. Any goroutine may call it.
func (c *Client) ReplyNow(r Reply) { c.outbox.send(r.Size(), r) }

// Sync returns once all the client's work is on disk, even the acks that would not
// ask for that by themselves.
func (c *Client) Sync() error {
	c.work().answered = true
	return c.Wait()
}
