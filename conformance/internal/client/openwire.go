package client

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cairnmq/cairn/core/txn"
	"github.com/cairnmq/cairn/openwire/wire"
)

// openWireDriver says what ActiveMQ's Java client says, when that is set to wait for
// every answer and to leave retries to a queue that has a delivery limit.
type openWireDriver struct {
	conn      *openWireConn
	producer  *openWireProducer
	limited   func(queue string) bool
	consumers map[string]*openWireConsumer
	serial    int64 // of consumers, producers, transactions and temporary queues

	tx       wire.TransactionID // null outside one
	txAcks   []Delivery
	lastSeen int64
}

type openWireConsumer struct {
	info     *wire.ConsumerInfo
	options  Options
	lastSeen int64
	unacked  []*wire.MessageDispatch // what the application has seen
	replays  []Delivery              // what a rollback has left to be seen again
}

const (
	openWireSession = 1
	advisorySession = -1
)

func openOpenWire(e Endpoint) (driver, error) {
	producer := newOpenWireProducer()
	conn, err := producer.connect(e, &wire.ConnectionInfo{})
	if err != nil {
		return nil, err
	}
	return &openWireDriver{
		conn: conn, producer: producer, limited: e.HasDeliveryLimit, consumers: map[string]*openWireConsumer{},
		serial: producer.id.Value, lastSeen: wire.NoneDelivered,
	}, nil
}

// openWireProducer has no destination of its own, and numbers its messages.
type openWireProducer struct {
	id       wire.ProducerID
	sequence int64
}

func newOpenWireProducer() *openWireProducer {
	return &openWireProducer{id: wire.ProducerID{Connection: wire.NewText("ID:" + rand.Text() + "-1:1"), Session: openWireSession, Value: 1}}
}

// connect logs in, and opens the session, the advisory consumer and the producer.
func (p *openWireProducer) connect(e Endpoint, login *wire.ConnectionInfo) (*openWireConn, error) {
	conn, err := dialOpenWire(e)
	if err != nil {
		return nil, err
	}
	if e.Vhost != "/" {
		e.User += "@@" + e.Vhost
	}
	id := p.id.Connection
	login.ConnectionID, login.ClientID, login.User, login.Password = id, id, wire.NewText(e.User), wire.NewText(e.Password)
	if e.ClientID != "" {
		login.ClientID = wire.NewText(e.ClientID)
	}
	if err = conn.request(login); err == nil {
		err = conn.request(
			&wire.ConsumerInfo{
				Consumer: wire.ConsumerID{Connection: id, Session: advisorySession, Value: 1}, Prefetch: jmsPrefetch, NoLocal: true,
				Destination: wire.Destination{Kind: wire.TypeTopic, Name: wire.Text("ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic")},
			},
			&wire.SessionInfo{Session: wire.SessionID{Connection: id, Value: openWireSession}},
			&wire.ProducerInfo{Producer: p.id})
	}
	if err != nil {
		conn.abandon()
		return nil, err
	}
	return conn, nil
}

func (o *openWireDriver) connection() wire.Text { return o.producer.id.Connection }

func (o *openWireDriver) number() int64 {
	o.serial++
	return o.serial
}

// declare uses the queue, by a producer.
func (o *openWireDriver) declare(queue string, settings Table) error {
	if len(settings) > 0 {
		return &Unsupported{OpenWire, QueueSettings}
	}
	id := wire.ProducerID{Connection: o.connection(), Session: openWireSession, Value: o.number()}
	return o.conn.request(&wire.ProducerInfo{Producer: id, Destination: toOpenWireDestination(Queue(queue))})
}

func (o *openWireDriver) send(to Destination, messages []Message) error {
	if d := toOpenWireDestination(to); d.Kind == wire.TypeTempQueue {
		if _, known := o.conn.announced.Load(d.Name.String()); !known {
			return fmt.Errorf("no advisory has told of %s, so Java's client would not send to it", to)
		}
	}
	commands := make([]wire.Command, len(messages))
	for i, m := range messages {
		commands[i] = o.producer.message(to, m, o.tx)
	}
	return o.conn.request(commands...)
}

func (o *openWireDriver) sendUnanswered(to Destination, m Message) error {
	return o.conn.write(o.producer.message(to, m, wire.TransactionID{}))
}

func (o *openWireDriver) ask(to Destination, m Message) (string, error) {
	err := o.send(to, []Message{m})
	return string((&wire.MessageID{Producer: o.producer.id, Sequence: o.producer.sequence}).AppendJMS(nil)), err
}

