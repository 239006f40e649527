package core

import (
	"cmp"
	"strings"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/stream"
	"github.com/cairnmq/cairn/persist"
)

// maxNamedReaders is how many positions one stream keeps.
const maxNamedReaders = 10_000

// ReceivePrefix starts the name under which `cairn receive` consumes as a bridge does. It
// has a new one each time, so a stream keeps no position for it.
const ReceivePrefix = "cairn-receive-"

// readerSpec works out how a new consumer is to read its stream, which may take reads of
// the store. It refuses stream options for a queue.
func (k *Consumer) readerSpec(of *queue.ConsumerSpec) (spec stream.ReaderSpec, err error) {
	q, o := k.queue, k.spec.Stream
	invalid := func(option, reason string) error {
		return fault.New(fault.Invalid, "invalid arg '%s' for %s: %s", option, q, reason)
	}
	switch {
	case q.stream == nil && o.named != "":
		return spec, invalid(o.named, "it is for streams, and this queue is none")
	case q.stream == nil:
		return spec, nil
	case k.spec.Browse && o.reader != "":
		return spec, invalid(StreamConsumer, "a browser has no position to keep")
	case k.spec.Bridge != "" && !strings.HasPrefix(k.spec.Bridge, ReceivePrefix):
		o.reader = cmp.Or(o.reader, "bridge:"+k.spec.Bridge)
	}
	if !o.hasStart && (k.spec.Browse || k.spec.Bridge != "") {
		o.start = stream.First
	}
	span := q.offsets()
	start, err := o.start.Find(span, k.session.client.time(), func(at int64) (uint64, error) {
		return q.broker.store.SeekTime(q.store, span.From, span.To, at)
	})
	return stream.ReaderSpec{
		Name: o.reader, Start: start, Selector: of.Selector, Browse: k.spec.Browse,
		// Every AMQP 1.0 link counts as transacted, and RabbitMQ's readers expect no redelivery.
		Redelivers: k.spec.Transacted && k.spec.Encoding != message.AMQP10,
		Wake:       func() { q.state.Wake(k.state) },
	}, err
}

// addReader gives a new consumer of a stream its source. The stream is locked.
func (k *Consumer) addReader(spec stream.ReaderSpec, to *queue.ConsumerSpec) error {
	q := k.queue
	if q.stream == nil {
		return nil
	}
	if has, count := q.stream.HasPosition(spec.Name); !has && spec.Name != "" && count >= maxNamedReaders {
		return fault.New(fault.Limit, "%s has the limit of %d named readers: delete those that are no longer used", q, count)
	}
	k.reader = q.stream.AddReader(spec, &k.session.client.work().batch)
	k.position, to.Source = k.reader.Position(), k.reader
	return nil
}

// settleRead is the end of settle for a stream's delivery.
func (q *queueHost) settleRead(u *unit, s *settlement) {
	p, offset := s.consumer.position, s.entry.Ref.Seq
	if p.Settle(offset, s.outcome, s.undone, &u.batch) {
		// After the replies, so that a client reads that it has rolled back before the redelivery.
		u.after = append(u.after, func() { q.updateLive(func() { p.Return(offset) }) })
		return
	}
	if s.outcome == Accepted {
		q.state.CountAcked()
	}
	if p.Name() != "" {
		u.unsynced, u.batch.Sync = true, u.batch.Sync || s.inTx || s.consumer.spec.Ack != AckDupsOK
	}
}

// StreamReader describes a stream's named reader.
type StreamReader = stream.PositionInfo

// StreamStats is what a stream has beyond a queue's figures.
type StreamStats struct {
	// Its messages have First <= offset < Next.
	First, Next uint64
	Readers     []StreamReader
}

// streamStats gives nil for a queue.
func (q *queueHost) streamStats() (stats *StreamStats) {
	if q.stream != nil {
		q.locked(func() {
			span := q.stream.Offsets()
			stats = &StreamStats{span.From, span.To, q.stream.Positions()}
		})
	}
	return stats
}

// DeleteStreamReader forgets a named reader's position, and returns once that is durable.
func (c *Client) DeleteStreamReader(streamName, reader string) error {
	q, err := c.useQueue(streamName, auth.Configure)
	if err != nil {
		return err
	}
	err = q.errNoReader(reader)
	q.updateLive(func() {
		if q.stream == nil {
			return
		}
		batch := &persist.Batch{}
		switch has, _ := q.stream.HasPosition(reader); {
		case !has:
		case q.stream.DeletePosition(reader, batch):
			c.broker.store.Submit(batch, nil)
			err = nil
		default:
			err = q.errReaderInUse(reader)
		}
	})
	if err == nil {
		c.record(audit.Destruction, audit.ReaderDelete, q.name, labelled("reader", reader), 0)
	}
	c.awaitDefinitions()
	return cmp.Or(err, c.Wait())
}

func (q *queueHost) errNoReader(reader string) error {
	return fault.New(fault.NotFound, "%s has no reader '%s'", q, cut(reader))
}

func (q *queueHost) errReaderInUse(reader string) error {
	return fault.New(fault.InUse, "the reader '%s' of %s has a consumer or an unacked message: stop it first", cut(reader), q)
}
