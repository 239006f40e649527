package client

import (
	"slices"
	"time"

	"github.com/cairnmq/cairn/amqp/v10/wire"
)

// receiver has credit for as many messages as keep it within its prefetch.
type receiver struct {
	*link
	options   Options
	unsettled []uint32 // the delivery ids of what the application has seen
	granted   uint32   // the delivery count at which its credit ends
	drained   uint32   // what granted was at a browser's last drain
}

var everyOutcome = []string{wire.Accepted.String(), wire.Rejected.String(), wire.Released.String(), wire.Modified.String()}

func (a *amqp10Driver) subscribe(id string, from Destination, o Options) error {
	source := &wire.Source{Terminus: terminus(from), Outcomes: everyOutcome}
	if !o.NoDefaultOutcome {
		source.DefaultOutcome = wire.State{Kind: wire.Modified, DeliveryFailed: true}
	}
	source.ExpiryPolicy = wire.ExpireWithLink
	var filters []wire.Value
	if o.Selector != "" {
		filters = append(filters, wire.Symbol("jms-selector"), wire.Described(wire.DescSelectorFilter, wire.String(o.Selector)))
	}
	if o.NoLocal {
		filters = append(filters, wire.Symbol("no-local"), wire.Described(wire.DescNoLocalFilter, wire.String("NoLocalFilter{}")))
	}
	if filters != nil {
		source.Filter = wire.Map(filters...)
	}
	if o.Browse || o.Durable != "" {
		source.DistributionMode = wire.DistributeCopy
	}
	if o.Durable != "" {
		source.Durable, source.ExpiryPolicy = wire.DurableUnsettledState, wire.ExpireNever
	}
	return a.receive(id, source, o)
}

func (a *amqp10Driver) receive(id string, source *wire.Source, o Options) error {
	mode := wire.SendUnsettled
	if o.Ack == Auto || o.Browse {
		mode = wire.SendSettled
	}
	l, err := a.conn.attach(&wire.Attach{Name: o.Durable, Role: wire.Receiver, SenderSettleMode: mode, Source: source, Target: &wire.Target{}})
	if err != nil {
		return err
	}
	if o.Prefetch == 0 {
		o.Prefetch = jmsPrefetch
	}
	a.receivers[id] = &receiver{link: l, options: o, granted: l.count}
	a.replenish()
	return a.roundTrip() // so that the broker has the credit
}

func (a *amqp10Driver) temporary(id string, direct bool) (Destination, error) {
	node := wire.Terminus{Dynamic: true, ExpiryPolicy: wire.ExpireWithLink}
	if direct {
		node.Capabilities = []string{"rabbitmq:volatile-queue"}
		if err := a.receive(id, &wire.Source{Terminus: node}, Options{Ack: Auto}); err != nil {
			return "", err
		}
		return Destination(a.receivers[id].answer.Source.Address), nil
	}
	node.Capabilities = []string{"temporary-queue"}
	node.DynamicNodeProperties = wire.Map(wire.Symbol("lifetime-policy"), wire.Described(wire.DescDeleteOnClose, wire.List()))
	l, err := a.conn.attach(&wire.Attach{Role: wire.Sender, Source: &wire.Source{}, Target: &wire.Target{Terminus: node}})
	if err != nil {
		return "", err
	}
	to := Destination(tempQueuePrefix + l.answer.Target.Address)
	return to, a.subscribe(id, to, Options{Ack: Auto})
}

func (a *amqp10Driver) credit(l *link, n uint32) *wire.Flow {
	f := a.conn.flow()
	f.Handle, f.DeliveryCount, f.LinkCredit = wire.Some(l.handle), wire.Some(l.count), wire.Some(n)
	return f
}

// replenish gives each receiver the credit that it has room for.
func (a *amqp10Driver) replenish() {
	for _, r := range a.receivers {
		if room := uint32(r.options.Prefetch - len(r.unsettled)); r.count+room != r.granted {
			r.granted = r.count + room
			a.conn.write(a.credit(r.link, room))
		}
	}
}

// drain uses up a receiver's credit, and gives its delivery count after that. All that
// the broker has sent it is then in the mailbox.
func (a *amqp10Driver) drain(r *receiver) (count uint32, err error) {
	f := a.credit(r.link, r.granted-r.count)
	f.Drain, f.Echo = true, r.granted == r.count
	a.conn.write(f)
	return r.granted, a.conn.awaitFlow(r.link, func(f *wire.Flow) bool {
		return f != nil && f.Handle == wire.Some(r.remote) && f.DeliveryCount.Value == r.granted && f.LinkCredit.Value == 0
	})
}

