package bridge

import (
	"context"
	"time"
)

// cleanUpTimeout bounds the wait of whoever changes or deletes a bridge.
const cleanUpTimeout = 5 * time.Second

// remoteBinding identifies the topic and selector of a durable subscription in a
// STOMP or OpenWire broker, and is "" if the bridge has none.
func (s *Spec) remoteBinding() string {
	if p := s.Source.Address.Protocol; p != STOMP && p != OpenWire || !s.Durable || s.Source.Destination.IsQueue() {
		return ""
	}
	return Digest(s.Source.Destination.Key, s.Selector)
}

// backlog counts the messages in a durable subscription in this broker.
func (m *Manager) backlog(sub *Subscription) *int64 {
	if sub.Name == "" || sub.Address.Protocol != Local {
		return nil
	}
	var count int64
	for _, q := range m.Broker.Queues(sub.Address.Vhost, sub.Name) {
		count += q.Messages()
	}
	return &count
}

// subscribeNow makes a durable subscription in this broker before the bridge
// connects, so that it misses nothing that is published from now on. The runner
// will meet any error again, and report it.
func (m *Manager) subscribeNow(p plan) {
	if sub := p.subscription(); sub.Name != "" && sub.Address.Protocol == Local {
		ctx := NewConnContext(context.Background())
		defer ctx.Cancel(errClosed)
		if source, err := p.from.Source(ctx, sub); err == nil {
			source.Close()
		}
	}
}

// unsubscribe deletes a bridge's durable subscription, if its source answers.
func (m *Manager) unsubscribe(e *entry) {
	p := m.plan(e.spec, e.record)
	sub := p.subscription()
	if sub.Name == "" {
		return
	}
	if backlog := m.backlog(sub); backlog != nil && *backlog > 0 {
		m.Log.Warn("a deleted bridge's messages are deleted with it", "bridge", e.spec.Name, "messages", *backlog)
	}
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
	defer cancel()
	if err := p.from.Unsubscribe(NewConnContext(ctx), sub); err != nil {
		m.Log.Warn("a deleted bridge's subscription may still collect messages: delete it at the source",
			"bridge", e.spec.Name, "subscription", sub.Name, "error", err)
	}
}

func changesSubscription(old, now *Spec) bool {
	return old.Source.Address.resourceManager() != now.Source.Address.resourceManager() || old.Source.Destination != now.Source.Destination ||
		old.Selector != now.Selector || !now.Durable
}

// warnOfSubscription tells of one that a change may leave behind. Only an
// explicit delete takes its messages: a slip in a file must not.
func (m *Manager) warnOfSubscription(old, now Spec) {
	p := m.plan(old, record{})
	if name := p.subscription().Name; name != "" && changesSubscription(&old, &now) {
		m.Log.Warn("a bridge's subscription has changed: if the old one is still at the source, delete it when it is empty",
			"bridge", old.Name, "subscription", name)
	}
}
