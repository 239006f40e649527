package v10

import (
	"slices"

	"github.com/cairnmq/cairn/amqp/v10/address"
	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/filter"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/jms"
)

// capVolatileQueue, on a dynamic source, asks for RabbitMQ's direct reply-to.
const capVolatileQueue = "rabbitmq:volatile-queue"

var outcomes = []string{wire.Accepted.String(), wire.Rejected.String(), wire.Released.String(), wire.Modified.String()}

// open subscribes to a source, and gives it as the broker has it.
func (l *outbound) open(source wire.Source, linkProperties wire.Value) (*wire.Source, error) {
	c, kind := l.session.c, address.KindOf(source.Capabilities)
	if outcome, _, ok := outcomeOf(&source.DefaultOutcome); ok {
		l.defaultOutcome, l.spec.LeavingFails = outcome, outcome == core.Failed
	} else {
		source.DefaultOutcome = wire.State{Kind: wire.Released}
	}
	source.Outcomes = outcomes
	if source.Dynamic {
		if err := l.createSource(&source.Terminus); err != nil {
			return nil, err
		}
	}
	a, err := c.resolve(source.Address, kind)
	switch {
	case err != nil:
		return nil, err
	case kind != address.Unspecified:
		l.out.dialect = content.JMS
	case a.RabbitMQ:
		l.out.dialect = content.RabbitMQ
	}
	f, err := filter.Read(source.Filter, l.out.dialect)
	if err != nil {
		return nil, err
	}
	l.spec.Stream = f.Stream
	if name := linkProperties.Get(core.StreamConsumer); !name.IsNull() {
		if err := filter.SetStreamOption(&l.spec.Stream, core.StreamConsumer, name); err != nil {
			return nil, refuse(wire.InvalidField, "the link property %s is invalid: %v", core.StreamConsumer, err)
		}
	}
	switch first := &a.To[0]; {
	case slices.ContainsFunc(a.To, func(d jms.Destination) bool { return d.Exchange != first.Exchange }), first.Exchange == "" && len(a.To) > 1:
		err = refuse(wire.NotImplemented, "a source is one queue, or topics of one exchange: attach a link for each part of %q", source.Address)
	case first.Exchange == "":
		err = l.openQueue(first, &source, f)
	case a.RabbitMQ && kind == address.Unspecified:
		err = refuse(wire.InvalidField, "%q is no source: bind a queue and use /queues/NAME, or subscribe to /exchange/NAME/KEY", source.Address)
	default:
		err = l.openTopics(a.To, &source, f)
	}
	return &source, err
}

func (l *outbound) createSource(terminus *wire.Terminus) (err error) {
	c := l.session.c
	if !slices.Contains(terminus.Capabilities, capVolatileQueue) {
		l.created, err = c.createDynamic(terminus)
		return err
	}
	l.newQueue, err = c.client.DeclareReplyQueue()
	terminus.Address = address.ForRabbitMQ(jms.Destination{Key: l.newQueue})
	return err
}

// openQueue takes no-local off the source: JMS passes it on for a queue, where it means nothing.
func (l *outbound) openQueue(d *jms.Destination, source *wire.Source, f filter.Set) error {
	client := l.session.c.client
	if l.spec.Wildcard = jms.IsWildcard(client, *d, l.out.dialect == content.JMS); !l.spec.Wildcard {
		if err := jms.Ensure(client, d); err != nil {
			return err
		}
	}
	l.spec.Queue, l.spec.Selector, l.spec.Browse = d.Key, f.Selector, source.DistributionMode == wire.DistributeCopy
	l.spec.BrowseUnsettled = l.out.dialect == content.JMS // what a consumer has only prefetched is still in a JMS queue
	if !l.spec.Browse {
		source.DistributionMode = wire.DistributeMove
	}
	if f.NoLocal {
		source.Filter = filter.WithoutNoLocal(source.Filter)
	}
	return l.subscribe()
}
