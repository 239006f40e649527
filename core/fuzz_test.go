package core

import (
	"bytes"
	"log/slog"
	"reflect"
	"testing"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/persist/codec"
)

// FuzzRecords reads its input as each kind of record that core stores. None may
// panic, and a message must mean the same once it has been written again.
func FuzzRecords(f *testing.F) {
	m := Message{ID: MessageID{Epoch: 1, Serial: 2}, Timestamp: 3, Expires: 4, Exchange: "x", RoutingKey: "k", Persistent: true, Props: []byte{0, 0}}
	f.Add(m.AppendHead(nil))
	args := props.Table(nil).Append("x-selector", props.String("a > 1")).Append("x-match", props.String("any"))
	f.Add(codec.Bytes(codec.Bool(codec.Bool(codec.Bytes(nil, "headers"), false), false), args))
	f.Add(codec.Bytes(codec.Bytes(codec.Bool(codec.Bytes(codec.Bytes(nil, "amq.match"), "amq.topic"), true), "a.#"), args))
	f.Add((&prepared{user: "guest", preparedAt: 5, sendCount: 1, exchanges: []string{"x"}}).append(nil))
	f.Fuzz(func(t *testing.T, value []byte) {
		var m, again Message
		if m.ParseHead(value) == nil && (again.ParseHead(m.AppendHead(nil)) != nil || !reflect.DeepEqual(m, again)) {
			t.Fatalf("%+v came back as %+v", m, again)
		}
		b := &Broker{log: slog.New(slog.DiscardHandler), clock: systemClock{}, vhosts: map[string]*vhost{}}
		b.limits.Store(new(DefaultLimits()))
		inVhost := codec.Bytes(nil, DefaultVhost)
		_ = b.recoverExchange(codec.Bytes(bytes.Clone(inVhost), "x"), value)
		_ = b.recoverBinding(append(bytes.Clone(inVhost), value...), nil)
		_ = b.recoverPrepared(append(inVhost, "xid"...), value)
	})
}
