package client

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/openwire/wire"
)

// Protocol is a wire protocol that a Client can speak.
type Protocol string

// The protocols.
const (
	AMQP     Protocol = "amqp" // 0-9-1
	STOMP    Protocol = "stomp"
	OpenWire Protocol = "openwire"
	AMQP10   Protocol = "amqp10"
)

// Protocols has them all.
var Protocols = []Protocol{AMQP, STOMP, OpenWire, AMQP10}

// IsJMS says whether the protocol is spoken as a JMS client speaks it.
func (p Protocol) IsJMS() bool { return p == OpenWire || p == AMQP10 }

const (
	tempQueuePrefix = "/temp-queue/"
	groupHeader     = "JMSXGroupID"
	jmsPrefetch     = 1000
)

// Table holds typed values by name: queue settings, arguments or headers.
type Table = amqp.Table

// Destination is where messages are sent to or read from, in STOMP's spelling.
type Destination string

// Queue names a queue.
func Queue(name string) Destination { return Destination("/queue/" + name) }

// Topic names a routing key or pattern on amq.topic.
func Topic(key string) Destination { return Destination("/topic/" + key) }

// Exchange names a routing key on an exchange.
func Exchange(name, key string) Destination {
	return Destination(strings.TrimSuffix("/exchange/"+name+"/"+key, "/"))
}

// Name is the queue's name, or the routing key of any other destination.
func (d Destination) Name() string {
	_, key := d.route()
	return key
}

// ExchangeName is the exchange that d goes through, which is empty for a queue.
func (d Destination) ExchangeName() string {
	exchange, _ := d.route()
	return exchange
}

func (d Destination) isExchange() bool { return strings.HasPrefix(string(d), "/exchange/") }

// route gives the AMQP spelling. The exchange is empty for a queue.
func (d Destination) route() (exchange, key string) {
	for _, prefix := range []string{"/queue/", "/amq/queue/", "/reply-queue/"} {
		if name, ok := strings.CutPrefix(string(d), prefix); ok {
			return "", name
		}
	}
	if topic, ok := strings.CutPrefix(string(d), "/topic/"); ok {
		return "amq.topic", topic
	}
	if rest, ok := strings.CutPrefix(string(d), "/exchange/"); ok {
		exchange, key, _ = strings.Cut(rest, "/")
		return exchange, key
	}
	return "", string(d)
}

// Mode is a message's delivery mode.
type Mode uint8

// The delivery modes.
const (
	Usual Mode = iota // persistent, unless Endpoint.Transient
	Persistent
	Transient
	Unstated // the sender leaves the field out
)

// Message is what a sender hands to the broker. Zero fields are left out.
type Message struct {
	Body          string
	Mode          Mode
	Priority      int // Lowest is priority 0
	TTL           time.Duration
	SenderID      string
	CorrelationID string
	ReplyTo       Destination
	Type          string
	ContentType   string
	UserID        string
	Timestamp     time.Time
	// Headers are typed over AMQP and plain text over STOMP.
	Headers Table
	// Typed headers keep their types over STOMP too, through x-types.
	Typed Table
}

// Lowest stands for priority 0 in a Message, where zero means none. amqp091-go
// cannot send an explicit 0, so AMQP senders use 1.
const Lowest = -1

// DefaultPriority is JMS's, for a message that has none.
const DefaultPriority = 4

// Delivery is a message as a consumer got it.
type Delivery struct {
	Body          string
	ID            string // JMSMessageID; over AMQP only with Options.JMSHeaders
	Exchange      string // over STOMP, this and RoutingKey are read from destination
	RoutingKey    string
	SenderID      string
	CorrelationID string
	ReplyTo       Destination
	Type          string
	ContentType   string
	Persistent    bool
	Priority      int
	Redelivered   bool
	Count         int       // JMSXDeliveryCount
	Timestamp     time.Time // the timestamp property or header
	Arrived       time.Time
	// Headers holds a STOMP frame's headers, or Typed as text.
	Headers map[string]string
	// Typed holds the headers or properties of any other protocol.
	Typed Table
	// AMQP is the delivery as the AMQP 0-9-1 library gave it; zero over the others.
	AMQP amqp.Delivery

	subscription string
	cumulative   bool
	flagInCount  bool
	openWire     *wire.MessageDispatch
	deliveryID   uint32 // AMQP 1.0's
}

