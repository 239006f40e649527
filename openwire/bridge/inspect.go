package bridge

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/openwire/wire"
)

const (
	advisoryPrefix      = "ActiveMQ.Advisory."
	schedulerManagement = "ActiveMQ.Scheduler.Management"

	// MaxCount is the most messages that Count counts. Counting is browsing, which fills
	// ActiveMQ's memory, and which by default it ends there.
	MaxCount = 400
)

// ErrNoAdvisories says that a broker does not tell which queues it has.
var ErrNoAdvisories = errors.New("it sends no advisories")

// Inspector asks an ActiveMQ what it holds, and takes no message from it. One goroutine
// at a time uses it.
type Inspector struct {
	*connection
	consumers int64

	receiverMu    sync.Mutex
	receiver      func(*wire.MessageDispatch) // of the last consumer, while it is open
	subscriptions *wire.BrokerSubscriptionInfo
}

// Inspect connects, until ctx ends or Close is called.
func Inspect(ctx context.Context, a corebridge.Address) (_ *Inspector, err error) {
	i, life := new(Inspector), corebridge.NewConnContext(ctx)
	if i.connection, err = connect(life, a, "", i.receive); err != nil {
		life.Cancel(err)
		return nil, err
	}
	return i, nil
}

// IsRefusal tells a broker's answer from a failure to reach it.
func IsRefusal(err error) bool {
	_, refused := errors.AsType[*exception](err)
	return refused
}

// IsCairn says whether the broker is no ActiveMQ, but a Cairn.
func (i *Inspector) IsCairn() bool { return i.cairn() != "" }

func (i *Inspector) receive(command wire.Command) {
	i.receiverMu.Lock()
	defer i.receiverMu.Unlock()
	switch command := command.(type) {
	case *wire.MessageDispatch:
		if i.receiver != nil && command.Consumer.Value == i.consumers {
			i.receiver(command)
		}
	case *wire.BrokerSubscriptionInfo:
		i.subscriptions = command
	}
}

// consume has a consumer open until wait returns. It acks nothing, and the broker
// dispatches to it without a detour, so a topic's messages come before the response to the
// command that has caused them.
func (i *Inspector) consume(info *wire.ConsumerInfo, receiver func(*wire.MessageDispatch), wait func() error) error {
	i.receiverMu.Lock()
	i.consumers, i.receiver = i.consumers+1, receiver
	i.receiverMu.Unlock()
	defer func() {
		i.receiverMu.Lock()
		defer i.receiverMu.Unlock()
		i.receiver = nil
	}()
	info.Consumer = wire.ConsumerID{Connection: i.id, Session: session, Value: i.consumers}
	if _, err := i.call(info); err != nil {
		return err
	}
	err := wait()
	_, removeErr := i.call(&wire.RemoveInfo{Object: wire.TypeConsumerID, Connection: i.id, Session: session, Value: i.consumers, LastDelivered: wire.NoneDelivered})
	return errors.Join(err, removeErr)
}

// advisories gives what an advisory topic tells a new subscriber: all that exists now.
func (i *Inspector) advisories(kind string) (subjects []wire.Command, err error) {
	info := &wire.ConsumerInfo{Destination: wire.Destination{Kind: wire.TypeTopic, Name: wire.NewText(advisoryPrefix + kind)}, Prefetch: math.MaxInt32}
	err = i.consume(info, func(d *wire.MessageDispatch) { subjects = append(subjects, d.Message.Data) }, func() error { return nil })
	return subjects, err
}

// Queues gives their names, sorted.
func (i *Inspector) Queues() (names []string, err error) {
	subjects, err := i.advisories("Queue")
	for _, subject := range subjects {
		if info, ok := subject.(*wire.DestinationInfo); ok && !info.Remove {
			names = append(names, info.Destination.Name.String())
		}
	}
	if err == nil && len(names) == 0 {
		// A broker with advisories tells at least of this connection.
		if subjects, err = i.advisories("Connection"); err == nil && len(subjects) == 0 {
			err = ErrNoAdvisories
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Count counts a queue's messages, unacked ones included, up to MaxCount, and gives their
// mean size. The name must pass CheckName.
func (i *Inspector) Count(queue string) (count, meanSize int64, err error) {
	var (
		size int64
		done = make(chan struct{})
		end  = sync.OnceFunc(func() { close(done) })
	)
	// One more than it counts leaves room for the dispatch that ends the browse.
	info := &wire.ConsumerInfo{Destination: wire.Destination{Kind: wire.TypeQueue, Name: wire.NewText(queue)}, Browser: true, Prefetch: MaxCount + 1}
	err = i.consume(info, func(d *wire.MessageDispatch) {
		if d.Message.Kind != 0 && count < MaxCount {
			count, size = count+1, size+int64(len(d.Message.Content)+len(d.Message.Properties))
		}
		if d.Message.Kind == 0 || count == MaxCount {
			end()
		}
	}, func() error {
		select {
		case <-done:
			return nil
		case <-i.ctx.Done():
			return i.ctx.Cause()
		}
	})
	return count, size / max(count, 1), err
}

// Scheduled counts the scheduler's jobs. A broker without a scheduler has none.
func (i *Inspector) Scheduled() (count int64, err error) {
	replies := wire.Destination{Kind: wire.TypeTempTopic, Name: wire.NewText(i.id.String() + ":1")}
	producer := wire.ProducerID{Connection: i.id, Session: session, Value: 1}
	if _, err := i.call(&wire.DestinationInfo{ConnectionID: i.id, Destination: replies}, &wire.ProducerInfo{Producer: producer}); err != nil {
		return 0, err
	}
	err = i.consume(&wire.ConsumerInfo{Destination: replies, Prefetch: math.MaxInt32}, func(*wire.MessageDispatch) { count++ }, func() error {
		_, err := i.call(&wire.Message{
			Kind: wire.TypePlainMessage, Producer: producer, ID: wire.MessageID{Producer: producer, Sequence: 1}, ReplyTo: replies,
			Destination: wire.Destination{Kind: wire.TypeTopic, Name: wire.Text(schedulerManagement)},
			Properties:  wire.Map(nil).Append(wire.Text("AMQ_SCHEDULER_ACTION"), wire.String(wire.Text("BROWSE"))),
		})
		return err
	})
	return count, err
}

// DurableSubscription is one that a broker keeps messages for.
type DurableSubscription struct{ ClientID, Name, Topic string }

// DurableSubscriptions is false if the broker does not list them, as before ActiveMQ 5.14.
// The broker takes the connection for a network connector's from then on, so call it last.
func (i *Inspector) DurableSubscriptions() (all []DurableSubscription, listed bool, err error) {
	if _, err := i.call(&wire.SubscriptionQuery{Name: i.id}); err != nil {
		return nil, false, err
	}
	i.receiverMu.Lock()
	defer i.receiverMu.Unlock()
	if i.subscriptions == nil {
		return nil, false, nil
	}
	for _, s := range i.subscriptions.Subscriptions {
		all = append(all, DurableSubscription{s.ClientID.String(), s.SubscriptionName.String(), s.Destination.Name.String()})
	}
	return all, true, nil
}
