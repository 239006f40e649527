package admin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// exchangesSuffix ends the name of the part of a split policy that is for exchanges.
const exchangesSuffix = " (exchanges)"

// policy reports each key that it leaves out. A policy that has no others is kept
// all the same: it still hides those of a lower priority.
func (im *importer) policy(e *entry) error {
	var spec api.Policy
	if err := decodeWith(e.raw, &spec, "pattern", "definition"); err != nil {
		return err
	}
	spec.Vhost = e.Vhost
	whole, err := im.policyOf(&spec)
	if err != nil {
		return err
	}
	parts := []core.Policy{whole}
	if !im.file.fromCairn {
		parts = im.asOnRabbitMQ(e, whole)
	}
	if len(parts) == 0 {
		return errNoted
	}
	unknown := keep(slices.Sorted(maps.Keys(spec.Definition)), func(key string) bool { return !settings.InPolicy(settingName(key)) })
	for _, p := range parts {
		for _, key := range unknown {
			p.Definition = p.Definition.Without(settingName(key))
		}
		if _, err := im.change.PutPolicy(p); err != nil {
			return err
		}
	}
	for _, key := range unknown {
		// It may be a plugin's, such as federation-upstream, or a misspelt dead-letter route.
		im.skip(e, fmt.Sprintf("%.64q is not a setting here, and only the rest of the policy can be imported", key), true)
	}
	return nil
}

// asOnRabbitMQ gives the policies that reach here what p reaches on RabbitMQ. That
// applies none of a policy to a queue whose type lacks one of its keys: with
// delivery-limit it is not for classic queues, which here can have that setting.
// So the import writes the types into apply-to.
func (im *importer) asOnRabbitMQ(e *entry, p core.Policy) (parts []core.Policy) {
	applyTo := cmp.Or(p.ApplyTo, "all")
	asked, forQueues := map[string]settings.QueueTypes{
		"all": settings.AllQueues, "queues": settings.AllQueues,
		"classic_queues": settings.ClassicQueues, "quorum_queues": settings.QuorumQueues, "streams": 0,
	}[applyTo]
	suited := asked & settings.OnRabbitMQ(p.Definition)
	_, suitsStreams := settings.Suits(p.Definition)
	forStreams := suitsStreams && (applyTo == "streams" || asked == settings.AllQueues)
	if !forQueues || suited == asked && suited != 0 || forStreams && suited == 0 {
		return []core.Policy{p}
	}
	if p.ApplyTo = "quorum_queues"; suited == settings.ClassicQueues {
		p.ApplyTo = "classic_queues"
	}
	if suited == 0 {
		im.note(e, "it is for no queue here: RabbitMQ applies it to no queue or stream")
	} else {
		im.note(e, "its apply-to is %s: RabbitMQ applies a policy only to the queues whose type has all its keys", p.ApplyTo)
		parts = append(parts, p)
	}
	if applyTo == "all" && im.hasAlternates[p.Vhost] {
		// Even with no alternate exchange of its own, it hides those of lower priority.
		forExchanges := core.Policy{Vhost: p.Vhost, Name: p.Name + exchangesSuffix, Pattern: p.Pattern, ApplyTo: "exchanges", Priority: p.Priority}
		if name, ok := p.Definition.Get("x-alternate-exchange"); ok {
			forExchanges.Definition = props.Table{}.Append("x-alternate-exchange", name)
		} else {
			forExchanges.Definition = p.Definition
		}
		forExchanges.Author = p.Author
		im.note(e, "for exchanges it is imported as %q", forExchanges.Name)
		parts = append(parts, forExchanges)
	}
	return parts
}
