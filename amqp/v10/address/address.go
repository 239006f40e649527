// Package address reads and writes the addresses of AMQP 1.0: RabbitMQ's, STOMP's
// destinations, and the bare names of JMS. It is not offered as Go API.
package address

import (
	"net/url"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/protocol/jms"
)

// MaxLength bounds an address, and the name of a link.
const MaxLength = 4096

const (
	queuesPrefix    = "/queues/"
	exchangesPrefix = "/exchanges/"
)

// Kind is what a JMS client says that a bare name means.
type Kind uint8

// The kinds.
const (
	Unspecified Kind = iota
	Queue
	Topic
	TemporaryQueue
	TemporaryTopic
)

var capabilities = [...]string{Queue: "queue", Topic: "topic", TemporaryQueue: "temporary-queue", TemporaryTopic: "temporary-topic"}

// KindOf reads the capabilities of a terminus.
func KindOf(offered []string) Kind {
	for kind := TemporaryTopic; kind > Unspecified; kind-- {
		if slices.Contains(offered, capabilities[kind]) {
			return kind
		}
	}
	return Unspecified
}

// Capability is the name of the kind among those of a terminus.
func (k Kind) Capability() string { return capabilities[k] }

// KindNumbered reads the number in the annotation x-opt-jms-dest or x-opt-jms-reply-to.
func KindNumbered(n int64) Kind {
	if n < 0 || n > int64(TemporaryTopic.Number()) {
		return Unspecified
	}
	return Queue + Kind(n)
}

// Number undoes KindNumbered.
func (k Kind) Number() int8 { return int8(k - Queue) }

// Address is where a link or a message leads.
type Address struct {
	To []jms.Destination // several only in a composite destination
	// RabbitMQ says that it has one of RabbitMQ 4's forms, /queues/ or /exchanges/.
	RabbitMQ bool
	// KeyIsSubject says that each message's subject is its routing key.
	KeyIsSubject bool
}

// Parse reads an address.
func Parse(text string, kind Kind) (Address, error) {
	if text == "" || len(text) > MaxLength {
		return Address{}, invalid(text, "it must have 1 to 4096 bytes")
	}
	if strings.HasPrefix(text, queuesPrefix) || strings.HasPrefix(text, exchangesPrefix) {
		d, err := parseRabbitMQ(text)
		return Address{To: []jms.Destination{d}, RabbitMQ: true}, err
	}
	if name, ok := strings.CutPrefix(text, "queue://"); ok {
		return named(name, Queue)
	}
	if name, ok := strings.CutPrefix(text, "topic://"); ok {
		return named(name, Topic)
	}
	if text[0] != '/' {
		return named(text, kind)
	}
	a, err := parseDestinations(text)
	if err != nil && kind != Unspecified { // JMS lets a name begin with a slash
		return named(text, kind)
	}
	a.KeyIsSubject = a.KeyIsSubject && kind == Unspecified
	return a, err
}

func parseRabbitMQ(text string) (d jms.Destination, err error) {
	segments := strings.Split(text, "/")[2:]
	for i := 0; i < len(segments) && err == nil; i++ {
		segments[i], err = url.PathUnescape(segments[i])
	}
	switch isQueue := strings.HasPrefix(text, queuesPrefix); {
	case err != nil || segments[0] == "" || len(segments) > 2 || isQueue && len(segments) > 1:
		return d, invalid(text, "use /queues/QUEUE, /exchanges/EXCHANGE or /exchanges/EXCHANGE/KEY, with each name percent-encoded")
	case isQueue:
		return jms.Destination{Kind: jms.ExistingQueue, Key: segments[0]}, nil
	}
	return jms.Destination{Kind: jms.Exchange, Exchange: segments[0], Key: strings.Join(segments[1:], "")}, nil
}

func parseDestinations(text string) (a Address, err error) {
	parts := jms.SplitDestinations(text)
	if len(parts) > jms.MaxComposite {
		return a, invalid(text, "it lists too many destinations")
	}
	for _, part := range parts {
		d, err := jms.ParseDestination(part)
		if err != nil {
			return a, err
		}
		if d.Exchange == core.ControlExchange && len(parts) > 1 {
			return a, invalid(text, "a control verb cannot be part of a composite destination")
		}
		if !slices.Contains(a.To, d) {
			a.To = append(a.To, d)
		}
	}
	a.KeyIsSubject = len(parts) == 1 && a.To[0].Kind == jms.Exchange && strings.Count(text, "/") == 2
	return a, nil
}

func named(name string, kind Kind) (Address, error) {
	d := jms.Destination{Kind: jms.Queue, Key: name}
	switch {
	case name == "" || len(name) > message.MaxName:
		return Address{}, invalid(name, "a name has 1 to 255 bytes")
	case kind == Topic:
		d = jms.Destination{Kind: jms.Topic, Exchange: jms.TopicExchange, Key: name}
	case kind == TemporaryTopic:
		d = jms.Destination{Kind: jms.Exchange, Exchange: name}
	case kind == TemporaryQueue || strings.HasPrefix(name, "amq."): // only the broker creates these
		d.Kind = jms.ExistingQueue
	}
	return Address{To: []jms.Destination{d}}, nil
}

func invalid(text, remedy string) error {
	return fault.New(fault.InvalidName, "invalid address %.300q: %s", text, remedy)
}

// ForRabbitMQ writes d as RabbitMQ 4's clients do.
func ForRabbitMQ(d jms.Destination) string {
	switch {
	case d.Exchange == "":
		return queuesPrefix + Escape(d.Key)
	case d.Key == "":
		return exchangesPrefix + Escape(d.Exchange)
	}
	return exchangesPrefix + Escape(d.Exchange) + "/" + Escape(d.Key)
}

// Escape percent-encodes all but the characters that never need it.
func Escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

// ForJMS writes d as a bare name and its kind, where Parse reads those back as d. A
// temporary topic's address needs no kind, because clients hand it on without one.
func ForJMS(d jms.Destination) (string, Kind) {
	kind := Queue
	if d.Exchange != "" {
		kind = Topic
	}
	if _, temporary := core.ParseTemporary(d.Exchange, true); temporary {
		return string(d.ReplyTo()), TemporaryTopic
	}
	if _, temporary := core.ParseTemporary(d.Key, false); temporary && kind == Queue {
		return d.Key, TemporaryQueue
	}
	if (kind == Queue || d.Exchange == jms.TopicExchange) && d.Key != "" && d.Key[0] != '/' && !strings.Contains(d.Key, "://") {
		return d.Key, kind
	}
	return ForRabbitMQ(d), kind
}

// Standalone writes d so that it needs no kind beside it.
func Standalone(d jms.Destination) string {
	text, kind := ForJMS(d)
	if kind == Topic && text == d.Key {
		return "topic://" + text
	}
	return text
}
