package perf

import (
	"context"
	"fmt"
	"strconv"

	"github.com/cairnmq/cairn/stomp/wire"
)

// controlReceipt tells the receipt of a frame that call sent from that of a SEND.
const controlReceipt = "control"

// queueExpiry, in milliseconds, is how the queues go away: STOMP has no frame that deletes one.
const queueExpiry = "30000"

type stompClient struct {
	socket
	config  *Config
	parser  wire.Parser
	waiting bool // for CONNECTED or the control receipt
	acking  bool
}

func dialSTOMP(ctx context.Context, e endpoint, c *Config) (*stompClient, error) {
	s, err := dialSocket(ctx, e)
	if err != nil {
		return nil, err
	}
	l := &stompClient{socket: s, config: c}
	l.parser.Version, l.parser.Limits = wire.V12, wire.Limits{MaxHeaderBytes: 1 << 20, MaxBody: maxSize}
	err = l.exchange(wire.NewFrame(wire.Connect, nil, "accept-version", "1.2", "host", e.vhost, "login", e.user, "passcode", e.password))
	if err != nil {
		return nil, fmt.Errorf("cannot log in to %s over STOMP 1.2: %w", e.addr, err)
	}
	return l, nil
}

func (l *stompClient) call(c wire.Command, headers ...string) error {
	return l.exchange(wire.NewFrame(c, nil, append(headers, "receipt", controlReceipt)...))
}

func (l *stompClient) exchange(f *wire.Frame) error {
	l.out, l.waiting = wire.AppendFrame(l.out, wire.V12, f), true
	err := l.flush()
	for err == nil && l.waiting {
		err = l.poll()
	}
	return err
}

// listen subscribes to a queue, creating it with the run's arguments.
func (l *stompClient) listen(queue string, headers ...string) error {
	headers = append(headers, "id", "c", "destination", "/queue/"+queue)
	for _, f := range l.config.QueueArgs {
		headers = append(headers, f.Name, f.Text)
	}
	if !l.config.Keep {
		headers = append(headers, "x-expires", queueExpiry)
	}
	return l.call(wire.Subscribe, headers...)
}

// startPublishing subscribes for a moment. RabbitMQ takes a connection's first
// frame for a queue as its declaration, and this spares each SEND the arguments.
func (l *stompClient) startPublishing(queues []string) error {
	for _, q := range queues {
		if err := l.listen(q, "ack", "client"); err != nil {
			return err
		}
		if err := l.call(wire.Unsubscribe, "id", "c"); err != nil {
			return err
		}
	}
	return nil
}

func (l *stompClient) appendMessage(dst []byte, target string, priority uint8, body []byte) (frames []byte, bodyAt int) {
	dst = wire.AppendCommand(dst, wire.Send)
	dst = wire.AppendHeader(dst, wire.V12, "destination", "/queue/"+target)
	dst = wire.AppendHeader(dst, wire.V12, "persistent", strconv.FormatBool(l.config.Persistent))
	dst = wire.AppendIntHeader(dst, "content-length", int64(len(body)))
	if l.config.Priorities > 0 {
		dst = wire.AppendIntHeader(dst, "priority", int64(priority))
	}
	if l.config.InFlight > 0 {
		dst = wire.AppendHeader(dst, wire.V12, "receipt", sequenceSlot)
	}
	for _, h := range l.config.Headers {
		dst = wire.AppendHeader(dst, wire.V12, h.Name, withSlots(h.Text))
	}
	return wire.AppendBody(dst, body), len(dst) + len("\n")
}

func (l *stompClient) subscribe(queue string) error {
	var headers []string
	if l.acking = l.config.Prefetch > 0; l.acking {
		prefetch := strconv.Itoa(l.config.Prefetch)
		headers = append(headers, "ack", "client-individual", "prefetch-count", prefetch, "activemq.prefetchSize", prefetch)
	}
	if l.config.Selector != "" {
		headers = append(headers, "selector", l.config.Selector)
	}
	return l.listen(queue, headers...)
}

func (l *stompClient) poll() error {
	if err := l.fill(); err != nil {
		return err
	}
	for {
		f, n, err := l.parser.Next(l.in[l.start:])
		if err != nil {
			return fmt.Errorf("the broker's answer is not STOMP: %w", err)
		}
		if l.start += n; f == nil {
			return l.flush()
		}
		if err := l.onFrame(f); err != nil {
			return err
		}
	}
}

func (l *stompClient) onFrame(f *wire.Frame) error {
	switch f.Command {
	case wire.Message:
		l.deliver(f.Body, len(f.Body) == l.config.Size)
		if l.acking {
			id, _ := f.Get("ack")
			l.out = wire.AppendBody(wire.AppendHeader(wire.AppendCommand(l.out, wire.Ack), wire.V12, "id", id), nil)
		}
	case wire.Receipt:
		if id, _ := f.Get("receipt-id"); string(id) == controlReceipt {
			l.waiting = false
		} else {
			l.confirmed++
		}
	case wire.Connected:
		l.waiting = false
	default:
		return fmt.Errorf("the broker sent %s %q: %.300q", f.Command, f.Text("message"), f.Body)
	}
	return nil
}

func (l *stompClient) goodbye() error {
	l.resume()
	l.acking = false
	err := l.call(wire.Disconnect)
	_ = l.conn.Close() // the broker has answered, or err says why not
	return err
}
