package v10

import (
	"maps"
	"math"
	"slices"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
)

// incomingWindow is how many transfer frames a client may send ahead. It is renewed when
// half is used. What holds a client back is that its socket is not read.
const incomingWindow = 1 << 16

// session is the reader's side of one.
type session struct {
	c       *connection
	channel uint16
	core    *core.Session
	out     *sessionOutput
	ending  bool // the broker has sent its end, and waits for the client's

	// links are by handle, which is the same in both directions. A link is nil from the
	// broker's detach until the client's.
	links      map[uint32]link
	recent     *inbound              // the last one that a transfer came on
	responders map[string]*responder // by the name that each shares with its link for requests

	nextIncoming uint32 // the number of the client's next transfer frame
	windowStart  uint32 // what that was in the last flow

	accepted acceptedRun
	listed   bool // the session is in connection.owing
}

func (c *connection) begin(channel uint16, b *wire.Begin) error {
	switch {
	case c.sessions[channel] != nil:
		return refuse(wire.IllegalState, "channel %d has a session already", channel)
	case b.RemoteChannel.Set:
		return refuse(wire.IllegalState, "a begin names a remote-channel, but the broker begins no sessions")
	case int(channel) >= c.limits.MaxChannels:
		return refuse(wire.FramingError, "channel %d is beyond channel-max, %d, which max-channels sets", channel, c.limits.MaxChannels-1)
	}
	inCore, err := c.client.OpenChannel()
	if err != nil {
		return err
	}
	s := &session{c: c, channel: channel, core: inCore, links: map[uint32]link{}, nextIncoming: b.NextOutgoingID}
	s.core.Describe(core.Channel{Number: int(channel)})
	s.out = &sessionOutput{output: &c.out, channel: channel, core: s.core}
	s.out.setWindow(0, b.IncomingWindow)
	s.renewWindow()
	c.sessions[channel] = s
	c.reply(channel, &wire.Begin{
		RemoteChannel: wire.Some(channel), IncomingWindow: incomingWindow, OutgoingWindow: outgoingWindow,
		HandleMax: wire.Some(min(b.HandleMax.Or(math.MaxUint32), math.MaxInt32)),
	})
	return nil
}

func (s *session) handleFrame(kind wire.Descriptor, body []byte) error {
	switch {
	case s.ending && kind != wire.DescEnd:
		return nil
	case kind == wire.DescTransfer:
		return s.handleTransfer(body)
	case kind == wire.DescDisposition:
		return s.handleDisposition(body)
	case kind == wire.DescFlow:
		return s.handleFlow(body)
	}
	p, _, err := wire.ParsePerformative(body)
	if err != nil {
		return err
	}
	switch p := p.(type) {
	case *wire.Attach:
		return s.attach(p)
	case *wire.Detach:
		return s.handleDetach(p)
	case *wire.End:
		if !s.ending {
			s.markUnseen(p.Error)
			s.end(nil)
		}
		delete(s.c.sessions, s.channel)
		s.c.recent = nil
	}
	return nil
}

// end lets go of everything, and says so. Cause is nil if the client has asked for that.
func (s *session) end(cause error) {
	s.ending = true
	s.sendAccepted()
	s.c.rollBack(func(t *transaction) bool { return t.coordinator.session == s })
	for _, t := range s.c.transactions {
		t.lose(s)
	}
	if cause == nil {
		s.core.Leave()
	} else {
		s.core.Close()
	}
	for _, handle := range slices.Sorted(maps.Keys(s.links)) {
		if l := s.links[handle]; l != nil {
			_ = l.leave(false) // only a closing detach can fail
		}
	}
	s.c.links -= len(s.links)
	s.links, s.recent = nil, nil
	s.c.client.Reply(&dropReply{out: s.out})
	s.c.reply(s.channel, &wire.End{Error: s.c.word(cause)})
}

// markUnseen is for a session that its client ends. It spares what that has only prefetched,
// if that can be told. A client that ends with an error has had no time to settle the rest.
func (s *session) markUnseen(clientsError *wire.Error) {
	if clientsError != nil || !s.c.settlesWhatWasSeen {
		return
	}
	for _, l := range s.links {
		if out, ok := l.(*outbound); ok && out.consumer != nil {
			out.consumer.SeenUpTo(0)
		}
	}
}

func (s *session) handleFlow(body []byte) error {
	f := &s.c.flow
	if err := f.Parse(body); err != nil {
		return err
	}
	if s.out.setWindow(f.NextIncomingID.Value, f.IncomingWindow) {
		s.c.client.ReplyNow(&resumeReply{out: s.out})
	}
	if !f.Handle.Set {
		if f.Echo {
			s.c.grantAll()
			s.sendFlow(linkState{})
		}
		return nil
	}
	l, err := s.link(f.Handle.Value)
	if l != nil {
		l.flow(f)
	}
	return err
}

// link gives nil, and no error, for one that the broker has detached.
func (s *session) link(handle uint32) (link, error) {
	l, attached := s.links[handle]
	if !attached {
		return nil, sessionError{refuse(wire.UnattachedHandle, "no link has the handle %d", handle)}
	}
	return l, nil
}

// renewWindow makes the next flow count the client's window from here.
func (s *session) renewWindow() {
	s.windowStart = s.nextIncoming
	s.out.nextIncoming.Store(s.nextIncoming)
}

// sendFlow tells the session's windows, and perhaps an inbound link's credit.
func (s *session) sendFlow(state linkState) {
	s.renewWindow()
	s.c.client.Reply(&flowReply{out: s.out, link: state})
}
