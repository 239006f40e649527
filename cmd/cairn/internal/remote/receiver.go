package remote

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/stomp/wire"
)

const (
	bulkPrefetch = 64
	// farewellTimeout bounds the wait for the last acks after an interrupt.
	farewellTimeout = 10 * time.Second
)

// Message is a delivery, with its STOMP headers.
type Message struct {
	Headers map[string]string
	Body    []byte
}

// Sink is where received messages go. A message is acknowledged only after a
// Write of it and then a Sync have succeeded.
type Sink interface {
	Write(Message) error
	Sync() error
}

// Subscription says what to receive.
type Subscription struct {
	Vhost    string
	From     string // a queue that exists, or a STOMP destination
	Selector string
	// Offset and Reader are for a stream.
	Offset, Reader string
	Count          int64         // 0 is no limit
	Wait           time.Duration // for each message; 0 is no limit
}

// Receive moves messages to sink until it has enough, none comes in time, or ctx
// ends. It gives the number that the sink took.
func (b *Broker) Receive(ctx context.Context, sub Subscription, sink Sink) (int64, error) {
	subscribe, err := sub.frame()
	if err != nil {
		return 0, err
	}
	s, err := b.connect(ctx, sub.Vhost, bulkPrefetch)
	if err != nil {
		return 0, err
	}
	defer s.close()
	if err := s.request(ctx, subscribe); err != nil {
		return 0, err
	}
	// An interrupt must not cut off the acks of what has been written.
	acking, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewellTimeout, cancel) })()

	var taken int64
	var sinkErr error
	for sinkErr == nil && (sub.Count == 0 || taken < sub.Count) && ctx.Err() == nil {
		s.flush(acking)
		batch := s.deliveries(ctx, sub.Wait)
		if len(batch) == 0 {
			break
		}
		var n int
		n, sinkErr = s.handOver(batch, sink)
		taken += int64(n)
	}
	// The last acks go in one write with DISCONNECT, so that the room they make
	// is not filled with a message that nobody asked for.
	err = s.request(acking, wire.NewFrame(wire.Disconnect, nil))
	switch {
	case sinkErr != nil:
		return taken, sinkErr
	case err != nil && taken > 0:
		return taken, fmt.Errorf("%w; the last messages written may be delivered again", err)
	}
	return taken, err
}

func (sub Subscription) frame() (*wire.Frame, error) {
	from, err := destination(sub.From, "/amq/queue/")
	// What a bridge's consumer leaves unacknowledged goes back at once and uses
	// up no delivery, so a failed write cannot make a message undeliverable.
	f := wire.NewFrame(wire.Subscribe, nil, "id", "receive", "destination", from, "ack", "client-individual",
		"x-bridge", core.ReceivePrefix+rand.Text())
	prefetch := bulkPrefetch
	if sub.Count > 0 {
		prefetch = 1 // any more would be marked as redelivered
	}
	f.Headers = append(f.Headers, numberHeader("prefetch-count", prefetch))
	for name, value := range map[string]string{"selector": sub.Selector, core.StreamOffset: sub.Offset, core.StreamConsumer: sub.Reader} {
		if value != "" {
			f.Headers = append(f.Headers, header(name, value))
		}
	}
	return f, err
}

// deliveries waits for one message, and gives it with those that have come since.
func (s *session) deliveries(ctx context.Context, wait time.Duration) []*wire.Frame {
	if wait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, wait)
		defer cancel()
	}
	first, err := s.next(ctx)
	if err != nil {
		return nil // if the connection has ended, DISCONNECT finds out why
	}
	batch := []*wire.Frame{first}
	for range len(s.frames) {
		batch = append(batch, <-s.frames)
	}
	return batch
}

// handOver gives a batch to sink, and adds an ack for each message that is safe there.
func (s *session) handOver(batch []*wire.Frame, sink Sink) (n int, err error) {
	for ; n < len(batch); n++ {
		if err = sink.Write(messageOf(batch[n])); err != nil {
			break
		}
	}
	if n > 0 {
		if syncErr := sink.Sync(); syncErr != nil {
			return 0, syncErr
		}
	}
	for _, f := range batch[:n] {
		s.add(wire.NewFrame(wire.Ack, nil, "id", f.Text("ack")))
	}
	return n, err
}

func messageOf(f *wire.Frame) Message {
	m := Message{Headers: make(map[string]string, len(f.Headers)), Body: f.Body}
	for _, h := range f.Headers {
		m.Headers[string(h.Name)] = string(h.Value)
	}
	// The subscription is a bridge's, which is also told the message's last move.
	m.Headers["message-id"], _, _ = strings.Cut(m.Headers["message-id"], message.MoveSeparator)
	for _, framing := range []string{"ack", "subscription", "content-length"} {
		delete(m.Headers, framing)
	}
	return m
}
