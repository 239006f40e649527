package v10

import (
	"slices"
	"strings"

	"github.com/cairnmq/cairn/amqp/v10/address"
	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/jms"
)

// capVolatileQueue, on a dynamic source, asks for RabbitMQ's direct reply-to.
const capVolatileQueue = "rabbitmq:volatile-queue"

var outcomes = []string{wire.Accepted.String(), wire.Rejected.String(), wire.Released.String(), wire.Modified.String()}

// open subscribes to a source, and gives it as the broker has it.
func (l *outbound) open(source wire.Source) (*wire.Source, error) {
	c, kind := l.session.c, address.KindOf(source.Capabilities)
	f, err := readFilters(source.Filter)
	if err != nil {
		return nil, err
	}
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
func (l *outbound) openQueue(d *jms.Destination, source *wire.Source, f filters) error {
	if err := jms.Ensure(l.session.c.client, d); err != nil {
		return err
	}
	l.spec.Queue, l.spec.Selector, l.spec.Browse = d.Key, f.selector, source.DistributionMode == wire.DistributeCopy
	l.spec.BrowseUnsettled = l.out.dialect == content.JMS // what a consumer has only prefetched is still in a JMS queue
	if !l.spec.Browse {
		source.DistributionMode = wire.DistributeMove
	}
	if f.noLocal {
		f.noLocal = false
		source.Filter = f.encode()
	}
	return l.subscribe()
}

// filters are those of a source.
type filters struct {
	selector string
	noLocal  bool
}

// readFilters knows a filter by its descriptor. Its key is the client's to choose.
func readFilters(set wire.Value) (f filters, err error) {
	var selectors []string
	for key, filter := range set.Entries() {
		switch kind, value := filter.Descriptor(); {
		case filter.IsNull():
		case kind == wire.DescNoLocalFilter:
			f.noLocal = true
		case kind != wire.DescSelectorFilter:
			return f, refuse(wire.NotImplemented, "the filter %.80q cannot be applied: the broker has %s and %s",
				key.Text(), wire.DescSelectorFilter, wire.DescNoLocalFilter)
		case value.Type() != wire.TypeString:
			return f, refuse(wire.InvalidField, "the selector %.80q is a %s, and must be a string", key.Text(), value.Type())
		case strings.TrimSpace(value.Text()) != "":
			selectors = append(selectors, value.Text())
		}
	}
	if f.selector = strings.Join(selectors, ") AND ("); len(selectors) > 1 {
		f.selector = "(" + f.selector + ")"
	}
	return f, nil
}

func (f filters) encode() wire.Value {
	var set wire.Builder
	if f.selector != "" {
		set.Add(wire.Symbol("jms-selector"), wire.Described(wire.DescSelectorFilter, wire.String(f.selector)))
	}
	if f.noLocal {
		set.Add(wire.Symbol("no-local"), wire.Described(wire.DescNoLocalFilter, wire.List()))
	}
	if set.Empty() {
		return nil
	}
	return set.Map()
}
