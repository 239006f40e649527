package stomp

import (
	"regexp"
	"strings"

	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

// ActiveMQ and RabbitMQ act on some headers and destinations that Cairn has
// nothing for. Accepting one would leave its client waiting for an effect that
// never comes, so each is refused by name. Headers that only tune a peer's
// internals, such as activemq.dispatchAsync, are accepted and unused.

// checkSubscribeHeaders looks at a SUBSCRIBE to d.
func checkSubscribeHeaders(f *wire.Frame, d jms.Destination) error {
	o := options{frame: f}
	unsupported := func(name, remedy string) {
		o.fail(refuse(codePrecondition, "the header %q is not supported here: %s", name, remedy))
	}
	if o.flag(false, "activemq.networkSubscription") {
		unsupported("activemq.networkSubscription", "join brokers with a bridge")
	}
	switch topic := d.Kind == jms.Topic || d.Kind == jms.Exchange; {
	case !topic && o.flag(false, "activemq.noLocal"):
		unsupported("activemq.noLocal", "it works on a /topic/; elsewhere, mark your own messages with a header and use a selector")
	case topic && o.flag(false, "activemq.retroactive"):
		unsupported("activemq.retroactive", "a topic keeps no past messages, so use a durable subscription")
	case topic && o.number(0, -1, "activemq.maximumPendingMessageLimit") > 0:
		unsupported("activemq.maximumPendingMessageLimit", "give x-max-length and x-overflow:drop-head")
	}
	o.fail(checkTransformation(o.text("transformation")))
	return o.err
}

// checkTransformation refuses ActiveMQ's conversions to and from XML. Cairn's map
// and stream bodies are JSON already, and an unknown word is an ordinary header.
func checkTransformation(word string) error {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "jms-xml", "jms-map-xml", "jms-object-xml", "jms-advisory-xml":
		return refuse(codePrecondition, `the header "transformation" cannot be %s: this broker converts no body, so use JSON, or drop the header`, word)
	}
	return nil
}

var destinationOption = regexp.MustCompile(`\?(consumer|producer)\.`)

// parseDestination reads one destination of a SEND or a SUBSCRIBE. It refuses a
// name in which ActiveMQ would see options or a list, unless a queue
// has that very name: on RabbitMQ these are ordinary characters.
func (c *connection) parseDestination(text string, command wire.Command) (jms.Destination, error) {
	d, err := jms.ParseDestination(text)
	if err != nil || d.Kind != jms.Queue && d.Kind != jms.Topic {
		return d, err
	}
	var problem string
	switch subscribes := command == wire.Subscribe; {
	case destinationOption.MatchString(text) || c.activeMQ && strings.Contains(text, "?"):
		problem = "options after a name are not supported: give them as headers, such as activemq.prefetchSize"
	case c.activeMQ && strings.Contains(text, ","):
		problem = "give each name of a list its prefix, as in /queue/a,/queue/b, or write a comma in a name as %2C"
	case subscribes && d.Kind == jms.Topic && strings.HasPrefix(d.Key, "ActiveMQ.Advisory."):
		problem = "this broker has no advisory topics: use its HTTP API or its metrics"
	}
	if problem == "" || d.Kind == jms.Queue && c.client.HasQueue(d.Key) {
		return d, nil
	}
	return d, refuse(codePrecondition, "invalid destination %.300q: %s", text, problem)
}
