package v091

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
)

// consumer is one basic.consume.
type consumer struct {
	*core.Consumer
	queue string
	noAck bool
	sink  *consumerSink
}

func (ch *channel) handleBasic(m wire.Method) error {
	switch m := m.(type) {
	case *wire.BasicQos:
		return ch.answer(ch.setQos(m), false, &wire.BasicQosOk{})
	case *wire.BasicConsume:
		return ch.consume(m)
	case *wire.BasicCancel:
		ch.cancel(m.ConsumerTag)
		return ch.answer(nil, m.NoWait, &wire.BasicCancelOk{ConsumerTag: m.ConsumerTag})
	case *wire.BasicCancelOk: // some clients answer a cancel notice
		return nil
	case *wire.BasicGet:
		return ch.get(m)
	case *wire.BasicAck:
		return ch.session.Settle(rangeOf(m.DeliveryTag, m.Multiple), core.Accepted, "", ch.tx)
	case *wire.BasicNack:
		return ch.session.Settle(rangeOf(m.DeliveryTag, m.Multiple), core.FailedOrRejected(m.Requeue), "", ch.tx)
	case *wire.BasicReject:
		return ch.session.Settle(core.One(m.DeliveryTag), core.FailedOrRejected(m.Requeue), "", ch.tx)
	case *wire.BasicRecover:
		return ch.answer(ch.recoverAll(m.Requeue), false, &wire.BasicRecoverOk{})
	case *wire.BasicRecoverAsync:
		return ch.recoverAll(m.Requeue)
	}
	return errUnexpected(m)
}

func (ch *channel) recoverAll(requeue bool) error {
	if !requeue {
		return raise(wire.NotImplemented, "requeue=false")
	}
	ch.session.Recover()
	return nil
}

// setQos follows RabbitMQ: a global limit is shared by the channel's consumers,
// and any other applies to each later consumer and lifts the shared one.
func (ch *channel) setQos(m *wire.BasicQos) error {
	if m.PrefetchSize != 0 {
		return raise(wire.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	}
	if m.Global {
		ch.session.SetPrefetch(int(m.PrefetchCount))
		return nil
	}
	ch.prefetch = int(m.PrefetchCount)
	ch.describe()
	if ch.c.traits.liveQos {
		for _, k := range ch.consumers {
			k.SetPrefetch(ch.prefetch)
		}
	}
	ch.session.SetPrefetch(0)
	return nil
}

func (ch *channel) get(m *wire.BasicGet) error {
	queue, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	found, err := ch.session.Get(queue, m.NoAck, getSink{out: &ch.c.out, channel: ch.id})
	if err == nil && !found {
		ch.reply(&wire.BasicGetEmpty{})
	}
	return err
}

func (ch *channel) consume(m *wire.BasicConsume) error {
	tag := m.ConsumerTag
	if tag == "" {
		tag = newConsumerTag()
	}
	if k := ch.consumers[tag]; k != nil && !k.Ended() {
		return raise(wire.NotAllowed, "attempt to reuse consumer tag '%s'", tag)
	}
	ch.cancel(tag)
	sink := &consumerSink{out: &ch.c.out, channel: ch.id, tag: tag}
	spec, err := ch.consumerSpec(m, sink)
	if err != nil {
		return err
	}
	var k *core.Consumer
	if spec.Queue == directReplyTo {
		k, err = ch.subscribeToReplies(spec)
	} else {
		k, err = ch.session.Subscribe(spec)
	}
	if err != nil {
		return err
	}
	ch.addConsumer(tag, &consumer{Consumer: k, queue: spec.Queue, noAck: m.NoAck, sink: sink})
	if !m.NoWait {
		ch.reply(&wire.BasicConsumeOk{ConsumerTag: tag})
	}
	k.Start()
	// Another client may have deleted the queue by now. Only from here on would a
	// notice from the writer come after consume-ok.
	sink.noticeOwed.Store(ch.c.traits.cancelNotify)
	if k.Ended() && sink.takeNotice() {
		ch.reply(sink.notice())
	}
	return nil
}

// deleteQueue sends the cancel notices of the channel's own consumers after
// delete-ok, as RabbitMQ does. amqplib fails on one that comes before.
func (ch *channel) deleteQueue(name string, m *wire.QueueDelete) error {
	var owed []*consumerSink
	for _, k := range ch.consumers {
		if k.queue == name && k.sink.takeNotice() {
			owed = append(owed, k.sink)
		}
	}
	n, err := ch.c.client.DeleteQueue(name, m.IfUnused, m.IfEmpty)
	if err := ch.answer(err, m.NoWait, &wire.QueueDeleteOk{MessageCount: count(n)}); err != nil {
		return err // which closes the channel, so no notice is missed
	}
	for _, sink := range owed {
		ch.reply(sink.notice())
	}
	return nil
}

func newConsumerTag() string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // never fails
	return "amq.ctag-" + base64.RawURLEncoding.EncodeToString(random[:])
}

