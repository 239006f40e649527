package perf

import (
	"bytes"
	"compress/flate"
	"net"
	"slices"
	"testing"

	amqp "github.com/cairnmq/cairn/amqp/v091/wire"
	v10 "github.com/cairnmq/cairn/amqp/v10/wire"
	openwire "github.com/cairnmq/cairn/openwire/wire"
	stomp "github.com/cairnmq/cairn/stomp/wire"
)

func configFor(t *testing.T, name string) *Config {
	t.Helper()
	w, err := Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return &Config{Workload: w}
}

func TestSuccessiveMessagesDoNotCompress(t *testing.T) {
	c := configFor(t, "durable")
	r := newRing(&amqpClient{config: c, frameMax: wantFrameMax}, &c.Workload, []string{"q"})
	batch := r.take(0, r.batchLimit())
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestCompression)
	_, _ = w.Write(batch)
	_ = w.Close()
	if bodies := len(batch) / r.stride * c.Size; packed.Len() < bodies*98/100 {
		t.Errorf("%d bytes of bodies compress to %d", bodies, packed.Len())
	}
}

func TestMessagesTakeQueuesAndPrioritiesInTurnAndCarryTheirNumber(t *testing.T) {
	c := configFor(t, "stomp-durable")
	c.Priorities, c.Headers = 2, []Field{{"id", "n-" + SequenceMark}}
	batch := newRing(&stompClient{config: c}, &c.Workload, []string{"a", "b"}).take(newStamp(1, 9), 4)
	var got []string
	for parser := (stomp.Parser{Version: stomp.V12}); len(batch) > 0; {
		f, n, err := parser.Next(batch)
		if f == nil {
			t.Fatalf("not a whole frame: %v", err)
		}
		got, batch = append(got, f.Text("destination")+" "+f.Text("priority")+" "+f.Text("id")), batch[n:]
	}
	want := []string{
		"/queue/a 0 n-0001000000000009", "/queue/b 0 n-000100000000000a",
		"/queue/a 1 n-000100000000000b", "/queue/b 1 n-000100000000000c",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConfirmsCountOnlyOnceTheEarlierOnesHaveCome(t *testing.T) {
	l := &amqpClient{early: map[uint64]struct{}{}}
	for _, step := range []struct {
		tag      uint64
		multiple bool
		want     uint64
	}{{2, false, 0}, {1, false, 2}, {4, false, 2}, {7, false, 2}, {6, true, 7}, {3, false, 7}, {8, false, 8}} {
		if l.onConfirm(amqp.BasicAck{DeliveryTag: step.tag, Multiple: step.multiple}); l.confirmed != step.want {
			t.Fatalf("after %+v, %d are confirmed", step, l.confirmed)
		}
	}
}

func TestCreditIsCountedOnWhereAMQP10sNumbersWrapAround(t *testing.T) {
	l := &amqp10Client{framesPerMessage: 2, brokerCount: 1<<32 - 5, brokerID: 2<<32 - 10}
	for window, want := range map[uint32]uint64{1000: 1<<32 + 103, 50: 1<<32 + 28} {
		flow := v10.Flow{
			NextIncomingID: v10.Some[uint32](6), IncomingWindow: window,
			Handle: v10.Some[uint32](0), DeliveryCount: v10.Some[uint32](3), LinkCredit: v10.Some[uint32](100),
		}
		if err := l.onFlow(flow.Append(nil, 0)[v10.FrameOverhead:]); err != nil || l.allowed() != want {
			t.Errorf("with a window of %d frames, %d messages are allowed: %v", window, l.allowed(), err)
		}
	}
}

// replay is a broker that sends the same bytes on every read, and ignores what it is sent.
type replay struct {
	net.Conn
	frames []byte
}

func (r replay) Read(p []byte) (int, error)  { return copy(p, r.frames), nil }
func (r replay) Write(p []byte) (int, error) { return len(p), nil }

func TestSendingAndReceivingAllocateNothing(t *testing.T) {
	c := configFor(t, "durable-small")
	body := make([]byte, c.Size)
	socketOf := func(frames []byte) socket {
		return socket{conn: replay{frames: bytes.Repeat(frames, 10)}, in: make([]byte, 0, minReadSize)}
	}
	delivery := amqp.AppendContent(amqp.AppendDeliver(nil, channel, &amqp.BasicDeliver{}), channel, nil, body, wantFrameMax)
	message := stomp.AppendFrame(nil, stomp.V12, stomp.NewFrame(stomp.Message, body, "ack", "1", "content-length", "16"))
	data := append(v10.AppendDataPrefix(nil, len(body)), body...)
	transfer := append(new(v10.Transfer).Append(nil, 0, len(data)), data...)
	dispatch := openwire.Append(nil, &openwire.MessageDispatch{Message: openwire.Message{Kind: openwire.TypeBytesMessage, Content: body}})
	for name, l := range map[string]client{
		"amqp10":   &amqp10Client{socket: socketOf(transfer), config: c, frameMax: wantFrameMax, ackEvery: 1},
		"openwire": &openWireClient{socket: socketOf(dispatch), config: c, id: openwire.Text("ID:c"), ackEvery: 100},
		"amqp":     &amqpClient{socket: socketOf(delivery), config: c, frameMax: wantFrameMax, ackEvery: 1},
		"nats":     &natsClient{socket: socketOf([]byte("MSG q 3 ack 16\r\n" + string(body) + "\r\n")), config: c, ackEvery: 1},
		"stomp":    &stompClient{socket: socketOf(message), config: c, acking: true},
	} {
		r, book := newRing(l, &c.Workload, []string{"q"}), newLedger(1, 1)
		allocations := testing.AllocsPerRun(100, func() {
			_ = l.write(r.take(book.issue(0, 10), 10))
			if err := l.poll(); err != nil || len(l.news().stamps) != 10 {
				t.Fatalf("%s: %d deliveries, error %v", name, len(l.news().stamps), err)
			}
			book.record(0, l.news().stamps)
			l.news().stamps = l.news().stamps[:0]
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations for each batch", name, allocations)
		}
	}
}
