// Package content is the message of AMQP 1.0 inside the broker: how one is checked and
// kept, how other protocols and selectors see it, and how any message leaves as one. It is
// not offered as Go API.
//
// A message is kept as its sender's bytes, without the delivery annotations, which are
// meant for one hop. Message.Props ends where the payload of the body's first section
// begins. So the kind of body can be told from Props alone, and for the usual body, one
// data section or one string, Message.Body is just what other protocols get.
package content

import (
	"cmp"

	"github.com/cairnmq/cairn/amqp/v10/address"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
)

// The message annotations of the JMS mapping, and of RabbitMQ.
const (
	annotationBodyKind      = "x-opt-jms-msg-type"
	annotationDestination   = "x-opt-jms-dest"
	annotationReplyTo       = "x-opt-jms-reply-to"
	annotationDeliveryTime  = "x-opt-delivery-time"
	annotationDeliveryDelay = "x-opt-delivery-delay"
	annotationDeaths        = "x-opt-deaths"
	annotationExchange      = "x-exchange"
	annotationRoutingKey    = "x-routing-key"
	annotationType          = "x-basic-type"
	annotationCC            = "x-cc"
)

// Incoming is a message that a client has sent. It borrows the client's bytes.
type Incoming struct {
	Sections   wire.Sections
	Properties wire.Properties
	message    []byte
}

// Parse replaces in with a message, and checks all of its encoding.
func (in *Incoming) Parse(message []byte, maxNesting int) error {
	s := &in.Sections
	if err := s.Parse(message); err != nil {
		return err
	}
	in.message = message
	for _, section := range [...]*wire.Value{&s.MessageAnnotations, &s.ApplicationProperties, &s.Footer} {
		if len(*section) == 0 {
			continue
		}
		if err := section.Content().Validate(maxNesting); err != nil {
			return err
		}
	}
	if d, _ := wire.Value(s.Body).Descriptor(); d != wire.DescData {
		for _, value := range wire.EachSection(s.Body) {
			if err := value.Validate(maxNesting); err != nil {
				return err
			}
		}
	}
	var header wire.Header
	if err := header.Parse(s.Header); err != nil {
		return err
	}
	return in.Properties.Parse(s.Properties)
}

// Size is the bytes of the message.
func (in *Incoming) Size() int { return len(in.message) }

// DestinationKind is the kind that a JMS client has given the property "to".
func (in *Incoming) DestinationKind() address.Kind {
	return kindIn(in.Sections.MessageAnnotations.Content(), annotationDestination)
}

func kindIn(annotations wire.Value, name string) address.Kind {
	if n, ok := annotations.Get(name).Int(); ok {
		return address.KindNumbered(n)
	}
	return address.Unspecified
}

// CopyTo fills in all of p that depends on the message. If the caller gives its bytes
// away, a large body is not copied.
func (in *Incoming) CopyTo(p *core.Publishing, givenAway bool) {
	s := &in.Sections
	tail := in.message[len(in.message)-len(s.Body)-len(s.Footer):]
	body := wire.Value(tail).Content().Payload()
	head, size := in.message[:len(in.message)-len(body)], len(in.message)
	// A body that is not copied keeps the rest alive too, which no limit would count.
	if givenAway = givenAway && len(head) < len(body)/8; givenAway {
		size = len(head)
	}
	kept := append(make([]byte, 0, size-len(s.DeliveryAnnotations)), s.Header...)
	kept = append(kept, head[len(s.Header)+len(s.DeliveryAnnotations):]...)
	if !givenAway {
		body = append(kept, body...)[len(kept):]
	}
	p.Encoding, p.Props, p.Body, p.ModeImplied = message.AMQP10, kept[:len(kept):len(kept)], body, s.Header == nil
	p.Expires, p.SentAt = in.Properties.AbsoluteExpiryTime.Value, in.Properties.CreationTime.Value
}

// head is a message's Props, parsed.
type head struct {
	sections   wire.Sections
	properties wire.Properties
	// bodyStart is the body's first section up to its payload, or nothing.
	bodyStart wire.Value
}

func (h *head) parse(props []byte) (err error) {
	h.bodyStart, err = h.sections.ParseHead(props)
	return cmp.Or(err, h.properties.Parse(h.sections.Properties))
}

func (h *head) annotations() wire.Value { return h.sections.MessageAnnotations.Content() }
