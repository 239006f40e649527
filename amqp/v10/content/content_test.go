package content

import (
	"bytes"
	"slices"
	"testing"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
)

type anyone struct{}

func (anyone) CheckUserID(string) error { return nil }

const maxNesting = 20

func accept(sent []byte) (*core.Message, error) {
	var in Incoming
	if err := in.Parse(sent, maxNesting); err != nil {
		return nil, err
	}
	var a message.Accepted
	var p core.Publishing
	in.CopyTo(&p, false)
	err := a.Accept(&p, message.ID{}, 1, anyone{}, message.Limits{MaxBody: 1 << 20, MaxHeaders: 1 << 20, MaxNesting: maxNesting})
	return a.Message, err
}

func TestArraysOfNullsDoNotSwellInAConversion(t *testing.T) {
	nulls := wire.Value{0xe0, 2, 255, 0x40}
	sent := wire.AppendSection(nil, wire.DescValue, wire.List(slices.Repeat([]wire.Value{nulls}, 1000)...))
	m, err := accept(sent)
	if err != nil || !bytes.Equal(m.PlainBody(), sent) {
		t.Errorf("%d bytes became %d, %v", len(sent), len(m.PlainBody()), err)
	}
}

// FuzzMessage checks that whatever is accepted can be delivered: as it is, as a dead letter,
// and after it has crossed to another protocol.
func FuzzMessage(f *testing.F) {
	p := wire.Properties{MessageID: wire.UUID([16]byte{}), CorrelationID: wire.Binary([]byte{1}), ReplyTo: []byte("/queues/r"), GroupID: []byte("g"), AbsoluteExpiryTime: wire.Some[int64](9)}
	entries := wire.Map(wire.Symbol("x-delay"), wire.Int(1), wire.Symbol("x-cc"), wire.Strings("a"), wire.String("m"), wire.Map(wire.Uint(1), wire.Char('c')))
	head := wire.AppendSection(p.Append(wire.AppendSection((&wire.Header{Durable: true}).Append(nil), wire.DescMessageAnnotations, entries)), wire.DescApplicationProperties, entries)
	for _, body := range []wire.Value{
		nil, wire.Described(wire.DescData, wire.Binary(nil)), wire.Described(wire.DescValue, entries), wire.Described(wire.DescSequence, wire.List(entries)),
		wire.Described(wire.DescValue, wire.Described(1, wire.Float(1))), wire.Described(wire.DescFooter, entries),
	} {
		f.Add(slices.Concat[[]byte](head, body))
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		m, err := accept(sent)
		if err != nil {
			return
		}
		for _, m := range []*core.Message{m, m.Dead("q", message.Rejected, "", 2), m.AsBlock()} {
			for _, dialect := range []Dialect{Plain, JMS, RabbitMQ} {
				head, body := new(Encoder).Encode(&core.Delivery{Message: m, Count: 1}, dialect)
				if err := new(Incoming).Parse(slices.Concat(head, body), wire.MaxDepth); err != nil {
					t.Fatalf("%x left as %x %x: %v", sent, head, body, err)
				}
			}
		}
	})
}

func TestASmallBodyDoesNotKeepTheRestOfItsInputAlive(t *testing.T) {
	unkept := wire.AppendSection(nil, wire.DescDeliveryAnnotations, wire.Map(wire.Symbol("x-a"), wire.Binary(make([]byte, 1000))))
	sent := wire.AppendSection(unkept, wire.DescData, wire.Binary([]byte("a")))
	var in Incoming
	if err := in.Parse(sent, maxNesting); err != nil {
		t.Fatal(err)
	}
	var p core.Publishing
	in.CopyTo(&p, true)
	if clear(sent); string(p.Body) != "a" {
		t.Error("the body is part of the input")
	}
}
