package stomp

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

// temporary is a /temp-queue/ or a /temp-topic/. Both are an exclusive queue,
// which keeps them private and gives responders on any protocol a plain reply
// address.
//
// The queue is read by the client's own consumers, or else by the relay: an
// auto-ack consumer that writes each message to every listener. The listeners
// are a temporary topic's subscriptions, or while the client has made none, the
// one that reply-to implies.
type temporary struct {
	name    string // the client's
	queue   string
	address []byte // what responders see in reply-to

	consumers int // the client's own
	relay     *core.Consumer
	implied   *sink
	listeners atomic.Pointer[[]*sink] // replaced whole: the writer goroutine reads it
}

// temporary gives the temporary destination d, creating it at its first use.
func (c *connection) temporary(d jms.Destination) (*temporary, error) {
	if t := c.temporaries[d.Key]; t != nil {
		return t, nil
	}
	made, err := c.client.CreateTemporary(core.Temporary{})
	if err != nil {
		return nil, err
	}
	queue := made.Name()
	t := &temporary{name: d.Key, queue: queue, address: []byte(jms.ReplyAddress(queue)), implied: c.newSink(d.Key, true)}
	t.implied.receiver = jms.Receiver{Queue: t.queue, Destination: []byte(d.Key)}
	t.listeners.Store(new([]*sink))
	if c.temporaries == nil {
		c.temporaries = map[string]*temporary{}
	}
	c.temporaries[d.Key] = t
	return t, nil
}

// replyAddress gives the reply-to that responders see. For a temporary
// destination it also makes sure that something reads the replies.
func (c *connection) replyAddress(replyTo []byte) ([]byte, error) {
	text := wire.TrimSpace(replyTo)
	if !bytes.HasPrefix(text, []byte("/temp-queue/")) && !bytes.HasPrefix(text, []byte("/temp-topic/")) {
		return replyTo, nil
	}
	t := c.temporaries[string(text)]
	if t == nil {
		d, err := jms.ParseDestination(string(text))
		if err != nil {
			return nil, err
		}
		if t, err = c.temporary(d); err != nil {
			return nil, err
		}
	}
	if t.consumers > 0 || t.relay != nil {
		return t.address, nil
	}
	err := c.addRelay(t)
	c.startConsumer()
	return t.address, err
}

func (c *connection) addRelay(t *temporary) (err error) {
	t.relay, err = c.session.Subscribe(core.ConsumerSpec{Queue: t.queue, Name: t.name, Ack: core.AckAuto, Sink: t})
	c.starting = t.relay
	return err
}

func (t *temporary) stopRelay() {
	if t.relay != nil {
		t.relay.Leave()
		t.relay = nil
	}
}

func (c *connection) subscribeToTemporary(s *subscription, spec core.ConsumerSpec) error {
	t, err := c.temporary(s.destination)
	if err != nil {
		return err
	}
	listeners := *t.listeners.Load()
	if s.destination.Kind == jms.TempTopic {
		plain := spec.Ack == core.AckAuto && spec.Selector == "" && !spec.Browse
		if t.consumers > 0 || !plain && len(listeners) > 0 {
			return refuse(codePrecondition, "%s has a subscription already: several can share a temporary topic only if all have ack:auto and no selector", t.name)
		}
		if plain {
			return c.listen(t, s)
		}
	}
	t.stopRelay()
	t.consumers++
	return c.consume(s, t.queue, spec)
}

func (c *connection) listen(t *temporary, s *subscription) error {
	s.sink.receiver.Queue = t.queue
	t.listeners.Store(new(append(slices.Clone(*t.listeners.Load()), s.sink)))
	if t.relay != nil {
		return nil
	}
	return c.addRelay(t)
}

// leave forgets a subscription. After the last one, replies wait in the queue
// for the next SUBSCRIBE or reply-to.
func (t *temporary) leave(s *subscription) {
	if s.consumer != nil {
		t.consumers--
		return
	}
	rest := slices.DeleteFunc(slices.Clone(*t.listeners.Load()), func(k *sink) bool { return k == s.sink })
	if len(rest) == 0 {
		t.stopRelay()
	}
	t.listeners.Store(&rest)
}

// Deliver is the relay's.
func (t *temporary) Deliver(d *core.Delivery) error {
	listeners := *t.listeners.Load()
	if len(listeners) == 0 {
		return t.implied.Deliver(d)
	}
	for _, k := range listeners {
		if err := k.Deliver(d); err != nil {
			return err
		}
	}
	return nil
}

// End is the relay's.
func (t *temporary) End(why core.EndReason) error { return t.implied.End(why) }
