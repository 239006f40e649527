package stomp

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

// subscriptionPrefix begins the name of a topic subscription's queue. It is
// RabbitMQ's, so that permissions and policies written for that broker apply.
const subscriptionPrefix = "stomp-subscription-"

var subscriptionNameHeaders = []string{"activemq.subscriptionName", "durable-subscription-name"}

// subscribeToTopic gives s a queue that is bound to its topic or exchange. The
// selector goes on the binding, so that what it refuses is never stored.
func (c *connection) subscribeToTopic(f *wire.Frame, s *subscription, spec core.ConsumerSpec) error {
	if spec.Browse {
		return refuse(codePrecondition, "a topic keeps no messages to browse: browse a queue, or drop the browser header")
	}
	o := options{frame: f}
	queue := c.topicQueue(&o, s)
	binding := core.BindingSpec{
		Source: s.destination.Exchange, Destination: queue.Name, Key: s.destination.BindingKey(),
		NoLocal: o.flag(false, "activemq.noLocal"),
	}
	if o.err != nil {
		return o.err
	}
	if spec.Selector != "" {
		binding.Args = binding.Args.Append("x-selector", props.String(spec.Selector))
		spec.Selector = ""
	}
	if err := c.declareBound(queue, binding, o.text("x-queue-name") != ""); err != nil {
		return err
	}
	s.durable = queue.Durable && !queue.AutoDelete
	return c.consume(s, queue.Name, spec)
}

// declareBound makes sure that the queue exists, and binds it. The binding replaces
// the queue's others, unless keepOthers is set: a queue that the client has named
// may collect several topics. If the binding is refused, a new queue is deleted again.
func (c *connection) declareBound(queue core.QueueSpec, binding core.BindingSpec, keepOthers bool) error {
	existed := c.client.HasQueue(queue.Name)
	if _, err := c.client.EnsureQueue(queue); err != nil {
		return err
	}
	bind := c.client.BindOnly
	if keepOthers {
		bind = c.client.BindTopic
	}
	err := bind(binding)
	if err != nil && !existed {
		_, _ = c.client.DeleteQueue(queue.Name, true, true) // it stays if another client got to it
	}
	return err
}

func (c *connection) topicQueue(o *options, s *subscription) core.QueueSpec {
	spec := core.QueueSpec{
		Name:       o.text("x-queue-name"),
		Durable:    o.flag(false, "durable", "persistent"),
		AutoDelete: o.flag(true, "auto-delete"),
		Exclusive:  o.flag(false, "exclusive"),
		Args:       o.queueSettings(),
		Defaults:   topicDefaults,
	}
	switch named := c.namedSubscription(o); {
	case named != "":
		spec.Name, spec.Durable, spec.AutoDelete = cmp.Or(spec.Name, named), true, false
	case spec.Name != "":
	case spec.Durable && !spec.AutoDelete:
		spec.Name = keyedSubscription(s.destination, s.id)
	default:
		spec.Name = subscriptionPrefix + rand.Text()
		spec.Durable, spec.AutoDelete, spec.Exclusive = false, true, true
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
	clientID := cmp.Or(c.clientID, o.text("client-id"))
	if clientID == "" {
		o.fail(refuse(codePrecondition, "the durable subscription %.80q belongs to no client: add the header client-id to CONNECT", name))
	}
	return subscriptionQueue("name", clientID, name)
}

// keyedSubscription gives the queue of a durable subscription in RabbitMQ's dialect.
func keyedSubscription(d jms.Destination, id string) string {
	return subscriptionQueue("id", d.Exchange, d.BindingKey(), id)
}

// subscriptionQueue derives a queue's name from a key. Stored subscriptions are
// found by it, so the derivation must never change.
func subscriptionQueue(key ...string) string {
	var text []byte
	for _, part := range key {
		text = fmt.Appendf(text, "%d:%s", len(part), part)
	}
	sum := sha256.Sum256(text)
	return subscriptionPrefix + base64.RawURLEncoding.EncodeToString(sum[:16])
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
	_, err := c.client.DeleteQueue(queue, false, false)
	return err
}
