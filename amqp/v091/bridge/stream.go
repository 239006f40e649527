package bridge

import (
	"errors"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/props"
)

const (
	offsetHeader         = "x-stream-offset"
	originalOffsetHeader = "x-original-stream-offset"
)

// isStream starts a consumer at a stream offset, which any other queue refuses
// before it delivers anything. A Cairn is asked only in a migration: for any other
// bridge it keeps the place itself, and its streams are read as queues are.
func (s *source) isStream() (bool, error) {
	if !corebridge.HasStreams(s.product, s.property("version")) && (s.cairnID == "" || !s.sub.Migration) {
		return false, nil
	}
	err := s.try(&wire.BasicQos{PrefetchCount: 1},
		&wire.BasicConsume{Queue: s.queue, Arguments: props.Table(nil).Append(offsetHeader, props.String("next"))})
	if hasCode(err, wire.PreconditionFailed) {
		return false, nil
	}
	return err == nil, err
}

// startInStream consumes from the bookmark. The message there comes again, and takes
// up one of the prefetch until the next ack.
func (s *source) startInStream(args props.Table) error {
	offset, err := s.stream.Resume()
	if err != nil {
		return err
	}
	from := props.Int64(offset)
	if offset < 0 {
		from = props.String("first")
	}
	return s.call(workChannel, &wire.BasicQos{PrefetchCount: uint16(s.sub.Window + 1)},
		&wire.BasicConsume{Queue: s.queue, ConsumerTag: s.sub.Bridge, Arguments: args.Without(core.BridgeHeader).Append(offsetHeader, from)})
}

// deliverFromStream renames the offset's header, which a stream at the target sets anew.
func (s *source) deliverFromStream(m corebridge.Message) error {
	var v props.View
	if m.Unreadable == nil {
		m.Unreadable = v.Parse(m.Props)
	}
	header, _ := v.Headers.Get(offsetHeader)
	offset, has := header.Int()
	if m.Unreadable == nil && !has {
		m.Unreadable = errors.New("the stream gave it no offset")
	}
	if m.Unreadable == nil {
		v.Headers = v.Headers.Without(offsetHeader).With(originalOffsetHeader, header)
		m.Props = v.AppendTo(nil)
		if forward, err := s.stream.Admit(&m, offset); !forward {
			return err
		}
	}
	s.sub.Inbox.Put(m)
	return nil
}
