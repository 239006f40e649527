package xa

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	controlExchange = "cairn.control"
	directReplyTo   = "amq.rabbitmq.reply-to"
	maxErrorName    = 255
)

// watchedChannel is a channel that knows why the broker closed it.
type watchedChannel struct {
	channel *amqp.Channel
	closed  chan *amqp.Error
}

func openChannel(conn *amqp.Connection) (watchedChannel, error) {
	channel, err := conn.Channel()
	if err != nil {
		return watchedChannel{}, err
	}
	return watchedChannel{channel, channel.NotifyClose(make(chan *amqp.Error, 1))}, nil
}

// explain replaces an error by the reason for which the channel was closed.
func (ch *watchedChannel) explain(err error) error {
	if err != nil && ch.channel.IsClosed() {
		if reason := <-ch.closed; reason != nil {
			return reason
		}
	}
	return err
}

func (ch *watchedChannel) close() {
	if ch.channel != nil {
		_ = ch.channel.Close() // the broker may have closed it
		*ch = watchedChannel{}
	}
}

// session is a consumer on a transactional channel.
type session struct {
	watchedChannel
	deliveries <-chan amqp.Delivery
	returns    chan amqp.Return
	control    control
}

func openSession(conn *amqp.Connection, queue string) (*session, error) {
	ch, err := openChannel(conn)
	if err != nil {
		return nil, err
	}
	s := &session{watchedChannel: ch, returns: ch.channel.NotifyReturn(make(chan amqp.Return, 1)), control: control{conn: conn}}
	if err = ch.channel.Qos(1, 0, false); err == nil {
		err = ch.channel.Tx()
	}
	if err == nil {
		s.deliveries, err = ch.channel.Consume(queue, "", false, false, false, false, amqp.Table{"x-ack-mode": "transacted"})
	}
	if err != nil {
		defer s.close()
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *session) close() {
	s.watchedChannel.close()
	s.control.close()
}

func (s *session) verb(name string, headers amqp.Table) error {
	return s.channel.Publish(controlExchange, name, false, false, amqp.Publishing{Headers: headers})
}

// enlist acks a delivery in the open transaction, and gives that its xid.
func (s *session) enlist(tag uint64, xid string) error {
	err := s.channel.Ack(tag, false)
	if err == nil {
		err = s.verb("xa.prepare", amqp.Table{"xid": xid})
	}
	return s.explain(err)
}

// fail rolls the open transaction back, and fails its delivery.
func (s *session) fail(tag uint64, name string) error {
	name = strings.ToValidUTF8(name[:min(len(name), maxErrorName)], "")
	err := s.verb("fail", amqp.Table{"delivery-tag": int64(tag), "error": name})
	if err == nil {
		err = s.channel.TxRollback()
	}
	return s.explain(err)
}

// prepare is the broker's first phase. It gives one of the mandatory messages
// that no queue took, if there are any.
func (s *session) prepare() (returned *amqp.Return, err error) {
	answer := make(chan error, 1)
	go func() { answer <- s.channel.TxCommit() }()
	for {
		select {
		case r, open := <-s.returns:
			if !open {
				return nil, s.explain(errors.Join(<-answer, amqp.ErrClosed))
			}
			returned = &r
		case err := <-answer:
			if len(s.returns) > 0 { // returns come before the answer
				r := <-s.returns
				returned = &r
			}
			return returned, s.explain(err)
		}
	}
}

// control sends the verbs that resolve a transaction. A refusal closes its
// channel, and the next verb opens another.
type control struct {
	watchedChannel
	conn *amqp.Connection
}

func (c *control) open() (err error) {
	if c.channel != nil && !c.channel.IsClosed() {
		return nil
	}
	if c.watchedChannel, err = openChannel(c.conn); err != nil {
		return err
	}
	return c.explain(c.channel.Confirm(false))
}

// send returns once the verb is done and durable.
func (c *control) send(ctx context.Context, verb, xid string) error {
	if err := c.open(); err != nil {
		return err
	}
	confirm, err := c.channel.PublishWithDeferredConfirmWithContext(ctx, controlExchange, verb, false, false,
		amqp.Publishing{Headers: amqp.Table{"xid": xid}})
	if err != nil {
		return c.explain(err)
	}
	done, err := confirm.WaitContext(ctx)
	if err == nil && !done {
		return c.explain(errors.New("the broker did not confirm " + verb))
	}
	return err
}

// outcome rolls a transaction back unless it is committed, and says which.
func (c *control) outcome(ctx context.Context, xid string) (committed bool, err error) {
	err = c.send(ctx, "xa.rollback", xid)
	if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Code != amqp.PreconditionFailed {
		return false, err
	}
	// The rollback is refused if the unit is committed. To be sure without reading
	// the error's text, repeat the commit, which succeeds only in that case.
	err = c.send(ctx, "xa.commit", xid)
	return err == nil, err
}

// preparedInBroker lists the xids that the connection may resolve.
func preparedInBroker(ctx context.Context, conn *amqp.Connection) (xids []string, err error) {
	ch, err := openChannel(conn)
	if err != nil {
		return nil, err
	}
	defer ch.close()
	answers, err := ch.channel.Consume(directReplyTo, "", true, false, false, false, nil)
	if err == nil {
		err = ch.channel.PublishWithContext(ctx, controlExchange, "xa.recover", false, false, amqp.Publishing{ReplyTo: directReplyTo})
	}
	if err != nil {
		return nil, ch.explain(err)
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case answer, open := <-answers:
		if !open {
			return nil, ch.explain(amqp.ErrClosed)
		}
		err = json.Unmarshal(answer.Body, &xids)
		return xids, err
	}
}
