package bridge

import "github.com/cairnmq/cairn/core/props"

// keepsInMigration says whether a header that an ordinary bridge renames keeps
// its name, because core.Client.Migrate takes away its effect.
func (c *converter) keepsInMigration(name []byte, value props.Value) bool {
	return c.spec.Migration && string(name) == "CC" && value.Type() == props.TypeArray
}

// migratePath leaves a message's path as it is: a migration is made once, and
// must not make a later bridge, or a move back, look like a loop.
func (c *converter) migratePath(path []byte) error {
	if c.from.token == c.to.token {
		return failf("the source is this broker's own queue: give the URL of the broker to move from")
	}
	if len(path) > 0 {
		c.appendHeader(pathHeader, string(path))
	}
	return nil
}

// Pauser is a Source that can be asked for no more messages. Pause may be called
// during an Ack, and returns once all that were delivered are in the Inbox.
type Pauser interface{ Pause() error }

// gatherTheRest lets a migration that is being stopped forward what it has been
// given. The old broker would count a return as a failed delivery, and may drop the
// message for that.
func (p *pipeline) gatherTheRest(size int) (messages []Message, ok bool) {
	source, pauses := p.source.Source.(Pauser)
	if !pauses || !p.spec.Migration || p.source.ctx.Err() != nil || p.target.ctx.Err() != nil {
		return nil, false
	}
	if !p.paused && source.Pause() != nil {
		return nil, false
	}
	p.paused, messages = true, p.source.inbox.take(size)
	return messages, len(messages) > 0
}
