package core

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
)

// JMS's destinations are made of queues and bindings. A queue is made at its first
// use. A subscription to a topic is a queue that is bound to it. A temporary
// destination is an exclusive queue.

// subscriptionPrefix begins the name of a subscription's queue, whatever the
// protocol. It is RabbitMQ's, so that permissions and policies written for that apply.
const subscriptionPrefix = "stomp-subscription-"

// The settings that a destination implies. Any argument, policy or configured
// setting beats them.
var (
	destinationDefaults = props.Table(nil).With("x-jms-priorities", props.Bool(true))
	// One full subscription neither loses what it has nor stops the topic's publishers.
	subscriptionDefaults = destinationDefaults.With("x-overflow", props.String("reject-publish")).
				With("x-reject-on-discard", props.Bool(false))
)

// EnsureDestination is EnsureQueue for a JMS queue.
func (c *Client) EnsureDestination(spec QueueSpec) error {
	spec.Defaults = destinationDefaults
	_, err := c.EnsureQueue(spec)
	return err
}

// DeclareTemporary creates a queue that anyone may send to, that only this client
// consumes, and that ends with it. It gives the name, which it makes up if that is "".
func (c *Client) DeclareTemporary(name string) (string, error) {
	if limit := c.broker.limits.MaxConsumers; len(c.temporaries) >= limit {
		maps.DeleteFunc(c.temporaries, func(q *queueHost, _ struct{}) bool { return q.deleted.Load() })
		if len(c.temporaries) >= limit {
			return "", fault.New(fault.Limit,
				"this connection has the limit of %d temporary destinations: reuse one, and tell replies apart by correlation-id", limit)
		}
	}
	q, err := c.declareQueue(QueueSpec{Name: name, Exclusive: true, Defaults: destinationDefaults}, true)
	if err != nil {
		return "", err
	}
	if c.temporaries == nil {
		c.temporaries = map[*queueHost]struct{}{}
	}
	c.temporaries[q] = struct{}{}
	return q.name, nil
}

// SubscriptionSpec describes a subscription to a topic, or to any other exchange.
type SubscriptionSpec struct {
	// Queue is created unless it exists. Without a name it gets one made up, and ends
	// with its consumer.
	Queue         QueueSpec
	Exchange, Key string
	// Selector goes on the binding, so that what it refuses is never stored.
	Selector string
	NoLocal  bool
	OnChange SubscriptionChange
	// LikeQueue gives its queue the defaults of a JMS queue, not of a subscription.
	LikeQueue bool
}

// SubscriptionChange is what becomes of a subscription that is resumed with another
// topic or selector.
type SubscriptionChange uint8

// The choices.
const (
	ReplaceTopic SubscriptionChange = iota // it keeps its messages, and gets only the new topic's from now on
	AddTopic                               // it keeps its other topics too
	StartAfresh                            // it loses its messages, as JMS has it; refused while it is in use
)

// EnsureSubscription creates a subscription or resumes it, and gives the queue to
// consume. To resume one unchanged needs no permission to write to that queue.
func (c *Client) EnsureSubscription(spec SubscriptionSpec) (queueName string, err error) {
	q := spec.Queue
	if q.Name == "" {
		q.Name, q.Durable, q.AutoDelete, q.Exclusive = subscriptionPrefix+rand.Text(), false, true, true
	}
	if q.Defaults = subscriptionDefaults; spec.LikeQueue {
		q.Defaults = destinationDefaults
	}
	wanted := BindingSpec{Source: spec.Exchange, Destination: q.Name, Key: spec.Key, NoLocal: spec.NoLocal}
	if spec.Selector != "" {
		wanted.Args = wanted.Args.Append(selector.Argument, props.String(spec.Selector))
	}
	if spec.OnChange == StartAfresh && c.HasQueue(q.Name) {
		if err := c.deleteIfChanged(wanted, spec.Selector); err != nil {
			return "", err
		}
	}
	existed := c.HasQueue(q.Name)
	if _, err := c.EnsureQueue(q); err != nil {
		return "", err
	}
	err = c.bind(wanted, func(b, other *binding) bool { return spec.OnChange != AddTopic || b.SameTopic(other) })
	if err != nil && !existed {
		_, _ = c.DeleteQueue(q.Name, true, true) // it stays if another client got to it
	}
	return q.Name, err
}

// deleteIfChanged deletes a subscription's queue unless it has the wanted binding.
// What would refuse that binding is checked first, so that a mistake loses nothing.
func (c *Client) deleteIfChanged(wanted BindingSpec, selectorText string) error {
	if _, err := selector.CompileOptional(selectorText, c.broker.limits.forSelectors()); err != nil {
		return err
	}
	changed := false
	err := c.editBinding(wanted, true, func(_ *persist.Batch, b *binding, missing error) error {
		changed = missing == nil && b.Existing() == nil
		return missing
	})
	if err != nil || !changed {
		return err
	}
	return c.DeleteSubscription(wanted.Destination, true)
}

// DeleteSubscription deletes a durable subscription, given its queue.
func (c *Client) DeleteSubscription(queueName string, ifUnused bool) error {
	if _, err := c.useQueue(queueName, auth.Configure); err != nil {
		return err
	}
	_, err := c.DeleteQueue(queueName, ifUnused, false)
	return err
}

// NamedSubscription gives the queue of the durable subscription that has a name
// under a client id, as in JMS.
func NamedSubscription(clientID, name string) string {
	return subscriptionQueue("name", clientID, name)
}

// KeyedSubscription gives the queue of the durable subscription that has an id under
// a topic, as in RabbitMQ's STOMP.
func KeyedSubscription(exchange, key, id string) string {
	return subscriptionQueue("id", exchange, key, id)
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
