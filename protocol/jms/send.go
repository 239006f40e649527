package jms

import (
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
)

// MaxComposite is the most destinations that one send or one consumer may name.
const MaxComposite = 256

// NamedQueue gives the destination that a JMS client means by a queue's name. A name
// such as /exchange/x/k is what it is in STOMP, unless a queue has that very name, so that
// any reply-to can be answered. One that the broker gives, such as a temporary queue's,
// is not created.
func NamedQueue(client *core.Client, name string) Destination {
	p := core.Publishing{RoutingKey: name}
	switch RouteReply(client, &p); {
	case p.Exchange != "":
		return Destination{Kind: Exchange, Exchange: p.Exchange, Key: p.RoutingKey}
	case strings.HasPrefix(name, "amq."), strings.HasPrefix(name, replyQueuePrefix), strings.HasPrefix(name, prefixes[ExistingQueue]):
		return Destination{Kind: ExistingQueue, Key: p.RoutingKey}
	}
	return Destination{Kind: Queue, Key: p.RoutingKey}
}

// OfTemporary gives where a message for a temporary destination goes.
func OfTemporary(t core.Temporary) Destination {
	if t.Topic {
		return Destination{Kind: Exchange, Exchange: t.Name()}
	}
	return Destination{Kind: ExistingQueue, Key: t.Name()}
}

// ReplyTo gives the reply-to of a message.View that leads to d.
func (d Destination) ReplyTo() []byte {
	if _, _, known := cutPrefix(d.Key); d.Exchange == "" && !known {
		return []byte(d.Key)
	}
	return (&core.Message{Exchange: d.Exchange, RoutingKey: d.Key}).AppendDestination(nil)
}

// ParseReplyTo reads the reply-to of any protocol's message.View. What is no
// destination of STOMP's is the name of a queue.
func ParseReplyTo(replyTo []byte) Destination {
	if _, _, known := cutPrefix(replyTo); known {
		if d, err := ParseDestination(string(replyTo)); err == nil && !d.Kind.Temporary() {
			return d
		}
	}
	return Destination{Kind: ExistingQueue, Key: string(replyTo)}
}

// Ensure creates the queue of a Queue destination, unless it exists.
func Ensure(client *core.Client, d *Destination) error {
	if d.Kind != Queue || client.HasQueue(d.Key) {
		return nil
	}
	if d.Key == "" || strings.ContainsAny(d.Key, "\r\n") {
		return badDestination(d.Key, "a queue's name cannot be empty, or hold a line break")
	}
	return client.EnsureDestination(core.QueueSpec{Name: d.Key, Durable: true})
}

// IsWildcard says whether a consumer of d is to take from every queue that its name matches.
// If a queue has that very name, it is one of those for a client that speaks as ActiveMQ's do.
// Any other client means that queue alone, as it would on RabbitMQ.
func IsWildcard(client *core.Client, d Destination, asActiveMQ bool) bool {
	return d.Kind == Queue && core.HasWildcard(d.Key) && (asActiveMQ || !client.HasQueue(d.Key))
}

// Send publishes p as a JMS client does: to every destination or to none, in a transaction
// of its own if it has several and tx is nil. A queue is created at its first use, and
// one that cannot be is an error.
func Send(session *core.Session, p *core.Publishing, to []Destination, tx *core.Tx) (err error) {
	own := tx == nil && len(to) > 1
	if own {
		if tx, err = session.Begin(); err != nil {
			return err
		}
		defer tx.End()
	}
	for i := range to {
		if err := sendTo(session, p, &to[i], tx); err != nil {
			return err
		}
	}
	if own {
		_, err = tx.Commit()
	}
	return err
}

func sendTo(session *core.Session, p *core.Publishing, d *Destination, tx *core.Tx) error {
	client := session.Client()
	p.Exchange, p.RoutingKey = d.Exchange, d.Key
	if err := Ensure(client, d); err != nil {
		return err
	}
	routed, err := session.Publish(p, tx)
	if routed || err != nil || d.Exchange != "" {
		return err
	}
	if d.Kind == Queue { // it has been deleted this very moment
		return sendTo(session, p, d, tx)
	}
	return fault.New(fault.NotFound, "there is no queue %q: a temporary one ends with its connection", d.Key)
}