func (o *openWireDriver) temporary(id string, _ bool) (Destination, error) {
	to := Destination(fmt.Sprint(tempQueuePrefix, o.connection(), ":", o.number()))
	if err := o.conn.request(&wire.DestinationInfo{ConnectionID: o.connection(), Destination: toOpenWireDestination(to)}); err != nil {
		return "", err
	}
	return to, o.subscribe(id, to, Options{Ack: Auto})
}

func (o *openWireDriver) subscribe(id string, from Destination, options Options) error {
	info := &wire.ConsumerInfo{
		Consumer:    wire.ConsumerID{Connection: o.connection(), Session: openWireSession, Value: o.number()},
		Destination: toOpenWireDestination(from), Prefetch: jmsPrefetch, DispatchAsync: true,
		Selector: optionalText(options.Selector), SubscriptionName: optionalText(options.Durable),
		Browser: options.Browse, NoLocal: options.NoLocal,
	}
	if options.Prefetch > 0 {
		info.Prefetch = int32(options.Prefetch)
	}
	o.consumers[id] = &openWireConsumer{info: info, options: options, lastSeen: wire.NoneDelivered}
	return o.conn.request(info)
}

func (o *openWireDriver) unsubscribe(id string) error {
	k := o.consumers[id]
	return o.conn.request(&wire.RemoveInfo{
		Object: wire.TypeConsumerID, Connection: o.connection(), Session: openWireSession, Value: k.info.Consumer.Value, LastDelivered: k.lastSeen,
	})
}

func (o *openWireDriver) leave(id string) error { return o.unsubscribe(id) }

func (o *openWireDriver) next(id string, patience time.Duration) (Delivery, error) {
	k := o.consumers[id]
	if len(k.replays) > 0 {
		d := k.replays[0]
		k.replays = k.replays[1:]
		return d, nil
	}
	got, err := o.conn.dispatches.take(patience, func(d dispatch) bool { return d.Consumer.Value == k.info.Consumer.Value })
	if err != nil {
		return Delivery{}, err
	}
	if got.Message.Kind == 0 {
		return Delivery{}, ErrEndOfBrowse
	}
	d, err := fromOpenWire(&got.Message)
	if err != nil {
		return d, err
	}
	d.Arrived, d.subscription, d.openWire = got.arrived, id, got.MessageDispatch
	k.unacked = append(k.unacked, d.openWire)
	k.lastSeen = max(k.lastSeen, got.Message.ID.BrokerSequence)
	o.lastSeen = max(o.lastSeen, k.lastSeen)
	if k.options.Ack == Auto {
		err = o.ack(d)
	}
	return d, err
}

// acknowledgement covers d, and for a consumer that does not ack individually, all before it.
func (o *openWireDriver) acknowledgement(d Delivery, kind wire.AckKind) *wire.MessageAck {
	k, id := o.consumers[d.subscription], d.openWire.Message.ID
	a := &wire.MessageAck{Destination: d.openWire.Destination, Consumer: k.info.Consumer, Kind: kind, First: id, Last: id, Count: 1}
	at := slices.Index(k.unacked, d.openWire)
	switch {
	case at < 0:
	case k.options.Ack == Individual:
		k.unacked = slices.Delete(k.unacked, at, at+1)
	default:
		a.First, a.Count, k.unacked = k.unacked[0].Message.ID, int32(at+1), k.unacked[at+1:]
	}
	if kind == wire.AckConsumed && k.options.Ack == Individual {
		a.Kind = wire.AckIndividual
	}
	return a
}

func (o *openWireDriver) ack(d Delivery) error {
	a := o.acknowledgement(d, wire.AckConsumed)
	if o.tx.Kind == 0 {
		return o.conn.request(a)
	}
	a.Transaction, o.txAcks = o.tx, append(o.txAcks, d)
	return o.conn.request(a)
}

func (o *openWireDriver) ackUnanswered(d Delivery) error {
	return o.conn.write(o.acknowledgement(d, wire.AckConsumed))
}

func (o *openWireDriver) hasLimit(d Delivery) bool {
	return o.limited != nil && o.limited(o.consumers[d.subscription].info.Destination.Name.String())
}

func (o *openWireDriver) nack(d Delivery, requeue bool) error {
	switch {
	case requeue:
		return o.fail(d, "")
	case o.hasLimit(d):
		return &Unsupported{OpenWire, RejectEarly}
	}
	return o.poison(d, "")
}

func (o *openWireDriver) fail(d Delivery, errorName string) error {
	if !o.hasLimit(d) {
		return &Unsupported{OpenWire, Requeue}
	}
	return o.poison(d, errorName)
}

func (o *openWireDriver) poison(d Delivery, errorName string) error {
	if o.tx.Kind != 0 {
		return &Unsupported{OpenWire, NackInTransaction}
	}
	a := o.acknowledgement(d, wire.AckPoison)
	if errorName != "" {
		a.Cause = wire.Exception{Class: wire.NewText(errorName)}
	}
	return o.conn.request(a)
}

