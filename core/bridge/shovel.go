package bridge

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/persist"
)

// Shovel is the parameter of RabbitMQ's from which a bridge was made. It is stored with
// the bridge, so that tools read back what they wrote. A Put of the bridge drops it.
type Shovel struct {
	Vhost string          `json:"vhost"`
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

func (s *Shovel) is(vhost, name string) bool { return s != nil && s.Vhost == vhost && s.Name == name }

// Shovels gives the bridges that were made as shovels.
func (m *Manager) Shovels() []Status {
	return slices.DeleteFunc(m.List(), func(s Status) bool { return s.Shovel == nil })
}

// FindShovel describes a shovel's bridge.
func (m *Manager) FindShovel(vhost, name string) (Status, error) {
	all := m.Shovels()
	if i := slices.IndexFunc(all, func(s Status) bool { return s.Shovel.is(vhost, name) }); i >= 0 {
		return all[i], nil
	}
	return Status{}, fault.New(fault.NotFound, "there is no shovel %q in vhost %q", name, vhost)
}

// CheckShovel says what PutShovel would refuse.
func (m *Manager) CheckShovel(s Shovel, definition []byte) error {
	return m.change(func() error {
		_, err := m.shovelSpec(s, definition)
		return err
	})
}

// shovelSpec names the bridge after its shovel. Shovels in two vhosts may share a name,
// and bridges may not, so a later one is NAME@VHOST. The caller holds changing.
func (m *Manager) shovelSpec(s Shovel, definition []byte) (Spec, error) {
	name := s.Name
	if old, err := m.FindShovel(s.Vhost, s.Name); err == nil {
		name = old.Spec.Name
	} else if m.entries[name] != nil {
		if name += "@" + s.Vhost; m.entries[name] != nil {
			return Spec{}, fault.New(fault.Conflict, "there are bridges named %q and %q already: give the shovel another name", s.Name, name)
		}
	}
	spec, err := m.Parse(name, definition)
	if err != nil {
		return spec, fault.New(fault.Invalid, "as a bridge: %v", err)
	}
	return spec, m.Broker.RequireFormat(persist.Format2, "a shovel")
}

// PutShovel makes or replaces the bridge of a shovel, and gives its name. Unless start
// is set, a new one is stopped and an old one stays as it was.
func (m *Manager) PutShovel(s Shovel, definition []byte, start bool) (name string, created bool, err error) {
	err = m.change(func() error {
		spec, err := m.shovelSpec(s, definition)
		if err != nil {
			return err
		}
		name, created = spec.Name, m.entries[spec.Name] == nil
		e, r := m.entry(name), record{Definition: definition, Shovel: &s}
		if !start {
			r.Started = new(!created && *cmp.Or(e.record.Started, &spec.Started))
		}
		e.haltIfFailed()
		return m.update(e, spec, r)
	})
	return name, created, err
}
