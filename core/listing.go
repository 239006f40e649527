package core

import (
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
)

// The listings are for operators. They check no permission, come in no order,
// and are empty for a vhost that does not exist.

// QueueInfo is a queue's definition and state now. Its tables and Settings must
// not be changed.
type QueueInfo struct {
	QueueStats
	Durable, AutoDelete, Exclusive bool
	Owner                          string // the connection of an exclusive queue
	IsErrorQueue                   bool
	Args                           props.Table
	Configured                     props.Table // by the configuration's entry for it
	Policy                         *Policy     // the one that applies, or nil
	OperatorPolicy                 *Policy     // so too
	Settings                       *settings.Queue
}

// ExchangeInfo is an exchange's definition.
type ExchangeInfo struct {
	ExchangeDefinition
	Policy    *Policy // the one that applies, or nil
	Alternate string  // by its arguments or its policy, or ""
	BuiltIn   bool
	// Temporary says that it is a temporary topic, which ends with its connection.
	Temporary bool
}

// queuesNamed gives all of a vhost's queues if name is "".
func (b *Broker) queuesNamed(vhostName, name string) []*queueHost {
	v := b.vhost(vhostName)
	if v == nil {
		return nil
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	if name == "" {
		return slices.Collect(maps.Values(v.queues))
	}
	if q := v.queues[name]; q != nil {
		return []*queueHost{q}
	}
	return nil
}

// Queues lists the named queue, or all of a vhost's if name is "".
func (b *Broker) Queues(vhostName, name string) []QueueInfo {
	queues := b.queuesNamed(vhostName, name)
	list := make([]QueueInfo, len(queues))
	for i, q := range queues {
		list[i] = q.info()
	}
	return list
}

func (q *queueHost) info() QueueInfo {
	info := QueueInfo{QueueStats: q.statsWithAge(), AutoDelete: q.autoDelete, Exclusive: q.owner != nil, Settings: q.settings()}
	if q.owner != nil {
		info.Owner = q.owner.name()
	}
	v := q.vhost
	v.mu.RLock()
	defer v.mu.RUnlock()
	info.Durable, info.IsErrorQueue, info.Args = q.def.Durable, q.def.isErrorQueue, q.def.Args
	info.Configured, info.Policy, info.OperatorPolicy = v.configured[q.name], q.policy, q.operatorPolicy
	return info
}

// Exchanges lists a vhost's exchanges.
func (b *Broker) Exchanges(vhostName string) (list []ExchangeInfo) {
	b.eachExchange(vhostName, func(v *vhost, x *exchange) {
		_, temporary := ParseTemporary(x.Name, true) // no other exchange can have such a name
		info := ExchangeInfo{ExchangeDefinition{vhostName, x.ExchangeSpec}, nil, x.Alternate, x.IsBuiltIn(), temporary}
		if i := slices.IndexFunc(v.policies, func(p policy) bool { return p.Name == x.Policy && !p.Operator }); x.Policy != "" && i >= 0 {
			info.Policy = &v.policies[i].Policy
		}
		list = append(list, info)
	})
	return list
}

// Bindings lists a vhost's bindings, without those that a queue's name implies.
func (b *Broker) Bindings(vhostName string) (list []BindingDefinition) {
	b.eachExchange(vhostName, func(_ *vhost, x *exchange) {
		for found := range x.Bindings() {
			if !found.Implied() {
				list = append(list, BindingDefinition{vhostName, found.Spec()})
			}
		}
	})
	return list
}

func (b *Broker) eachExchange(vhostName string, visit func(*vhost, *exchange)) {
	if v := b.vhost(vhostName); v != nil {
		v.mu.RLock()
		defer v.mu.RUnlock()
		for x := range v.graph.Exchanges() {
			visit(v, x)
		}
	}
}
