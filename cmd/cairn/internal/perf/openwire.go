package perf

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/openwire/wire"
)

const (
	// controlID is the command id of all but sends, which tells their responses apart.
	controlID = -1
	// openWirePrefetch stands in for auto-ack, which OpenWire lacks. It is the Java client's default.
	openWirePrefetch = 1000
	// These hold the places of numbers in an encoded message.
	sequenceMarker    = 0x7e5e_9e7e_5e9e_7e01
	transactionMarker = 0x7e5e_9e7e_5e9e_7e02
)

// openWireClient has one session, and in it one producer or one consumer.
type openWireClient struct {
	socket
	config  *Config
	id      wire.Text
	decoder wire.Decoder
	waiting bool // for the response to a call

	sequenceAt, transactionAt int   // in each encoded message
	transaction               int64 // the open one

	ack      wire.MessageAck // of the deliveries since the last
	ackEvery int32
	lastText [2]wire.Text // keeps ack.Last's texts past the next read
}

func dialOpenWire(ctx context.Context, e endpoint, c *Config) (*openWireClient, error) {
	s, err := dialSocket(ctx, e)
	if err != nil {
		return nil, err
	}
	l := &openWireClient{socket: s, config: c, id: wire.NewText("ID:perf-" + rand.Text())}
	if e.vhost != "/" {
		e.user += "@@" + e.vhost
	}
	l.out, l.waiting = wire.Append(l.out, wire.LooseFormat(wire.NewestVersion, 0, 0)), true
	if err = l.await(); err == nil {
		err = l.call(&wire.ConnectionInfo{ConnectionID: l.id, ClientID: l.id, User: wire.NewText(e.user), Password: wire.NewText(e.password)})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot log in to %s over OpenWire: %w", e.addr, err)
	}
	return l, l.call(&wire.SessionInfo{Session: wire.SessionID{Connection: l.id, Value: 1}})
}

func (l *openWireClient) call(command wire.Command) error {
	*command.Head() = wire.Header{CommandID: controlID, ResponseRequired: true}
	l.out, l.waiting = wire.Append(l.out, command), true
	return l.await()
}

func (l *openWireClient) await() error {
	err := l.flush()
	for err == nil && l.waiting {
		err = l.poll()
	}
	return err
}

func openWireQueue(name string) wire.Destination {
	return wire.Destination{Kind: wire.TypeQueue, Name: wire.NewText(name)}
}

func (l *openWireClient) declare(_, queue string) error {
	return l.call(&wire.DestinationInfo{ConnectionID: l.id, Destination: openWireQueue(queue)})
}

func (l *openWireClient) remove(_ string, queues []string) error {
	for _, q := range queues {
		if err := l.call(&wire.DestinationInfo{ConnectionID: l.id, Destination: openWireQueue(q), Remove: true}); err != nil {
			return err
		}
	}
	return nil
}

func (l *openWireClient) producer() wire.ProducerID {
	return wire.ProducerID{Connection: l.id, Session: 1, Value: 1}
}

func (l *openWireClient) startPublishing(queues []string) error {
	info := &wire.ProducerInfo{Producer: l.producer()}
	if len(queues) == 1 {
		info.Destination = openWireQueue(queues[0])
	}
	return l.call(info)
}

func (l *openWireClient) appendMessage(dst []byte, target string, priority uint8, body []byte) (frames []byte, bodyAt int) {
	m := wire.Message{
		Kind: wire.TypeBytesMessage, Producer: l.producer(), Destination: openWireQueue(target),
		ID:         wire.MessageID{Producer: l.producer(), Sequence: sequenceMarker},
		Persistent: l.config.Persistent, Priority: 4, Timestamp: time.Now().UnixMilli(), Content: body,
	}
	if l.config.Batch > 0 {
		m.Transaction = l.transactionID(transactionMarker)
	} else {
		m.ResponseRequired = l.config.InFlight > 0
	}
	if l.config.Priorities > 0 {
		m.Priority = priority
	}
	for _, h := range l.config.Headers {
		m.Properties = m.Properties.Append(wire.NewText(h.Name), openWireValue(Field{Text: withSlots(h.Text)}.value()))
	}
	frames = wire.Append(dst, &m)
	frame := frames[len(dst):]
	l.sequenceAt = bytes.Index(frame, binary.BigEndian.AppendUint64(nil, sequenceMarker))
	l.transactionAt = bytes.Index(frame[:l.sequenceAt], binary.BigEndian.AppendUint64(nil, transactionMarker))
	return frames, len(dst) + bytes.Index(frame, body) // which is random
}

