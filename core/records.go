package core

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
)

// The records that core keeps in the store, by the first byte of their keys. A
// queue's definition is stored with the queue.
const (
	recordBinding  = 'b' // all of it is in the key
	recordDocument = 'd' // see Broker.SaveDocument
	recordExchange = 'e'
	recordVhost    = 'v' // one that was made at run time
	recordPrepared = 'x' // what a prepared transaction holds
	recordSends    = 'y' // its messages
)

func appendQueue(b []byte, vhostName string, def *queueDefinition) []byte {
	b = codec.Bytes(codec.Bytes(b, vhostName), def.Name)
	b = codec.Bool(codec.Bool(b, def.AutoDelete), def.isErrorQueue)
	return codec.Bytes(codec.Bytes(b, def.Args), def.Defaults)
}

func exchangeKey(x *exchange) []byte {
	return codec.Bytes(codec.Bytes([]byte{recordExchange}, x.vhost.name), x.spec.Name)
}

func appendExchange(b []byte, spec *ExchangeSpec) []byte {
	b = codec.Bool(codec.Bool(codec.Bytes(b, spec.Type), spec.AutoDelete), spec.Internal)
	return codec.Bytes(b, spec.Args)
}

func bindingRecord(b *binding) []byte {
	spec := b.spec()
	key := codec.Bytes(codec.Bytes([]byte{recordBinding}, b.source.vhost.name), spec.Source)
	key = codec.Bool(codec.Bytes(key, spec.Destination), spec.ToExchange)
	return codec.Bytes(codec.Bytes(key, spec.Key), spec.Args)
}

// recover rebuilds the durable topology. Nothing else runs yet, so it takes no
// vhost's lock. A vhost that is no longer configured exists for as long as it has
// something durable.
func (b *Broker) recover(queues []persist.Recovered) error {
	for i := range queues {
		if err := b.recoverQueue(&queues[i]); err != nil {
			return fmt.Errorf("a queue's definition: %w", err)
		}
	}
	return errors.Join(
		b.loadRecords(recordVhost, "a vhost", b.recoverVhost),
		b.loadRecords(recordExchange, "an exchange", b.recoverExchange),
		b.loadRecords(recordBinding, "a binding", b.recoverBinding),
	)
}

func (b *Broker) recoverAllPrepared() error {
	return b.loadRecords(recordPrepared, "a prepared transaction", b.recoverPrepared)
}

func (b *Broker) loadRecords(kind byte, what string, load func(key, value []byte) error) error {
	return b.store.ScanMeta([]byte{kind}, func(key, value []byte) error {
		switch err := load(key, value); {
		case err != nil && b.unusable != nil:
			b.unusable(append([]byte{kind}, key...), what, err)
		case err != nil:
			return fmt.Errorf("%s: %w", what, err)
		}
		return nil
	})
}

func parseQueue(definition []byte) (vhostName string, def queueDefinition, err error) {
	r := codec.NewReader(definition)
	vhostName = r.Text()
	def = queueDefinition{QueueSpec: QueueSpec{Name: r.Text(), Durable: true, AutoDelete: r.Bool()}, isErrorQueue: r.Bool()}
	def.Args, def.Defaults = r.Bytes(), r.Bytes()
	return vhostName, def, r.Err()
}

func (b *Broker) recoverQueue(found *persist.Recovered) error {
	vhostName, def, err := parseQueue(found.Definition)
	if err != nil {
		return err
	}
	q := b.ensureVhost(vhostName).addQueue(def, found.Queue, nil)
	q.locked(func() {
		q.state.Recover(found)
		q.shelves.recover(found)
	})
	return nil
}

func (b *Broker) recoverExchange(key, value []byte) error {
	k, r := codec.NewReader(key), codec.NewReader(value)
	vhostName := k.Text()
	spec := ExchangeSpec{Name: k.Text(), Durable: true, Type: r.Text(), AutoDelete: r.Bool(), Internal: r.Bool(), Args: r.Bytes()}
	if k.Err() != nil || r.Err() != nil {
		return codec.ErrDamaged
	}
	v := b.ensureVhost(vhostName)
	x, err := v.newExchange(spec)
	if err == nil {
		v.exchanges[spec.Name] = x
	}
	return err
}

func (b *Broker) recoverBinding(key, _ []byte) error {
	r := codec.NewReader(key)
	vhostName := r.Text()
	spec := BindingSpec{Source: r.Text(), Destination: r.Text(), ToExchange: r.Bool(), Key: r.Text(), Args: bytes.Clone(r.Bytes())}
	if err := r.Err(); err != nil {
		return err
	}
	v := b.ensureVhost(vhostName)
	found, err := v.newBinding(spec)
	if err != nil {
		return err
	}
	// It met the limits when it was made, and lower ones must not stop a start.
	if err := found.compile(Limits{MaxSelector: math.MaxInt32, MaxNesting: math.MaxInt32}); err != nil {
		return err
	}
	v.addBinding(found)
	return nil
}

// The ids that core has the store remember, by their first byte.
const (
	idBridged    = 'b'
	idCommitted  = 'c'
	idRolledBack = 'r'
)