// stop takes a receiver's credit away, and releases what the application has not seen.
func (a *amqp10Driver) stop(r *receiver) (err error) {
	if r.granted == r.count {
		return nil
	}
	if r.count, err = a.drain(r); err != nil {
		return err
	}
	for {
		unseen, found, _ := a.conn.arrivals.poll(r.owns)
		if !found {
			return nil
		}
		if id := unseen.DeliveryID.Value; !unseen.Settled {
			a.conn.write(&wire.Disposition{Role: wire.Receiver, First: id, Last: id, Settled: true, State: wire.State{Kind: wire.Released}})
		}
	}
}

func (a *amqp10Driver) stopAll() error {
	for _, r := range a.receivers {
		if err := a.stop(r); err != nil {
			return err
		}
	}
	return nil
}

func (a *amqp10Driver) unsubscribe(id string) error {
	r := a.receivers[id]
	delete(a.receivers, id)
	if err := a.stop(r); err != nil {
		return err
	}
	return a.conn.detach(r.link, r.options.Durable == "")
}

func (a *amqp10Driver) leave(id string) error { return a.unsubscribe(id) }

func (a *amqp10Driver) next(id string, patience time.Duration) (Delivery, error) {
	r := a.receivers[id]
	got, err := a.take(r, patience)
	if err != nil {
		return Delivery{}, err
	}
	if got.ended != nil {
		return Delivery{}, got.ended
	}
	if r.count++; !got.Settled {
		r.unsettled = append(r.unsettled, got.DeliveryID.Value)
	} else if !r.options.Browse {
		a.replenish()
	}
	d, err := fromAMQP10(got.message)
	d.Arrived, d.subscription, d.deliveryID = got.at, id, got.DeliveryID.Value
	return d, err
}

// take waits for a message. A browser has reached its end when a drain brings none.
func (a *amqp10Driver) take(r *receiver, patience time.Duration) (arrival, error) {
	if !r.options.Browse {
		return a.conn.arrivals.take(patience, r.owns)
	}
	if got, found, err := a.conn.arrivals.poll(r.owns); found || err != nil {
		return got, err
	}
	if r.count == r.granted {
		a.replenish()
	}
	if r.drained != r.granted {
		if _, err := a.drain(r); err != nil {
			return arrival{}, err
		}
		r.drained = r.granted
	}
	got, found, err := a.conn.arrivals.poll(r.owns)
	if !found && err == nil {
		err = ErrEndOfBrowse
	}
	return got, err
}

// dispose settles d, and for a cumulative consumer all before it.
func (a *amqp10Driver) dispose(d Delivery, state wire.State) {
	ids := []uint32{d.deliveryID}
	if r := a.receivers[d.subscription]; r != nil {
		if at := slices.Index(r.unsettled, d.deliveryID); at >= 0 && d.cumulative {
			ids = slices.Clone(r.unsettled[:at+1])
		}
		r.unsettled = slices.DeleteFunc(r.unsettled, func(id uint32) bool { return slices.Contains(ids, id) })
	}
	state.TxnID = a.txn
	var frames []wire.Performative
	for _, id := range ids {
		frames = append(frames, &wire.Disposition{Role: wire.Receiver, First: id, Last: id, Settled: true, State: state})
	}
	a.conn.write(frames...)
}

// settle gives the credit back only when a returned message has its old place again.
func (a *amqp10Driver) settle(d Delivery, state wire.State) error {
	if a.dispose(d, state); state.Kind != wire.Accepted {
		if err := a.roundTrip(); err != nil {
			return err
		}
	}
	if a.txn == nil {
		a.replenish()
	}
	return a.roundTrip()
}

func (a *amqp10Driver) ack(d Delivery) error { return a.settle(d, wire.State{Kind: wire.Accepted}) }

func (a *amqp10Driver) ackUnanswered(d Delivery) error {
	a.dispose(d, wire.State{Kind: wire.Accepted})
	a.replenish()
	return nil
}

func (a *amqp10Driver) nack(d Delivery, requeue bool) error {
	if requeue {
		return a.settle(d, wire.State{Kind: wire.Modified, DeliveryFailed: true})
	}
	return a.settle(d, wire.State{Kind: wire.Rejected})
}