func openWireValue(v props.Value) wire.Value {
	if n, ok := v.Int(); ok {
		return wire.Int64(n)
	} else if b, ok := v.Bool(); ok {
		return wire.Bool(b)
	}
	return wire.String(wire.NewText(v.String()))
}

// number gives a message an id of its own, since a broker drops one that it has had.
func (l *openWireClient) number(frame []byte, sequence uint64) {
	binary.BigEndian.PutUint32(frame[wire.PrefixSize+1:], uint32(sequence)&(1<<31-1)) // its command id
	binary.BigEndian.PutUint64(frame[l.sequenceAt:], sequence+1)
	if l.transactionAt >= 0 {
		binary.BigEndian.PutUint64(frame[l.transactionAt:], uint64(l.transaction))
	}
}

func (l *openWireClient) transactionID(n int64) wire.TransactionID {
	return wire.TransactionID{Kind: wire.TypeLocalTransaction, Connection: l.id, Value: n}
}

func (l *openWireClient) begin() error {
	l.transaction++
	l.out = wire.Append(l.out, &wire.TransactionInfo{ConnectionID: l.id, Transaction: l.transactionID(l.transaction), Operation: wire.Begin})
	return l.flush()
}

func (l *openWireClient) commit() error {
	return l.call(&wire.TransactionInfo{ConnectionID: l.id, Transaction: l.transactionID(l.transaction), Operation: wire.CommitOnePhase})
}

func (l *openWireClient) subscribe(queue string) error {
	prefetch := cmp.Or(l.config.Prefetch, openWirePrefetch)
	l.ackEvery = int32(ackInterval(prefetch))
	l.ack = wire.MessageAck{Kind: wire.AckConsumed, Destination: openWireQueue(queue), Consumer: wire.ConsumerID{Connection: l.id, Session: 1, Value: 1}}
	info := &wire.ConsumerInfo{Consumer: l.ack.Consumer, Destination: l.ack.Destination, Prefetch: int32(prefetch), DispatchAsync: true}
	if l.config.Selector != "" {
		info.Selector = wire.NewText(l.config.Selector)
	}
	return l.call(info)
}

func (l *openWireClient) poll() error {
	if err := l.fill(); err != nil {
		return err
	}
	for {
		input := l.in[l.start:]
		size := wire.FrameSize(input)
		if size > 2*maxSize {
			return errors.New("the broker's answer is not OpenWire")
		} else if size == 0 || size > int64(len(input)) {
			l.keepLastID()
			return l.flush()
		}
		l.start += int(size)
		command, err := l.decoder.Decode(input[:size])
		if err != nil {
			return fmt.Errorf("the broker's answer is not OpenWire in its loose encoding: %w", err)
		}
		if err := l.onCommand(command); err != nil {
			return err
		}
	}
}

func (l *openWireClient) onCommand(command wire.Command) error {
	switch c := command.(type) {
	case *wire.MessageDispatch:
		l.deliver(c.Message.Content, len(c.Message.Content) == l.config.Size)
		if l.ack.Last, l.ack.Count = c.Message.ID, l.ack.Count+1; l.ack.Count == l.ackEvery {
			l.ackAll()
		}
	case *wire.Response:
		switch {
		case c.Kind == wire.TypeExceptionResponse:
			return openWireError(c.Exception)
		case c.CorrelationID == controlID:
			l.waiting = false
		default:
			l.confirmed++
		}
	case *wire.WireFormatInfo:
		l.waiting = false
	case *wire.ConnectionError:
		return openWireError(c.Exception)
	case *wire.ConsumerControl:
		if c.Close {
			return errors.New("the broker closed a consumer; was its queue deleted?")
		}
	}
	return nil
}

func openWireError(e wire.Exception) error {
	return fmt.Errorf("the broker sent %q: %.300q", e.Class, e.Message)
}

func (l *openWireClient) keepLastID() {
	for i, text := range [...]*wire.Text{&l.ack.Last.Text, &l.ack.Last.Producer.Connection} {
		if *text != nil {
			l.lastText[i] = append(l.lastText[i][:0], *text...)
			*text = l.lastText[i]
		}
	}
}

func (l *openWireClient) ackAll() {
	l.out = wire.Append(l.out, &l.ack)
	l.ack.Count = 0
}

func (l *openWireClient) goodbye() error {
	l.resume()
	if l.ack.Count > 0 {
		l.ackAll()
	}
	l.ackEvery = 0
	err := l.call(&wire.RemoveInfo{Object: wire.TypeConnectionID, Connection: l.id, LastDelivered: wire.UnknownDelivered})
	if err == nil {
		_ = l.write(wire.Append(nil, &wire.ShutdownInfo{})) // the broker may have closed already
	}
	_ = l.conn.Close() // the broker has answered, or err says why not
	return err
}
