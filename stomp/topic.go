package stomp

import (
	"cmp"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

var subscriptionNameHeaders = []string{"activemq.subscriptionName", "durable-subscription-name"}

// subscribeToTopic gives s a queue that is bound to its topic or exchange.
func (c *connection) subscribeToTopic(f *wire.Frame, s *subscription, spec core.ConsumerSpec) error {
	if spec.Browse {
		return refuse(codePrecondition, "a topic keeps no messages to browse: browse a queue, or drop the browser header")
	}
	o := options{frame: f}
	wanted := core.SubscriptionSpec{
		Queue: c.topicQueue(&o, s), Exchange: s.destination.Exchange, Key: s.destination.BindingKey(),
		Selector: spec.Selector, NoLocal: o.flag(false, "activemq.noLocal"),
	}
	if o.err != nil {
		return o.err
	}
	if wanted.Queue.Durable && !wanted.Queue.AutoDelete {
		wanted.Name = core.SubscriptionName{ClientID: c.owner(&o), Name: cmp.Or(o.text(subscriptionNameHeaders...), s.id)}
	}
	if o.text("x-queue-name") != "" {
		wanted.OnChange = core.AddTopic // a queue that the client has named may collect several
	}
	queue, err := c.client.EnsureSubscription(wanted)
	if err != nil {
		return err
	}
	s.durable, spec.Selector = wanted.Queue.Durable && !wanted.Queue.AutoDelete, ""
	return c.consume(s, queue, spec)
}

// topicQueue has no name for a subscription that ends with its SUBSCRIBE.
func (c *connection) topicQueue(o *options, s *subscription) core.QueueSpec {
	spec := core.QueueSpec{
		Name:       o.text("x-queue-name"),
		Durable:    o.flag(false, "durable", "persistent"),
		AutoDelete: o.flag(true, "auto-delete"),
		Exclusive:  o.flag(false, "exclusive"),
		Args:       o.queueSettings(),
	}
	if named := c.namedSubscription(o); named != "" {
		spec.Name, spec.Durable, spec.AutoDelete = cmp.Or(spec.Name, named), true, false
	} else if spec.Name == "" && spec.Durable && !spec.AutoDelete {
		spec.Name = keyedSubscription(s.destination, s.id)
	}
	return spec
}

// namedSubscription gives the queue of a durable subscription in ActiveMQ's
// dialect, or "" if the frame names none.
func (c *connection) namedSubscription(o *options) string {
	name := o.text(subscriptionNameHeaders...)
	if name == "" {
		return ""
	}
	clientID := c.owner(o)
	if clientID == "" {
		o.fail(refuse(codePrecondition, "the durable subscription %.80q belongs to no client: add the header client-id to CONNECT", name))
	}
	return core.NamedSubscription(clientID, name)
}

// owner gives the client id under which a subscription has its name, or "".
func (c *connection) owner(o *options) string {
	return cmp.Or(c.client.ClientID(), o.text("client-id"))
}

// keyedSubscription gives the queue of a durable subscription in RabbitMQ's dialect.
func keyedSubscription(d jms.Destination, id string) string {
	return core.KeyedSubscription(d.Exchange, d.BindingKey(), id)
}

// durableNamedBy gives the queue of the durable subscription that an
// UNSUBSCRIBE asks to delete, or "" for a plain one. The subscription that has
// the frame's id is s, if there is one.
func (c *connection) durableNamedBy(f *wire.Frame, s *subscription) (string, error) {
	o := options{frame: f}
	named := c.namedSubscription(&o)
	durable := o.flag(false, "durable", "persistent")
	switch {
	case o.err != nil || named == "" && !durable:
		return "", o.err
	case s != nil && !s.durable:
		return "", nil
	case named != "":
		return cmp.Or(o.text("x-queue-name"), named), nil
	case s != nil:
		return s.queue, nil
	case o.text("x-queue-name") != "":
		return o.text("x-queue-name"), nil
	}
	id, _, err := c.subscriptionID(f)
	if err != nil {
		return "", err
	}
	text, ok := f.Get("destination")
	if !ok {
		return "", refuse(codeNotFound, "this connection has no subscription %q: to delete a durable one, give its destination too", id)
	}
	d, err := jms.ParseDestination(string(text))
	return keyedSubscription(d, id), err
}

func (c *connection) deleteDurable(queue string) error {
	if !c.client.HasQueue(queue) {
		return refuse(codeNotFound, "no durable subscription has these headers: give those of the SUBSCRIBE that made it")
	}
	c.endSubscriptions(func(s *subscription) bool { return s.queue == queue })
	c.targets.expire()
	return c.client.DeleteSubscription(queue, false)
}
