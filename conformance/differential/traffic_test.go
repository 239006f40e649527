//go:build differential

package differential

import (
	"fmt"
	"strconv"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
)

func (g *generator) publish() step {
	m := &wire.BasicPublish{RoutingKey: g.queueName(), Mandatory: g.chance(35)}
	if g.chance(50) {
		m.Exchange, m.RoutingKey = g.exchangeName(), pick(g, routingKeys...)
	}
	g.serial++
	body := fmt.Appendf(nil, "m%-*d", pick(g, 3, 3, 3, 3, 3, 9, 9, frameMax), g.serial)
	if g.chance(3) {
		body = nil
	}
	return step{place: g.at, method: m, message: &message{g.properties(), body}}
}

func (g *generator) properties() props.Block {
	v := props.View{
		Headers: g.headers(), DeliveryMode: pick[uint8](g, 1, 2, 2), Priority: pick[uint8](g, 0, 1, 2, 3, 9, 200),
		Expiration: []byte(strconv.Itoa(anHour)), UserID: []byte("guest"), MessageID: []byte("id"), ReplyTo: []byte("q1"),
		CorrelationID: []byte("c"), ContentType: []byte("text/plain"), Timestamp: 1,
	}
	for _, flag := range []props.Flags{props.HasHeaders, props.HasDeliveryMode, props.HasPriority} {
		if g.chance(45) {
			v.Flags |= flag
		}
	}
	if g.chance(25) {
		v.Flags |= pick(g, props.HasExpiration, props.HasUserID, props.HasMessageID|props.HasTimestamp,
			props.HasReplyTo|props.HasCorrelationID, props.HasContentType)
	}
	if g.errs() && g.chance(40) {
		v.Expiration, v.UserID = []byte(pick(g, "soon", "", "-1", "1.5")), []byte("somebody")
		v.Headers = v.Headers.With(pick(g, "CC", "BCC"), props.String("a"))
		v.Flags = pick(g, props.HasExpiration, props.HasUserID, props.HasHeaders)
	}
	return v.AppendTo(nil)
}

func (g *generator) headers() props.Table {
	headers := g.matchable()
	for _, name := range []string{"CC", "BCC"} {
		if g.chance(20) {
			keys := []props.Value{props.String(pick(g, routingKeys...)), props.String(pick(g, queueNames...))}
			headers = headers.Append(name, props.Array(keys[:g.IntN(3)]...))
		}
	}
	return headers
}

func (g *generator) get() step {
	return g.step(&wire.BasicGet{Queue: g.queueName(), NoAck: g.chance(20)})
}

func (g *generator) consume() step {
	m := &wire.BasicConsume{
		Queue: g.queueName(), ConsumerTag: pick(g, consumerTags...),
		NoAck: g.chance(20), Exclusive: g.chance(8), NoLocal: g.chance(5), NoWait: g.noWait(),
	}
	if _, taken := g.ch.consumers[m.ConsumerTag]; taken && !g.errs() {
		m.ConsumerTag, m.NoWait = "", false
	}
	if g.errs() {
		m.Arguments = m.Arguments.Append("x-priority", props.String("high"))
	} else if g.chance(30) {
		m.Arguments = m.Arguments.Append("x-priority", g.integer(g.IntN(3)-1))
	}
	return g.step(m)
}

func (g *generator) cancel() step {
	tag := pick(g, consumerTags...)
	if _, known := g.ch.consumers[tag]; !known && g.chance(80) {
		return step{}
	}
	return g.step(&wire.BasicCancel{ConsumerTag: tag, NoWait: g.noWait()})
}

func (g *generator) qos() step {
	return g.step(&wire.BasicQos{PrefetchCount: pick[uint16](g, 0, 1, 1, 2, 3), Global: g.chance(30)})
}

func (g *generator) settle() step {
	tag, held, multiple := uint64(0), 1+g.IntN(6), g.chance(30)
	switch {
	case g.errs() && g.chance(30):
		tag, held = pick[uint64](g, 0, 1, 2, 3, 99), 0
	case len(g.ch.held) == 0:
		return step{}
	case multiple && g.chance(20):
		held = 0
	}
	m := pick[wire.Method](g, &wire.BasicAck{DeliveryTag: tag, Multiple: multiple},
		&wire.BasicNack{DeliveryTag: tag, Multiple: multiple, Requeue: g.chance(50)},
		&wire.BasicReject{DeliveryTag: tag, Requeue: g.chance(40)})
	return step{place: g.at, method: m, held: held}
}

func (g *generator) recoverAll() step {
	if len(g.ch.held) == 0 && g.chance(80) {
		return step{}
	}
	return g.step(pick[wire.Method](g, &wire.BasicRecover{Requeue: true}, &wire.BasicRecoverAsync{Requeue: true}))
}

func (g *generator) selectMode() step {
	if (g.ch.confirming || g.ch.transacted) && !g.chance(4*g.mistakes) {
		return step{}
	}
	return g.step(pick[wire.Method](g, &wire.TxSelect{}, &wire.ConfirmSelect{NoWait: g.noWait()}))
}

func (g *generator) endTx() step {
	if !g.ch.transacted && !g.errs() {
		return pick(g, g.selectMode(), step{}, step{})
	}
	return g.step(pick[wire.Method](g, &wire.TxCommit{}, &wire.TxCommit{}, &wire.TxRollback{}))
}
