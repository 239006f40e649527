package perf

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core/props"
)

const (
	// wideWindow is a session window that never holds anything up.
	wideWindow = math.MaxInt32
	// These hold the places of a transfer's id and tag. Such an id takes four bytes.
	idMarker  = 0x7e5e_9e01
	tagMarker = "~tag"
)

// amqp10Client has one session, and in it one link.
type amqp10Client struct {
	socket
	config   *Config
	frameMax int
	awaited  wire.Descriptor // what call waits for, or 0
	header   string          // the protocol header that is to come next, if any

	anonymous                bool // each message names its queue
	idAt, tagAt              int  // in each encoded message
	framesPerMessage         uint64
	brokerCount, brokerID    uint64        // the broker's delivery count and next transfer id
	messageLimit, frameLimit atomic.Uint64 // how far the link's credit and the session's window reach

	credit, ackEvery      uint32
	nextTransfer, count   uint32 // of what has been received
	lastDelivery, unacked uint32
	partial               []byte // a message of several frames, so far
}

func dialAMQP10(ctx context.Context, e endpoint, c *Config) (*amqp10Client, error) {
	s, err := dialSocket(ctx, e)
	if err != nil {
		return nil, err
	}
	l := &amqp10Client{socket: s, config: c, frameMax: wantFrameMax, framesPerMessage: 1}
	l.out, l.header = append(l.out, wire.HeaderSASL...), wire.HeaderSASL
	err = l.call(&wire.SASLInit{Mechanism: "PLAIN", Response: []byte("\x00" + e.user + "\x00" + e.password)}, wire.DescSASLOutcome)
	if err == nil {
		l.out, l.header = append(l.out, wire.HeaderAMQP...), wire.HeaderAMQP
		err = l.call(&wire.Open{ContainerID: "perf-" + rand.Text(), Hostname: "vhost:" + e.vhost, MaxFrameSize: wire.Some[uint32](wantFrameMax)}, wire.DescOpen)
	}
	if err == nil {
		err = l.call(&wire.Begin{IncomingWindow: wideWindow, OutgoingWindow: wideWindow}, wire.DescBegin)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot log in to %s over AMQP 1.0: %w", e.addr, err)
	}
	return l, nil
}

func (l *amqp10Client) call(p wire.Performative, answer wire.Descriptor) error {
	l.out, l.awaited = wire.AppendFrame(l.out, 0, p), answer
	err := l.flush()
	for err == nil && l.awaited != 0 {
		err = l.poll()
	}
	return err
}

func queueAddress(name string) string { return "/queues/" + name }

func settleMode(settled bool) wire.SenderSettleMode {
	if settled {
		return wire.SendSettled
	}
	return wire.SendUnsettled
}

func (l *amqp10Client) startPublishing(queues []string) error {
	target := &wire.Target{}
	if l.anonymous = len(queues) > 1; !l.anonymous {
		target.Address = queueAddress(queues[0])
	}
	return l.call(&wire.Attach{
		Name: "publisher", Role: wire.Sender, SenderSettleMode: settleMode(l.config.InFlight == 0), Source: &wire.Source{}, Target: target,
	}, wire.DescAttach)
}

