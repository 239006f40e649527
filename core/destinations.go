package core

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/core/topology"
	"github.com/cairnmq/cairn/persist"
)

// JMS's destinations are made of queues and bindings. A queue is made at its first
// use. A subscription to a topic is a queue that is bound to it.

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

// SubscriptionSpec describes a subscription to a topic, or to any other exchange.
type SubscriptionSpec struct {
	// Queue is created unless it exists. Without a name it gets one made up, and ends
	// with its consumer.
	Queue         QueueSpec
	Name          SubscriptionName // of a durable one
	Exchange, Key string
	MoreKeys      []string // further topics of the exchange; a message that matches several comes once
	// Selector goes on the binding, so that what it refuses is never stored.
	Selector string
	// NoLocal leaves out what this connection publishes. On a named subscription that
	// is to StartAfresh, it leaves out what any publishes under this one's client id.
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
	wanted := c.bindingsOf(&spec, q.Name)
	if spec.OnChange == StartAfresh && c.HasQueue(q.Name) {
		if err := c.deleteIfChanged(wanted, spec.Selector); err != nil {
			return "", err
		}
	}
	existed := c.HasQueue(q.Name)
	if _, err := c.EnsureQueue(q); err != nil {
		return "", err
	}
	for i := 0; i < len(wanted) && err == nil; i++ {
		err = c.bind(wanted[i], func(b, other *binding) bool {
			return b.SameTopic(other) || spec.OnChange != AddTopic && !slices.ContainsFunc(wanted, other.Is)
		})
	}
	if err == nil {
		c.vhost.nameSubscription(q.Name, spec.Name)
	} else if !existed {
		_, _ = c.DeleteQueue(q.Name, true, true) // it stays if another client got to it
	}
	return q.Name, err
}

func (c *Client) bindingsOf(spec *SubscriptionSpec, queueName string) (bindings []BindingSpec) {
	b := BindingSpec{Source: spec.Exchange, Destination: queueName, NoLocal: spec.NoLocal}
	if spec.Selector != "" {
		b.Args = b.Args.Append(selector.Argument, props.String(spec.Selector))
	}
	if spec.NoLocal && spec.OnChange == StartAfresh && spec.Queue.Name != "" && c.publisher.ClientID != 0 {
		b.Args = b.Args.Append(topology.ArgNoLocal, props.String(c.clientID))
	}
	for _, b.Key = range append([]string{spec.Key}, spec.MoreKeys...) {
		bindings = append(bindings, b)
	}
	return bindings
}

// deleteIfChanged deletes a subscription's queue unless it has just the wanted bindings.
// What would refuse one of those is checked first, so that a mistake loses nothing.
func (c *Client) deleteIfChanged(wanted []BindingSpec, selectorText string) error {
	if _, err := selector.CompileOptional(selectorText, c.broker.limits.Load().forSelectors()); err != nil {
		return err
	}
	changed := false
	for _, spec := range wanted {
		err := c.editBinding(spec, true, func(_ *persist.Batch, b *binding, missing error) error {
			if missing != nil {
				return missing
			}
			q, _ := b.To()
			changed = changed || b.Existing() == nil
			for other := range c.vhost.graph.BindingsTo(q) {
				changed = changed || !slices.ContainsFunc(wanted, other.Is)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if !changed {
		return nil
	}
	return c.DeleteSubscription(wanted[0].Destination, true)
}

// Subscription describes the subscription that has a queue, by its topics, selector and
// NoLocal. That takes the permission to read the queue, or to delete it.
func (c *Client) Subscription(queueName string) (spec SubscriptionSpec, err error) {
	needs := auth.Read
	if c.access.Probe(needs, "queue", queueName) != nil {
		needs = auth.Configure
	}
	q, err := c.useQueue(queueName, needs)
	if err != nil {
		return spec, err
	}
	c.vhost.mu.RLock()
	defer c.vhost.mu.RUnlock()
	var keys []string
	for b := range c.vhost.graph.BindingsTo(q) {
		found := b.Spec()
		spec.Exchange, spec.NoLocal, keys = found.Source, b.Skips != 0, append(keys, found.Key)
		spec.Selector, _ = selector.FromArguments(found.Args) // it was checked when it was bound
	}
	if spec.Queue = q.def.QueueSpec; len(keys) > 0 {
		slices.Sort(keys)
		spec.Key, spec.MoreKeys = keys[0], keys[1:]
	}
	return spec, nil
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

// SharedSubscription gives the queue of a subscription that is shared and not durable.
// JMS keeps the names of those apart from the names of durable ones.
func SharedSubscription(clientID, name string) string {
	return subscriptionQueue("shared", clientID, name)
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
