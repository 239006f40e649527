package topology

import (
	"bytes"
	"math"

	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist/codec"
)

// The first bytes of the keys of the records. The vhost's name follows.
const (
	RecordBinding  = 'b' // all of it is in the key
	RecordExchange = 'e'
)

func (x *Exchange[D]) recordKey() []byte {
	return codec.Bytes(codec.Bytes([]byte{RecordExchange}, x.graph.vhost), x.Name)
}

func (x *Exchange[D]) record() []byte {
	return codec.Bytes(codec.Bool(codec.Bool(codec.Bytes(nil, x.Type), x.AutoDelete), x.Internal), x.Args)
}

func (b *Binding[D]) recordKey() []byte {
	spec := b.Spec()
	key := codec.Bytes(codec.Bytes([]byte{RecordBinding}, b.source.graph.vhost), spec.Source)
	key = codec.Bool(codec.Bytes(key, spec.Destination), spec.ToExchange)
	return codec.Bytes(codec.Bytes(key, spec.Key), spec.Args)
}

// RecoverExchange enters a stored exchange in the graph of its vhost. The key is
// without its first byte.
func RecoverExchange[D Destination](key, value []byte, graphOf func(vhost string) *Graph[D]) error {
	k, r := codec.NewReader(key), codec.NewReader(value)
	vhost := k.Text()
	spec := ExchangeSpec{Name: k.Text(), Durable: true, Type: r.Text(), AutoDelete: r.Bool(), Internal: r.Bool(), Args: r.Bytes()}
	if k.Err() != nil || r.Err() != nil {
		return codec.ErrDamaged
	}
	g := graphOf(vhost)
	x, err := g.NewExchange(spec)
	if err == nil {
		g.exchanges[spec.Name] = x
	}
	return err
}

// RecoverBinding does the same for a binding, once its ends are there.
func RecoverBinding[D Destination](key []byte, graphOf func(vhost string) *Graph[D]) error {
	r := codec.NewReader(key)
	vhost := r.Text()
	spec := BindingSpec{Source: r.Text(), Destination: r.Text(), ToExchange: r.Bool(), Key: r.Text(), Args: bytes.Clone(r.Bytes())}
	if err := r.Err(); err != nil {
		return err
	}
	g := graphOf(vhost)
	b, err := g.NewBinding(spec)
	if err != nil {
		return err
	}
	// It met the limits when it was made, and lower ones must not stop a start.
	if err := b.compile(selector.Limits{MaxLength: math.MaxInt32, MaxDepth: math.MaxInt32}); err != nil {
		return err
	}
	g.enter(b)
	return nil
}
