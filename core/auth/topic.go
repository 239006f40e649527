package auth

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/cairnmq/cairn/core/fault"
)

// TopicGrant limits the routing keys that a user may use on one topic exchange:
// Write those that it publishes with, and Read those that it binds with. Each
// is a regular expression, in which {username} and {vhost} stand for those
// names. As in RabbitMQ, an empty one allows only the empty key, and an exchange
// that has no TopicGrant takes every key.
type TopicGrant struct{ Vhost, Exchange, Write, Read string }

// topicRights is a user's compiled TopicGrants in one vhost, by exchange.
type topicRights map[string]*rights

func compileTopicGrants(user string, grants []TopicGrant) (map[string]topicRights, error) {
	byVhost := map[string]topicRights{}
	for _, g := range grants {
		if g.Exchange == "" {
			return nil, fmt.Errorf("a topic permission in vhost %q names no exchange: give it one, such as amq.topic", g.Vhost)
		}
		if byVhost[g.Vhost][g.Exchange] != nil {
			return nil, fmt.Errorf("exchange %q in vhost %q has two sets of topic permissions: join them into one", g.Exchange, g.Vhost)
		}
		// Quoted, so that the user "a.b" does not get the topics of "a-b".
		variables := strings.NewReplacer("{username}", regexp.QuoteMeta(user), "{vhost}", regexp.QuoteMeta(g.Vhost))
		var compiled rights
		for p, text := range [permissions]string{Write: g.Write, Read: g.Read} {
			var err error
			if compiled[p], err = compileNames(variables.Replace(cmp.Or(text, "^$"))); err != nil {
				return nil, fmt.Errorf("%s permission on the topics of exchange %q in vhost %q: %w", Permission(p), g.Exchange, g.Vhost, err)
			}
		}
		if byVhost[g.Vhost] == nil {
			byVhost[g.Vhost] = topicRights{}
		}
		byVhost[g.Vhost][g.Exchange] = &compiled
	}
	return byVhost, nil
}

// CheckTopic refuses unless the user may publish (Write) or bind (Read) with a
// routing key on a topic exchange. It does not replace Check on that exchange.
func (a *Access) CheckTopic(p Permission, exchange, key string) error {
	var err error
	allowed := true
	if now := a.current(); a.holder != nil {
		allowed = now.token.allowsTopic(p, exchange, key)
	} else if granted := now.topics[exchange]; granted != nil {
		allowed, err = granted[p].contains(key)
	}
	if allowed {
		return nil
	}
	return a.report(exchange, fault.New(fault.AccessRefused, "%s access to topic '%s' in exchange '%s' in vhost '%s' refused for user '%s'%s",
		p, key, exchange, a.vhost, a.user, because(err)))
}

// CheckForwardedTopic is CheckTopic for a route that would carry messages with one
// key into an exchange of any type. It holds a token only to the keys that it names.
func (a *Access) CheckForwardedTopic(exchange, key string) error {
	if a.holder != nil && !a.current().token.limitsKeys(exchange) {
		return nil
	}
	return a.CheckTopic(Write, exchange, key)
}

// CheckEveryTopic is CheckTopic for a route that would carry messages into a
// topic exchange with whatever keys they have.
func (a *Access) CheckEveryTopic(exchange string) error {
	now := a.current()
	if granted := now.topics[exchange]; (granted == nil || granted[Write].all) && !now.token.limitsKeys(exchange) {
		return nil
	}
	return a.report(exchange, fault.New(fault.AccessRefused, "write access to every topic in exchange '%s' in vhost '%s' refused for user '%s': "+
		"this route would carry any routing key there", exchange, a.vhost, a.user))
}
