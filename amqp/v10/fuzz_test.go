package v10

import (
	"slices"
	"testing"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/internal/fuzzrig"
)

// conversation is the frames of a client that does a little of everything.
func conversation() []byte {
	c := &client{sessions: map[uint16]*clientSession{0: {links: map[uint32]*clientLink{}}}}
	frames := wire.AppendFrame(nil, 0, &wire.Begin{IncomingWindow: 2})
	dynamic := receiving("", "temporary-topic")
	dynamic.Source.Dynamic = true
	responses := receiving("/management")
	responses.Name = "out"
	for handle, a := range []*wire.Attach{
		sending("q"), selecting(consumer("q", "queue"), "n IS NULL"), {Coordinator: &wire.Coordinator{}}, sending("/management"), responses,
		sending(""), durably(subscriber("s", "t", "shared")), lookingUp("s"), dynamic,
	} {
		a.Handle, c.session().links[uint32(handle)] = uint32(handle), &clientLink{}
		frames = wire.AppendFrame(frames, 0, a)
	}
	id, drain := []byte{7: 1}, c.linkFlow(1, 5)
	drain.Drain, drain.IncomingWindow = true, 2
	request := wire.Properties{Subject: []byte("PUT"), To: []byte("/queues/r")}
	return slices.Concat(frames,
		c.transfer(0, text("a", annotations("x-a", wire.Symbols("b")), property("p", wire.Int(1))), nil), c.transfer(0, text("b"), nil), c.transfer(0, text("c"), nil),
		wire.AppendFrame(nil, 0, drain), c.transfer(2, declare, nil), c.transfer(5, text("d", to("topic://t")), id),
		c.disposition(in(id, accepted), delivery{id: 0}), c.disposition(failed, delivery{id: 1}), c.transfer(2, discharge(id, false), nil),
		c.transfer(3, wire.AppendSection(request.Append(nil), wire.DescValue, wire.Map()), nil), wire.AppendFrame(nil, 0, c.linkFlow(4, 1)),
		wire.AppendFrame(nil, 0, &wire.Detach{Handle: 7, Closed: true}), wire.AppendFrame(nil, 0, &wire.End{}), wire.AppendFrame(nil, 0, &wire.Close{}))
}

// FuzzSession checks that no input panics the broker, or leaves it holding anything for
// a client that has gone.
func FuzzSession(f *testing.F) {
	whole := conversation()
	for end := len(whole); end > 0; end -= 97 {
		f.Add(whole[:end])
	}
	rig := fuzzrig.New(f, core.Options{})
	f.Fuzz(func(t *testing.T, frames []byte) {
		rig.Play(t, fuzzrig.Session{Protocol: Protocol(Options{}), Pieces: [][]byte{frames}, Login: func(vhost string) []byte {
			open := jmsOpen("fuzz")
			open.Hostname = "vhost:" + vhost
			return wire.AppendFrame([]byte(wire.HeaderAMQP), 0, open)
		}})
	})
}