func (l *amqp10Client) appendMessage(dst []byte, target string, priority uint8, body []byte) (frames []byte, bodyAt int) {
	header := wire.Header{Durable: l.config.Persistent, Priority: wire.Optional[uint8]{Value: priority, Set: l.config.Priorities > 0}}
	message := header.Append(nil)
	if l.anonymous {
		message = (&wire.Properties{To: []byte(queueAddress(target))}).Append(message)
	}
	var headers []wire.Value
	for _, h := range l.config.Headers {
		headers = append(headers, wire.String(h.Name), amqp10Value(Field{Text: withSlots(h.Text)}.value()))
	}
	if headers != nil {
		message = wire.AppendSection(message, wire.DescApplicationProperties, wire.Map(headers...))
	}
	message = append(wire.AppendDataPrefix(message, len(body)), body...)

	t := wire.Transfer{
		DeliveryID: wire.Some[uint32](idMarker), DeliveryTag: []byte(tagMarker), MessageFormat: wire.Some[uint32](0), Settled: l.config.InFlight == 0,
	}
	start, rest := len(dst), message
	for l.framesPerMessage = 0; len(rest) > 0; l.framesPerMessage++ {
		n := min(len(rest), l.frameMax-wire.MaxTransferOverhead)
		t.More = n < len(rest)
		if dst = t.Append(dst, 0, n); l.framesPerMessage == 0 {
			bodyAt = len(dst) + len(message) - len(body)
		}
		dst, rest, t = append(dst, rest[:n]...), rest[n:], wire.Transfer{}
	}
	l.idAt, l.tagAt = bytes.Index(dst[start:], binary.BigEndian.AppendUint32(nil, idMarker)), bytes.Index(dst[start:], []byte(tagMarker))
	return dst, bodyAt
}

func amqp10Value(v props.Value) wire.Value {
	if n, ok := v.Int(); ok {
		return wire.Long(n)
	} else if b, ok := v.Bool(); ok {
		return wire.Bool(b)
	}
	return wire.String(v.String())
}

func (l *amqp10Client) number(frames []byte, sequence uint64) {
	binary.BigEndian.PutUint32(frames[l.idAt:], uint32(sequence))
	binary.BigEndian.PutUint32(frames[l.tagAt:], uint32(sequence))
}

func (l *amqp10Client) allowed() uint64 {
	return min(l.messageLimit.Load(), l.frameLimit.Load()/l.framesPerMessage)
}

// subscribe asks for settled deliveries in place of auto-ack. They too need credit.
func (l *amqp10Client) subscribe(queue string) error {
	l.credit = uint32(cmp.Or(l.config.Prefetch, maxLead))
	if l.ackEvery = uint32(ackInterval(l.config.Prefetch)); l.config.Prefetch == 0 {
		l.ackEvery = l.credit / 2
	}
	source := &wire.Source{Terminus: wire.Terminus{Address: queueAddress(queue)}}
	if l.config.Selector != "" {
		source.Filter = wire.Map(wire.Symbol("jms-selector"), wire.Described(wire.DescSelectorFilter, wire.String(l.config.Selector)))
	}
	err := l.call(&wire.Attach{
		Name: "consumer", Role: wire.Receiver, SenderSettleMode: settleMode(l.config.Prefetch == 0), Source: source, Target: &wire.Target{},
	}, wire.DescAttach)
	if err != nil {
		return err
	}
	l.grantCredit()
	return l.flush()
}

func (l *amqp10Client) grantCredit() {
	flow := wire.Flow{
		NextIncomingID: wire.Some(l.nextTransfer), IncomingWindow: wideWindow, OutgoingWindow: wideWindow,
		Handle: wire.Some[uint32](0), DeliveryCount: wire.Some(l.count), LinkCredit: wire.Some(l.credit),
	}
	l.out = flow.Append(l.out, 0)
}

func (l *amqp10Client) ackAll() {
	if l.config.Prefetch > 0 && l.unacked > 0 {
		d := wire.Disposition{Role: wire.Receiver, First: l.lastDelivery - l.unacked + 1, Last: l.lastDelivery, Settled: true, State: wire.State{Kind: wire.Accepted}}
		l.out = d.Append(l.out, 0)
	}
	l.unacked = 0
}

func (l *amqp10Client) goodbye() error {
	l.resume()
	l.ackAll()
	l.ackEvery = 0
	err := l.call(&wire.End{}, wire.DescEnd)
	if err == nil {
		err = l.call(&wire.Close{}, wire.DescClose)
	}
	_ = l.conn.Close() // the broker has answered, or err says why not
	return err
}
