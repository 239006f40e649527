package core

import (
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
)

// SubscriptionName is what a client calls a durable subscription. The queue's name is only a
// digest of it, so it is kept for operators, among the queue's defaults.
type SubscriptionName struct{ ClientID, Name string }

const keyClientID, keySubscriptionName = "subscription-client-id", "subscription-name"

func subscriptionNameOf(defaults props.Table) SubscriptionName {
	text := func(key string) string {
		v, _ := defaults.Get(key)
		s, _ := v.Str()
		return s
	}
	return SubscriptionName{text(keyClientID), text(keySubscriptionName)}
}

// nameSubscription names a subscription that has no name yet.
func (v *vhost) nameSubscription(queueName string, n SubscriptionName) {
	unnamed := func() *queueHost {
		if q := v.queues[queueName]; q != nil && q.stored && n.Name != "" && subscriptionNameOf(q.def.Defaults).Name == "" {
			return q
		}
		return nil
	}
	v.mu.RLock()
	q := unnamed()
	v.mu.RUnlock()
	if q == nil {
		return
	}
	clip := func(s string) props.Value { return props.String(s[:min(len(s), props.MaxShortString)]) }
	_ = v.change(func(batch *persist.Batch) error { // the consumer meets any error
		if q := unnamed(); q != nil {
			q.def.Defaults = slices.Clone(q.def.Defaults).Append(keyClientID, clip(n.ClientID)).Append(keySubscriptionName, clip(n.Name))
			q.save(batch)
		}
		return nil
	})
}

// SubscriptionInfo is a durable subscription now.
type SubscriptionInfo struct {
	SubscriptionName // empty until its client has resumed it, if it was made without one
	QueueStats       QueueStats
	Exchange         string
	Keys             []string
	Selector         string
}

// Subscriptions lists a vhost's durable subscriptions.
func (b *Broker) Subscriptions(vhostName string) (list []SubscriptionInfo) {
	for _, q := range b.queuesNamed(vhostName, "") {
		if info, ok := q.asSubscription(); ok {
			info.QueueStats = q.statsWithAge()
			list = append(list, info)
		}
	}
	return list
}

func (q *queueHost) asSubscription() (info SubscriptionInfo, ok bool) {
	q.vhost.mu.RLock()
	defer q.vhost.mu.RUnlock()
	info.SubscriptionName = subscriptionNameOf(q.def.Defaults)
	if !q.stored || q.autoDelete || info.Name == "" && !strings.HasPrefix(q.name, subscriptionPrefix) {
		return info, false
	}
	for b := range q.vhost.graph.BindingsTo(q) {
		spec := b.Spec()
		info.Exchange, info.Keys = spec.Source, append(info.Keys, spec.Key)
		info.Selector, _ = selector.FromArguments(spec.Args) // it was checked when it was bound
	}
	slices.Sort(info.Keys)
	return info, true
}
