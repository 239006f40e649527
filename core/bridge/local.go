package bridge

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// local makes the ends in this broker.
type local struct{ broker *core.Broker }

// localEnd is a client that has no socket.
type localEnd struct {
	broker  *core.Broker
	ctx     ConnContext
	client  *core.Client
	session *core.Session
	replies chan struct{}
	pumped  chan struct{} // closed when the client's writer has ended
}

func (l local) connect(ctx ConnContext, e End) (*localEnd, error) {
	client, err := l.broker.ConnectAsBroker(e.Address.Vhost)
	if err != nil {
		return nil, err
	}
	end := &localEnd{l.broker, ctx, client, client.NewSession(), make(chan struct{}, MaxOverlap+1), make(chan struct{})}
	go func() {
		defer close(end.pumped)
		if err := client.Pump(noWire{}); err != nil {
			ctx.Cancel(err)
		}
	}()
	return end, nil
}

func (e *localEnd) Traits() Traits {
	return Traits{CairnID: e.broker.ID(), Best: ExactlyOnce, KeepsOrigins: true, TakesTextCC: true}
}

func (e *localEnd) Close() {
	e.ctx.Cancel(errClosed)
	e.client.Close()
	<-e.pumped
}

// findQueue makes sure of a destination that is a queue.
func (e *localEnd) findQueue(d Destination) (err error) {
	switch d.Kind {
	case Queue:
		err = e.client.EnsureDestination(core.QueueSpec{Name: d.Key, Durable: true})
	case ExistingQueue:
		_, err = e.client.InspectQueue(d.Key)
	}
	return err
}

// noWire stands in for the client's socket.
type noWire struct{}

func (noWire) Flush() error  { return nil }
func (noWire) Queued() int64 { return 0 }
func (noWire) Sent() int64   { return 0 }

// committed is the core.Reply to a commit.
type committed chan<- struct{}

func (committed) Size() int { return 1 }

func (c committed) Write() error {
	c <- struct{}{}
	return nil
}

type localSource struct {
	*localEnd
	spec  core.ConsumerSpec
	inbox *Inbox
}

func (l local) Source(ctx ConnContext, sub *Subscription) (Source, error) {
	end, err := l.connect(ctx, sub.End)
	if err != nil {
		return nil, err
	}
	s := &localSource{localEnd: end, inbox: sub.Inbox}
	s.spec = core.ConsumerSpec{Name: sub.Bridge, Bridge: sub.Bridge, Prefetch: sub.Window, AsStored: sub.AsStored, Sink: s}
	if sub.Destination.IsQueue() {
		s.spec.Queue, s.spec.Selector, err = sub.Destination.Key, sub.Selector, end.findQueue(sub.Destination)
	} else {
		s.spec.Queue, err = end.subscribe(sub)
	}
	if err == nil {
		err = end.client.Wait()
	}
	if err != nil {
		ctx.Cancel(err)
		end.Close()
		return nil, err
	}
	return s, nil
}

// subscribe gives a queue that is bound to a topic or an exchange.
func (e *localEnd) subscribe(sub *Subscription) (string, error) {
	queue := core.QueueSpec{Name: sub.Name, Durable: true}
	if sub.Name == "" {
		queue.Name, queue.Durable, queue.Exclusive = "bridge."+rand.Text(), false, true
	}
	return e.client.EnsureSubscription(core.SubscriptionSpec{
		Queue: queue, Exchange: sub.Destination.Exchange, Key: sub.Destination.Key, Selector: sub.Selector, LikeQueue: true,
	})
}

func (l local) Unsubscribe(_ ConnContext, sub *Subscription) error {
	client, err := l.broker.ConnectAsBroker(sub.Address.Vhost)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = client.DeleteQueue(sub.Name, false, false)
	return err
}

func (s *localSource) Start() error {
	consumer, err := s.session.Subscribe(s.spec)
	if err == nil {
		consumer.Start()
	}
	return err
}

// Deliver blocks the client's writer while the inbox has a batch's worth of bytes,
// so that a window of large messages stays on disk.
func (s *localSource) Deliver(d *core.Delivery) error {
	for _, full := s.inbox.waiting(); full; _, full = s.inbox.waiting() {
		select {
		case <-s.inbox.drained:
		case <-s.ctx.Done():
			return s.ctx.Cause()
		}
	}
	m := d.Message
	if m.Encoding.IsBlock() {
		m = m.AsBlock() // with its edits written in
	}
	s.inbox.Put(Message{Message: m, Identity: string(d.AppendID(nil)), Tag: d.Tag})
	return nil
}

func (s *localSource) End(core.EndReason) error {
	return fmt.Errorf("queue %q was deleted", s.spec.Queue)
}

func (s *localSource) Ack(messages []Message) (int, error) {
	if n := len(messages); n > 0 {
		if err := s.session.Settle(core.UpTo(messages[n-1].Tag), core.Accepted, "", nil); err != nil {
			return 0, err
		}
	}
	if err := s.client.Wait(); err != nil {
		return 0, err
	}
	return 0, s.broker.Err()
}

type localTarget struct {
	*localEnd
	route *Route
	tx    *core.Tx
}

func (l local) Target(ctx ConnContext, route *Route) (Target, error) {
	end, err := l.connect(ctx, route.End)
	if err != nil {
		return nil, err
	}
	t := &localTarget{localEnd: end, route: route}
	if err := t.open(); err != nil {
		ctx.Cancel(err)
		end.Close()
		return nil, err
	}
	return t, nil
}

func (t *localTarget) open() (err error) {
	if err := t.findQueue(t.route.Destination); err != nil {
		return err
	}
	if t.route.migration {
		t.client.Migrate()
	}
	if t.tx, err = t.session.Begin(); err != nil {
		return err
	}
	return t.verb("bridge.open", t.route.OpenHeaders(), "")
}

func (t *localTarget) verb(name string, headers props.Table, body string) error {
	view := props.View{Flags: props.HasHeaders, Headers: headers}
	_, err := t.session.Publish(&core.Publishing{Exchange: core.ControlExchange, RoutingKey: name, Props: view.AppendTo(nil), Body: []byte(body)}, nil)
	return err
}

func (*localTarget) Check(*core.Message) error { return nil }

func (t *localTarget) Send(batch []core.Message, forget []string) error {
	if len(forget) > 0 {
		if err := t.verb("bridge.forget", nil, strings.Join(forget, "\n")); err != nil {
			return err
		}
	}
	for alarm, changed := t.broker.Alarm(); alarm != "" && len(batch) > 0; alarm, changed = t.broker.Alarm() {
		select {
		case <-changed:
		case <-t.ctx.Done():
			return t.ctx.Cause()
		}
	}
	if err := t.commit(batch); fault.KindOf(err) != fault.Internal {
		return &Refusal{err.Error()}
	} else if err != nil {
		return err
	}
	t.client.Reply(committed(t.replies))
	return t.client.Flush()
}

func (t *localTarget) commit(batch []core.Message) error {
	p := core.Publishing{Mandatory: t.route.Mandatory()}
	for i := range batch {
		batch[i].Republish(&p)
		if _, err := t.session.Publish(&p, t.tx); err != nil {
			return err
		}
	}
	_, err := t.tx.Commit()
	return err
}

// Await waits even after the context is cancelled. A commit that the store has
// been given will complete, and a bridge that knows so does not send it again.
func (t *localTarget) Await() error {
	select {
	case <-t.replies:
		return nil
	case <-t.broker.Failed():
		return t.broker.Err()
	case <-t.pumped:
		return errors.New("the broker is closing")
	}
}
