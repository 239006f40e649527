package bridge

import (
	"cmp"

	"github.com/cairnmq/cairn/core/effect"
	"github.com/cairnmq/cairn/core/fault"
)

// editable describes a bridge that may be changed at run time.
func (m *Manager) editable(name string) (Status, error) {
	s, err := m.Get(name)
	if err == nil && s.Configured {
		err = errConfigured(name)
	}
	return s, err
}

// PreviewDelete says what Delete would do.
func (m *Manager) PreviewDelete(name string) (l effect.List, err error) {
	s, err := m.editable(name)
	if err != nil {
		return nil, err
	}
	l.Note("It will stop forwarding, and its settings will be gone. To pause it, stop it instead.")
	switch {
	case s.Subscription == "":
	case s.Backlog == nil:
		l.Add(effect.Lose, 0, "Its subscription at the source will be deleted, with any messages that it has not forwarded.")
	default:
		l.Count(effect.Lose, *s.Backlog, "message", "be deleted with its subscription, and never be forwarded")
	}
	return l, nil
}

// PreviewPut says what Put would do to a bridge that exists.
func (m *Manager) PreviewPut(name string, definition []byte) (l effect.List, err error) {
	spec, err := m.Parse(name, definition)
	if err != nil {
		return nil, fault.New(fault.Invalid, "%v", err)
	}
	s, err := m.editable(name)
	if err != nil {
		return nil, err
	}
	if err := m.checkFormat(spec, nil); err != nil {
		return nil, err
	}
	waiting := *cmp.Or(s.Backlog, new(int64))
	p := m.plan(spec, record{})
	switch sub := p.subscription(); {
	case s.Subscription == "":
	case s.Backlog != nil && sub.Name == s.Subscription && sub.Address == s.Spec.Source.Address:
		l.Count(effect.Stay, waiting, "message", "stay in its subscription, and be forwarded under the new settings")
	case changesSubscription(&s.Spec, &spec):
		l.Add(effect.Stay, waiting, "Its present subscription, '%s', will stay at the source with what it has not forwarded. Delete that when you no longer need it.", s.Subscription)
	}
	return l, nil
}
