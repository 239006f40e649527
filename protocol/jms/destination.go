package jms

import (
	"bytes"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// TopicExchange is the exchange behind /topic/ destinations.
const TopicExchange = "amq.topic"

const replyQueuePrefix = "/reply-queue/"

// Kind is the form of a destination.
type Kind uint8

// The forms.
const (
	Queue         Kind = iota // /queue/q or a bare name: created if it is missing
	ExistingQueue             // /amq/queue/q
	ReplyQueue                // /reply-queue/q
	Topic                     // /topic/t
	Exchange                  // /exchange/x or /exchange/x/key
	TempQueue                 // /temp-queue/t
	TempTopic                 // /temp-topic/t
)

var prefixes = [...]string{
	Queue: "/queue/", ExistingQueue: "/amq/queue/", ReplyQueue: replyQueuePrefix, Topic: "/topic/",
	Exchange: "/exchange/", TempQueue: "/temp-queue/", TempTopic: "/temp-topic/",
}

// Temporary says whether the destination is private to a connection.
func (k Kind) Temporary() bool { return k == TempQueue || k == TempTopic }

// Destination is a STOMP destination as an exchange and a routing key. The key
// of a queue is its name; that of a temporary destination is the client's name
// for it, prefix included.
type Destination struct {
	Kind          Kind
	Exchange, Key string
}

// ParseDestination reads one destination.
func ParseDestination(text string) (Destination, error) {
	text = strings.TrimSpace(text)
	kind, name, known := cutPrefix(text)
	d := Destination{Kind: kind, Key: unescapeName(name)}
	switch {
	case !known && strings.HasPrefix(text, "/"):
		return d, badDestination(text, "begin it with one of "+strings.Join(prefixes[:], ", "))
	case name == "" || kind == Exchange && name[0] == '/':
		return d, badDestination(text, "the name is missing")
	case kind == Queue && strings.ContainsAny(name, "\r\n"):
		return d, badDestination(text, "a queue's name cannot hold a line break")
	case kind == ReplyQueue:
		d.Key = name
	case kind.Temporary():
		d.Key = text
	case kind == Topic:
		d.Exchange = TopicExchange
	case kind == Exchange:
		exchange, key, _ := strings.Cut(name, "/")
		d.Exchange, d.Key = unescapeName(exchange), unescapeName(key)
	}
	if max(len(d.Exchange), len(d.Key)) > props.MaxShortString {
		return d, badDestination(text, "a name has at most 255 bytes")
	}
	return d, nil
}

// SplitDestinations takes a composite destination apart. A comma separates only
// where a prefix such as /queue/ follows it; any other is part of a name.
func SplitDestinations(text string) []string {
	var parts []string
	start := 0
	for i := range len(text) {
		if text[i] != ',' {
			continue
		}
		if _, _, known := cutPrefix(strings.TrimLeft(text[i+1:], " \t")); known {
			parts = append(parts, text[start:i])
			start = i + 1
		}
	}
	return append(parts, text[start:])
}

// BindingKey gives the key that subscribes to d, with ActiveMQ's wildcard ">"
// as AMQP's "#".
func (d Destination) BindingKey() string {
	if d.Kind != Topic {
		return d.Key
	}
	words := strings.Split(d.Key, ".")
	for i, word := range words {
		if word == ">" {
			words[i] = "#"
		}
	}
	return strings.Join(words, ".")
}

// ReplyAddress gives the reply-to value that leads to a queue.
func ReplyAddress(queue string) string { return replyQueuePrefix + queue }

// ExistingQueueDestination spells the destination of a queue that is never created.
func ExistingQueueDestination(queue string) string {
	return prefixes[ExistingQueue] + strings.NewReplacer("%", "%25", "/", "%2F", ",", "%2C").Replace(queue)
}

// RouteReply lets an AMQP client answer a request whose reply-to is a STOMP
// destination. Such a client publishes to the default exchange with reply-to as
// the key; unless a queue has that very name, p is pointed at the destination.
func RouteReply(client *core.Client, p *core.Publishing) {
	if p.Exchange == "" && strings.HasPrefix(p.RoutingKey, "/") {
		routeReply(client, p)
	}
}

func routeReply(client *core.Client, p *core.Publishing) {
	if client.HasQueue(p.RoutingKey) {
		return
	}
	// A requester must not be able to make its responder run a control verb.
	d, err := ParseDestination(p.RoutingKey)
	if err == nil && !d.Kind.Temporary() && d.Exchange != core.ControlExchange {
		p.Exchange, p.RoutingKey = d.Exchange, d.Key
	}
}

// amqpReplyTo gives a STOMP sender's reply-to as AMQP spells it: a queue is its
// bare name.
func amqpReplyTo(address []byte) []byte {
	kind, name, _ := cutPrefix(bytes.TrimSpace(address))
	switch {
	case kind == ReplyQueue:
		return name
	case kind != Queue && kind != ExistingQueue:
		return address
	case bytes.IndexByte(name, '%') >= 0:
		return []byte(unescapeName(string(name)))
	}
	return name
}

// fromJMSName gives the destination that ActiveMQ means by queue://q, topic://t
// or a queue's bare name.
func fromJMSName(name []byte) []byte {
	if _, _, known := cutPrefix(name); known || len(name) == 0 {
		return name
	}
	if topic, ok := bytes.CutPrefix(name, []byte("topic://")); ok {
		return append([]byte(prefixes[Topic]), topic...)
	}
	return append([]byte(prefixes[Queue]), bytes.TrimPrefix(name, []byte("queue://"))...)
}

// cutPrefix takes text without a known prefix for a queue's bare name.
func cutPrefix[T string | []byte](text T) (kind Kind, name T, known bool) {
	for kind, prefix := range prefixes {
		if len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix {
			return Kind(kind), text[len(prefix):], true
		}
	}
	return Queue, text, false
}

// Only the characters that separate names are escaped, so that any other
// percent sign in a name means itself.
var (
	nameEscapes   = []string{"%2F", "/", "%2f", "/", "%2C", ",", "%2c", ",", "%25", "%"}
	nameUnescaper = strings.NewReplacer(nameEscapes...)
)

func unescapeName(name string) string {
	if !strings.Contains(name, "%") {
		return name
	}
	return nameUnescaper.Replace(name)
}

func badDestination(text, remedy string) error {
	return fault.New(fault.InvalidName, "invalid destination %.300q: %s", text, remedy)
}
