package core

import (
	"errors"
	"fmt"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/topology"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
)

// The records that core keeps in the store, by the first byte of their keys. A
// queue's definition is stored with the queue.
const (
	_              = audit.Record // that package reads its own
	recordBinding  = topology.RecordBinding
	recordDocument = 'd' // see Broker.SaveDocument
	recordExchange = topology.RecordExchange
	recordVhost    = 'v' // one that was made at run time
	recordPrepared = 'x' // what a prepared transaction holds
	recordSends    = 'y' // its messages
)

func appendQueue(b []byte, vhostName string, def *queueDefinition) []byte {
	b = codec.Bytes(codec.Bytes(b, vhostName), def.Name)
	b = codec.Bool(codec.Bool(b, def.AutoDelete), def.isErrorQueue)
	return codec.Bytes(codec.Bytes(b, def.Args), def.Defaults)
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
		if q.shelves.recover(found); q.stream != nil {
			err = q.stream.Recover(b.store, found)
		} else {
			q.state.Recover(found)
			q.keying.recover(&found.Keying)
		}
	})
	return err
}

func (b *Broker) graphOf(vhostName string) *topology.Graph[*queueHost] {
	return b.ensureVhost(vhostName).graph
}

func (b *Broker) recoverExchange(key, value []byte) error {
	return topology.RecoverExchange(key, value, b.graphOf)
}

func (b *Broker) recoverBinding(key, _ []byte) error { return topology.RecoverBinding(key, b.graphOf) }

// The ids that core has the store remember, by their first byte.
const (
	idBridged    = 'b'
	idCommitted  = 'c'
	idProducer   = 'p'
	idRolledBack = 'r'
	idBranch     = 'w'
)
