package core

import (
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/persist"
)

// HasVhost says whether a vhost exists.
func (b *Broker) HasVhost(name string) bool { return b.vhost(name) != nil }

// Vhosts gives the names of the vhosts, in order.
func (b *Broker) Vhosts() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.vhosts))
}

func (b *Broker) vhost(name string) *vhost {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.vhosts[name]
}

func (b *Broker) ensureVhost(name string) *vhost {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.vhosts[name] == nil {
		b.vhosts[name] = newVhost(b, name)
	}
	return b.vhosts[name]
}

func (b *Broker) allVhosts() []*vhost {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.vhosts))
}

func (b *Broker) allQueues() []*queueHost {
	var queues []*queueHost
	for _, v := range b.allVhosts() {
		v.mu.RLock()
		queues = slices.AppendSeq(queues, maps.Values(v.queues))
		v.mu.RUnlock()
	}
	return queues
}

// SetDefaultQueueTypes sets, by vhost, the type of a new queue that names none.
// It is classic in the vhosts that are left out.
func (b *Broker) SetDefaultQueueTypes(types map[string]string) {
	for _, v := range b.allVhosts() {
		v.mu.Lock()
		v.quorumByDefault = types[v.name] == "quorum"
		v.mu.Unlock()
	}
}

func vhostKey(name string) []byte { return append([]byte{recordVhost}, name...) }

func (b *Broker) recoverVhost(name, _ []byte) error {
	b.ensureVhost(string(name))
	return nil
}

// CreateVhost makes a vhost that lasts until it is deleted. Policies reach it at
// the next SetPolicies.
func (b *Broker) CreateVhost(name string) error {
	if name == "" || len(name) > message.MaxName {
		return fault.New(fault.InvalidName, "a vhost's name has 1 to %d bytes, and this one has %d", message.MaxName, len(name))
	}
	b.vhostChange.Lock()
	defer b.vhostChange.Unlock()
	batch := &persist.Batch{}
	batch.SetMeta(vhostKey(name), nil)
	if err := b.store.Commit(batch); err != nil {
		return err
	}
	b.ensureVhost(name)
	return nil
}

// DeleteVhost deletes a vhost with all that it holds, in one atomic write, and
// closes its connections. One that is configured is back, empty, at the next
// start.
func (b *Broker) DeleteVhost(name string) error {
	b.vhostChange.Lock()
	defer b.vhostChange.Unlock()
	v, err := b.deletableVhost(name)
	if err != nil {
		return err
	}
	if err := v.change(v.remove); err != nil {
		return err
	}
	b.mu.Lock()
	delete(b.vhosts, name)
	b.mu.Unlock()
	for _, c := range b.connections.all() {
		if c.vhost == v {
			c.endpoint.Transport.ForceClose("vhost '" + name + "' is deleted")
		}
	}
	return b.store.Commit(&persist.Batch{})
}

func errNoVhost(kind fault.Kind, name string) error {
	return fault.New(kind, "vhost %s not found", name)
}

func (b *Broker) deletableVhost(name string) (*vhost, error) {
	v := b.vhost(name)
	switch {
	case v == nil:
		return nil, errNoVhost(fault.NotFound, name)
	case name == DefaultVhost:
		return nil, fault.New(fault.InUse, "the default vhost cannot be deleted")
	}
	return v, nil
}

func (v *vhost) checkNonePrepared() error {
	if n := v.xa.Count(); n > 0 {
		return fault.New(fault.InUse, "vhost '%s' has %d prepared transactions: commit them or roll them back first", v.name, n)
	}
	return nil
}

// remove needs mu.
func (v *vhost) remove(batch *persist.Batch) error {
	if err := v.checkNonePrepared(); err != nil {
		return err
	}
	v.deleted = true
	for _, q := range v.queues {
		_, _ = v.removeQueue(batch, q, func() error { return nil })
	}
	for x := range v.graph.Exchanges() {
		v.graph.RemoveExchange(batch, x)
	}
	batch.DeleteMeta(vhostKey(v.name))
	return nil
}
