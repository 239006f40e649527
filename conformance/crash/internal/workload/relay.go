package workload

import "github.com/cairnmq/cairn/conformance/internal/client"

// Relays are workers, one for each protocol, that publish a result and then ack
// its input, with no transaction and no confirm. They can start during an alarm,
// and live on what Stock has left.
var Relays = []Role{relay(client.AMQP), relay(client.STOMP), relay(client.OpenWire), relay(client.AMQP10)}

func relay(p client.Protocol) Role {
	return Role{name: "relay", protocol: p, prepare: func(a *actor) (func() error, error) {
		from, err := a.subscribe("in", client.Options{Prefetch: 4})
		return func() error {
			d, input, err := from.receive()
			if err != nil {
				return err
			}
			op, result := a.w.Relay(a.name), a.plain()
			result.record(op, toIn) // so that the relay does not run out of work
			op.Ack(input)
			if err := a.TryPublishUnanswered(toIn.to, result.wire); err != nil {
				return err
			}
			return a.TryAckUnanswered(d)
		}, err
	}}
}

// Stock gives the Relays some work.
func (w *Workload) Stock() error {
	a, err := w.connect("stocker")
	if err != nil {
		return err
	}
	defer a.abandon()
	return a.publish(toIn, a.plainOnes(20)...)
}