func (ch *channel) consumerSpec(m *wire.BasicConsume, sink *consumerSink) (core.ConsumerSpec, error) {
	spec := core.ConsumerSpec{Name: sink.tag, Prefetch: ch.prefetch, Exclusive: m.Exclusive, Sink: sink}
	if m.NoAck {
		spec.Ack = core.AckAuto
	}
	var err error
	if spec.Queue, err = ch.queueName(m.Queue); err != nil {
		return spec, err
	}
	if err := ch.checkArguments(m.Arguments); err != nil {
		return spec, err
	}
	for name, value := range m.Arguments.All() {
		if err := ch.applyConsumerArgument(&spec, sink, string(name), value); err != nil {
			if spec.Queue != directReplyTo {
				// As in RabbitMQ, a missing or locked queue is reported first.
				_, unusable := ch.c.client.InspectQueue(spec.Queue)
				err = cmp.Or(unusable, err)
			}
			return spec, err
		}
	}
	spec.Selector, err = selector.FromArguments(m.Arguments)
	return spec, err
}

// applyConsumerArgument ignores an argument that it does not know, as RabbitMQ does.
func (ch *channel) applyConsumerArgument(spec *core.ConsumerSpec, sink *consumerSink, name string, value props.Value) error {
	invalid := func(reason string) error {
		return raise(wire.PreconditionFailed,
			"invalid arg '%s' for queue '%s' in vhost '%s': %s", name, spec.Queue, ch.c.client.Vhost(), reason)
	}
	switch name {
	case "x-priority":
		priority, ok := value.Int()
		if !ok {
			return invalid("expected an integer, got " + value.Type().String())
		}
		spec.Priority = int(priority)
	case "x-jms-headers":
		var ok bool
		if sink.jmsHeaders, ok = value.Bool(); !ok {
			return invalid("expected a boolean, got " + value.Type().String())
		}
	case "x-ack-mode":
		return spec.SetAckMode(value.String())
	case core.BridgeHeader:
		spec.Bridge, sink.bridge = value.String(), true
	default:
		if err := spec.Stream.Set(name, value); err != nil {
			return invalid(err.Error())
		}
	}
	return nil
}

// addConsumer also keeps the map bounded. A client need not cancel a consumer
// whose queue was deleted, so those are dropped each time the map has doubled.
func (ch *channel) addConsumer(tag string, k *consumer) {
	if ch.consumers == nil {
		ch.consumers = map[string]*consumer{}
	}
	if len(ch.consumers) >= ch.sweepAt {
		for old, other := range ch.consumers {
			if other.Ended() {
				ch.cancel(old)
			}
		}
		ch.sweepAt = 2*len(ch.consumers) + 1
	}
	ch.consumers[tag] = k
}

func (ch *channel) cancel(tag string) {
	k := ch.consumers[tag]
	if k == nil {
		return
	}
	k.Cancel()
	delete(ch.consumers, tag)
	if tag == ch.replyTag {
		ch.replyQueue, ch.replyTag = "", ""
	}
}

// rangeOf gives the deliveries that an ack or a nack names.
func rangeOf(tag uint64, multiple bool) core.Range {
	switch {
	case !multiple:
		return core.One(tag)
	case tag == 0:
		return core.All()
	}
	return core.UpTo(tag)
}