func (*openWireDriver) recover(string) error { return &Unsupported{OpenWire, Recover} }

func (o *openWireDriver) step(operation wire.Operation, id wire.TransactionID) *wire.TransactionInfo {
	return &wire.TransactionInfo{ConnectionID: o.connection(), Transaction: id, Operation: operation}
}

func (o *openWireDriver) begin() error {
	o.tx = wire.TransactionID{Kind: wire.TypeLocalTransaction, Value: o.number(), Connection: o.connection()}
	return o.conn.write(o.step(wire.Begin, o.tx))
}

// finish ends the open transaction with these steps, and gives what it had acked.
func (o *openWireDriver) finish(operations ...wire.Operation) (acked []Delivery, err error) {
	id, acked := o.tx, o.txAcks
	o.tx, o.txAcks = wire.TransactionID{}, nil
	for _, operation := range operations {
		if err := o.conn.request(o.step(operation, id)); err != nil {
			return nil, err
		}
	}
	return acked, nil
}

func (o *openWireDriver) commit() error {
	_, err := o.finish(wire.CommitOnePhase)
	return err
}

func (o *openWireDriver) rollback() error { return o.rollbackAndGiveUp("") }

func (o *openWireDriver) rollbackWith(d Delivery, errorName string) error {
	if !o.hasLimit(d) {
		return &Unsupported{OpenWire, Requeue}
	}
	o.txAcks = append(o.txAcks, d)
	return o.rollbackAndGiveUp(errorName)
}

// rollbackAndGiveUp leaves retries to a queue that has a delivery limit. From any
// other, a transacted consumer is given the messages again by its own client.
func (o *openWireDriver) rollbackAndGiveUp(errorName string) error {
	acked, err := o.finish(wire.Rollback)
	for _, d := range acked {
		if k := o.consumers[d.subscription]; err == nil && o.hasLimit(d) {
			err = o.poison(d, errorName)
		} else if k.options.Transacted {
			d.Redelivered = true
			k.replays = append(k.replays, d)
		}
	}
	return err
}

func toOpenWireXID(name string) (wire.TransactionID, error) {
	xid, ok := txn.ParseName(name)
	if !ok {
		return wire.TransactionID{}, fmt.Errorf("OpenWire cannot name the transaction %s: make its name with XID", strconv.Quote(name))
	}
	return wire.TransactionID{Kind: wire.TypeXATransaction, FormatID: xid.FormatID, Global: xid.Global, Branch: xid.Branch}, nil
}

func (o *openWireDriver) beginBranch(xid string) (err error) {
	if o.tx, err = toOpenWireXID(xid); err != nil {
		return err
	}
	return o.conn.request(o.step(wire.Begin, o.tx))
}

func (o *openWireDriver) prepare() error {
	_, err := o.finish(wire.End, wire.Prepare)
	return err
}

func (o *openWireDriver) resolve(xid string, commit bool) error {
	id, err := toOpenWireXID(xid)
	if err != nil {
		return err
	}
	if commit {
		return o.conn.request(o.step(wire.CommitTwoPhase, id))
	}
	return o.conn.request(o.step(wire.Rollback, id))
}

func (o *openWireDriver) prepared() ([]string, error) {
	answer, _, err := o.conn.exchange(o.step(wire.Recover, wire.TransactionID{}))
	if err != nil {
		return nil, err
	}
	names := []string{}
	for _, id := range answer.Transactions {
		names = append(names, txn.XID{FormatID: id.FormatID, Global: id.Global, Branch: id.Branch}.Name())
	}
	return names, nil
}

func (o *openWireDriver) roundTrip() error {
	session := wire.SessionID{Connection: o.connection(), Value: o.number()}
	return o.conn.request(&wire.SessionInfo{Session: session},
		&wire.RemoveInfo{Object: wire.TypeSessionID, Connection: session.Connection, Session: session.Value, LastDelivered: wire.NoneDelivered})
}

func (o *openWireDriver) disconnect() error {
	defer o.abandon()
	err := o.conn.request(&wire.RemoveInfo{Object: wire.TypeConnectionID, Connection: o.connection(), LastDelivered: o.lastSeen})
	_ = o.conn.write(&wire.ShutdownInfo{}) // the broker need not wait for it
	return err
}

func (o *openWireDriver) hangUp() error {
	if err := o.conn.socket.CloseWrite(); err != nil {
		return err
	}
	return o.conn.responses.awaitClose(o.conn.patience)
}

func (o *openWireDriver) abandon() { o.conn.abandon() }
