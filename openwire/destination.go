package openwire

import (
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol/jms"
)

// place is one queue or topic, as the client names it.
type place struct {
	kind wire.Type
	name string
}

// kindPrefixes may begin the names of a composite destination.
var kindPrefixes = map[string]wire.Type{
	"queue": wire.TypeQueue, "topic": wire.TypeTopic, "temp-queue": wire.TypeTempQueue, "temp-topic": wire.TypeTempTopic,
}

// placesOf takes a destination apart, if it is a composite one.
func placesOf(d wire.Destination) ([]place, error) {
	var places []place
	text := d.Name.String()
	composite := strings.Contains(text, ",")
	for name := range strings.SplitSeq(text, ",") {
		p := place{d.Kind, strings.TrimSpace(name)}
		if prefix, rest, ok := strings.Cut(p.name, "://"); ok && composite && kindPrefixes[prefix] != 0 {
			p = place{kindPrefixes[prefix], rest}
		}
		if p.name != "" && !slices.Contains(places, p) {
			places = append(places, p)
		}
		if len(places) > jms.MaxComposite {
			return nil, fault.New(fault.InvalidName, "a composite destination lists at most %d", jms.MaxComposite)
		}
	}
	if len(places) == 0 {
		return nil, fault.New(fault.InvalidName, "the destination has no name")
	}
	return places, nil
}

func (p place) isTopic() bool { return p.kind == wire.TypeTopic || p.kind == wire.TypeTempTopic }

func (p place) temporary() (core.Temporary, bool) {
	return core.Temporary{ID: p.name, Topic: p.isTopic()}, p.kind == wire.TypeTempQueue || p.kind == wire.TypeTempTopic
}

func (p place) onWire() wire.Destination {
	return wire.Destination{Kind: p.kind, Name: wire.NewText(p.name)}
}

// literal gives where p leads if its name is no more than a name.
func (p place) literal() jms.Destination {
	if t, ok := p.temporary(); ok {
		return jms.OfTemporary(t)
	}
	if p.kind == wire.TypeTopic {
		return jms.Destination{Kind: jms.Topic, Exchange: jms.TopicExchange, Key: p.name}
	}
	return jms.Destination{Kind: jms.Queue, Key: p.name}
}

func (c *connection) resolve(p place) jms.Destination {
	if p.kind == wire.TypeQueue {
		return jms.NamedQueue(c.client, p.name)
	}
	return p.literal()
}

// replyToOf gives the reply-to that other protocols see.
func replyToOf(d wire.Destination) []byte {
	p := place{d.Kind, d.Name.String()}
	if p.kind == wire.TypeQueue {
		return []byte(p.name) // which may be another protocol's reply-to, as replyDestination gave it
	}
	return p.literal().ReplyTo()
}

// replyDestination gives another protocol's reply-to as a destination. A temporary one
// is an ordinary queue here, since a client sends only to those that it has been told of.
func replyDestination(replyTo []byte) wire.Destination {
	switch d := jms.ParseReplyTo(replyTo); {
	case d.Kind == jms.Topic:
		return place{wire.TypeTopic, d.Key}.onWire()
	case strings.Contains(d.Key, ","): // it would be a composite one
		return place{wire.TypeQueue, strings.ReplaceAll(string(messageTo(d).AppendDestination(nil)), ",", "%2C")}.onWire()
	case d.Exchange == "":
		return place{wire.TypeQueue, d.Key}.onWire()
	}
	return place{wire.TypeQueue, string(replyTo)}.onWire()
}

func messageTo(d jms.Destination) *core.Message {
	return &core.Message{Exchange: d.Exchange, RoutingKey: d.Key}
}

// changeDestination creates or deletes one. A topic holds nothing, so it needs neither.
func (c *connection) changeDestination(info *wire.DestinationInfo) error {
	places, err := placesOf(info.Destination)
	for i := 0; i < len(places) && err == nil; i++ {
		t, isTemporary := places[i].temporary()
		switch d := c.resolve(places[i]); {
		case isTemporary && info.Remove:
			err = c.client.DeleteTemporary(t, true)
		case isTemporary:
			_, err = c.client.CreateTemporary(t)
		case info.Remove && d.Exchange == "":
			_, err = c.client.DeleteQueue(d.Key, true, false)
		case !info.Remove:
			err = jms.Ensure(c.client, &d)
		}
	}
	return err
}
