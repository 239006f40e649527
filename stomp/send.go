package stomp

import (
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

// target is what a SEND's destination header means.
type target struct {
	text    string
	to      []jms.Destination
	control bool   // it is a control verb
	ready   uint64 // the cache's epoch in which its queues were last seen to exist
}

// targetCache spares a SEND the parsing of its destination, and all but the
// first SEND of a socket read the check that its queue exists.
type targetCache struct {
	last   *target
	byText map[string]*target
	epoch  uint64
}

// expire has the next SEND to each target check again that its queues exist.
func (t *targetCache) expire() { t.epoch++ }

// target gives the meaning of a destination header.
func (c *connection) target(text []byte) (*target, error) {
	t := &c.targets
	if t.last != nil && t.last.text == string(text) {
		return t.last, nil
	}
	found, ok := t.byText[string(text)]
	if !ok {
		var err error
		if found, err = c.parseTarget(string(text)); err != nil {
			return nil, err
		}
		if t.byText == nil || len(t.byText) == maxCachedTargets {
			t.byText = map[string]*target{}
		}
		if len(text) > maxIDLength {
			return found, nil
		}
		t.byText[found.text] = found
	}
	t.last = found
	return found, nil
}

func (c *connection) parseTarget(text string) (*target, error) {
	parts := jms.SplitDestinations(text)
	if len(parts) > jms.MaxComposite {
		return nil, refuse(codePrecondition, "the destination lists %d places: one SEND can go to at most %d", len(parts), jms.MaxComposite)
	}
	t := &target{text: text}
	for _, part := range parts {
		d, err := c.parseDestination(part, wire.Send)
		if err != nil {
			return nil, err
		}
		t.control = t.control || d.Exchange == core.ControlExchange
		if !slices.Contains(t.to, d) {
			t.to = append(t.to, d)
		}
	}
	if t.control && len(t.to) > 1 {
		return nil, refuse(codePrecondition, "a control verb cannot be part of a composite destination: send it by itself")
	}
	return t, nil
}

func (c *connection) send(f *wire.Frame) error {
	t, err := c.readyTarget(f)
	if err != nil {
		return err
	}
	tx, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	if err := c.buildMessage(f); err != nil {
		return err
	}
	if len(t.to) == 1 {
		err = c.publishOne(f, &t.to[0], tx)
	} else {
		err = c.publishAll(t.to, tx)
	}
	c.publishing.Props, c.publishing.Body = nil, nil
	return err
}

// readyTarget finds where a SEND goes, and creates the queues that are missing.
func (c *connection) readyTarget(f *wire.Frame) (*target, error) {
	text, ok := f.Get("destination")
	if !ok {
		return nil, missingHeader(f, "destination")
	}
	t, err := c.target(text)
	if err != nil || t.ready == c.targets.epoch {
		return t, err
	}
	for _, d := range t.to {
		switch {
		case d.Kind.Temporary():
			_, err = c.temporary(d)
		case d.Kind == jms.Queue && !c.client.HasQueue(d.Key):
			err = c.ensureQueue(f, d.Key)
		}
		if err != nil {
			return nil, err
		}
	}
	t.ready = c.targets.epoch
	return t, nil
}

// buildMessage fills c.publishing from all of f but the headers that concern
// only this frame.
func (c *connection) buildMessage(f *wire.Frame) error {
	replyTo := false
	for i := range f.Headers {
		name, value := f.Headers[i].Name, f.Headers[i].Value
		switch string(name) {
		case "destination", "receipt", "transaction":
			continue
		case "transformation":
			if err := checkTransformation(string(value)); err != nil {
				return err
			}
		case "reply-to":
			if replyTo {
				continue
			}
			replyTo = true
			var err error
			if value, err = c.replyAddress(value); err != nil {
				return err
			}
		}
		c.inbound.Add(name, value)
	}
	return c.inbound.Build(&c.publishing, f.Body)
}

func (c *connection) publish(d *jms.Destination, tx *core.Tx) (routed bool, err error) {
	p := &c.publishing
	p.Exchange, p.RoutingKey = d.Exchange, d.Key
	if d.Kind.Temporary() {
		p.RoutingKey = c.temporaries[d.Key].queue
	}
	if d.Exchange == core.ControlExchange {
		jms.AddressAnswer(p)
	}
	return c.session.Publish(p, tx)
}

func (c *connection) publishOne(f *wire.Frame, d *jms.Destination, tx *core.Tx) error {
	routed, err := c.publish(d, tx)
	if routed || err != nil || d.Kind != jms.Queue || tx != nil {
		return err
	}
	// The queue was deleted after readyTarget saw it.
	if err := c.ensureQueue(f, d.Key); err != nil {
		return err
	}
	_, err = c.publish(d, nil)
	return err
}

// publishAll sends to every destination or to none, in a transaction of its own
// if the client gave none.
func (c *connection) publishAll(to []jms.Destination, tx *core.Tx) (err error) {
	own := tx == nil
	if own {
		if tx, err = c.session.Begin(); err != nil {
			return err
		}
		defer tx.End()
	}
	for i := range to {
		if _, err := c.publish(&to[i], tx); err != nil {
			return err
		}
	}
	if own {
		_, err = tx.Commit()
	}
	return err
}
