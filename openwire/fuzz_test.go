package openwire

import (
	"math/rand/v2"
	"testing"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/internal/fuzzrig"
	"github.com/cairnmq/cairn/openwire/wire"
)

// FuzzSession sends any bytes after a login. The broker must log no error, as it would for a
// panic, and must end the connection when the client does.
func FuzzSession(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(randomSession(rand.New(rand.NewPCG(seed, 0))))
	}
	rig := fuzzrig.New(f, core.Options{Limits: core.Limits{MaxBody: 1 << 16}})
	f.Fuzz(func(t *testing.T, input []byte) {
		rig.Play(t, fuzzrig.Session{Protocol: Protocol(Options{}), Pieces: [][]byte{input}, Login: func(vhost string) []byte {
			id := wire.Text("ID:test-1")
			info := &wire.ConnectionInfo{ConnectionID: id, ClientID: id, FaultTolerant: true, User: wire.Text("guest@@" + vhost), Password: wire.Text("guest")}
			return wire.Append(wire.Append(nil, wire.LooseFormat(wire.NewestVersion, 0, 0)), info)
		}})
	})
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomSession is well-formed commands in an order that makes little sense. Its acks name
// messages as an earlier connection would, since the input cannot know the broker's numbers.
func randomSession(r *rand.Rand) (frames []byte) {
	c := &client{id: wire.Text("ID:test-1")}
	messageID := func() wire.MessageID {
		return wire.MessageID{Producer: wire.ProducerID{Connection: c.id, Session: 1, Value: 1}, Sequence: 1 + r.Int64N(c.sequence+1)}
	}
	for range 150 {
		to := pick(r, queue("a"), queue("a"), queue("a,b"), topic("t"), topic("t,queue://a"), place{wire.TypeTempQueue, "q"}.onWire(), place{wire.TypeTempTopic, "t"}.onWire())
		tx := pick(r, none, none, xid("x"), xid("y"), wire.TransactionID{Kind: wire.TypeLocalTransaction, Connection: c.id})
		consumer := c.consumerID(r.Int64N(3))
		var command wire.Command
		switch r.IntN(14) {
		case 0, 1, 2:
			m := c.message(to, "m")
			m.Transaction, m.Persistent, m.Group, command = tx, r.IntN(2) == 0, pick(r, nil, wire.Text("g")), m
		case 3, 4, 5:
			command = &wire.MessageAck{Consumer: consumer, Kind: wire.AckKind(r.IntN(7)), Transaction: tx, First: messageID(), Last: messageID(), Count: r.Int32N(5)}
		case 6, 7, 8:
			command = step(tx, pick(r, wire.Begin, wire.End, wire.Operation(r.IntN(8)), wire.Operation(r.IntN(8))))
		case 9:
			command = &wire.ConsumerInfo{Consumer: consumer, Destination: to, Prefetch: r.Int32N(4), Browser: r.IntN(5) == 0, SubscriptionName: pick(r, nil, nil, wire.Text("s"))}
		case 10:
			command = pick[wire.Command](r, &wire.MessagePull{Consumer: consumer, Timeout: r.Int64N(3) - 1}, &wire.ConsumerControl{Consumer: consumer, Prefetch: r.Int32N(3)})
		case 11:
			command = &wire.RemoveInfo{Object: pick(r, wire.TypeConsumerID, wire.TypeConsumerID, wire.TypeProducerID, wire.TypeSessionID, wire.TypeConnectionID), Connection: c.id, Session: 1, Value: consumer.Value}
		case 12:
			command = &wire.DestinationInfo{Destination: to, Remove: r.IntN(3) == 0}
		default:
			command = pick[wire.Command](r, &wire.ConnectionInfo{ConnectionID: c.id, ClientID: c.id}, &wire.RemoveSubscriptionInfo{Name: wire.Text("s")},
				&wire.ProducerInfo{Producer: messageID().Producer, Destination: to, WindowSize: 1})
		}
		command.Head().ResponseRequired = r.IntN(2) == 0
		frames = wire.Append(frames, command)
	}
	return frames
}