// HasCount says whether d is the count-th delivery. After a restart a first one may be
// marked as redelivered, and a protocol that lacks CountAfterRestart shows that as a second.
func (d Delivery) HasCount(count int) bool {
	return d.Count == count || d.flagInCount && count == 1 && d.Count == 2
}

func (d *Delivery) setProperties(t Table) {
	d.Typed, d.Headers = t, map[string]string{}
	addAsText(d.Headers, t)
}

// HeaderType is the type that a header arrived with, as x-types spells it.
func (d Delivery) HeaderType(name string) string {
	if value, ok := d.Typed[name]; ok {
		return TypeName(value)
	}
	for pair := range strings.SplitSeq(d.Headers["x-types"], ",") {
		if kind, ok := strings.CutPrefix(pair, name+"="); ok {
			return kind
		}
	}
	return "string"
}

// TypeName is the type of a table's number, boolean or text, as x-types spells it.
func TypeName(value any) string {
	switch value.(type) {
	case int32:
		return "int"
	case int, int64:
		return "long"
	case float32:
		return "float"
	case float64:
		return "double"
	case bool:
		return "boolean"
	}
	return "string"
}

// Death is one entry of the x-death header.
type Death struct {
	Reason string `json:"reason"`
	Queue  string `json:"queue"`
	Count  int    `json:"count"`
}

// Deaths decodes x-death, or AMQP 1.0's x-opt-deaths. It gives nil if there is none to read.
func (d Delivery) Deaths() []Death {
	var deaths []Death
	if json.Unmarshal([]byte(cmp.Or(d.Headers["x-death"], d.Headers["x-opt-deaths"])), &deaths) != nil {
		return nil
	}
	return deaths
}

// AckMode is how a subscription settles its messages.
type AckMode uint8

// The acknowledgement modes.
const (
	Individual AckMode = iota
	Auto
	Cumulative
	DupsOK
)

// Options shape a subscription.
type Options struct {
	Ack        AckMode
	Transacted bool
	Prefetch   int
	Selector   string
	Browse     bool
	NoLocal    bool
	Durable    string // the name of a subscription, under Endpoint.ClientID
	// NoDefaultOutcome leaves it to the broker what becomes of the deliveries that an
	// AMQP 1.0 link has not settled when it ends. Qpid JMS asks that they all fail.
	NoDefaultOutcome bool
	JMSHeaders       bool  // ask for the headers that STOMP always has
	Extra            Table // further consumer arguments or SUBSCRIBE headers
}

// Code is a kind of refusal, in STOMP's words.
type Code string

// The refusals that scenarios tell apart.
const (
	NotFound      Code = "not_found"
	AccessRefused Code = "access_refused"
	Locked        Code = "resource_locked"
	Precondition  Code = "precondition_failed"
	NotAllowed    Code = "not_allowed"
	Nacked        Code = "nack" // AMQP's negative confirm, which has no text
)

// Refusal is the broker's "no": a channel or connection error, a negative
// confirm, an ERROR frame or an exception.
type Refusal struct {
	Code Code
	Text string
	// MayBeFailure says that a broker whose disk has failed would give the same code.
	MayBeFailure bool
}

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Text }

// text spells a table value as a STOMP header would.
func text(value any) string {
	switch v := value.(type) {
	case []byte:
		return string(v)
	case Table, []any:
		if encoded, err := json.Marshal(v); err == nil {
			return string(encoded)
		}
	}
	return fmt.Sprint(value)
}
