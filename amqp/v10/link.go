package v10

import (
	"strings"

	"github.com/cairnmq/cairn/amqp/v10/address"
	"github.com/cairnmq/cairn/amqp/v10/wire"
)

// spareLinks is how many links a connection may have beyond max-consumers.
const spareLinks = 1 << 16

// link is one that is attached.
type link interface {
	flow(f *wire.Flow)
	// leave lets go of what the link holds. Closed says that the client has ended it for
	// good, and the error why what it stood for could not be deleted.
	leave(closed bool) error
}

// attach answers with a link, or refuses it by a null terminus and a detach.
func (s *session) attach(a *wire.Attach) error {
	c := s.c
	if _, used := s.links[a.Handle]; used {
		return sessionError{refuse(wire.HandleInUse, "a link has the handle %d already", a.Handle)}
	}
	if limit := c.limits.MaxConsumers + spareLinks; c.links >= limit {
		return refuse(wire.ResourceLimitExceeded, "this connection has the limit of %d links, which follows max-consumers", limit)
	}
	s.links[a.Handle] = nil
	c.links++
	answer := &wire.Attach{
		Name: a.Name, Handle: a.Handle, Role: !a.Role, SenderSettleMode: a.SenderSettleMode, ReceiverSettleMode: a.ReceiverSettleMode,
	}
	l, err := s.newLink(a, answer)
	if err != nil { // go-amqp 1.5, which RabbitMQ's Go library uses, sees a refusal only if both are null
		answer.Source, answer.Target, answer.Coordinator = nil, nil, nil
	}
	frame := wire.AppendFrame(nil, s.channel, answer)
	if len(frame) > c.out.frameMax {
		return refuse(wire.FrameSizeTooSmall, "the answer to an attach has %d bytes, and max-frame-size is %d", len(frame), c.out.frameMax)
	}
	c.client.Reply(&frameReply{&c.out, frame})
	if err != nil {
		s.sendDetach(a.Handle, true, err)
		return nil
	}
	s.links[a.Handle] = l
	if in, ok := l.(*inbound); ok {
		in.giveCredit()
	}
	return nil
}

// newLink fills in the answer's source and target.
func (s *session) newLink(a, answer *wire.Attach) (link, error) {
	if a.Role == wire.Sender {
		answer.Source = a.Source
	} else {
		answer.Target = a.Target
	}
	switch {
	case len(a.Name) > address.MaxLength:
		return nil, refuse(wire.InvalidField, "a link's name has at most %d bytes", address.MaxLength)
	case a.Role == wire.Sender:
		return s.newInbound(a, answer)
	case a.Source != nil && a.Source.Address == managementAddress:
		return s.newResponder(a, answer)
	}
	return s.newOutbound(a, answer)
}

func (s *session) handleDetach(d *wire.Detach) error {
	l, err := s.link(d.Handle)
	if err != nil {
		return err
	}
	if out, ok := l.(*outbound); ok && out.consumer != nil && s.c.isQpidJMS && d.Error == nil {
		out.consumer.SeenUpTo(0) // it keeps a link until it has settled all that its application saw
	}
	if l != nil {
		s.recent = nil
		// A client that gives up on a link because of an error has not asked for a deletion.
		s.sendDetach(d.Handle, d.Closed, l.leave(d.Closed && d.Error == nil))
	}
	delete(s.links, d.Handle)
	s.c.links--
	return nil
}

// detach ends a link because of an error.
func (s *session) detach(handle uint32, cause error) {
	_ = s.links[handle].leave(false) // only a closing detach can fail
	s.links[handle], s.recent = nil, nil
	s.sendDetach(handle, true, cause)
}

func (s *session) sendDetach(handle uint32, closed bool, cause error) {
	if cause != nil {
		s.c.conn.Log().Debug("AMQP 1.0 link ended", "user", s.c.client.User(), "reason", cause)
	}
	s.sendAccepted()
	s.c.reply(s.channel, &wire.Detach{Handle: handle, Closed: closed, Error: s.c.word(cause)})
}

// subscriptionName takes off what JMS clients add to tell a subscription's links apart.
func subscriptionName(linkName string) string {
	name, _, _ := strings.Cut(linkName, "|")
	return name
}
