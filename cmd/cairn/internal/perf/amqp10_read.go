package perf

import (
	"errors"
	"fmt"

	"github.com/cairnmq/cairn/amqp/v10/wire"
)

func (l *amqp10Client) poll() error {
	if err := l.fill(); err != nil {
		return err
	}
	if n := len(l.header); n > 0 {
		if len(l.in)-l.start < n {
			return nil
		} else if string(l.in[l.start:][:n]) != l.header {
			return errors.New("the broker's answer is not AMQP 1.0")
		}
		l.start, l.header = l.start+n, ""
	}
	for {
		f, n, err := wire.ParseFrame(l.in[l.start:], wantFrameMax)
		if err != nil {
			return fmt.Errorf("the broker's answer is not AMQP 1.0: %w", err)
		}
		if n == 0 {
			return l.flush()
		}
		if l.start += n; len(f.Body) == 0 {
			continue
		}
		switch d := f.Descriptor(); d {
		case wire.DescTransfer:
			err = l.onTransfer(f.Body)
		case wire.DescDisposition:
			err = l.onDisposition(f.Body)
		case wire.DescFlow:
			err = l.onFlow(f.Body)
		default:
			err = l.onOther(d, f.Body)
		}
		if err != nil {
			return err
		}
	}
}

func (l *amqp10Client) onTransfer(body []byte) error {
	var t wire.Transfer
	message, err := t.Parse(body)
	l.nextTransfer, l.lastDelivery = l.nextTransfer+1, t.DeliveryID.Or(l.lastDelivery)
	if t.More || len(l.partial) > 0 {
		l.partial = append(l.partial, message...)
		message = l.partial
	}
	if err != nil || t.More {
		return err
	}
	var sections wire.Sections
	err = sections.Parse(message)
	data := wire.Value(sections.Body).Content().Payload()
	l.deliver(data, len(data) == l.config.Size)
	l.partial, l.count, l.unacked = l.partial[:0], l.count+1, l.unacked+1
	if l.unacked == l.ackEvery {
		l.ackAll()
		l.grantCredit()
	}
	return err
}

func (l *amqp10Client) onDisposition(body []byte) error {
	var d wire.Disposition
	if err := d.Parse(body); err != nil || d.Role == wire.Sender {
		return err
	}
	if d.State.Kind != wire.Accepted {
		return fmt.Errorf("the broker refused a message with %s; is the queue full?", d.State.Kind)
	}
	l.confirmed += uint64(d.Last-d.First) + 1
	return nil
}

// widen gives the number from last on that ends in these 32 bits.
func widen(last uint64, low uint32) uint64 { return last + uint64(low-uint32(last)) }

func (l *amqp10Client) onFlow(body []byte) error {
	var f wire.Flow
	err := f.Parse(body)
	l.brokerID = widen(l.brokerID, f.NextIncomingID.Value)
	l.frameLimit.Store(l.brokerID + uint64(f.IncomingWindow))
	if f.Handle.Set {
		l.brokerCount = widen(l.brokerCount, f.DeliveryCount.Value)
		l.messageLimit.Store(l.brokerCount + uint64(f.LinkCredit.Value))
	}
	return err
}

func (l *amqp10Client) onOther(d wire.Descriptor, body []byte) error {
	p, _, err := wire.ParsePerformative(body)
	if err != nil {
		return err
	}
	switch p := p.(type) {
	case *wire.SASLOutcome:
		if p.Code != wire.SASLOK {
			return errors.New("the broker refused the user and password")
		}
	case *wire.Open:
		l.frameMax = int(min(max(p.MaxFrameSize.Or(wantFrameMax), wire.MinFrameSize), wantFrameMax))
	case *wire.Begin:
		l.nextTransfer = p.NextOutgoingID
		l.frameLimit.Store(uint64(p.IncomingWindow))
	case *wire.Attach:
		if l.count = p.InitialDeliveryCount; p.Role == wire.Sender && p.Source == nil || p.Role == wire.Receiver && p.Target == nil {
			return nil // the detach that follows says why
		}
	case *wire.Detach:
		err = l.ended(d, "link", p.Error)
	case *wire.End:
		err = l.ended(d, "session", p.Error)
	case *wire.Close:
		err = l.ended(d, "connection", p.Error)
	}
	if d == l.awaited {
		l.awaited = 0
	}
	return err
}

// ended is nil if the client has asked for that end.
func (l *amqp10Client) ended(d wire.Descriptor, what string, cause *wire.Error) error {
	switch {
	case cause != nil:
		return fmt.Errorf("the broker closed the %s: %.300q", what, cause.Error())
	case d != l.awaited:
		return fmt.Errorf("the broker closed the %s; see its log", what)
	}
	return nil
}
