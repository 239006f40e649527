package client

import (
	"maps"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// amqpDriver needs two channels, because one cannot have both confirms and
// transactions: session consumes and transacts, confirmed sends the rest.
type amqpDriver struct {
	conn       *AMQPConn
	patience   time.Duration
	session    *channel
	confirmed  *channel // opened on first use
	inbox      *mailbox[Delivery]
	txSelected bool
	inTx       bool
}

func openAMQP(e Endpoint) (driver, error) {
	conn, err := DialAMQP(e)
	if err != nil {
		return nil, err
	}
	a := &amqpDriver{conn: conn, patience: e.Patience}
	if err := a.openSession(); err != nil {
		conn.Abandon()
		return nil, err
	}
	return a, nil
}

func (a *amqpDriver) openSession() error {
	session, err := openChannel(a.conn)
	if err != nil {
		return err
	}
	inbox := newMailbox[Delivery]()
	a.session, a.inbox, a.txSelected, a.inTx = session, inbox, false, false
	go func() {
		<-session.done
		inbox.end(session.why)
	}()
	return nil
}

func (a *amqpDriver) declare(queue string, settings Table) error {
	_, err := a.session.QueueDeclare(queue, true, false, false, false, settings)
	return a.session.explain(err)
}

func (a *amqpDriver) send(to Destination, messages []Message) error {
	if !a.inTx {
		return a.sendConfirmed(to, messages)
	}
	exchange, key := to.route()
	for _, m := range messages {
		if err := a.session.Publish(exchange, key, false, false, publishing(m)); err != nil {
			return a.session.explain(err)
		}
	}
	return a.roundTrip()
}

func (a *amqpDriver) sendUnanswered(to Destination, m Message) error {
	exchange, key := to.route()
	return a.session.explain(a.session.Publish(exchange, key, false, false, publishing(m)))
}

// ask uses the channel that consumes, as direct reply-to needs.
func (a *amqpDriver) ask(to Destination, m Message) (string, error) {
	m.SenderID = newRequestID()
	return m.SenderID, a.session.settle(a.sendUnanswered(to, m))
}

func (a *amqpDriver) temporary(id string, direct bool) (Destination, error) {
	q := amqp.Queue{Name: "amq.rabbitmq.reply-to"}
	if !direct {
		var err error
		if q, err = a.session.QueueDeclare("", false, true, true, false, nil); err != nil {
			return "", a.session.explain(err)
		}
	}
	return Queue(q.Name), a.subscribe(id, Queue(q.Name), Options{Ack: Auto})
}

func (a *amqpDriver) sendConfirmed(to Destination, messages []Message) error {
	ch, err := a.confirmChannel()
	if err != nil {
		return err
	}
	exchange, key := to.route()
	confirms := make([]*amqp.DeferredConfirmation, len(messages))
	for i, m := range messages {
		if confirms[i], err = ch.PublishWithDeferredConfirm(exchange, key, false, false, publishing(m)); err != nil {
			return ch.explain(err)
		}
	}
	for _, confirm := range confirms {
		select {
		case <-confirm.Done():
		case <-time.After(a.patience):
			return ErrTimeout
		}
		if !confirm.Acked() {
			return ch.explain(&Refusal{Code: Nacked})
		}
	}
	return nil
}

func (a *amqpDriver) confirmChannel() (*channel, error) {
	if a.confirmed != nil {
		return a.confirmed, nil
	}
	ch, err := openChannel(a.conn)
	if err != nil {
		return nil, err
	}
	a.confirmed = ch
	return ch, ch.explain(ch.Confirm(false))
}

func publishing(m Message) amqp.Publishing {
	p := amqp.Publishing{
		Body: []byte(m.Body), MessageId: m.SenderID, CorrelationId: m.CorrelationID, ReplyTo: m.ReplyTo.Name(),
		Type: m.Type, ContentType: m.ContentType, UserId: m.UserID, Timestamp: m.Timestamp, Headers: Table{},
		DeliveryMode: map[Mode]uint8{Persistent: amqp.Persistent, Transient: amqp.Transient}[m.Mode],
	}
	if m.Priority != 0 {
		p.Priority = uint8(max(m.Priority, 1))
	}
	if m.TTL != 0 {
		p.Expiration = strconv.FormatInt(m.TTL.Milliseconds(), 10)
	}
	maps.Copy(p.Headers, m.Headers)
	maps.Copy(p.Headers, m.Typed)
	return p
}

func (a *amqpDriver) subscribe(id string, from Destination, o Options) error {
	exchange, queue := from.route()
	if exchange != "" {
		var err error
		if queue, err = a.bindPrivateQueue(exchange, queue, o.Selector); err != nil {
			return a.session.explain(err)
		}
		o.Selector = ""
	}
	if o.Prefetch > 0 {
		if err := a.session.Qos(o.Prefetch, 0, false); err != nil {
			return a.session.explain(err)
		}
	}
	deliveries, err := a.session.Consume(queue, id, o.Ack == Auto, false, false, false, consumerArguments(o))
	if err != nil {
		return a.session.explain(err)
	}
	inbox := a.inbox
	go func() {
		for d := range deliveries {
			inbox.put(fromAMQP(d))
		}
	}()
	return nil
}

func (a *amqpDriver) bindPrivateQueue(exchange, key, selector string) (string, error) {
	q, err := a.session.QueueDeclare("", false, true, true, false, nil)
	if err != nil {
		return "", err
	}
	args := Table{}
	if selector != "" {
		args["x-selector"] = selector
	}
	return q.Name, a.session.QueueBind(q.Name, key, exchange, false, args)
}

func consumerArguments(o Options) Table {
	args := Table{}
	if o.Selector != "" {
		args["x-selector"] = o.Selector
	}
	if o.Ack == DupsOK {
		args["x-ack-mode"] = "dups-ok"
	}
	if o.Transacted {
		args["x-ack-mode"] = "transacted"
	}
	if o.JMSHeaders {
		args["x-jms-headers"] = true
	}
	maps.Copy(args, o.Extra)
	return args
}

func fromAMQP(raw amqp.Delivery) Delivery {
	d := Delivery{
		Body: string(raw.Body), SenderID: raw.MessageId, CorrelationID: raw.CorrelationId,
		ReplyTo: Destination(raw.ReplyTo), Type: raw.Type, ContentType: raw.ContentType,
		Persistent: raw.DeliveryMode == amqp.Persistent, Priority: int(raw.Priority),
		Redelivered: raw.Redelivered, Count: 1, Timestamp: raw.Timestamp, Arrived: time.Now(),
		Exchange: raw.Exchange, RoutingKey: raw.RoutingKey,
		AMQP: raw, subscription: raw.ConsumerTag,
	}
	d.setProperties(raw.Headers)
	d.ID = d.Headers["JMSMessageID"]
	if count, err := strconv.Atoi(d.Headers["JMSXDeliveryCount"]); err == nil {
		d.Count = count
	}
	return d
}

func (a *amqpDriver) unsubscribe(id string) error {
	return a.session.explain(a.session.Cancel(id, false))
}

func (a *amqpDriver) leave(string) error {
	if err := a.session.Close(); err != nil {
		return a.session.explain(err)
	}
	return a.openSession()
}

func (a *amqpDriver) next(id string, patience time.Duration) (Delivery, error) {
	return a.inbox.take(patience, func(d Delivery) bool { return d.subscription == id })
}

func (a *amqpDriver) ack(d Delivery) error { return a.settled(a.ackUnanswered(d)) }

func (a *amqpDriver) ackUnanswered(d Delivery) error {
	return a.session.Ack(d.AMQP.DeliveryTag, d.cumulative)
}

func (a *amqpDriver) nack(d Delivery, requeue bool) error {
	return a.settled(a.session.Nack(d.AMQP.DeliveryTag, d.cumulative, requeue))
}

// settled makes an ack or nack outside a transaction take effect. A channel
// stays transactional for good, so there it takes a commit of its own.
func (a *amqpDriver) settled(err error) error {
	if err == nil && a.txSelected && !a.inTx {
		return a.commit()
	}
	return a.session.settle(err)
}

func (a *amqpDriver) fail(d Delivery, errorName string) error {
	headers := Table{"delivery-tag": int64(d.AMQP.DeliveryTag), "error": errorName}
	return a.session.settle(a.session.Publish("cairn.control", "fail", false, false, amqp.Publishing{Headers: headers}))
}

func (a *amqpDriver) recover(string) error {
	return a.session.explain(a.session.Recover(true)) //nolint:staticcheck // basic.recover is what is tested
}

func (a *amqpDriver) begin() error {
	a.inTx = true
	if a.txSelected {
		return nil
	}
	a.txSelected = true
	return a.session.explain(a.session.Tx())
}

func (a *amqpDriver) commit() error {
	a.inTx = false
	return a.session.explain(a.session.TxCommit())
}

func (a *amqpDriver) rollback() error {
	a.inTx = false
	return a.session.explain(a.session.TxRollback())
}

func (a *amqpDriver) rollbackWith(d Delivery, errorName string) error {
	if err := a.fail(d, errorName); err != nil {
		return err
	}
	return a.rollback()
}

func (a *amqpDriver) roundTrip() error { return a.session.settle(nil) }

func (a *amqpDriver) disconnect() error { return a.conn.CloseDeadline(time.Now().Add(a.patience)) }

func (a *amqpDriver) hangUp() error {
	if err := a.conn.Socket.CloseWrite(); err != nil {
		return err
	}
	select {
	case <-a.session.done:
		return nil
	case <-time.After(a.patience):
		return ErrTimeout
	}
}

func (a *amqpDriver) abandon() { a.conn.Abandon() }
