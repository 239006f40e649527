package v091

import (
	"math"
	"strings"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

func (ch *channel) handleExchange(m wire.Method) error {
	client := ch.c.client
	switch m := m.(type) {
	case *wire.ExchangeDeclare:
		return ch.answer(ch.declareExchange(m), m.NoWait, &wire.ExchangeDeclareOk{})
	case *wire.ExchangeDelete:
		return ch.answer(client.DeleteExchange(oneLine(m.Exchange), m.IfUnused), m.NoWait, &wire.ExchangeDeleteOk{})
	case *wire.ExchangeBind:
		spec := core.BindingSpec{Source: m.Source, Destination: m.Destination, ToExchange: true, Key: m.RoutingKey, Args: m.Arguments}
		return ch.answer(ch.changeBinding(client.Bind, spec), m.NoWait, &wire.ExchangeBindOk{})
	case *wire.ExchangeUnbind:
		spec := core.BindingSpec{Source: m.Source, Destination: m.Destination, ToExchange: true, Key: m.RoutingKey, Args: m.Arguments}
		return ch.answer(ch.changeBinding(client.Unbind, spec), m.NoWait, &wire.ExchangeUnbindOk{})
	}
	return errUnexpected(m)
}

func (ch *channel) declareExchange(m *wire.ExchangeDeclare) error {
	name := oneLine(m.Exchange)
	if m.Passive {
		return ch.c.client.InspectExchange(name)
	}
	if err := ch.checkArguments(m.Arguments); err != nil {
		return err
	}
	return ch.c.client.DeclareExchange(core.ExchangeSpec{
		Name: name, Type: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Args: m.Arguments,
	})
}

func (ch *channel) handleQueue(m wire.Method) error {
	client := ch.c.client
	switch m := m.(type) {
	case *wire.QueueDeclare:
		status, err := ch.declareQueue(m)
		return ch.answer(err, m.NoWait, &wire.QueueDeclareOk{
			Queue: status.Name, MessageCount: count(status.Ready), ConsumerCount: count(int64(status.Consumers)),
		})
	case *wire.QueueBind:
		spec := core.BindingSpec{Source: m.Exchange, Destination: m.Queue, Key: m.RoutingKey, Args: m.Arguments}
		return ch.answer(ch.changeBinding(client.Bind, spec), m.NoWait, &wire.QueueBindOk{})
	case *wire.QueueUnbind:
		spec := core.BindingSpec{Source: m.Exchange, Destination: m.Queue, Key: m.RoutingKey, Args: m.Arguments}
		return ch.answer(ch.changeBinding(client.Unbind, spec), false, &wire.QueueUnbindOk{})
	case *wire.QueuePurge:
		name, err := ch.queueName(m.Queue)
		if err != nil {
			return err
		}
		n, err := client.PurgeQueue(name)
		return ch.answer(err, m.NoWait, &wire.QueuePurgeOk{MessageCount: count(n)})
	case *wire.QueueDelete:
		name, err := ch.queueName(m.Queue)
		if err != nil {
			return err
		}
		return ch.deleteQueue(name, m)
	}
	return errUnexpected(m)
}

func (ch *channel) declareQueue(m *wire.QueueDeclare) (status core.QueueStatus, err error) {
	name := oneLine(m.Queue)
	switch {
	case strings.HasPrefix(name, directReplyTo):
		return ch.inspectReplyQueue(name)
	case m.Passive:
		status, err = ch.c.client.InspectQueue(name)
	default:
		if err := ch.checkArguments(m.Arguments); err != nil {
			return status, err
		}
		status, err = ch.c.client.DeclareQueue(core.QueueSpec{
			Name: name, Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Args: m.Arguments,
		})
	}
	ch.lastQueue = status.Name
	return status, err
}

// changeBinding applies change, which binds or unbinds, to spec as the client
// spelt it. With no queue and no key, both are the last queue declared.
func (ch *channel) changeBinding(change func(core.BindingSpec) error, spec core.BindingSpec) (err error) {
	if err := ch.checkArguments(spec.Args); err != nil {
		return err
	}
	spec.Source, spec.Destination = oneLine(spec.Source), oneLine(spec.Destination)
	if !spec.ToExchange && spec.Destination == "" {
		if spec.Destination, err = ch.queueName(""); err != nil {
			return err
		}
		if spec.Key == "" {
			spec.Key = spec.Destination
		}
	}
	return change(spec)
}

// queueName resolves the empty name to the last queue declared on the channel.
func (ch *channel) queueName(name string) (string, error) {
	if name != "" {
		return oneLine(name), nil
	}
	if ch.lastQueue == "" {
		return "", raise(wire.NotFound, "no previously declared queue")
	}
	return ch.lastQueue, nil
}

// checkArguments refuses a table that is broken or nested past the limit.
func (ch *channel) checkArguments(args props.Table) error {
	refusal := args.Validate(ch.c.limits.MaxNesting)
	if refusal == nil {
		return nil
	}
	if err := args.Validate(props.MaxDepth); err != nil {
		return raise(wire.FrameError, "malformed arguments: %v", err)
	}
	return raise(wire.PreconditionFailed, "invalid arguments: %v", refusal)
}

var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

// oneLine drops CR and LF from a name, as RabbitMQ does.
func oneLine(name string) string { return lineBreaks.Replace(name) }

// count fits n into a 32-bit field.
func count(n int64) uint32 { return uint32(min(max(n, 0), math.MaxUint32)) }
