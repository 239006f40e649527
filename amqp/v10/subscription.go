package v10

import (
	"slices"
	"strings"

	"github.com/cairnmq/cairn/amqp/v10/address"
	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/filter"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/protocol/jms"
)

// The capabilities of a subscription's source. A global one belongs to no client id.
const (
	capShared = "shared"
	capGlobal = "global"
)

// openTopics subscribes to topics of one exchange.
func (l *outbound) openTopics(topics []jms.Destination, source *wire.Source, f filter.Set) (err error) {
	spec := core.SubscriptionSpec{
		Exchange: topics[0].Exchange, Key: topics[0].BindingKey(), Selector: f.Selector, NoLocal: f.NoLocal, OnChange: core.StartAfresh,
	}
	for _, topic := range topics[1:] {
		spec.MoreKeys = append(spec.MoreKeys, topic.BindingKey())
	}
	client, shared := l.session.c.client, slices.Contains(source.Capabilities, capShared)
	owner, name := client.ClientID(), l.spec.Name
	if slices.Contains(source.Capabilities, capGlobal) {
		owner, name = "", subscriptionName(name)
	} else if shared {
		name = subscriptionName(name)
	}
	switch {
	case shared && f.NoLocal:
		return refuse(wire.InvalidField, "a shared subscription has no one connection, and so cannot be no-local")
	case source.Durable != wire.DurableNone:
		l.durable, l.spec.Exclusive = core.NamedSubscription(owner, name), !shared
		spec.Queue, source.ExpiryPolicy = core.QueueSpec{Name: l.durable, Durable: true}, wire.ExpireNever
		spec.Name = core.SubscriptionName{ClientID: owner, Name: name}
	case shared:
		spec.Queue = core.QueueSpec{Name: core.SharedSubscription(owner, name), AutoDelete: true}
	}
	for {
		isNew := !client.HasQueue(spec.Queue.Name)
		if l.spec.Queue, err = client.EnsureSubscription(spec); err != nil {
			return err
		}
		if isNew {
			l.newQueue = l.spec.Queue
		}
		// A shared subscription may have gone this very moment, with its last other link.
		if err = l.subscribe(); fault.KindOf(err) != fault.NotFound {
			return err
		}
	}
}

// lookUp gives the source of the durable subscription that a link without one names. The
// link consumes only once it is given credit, so that unsubscribing disturbs nobody.
func (l *outbound) lookUp(a *wire.Attach) (*wire.Source, error) {
	client, name := l.session.c.client, subscriptionName(a.Name)
	source := &wire.Source{
		Terminus:         wire.Terminus{Durable: wire.DurableUnsettledState, ExpiryPolicy: wire.ExpireNever, Capabilities: []string{address.Topic.Capability()}},
		DistributionMode: wire.DistributeCopy, DefaultOutcome: wire.State{Kind: wire.Released}, Outcomes: outcomes,
	}
	l.durable = core.NamedSubscription(client.ClientID(), a.Name)
	switch {
	case slices.Contains(a.DesiredCapabilities, capGlobal), strings.HasPrefix(a.Name[len(name):], "|global") && !client.HasQueue(l.durable):
		l.durable, source.Capabilities = core.NamedSubscription("", name), append(source.Capabilities, capShared, capGlobal)
	case !client.HasQueue(l.durable):
		l.durable = core.NamedSubscription(client.ClientID(), name)
	default:
		l.spec.Exclusive = !slices.Contains(a.DesiredCapabilities, capShared)
	}
	spec, err := client.Subscription(l.durable)
	if fault.KindOf(err) == fault.NotFound {
		err = refuse(wire.NotFound, "the link has no source, and this client has no durable subscription named %.300q", name)
	}
	source.Address, _ = address.ForJMS(jms.Destination{Exchange: spec.Exchange, Key: spec.Key})
	source.Filter = filter.Set{Selector: spec.Selector, NoLocal: spec.NoLocal}.Encode()
	l.lookedUp, l.spec.Queue, l.out.dialect = true, l.durable, content.JMS
	return source, err
}
