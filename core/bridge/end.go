package bridge

import (
	"context"
	"fmt"
	"io"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

// Connector makes the ends for one protocol.
type Connector interface {
	// Source connects, and makes the queue or subscription if it is missing.
	Source(ConnContext, *Subscription) (Source, error)
	Target(ConnContext, *Route) (Target, error)
	// Unsubscribe deletes a durable subscription, with its messages.
	Unsubscribe(ConnContext, *Subscription) error
}

// ConnContext is the context of one end's connection. The bridge or the end may
// cancel it, with the cause. That closes the connection, and every call that
// waits on it returns.
type ConnContext struct {
	context.Context
	Cancel context.CancelCauseFunc
}

// NewConnContext gives a context that also ends with its parent.
func NewConnContext(parent context.Context) ConnContext {
	ctx, cancel := context.WithCancelCause(parent)
	return ConnContext{ctx, cancel}
}

// Cause says why the connection has ended, and is nil until then.
func (c ConnContext) Cause() error { return context.Cause(c) }

// keptBuffer is the largest write buffer that a connection keeps for its next write.
const keptBuffer = 1 << 20

// Flush writes a buffer to the connection's socket, and empties it. If that fails, it
// waits for the connection to end, since the reader may find the broker's reason.
func (c ConnContext) Flush(socket io.Writer, buf *[]byte) error {
	_, err := socket.Write(*buf)
	if *buf = (*buf)[:0]; cap(*buf) > keptBuffer {
		*buf = nil
	}
	if err != nil {
		<-c.Done()
		return c.Cause()
	}
	return nil
}

// Subscription is what a bridge asks of its source.
type Subscription struct {
	End
	// Bridge is the bridge's name among those of all brokers.
	Bridge string
	// Name is the name of a durable subscription, and "" if the destination is
	// a queue or the subscription is to end with its connection.
	Name      string
	Selector  string
	UniqueIDs bool
	// TextAndBytesOnly is the user's word that an ActiveMQ source holds no other kind of message.
	TextAndBytesOnly bool
	// Migration says that the messages go to the queue's twin in this broker.
	Migration bool
	// Poll asks for basic.get in place of a consumer.
	Poll bool
	// rebound says that the topic or selector is not the one that Name was first used with.
	rebound bool
	// AsStored says that the target takes every encoding. Any other needs Message.AsBlock.
	AsStored bool
	Window   int // how many messages may be unacked
	Inbox    *Inbox
	// Stream is for a source that finds its destination to be a stream.
	Stream *StreamReader
}

// QueueName names a durable subscription's queue where the bridge cannot find
// and remove an earlier definition's binding. It differs for each binding.
func (s *Subscription) QueueName() string {
	return s.Name + "." + Digest(s.Destination.Key, s.Selector)
}

// NameOfBinding names a durable subscription at a broker that would empty one
// whose topic or selector changes, as ActiveMQ does. A changed one gets a new name.
func (s *Subscription) NameOfBinding() string {
	if s.rebound {
		return s.QueueName()
	}
	return s.Name
}

// Route is what a bridge asks of its target.
type Route struct {
	End
	Bridge string // the name for the verb bridge.open
	// ClientID is the same for all of a bridge's connections to a target, whatever its source.
	ClientID string
	KeepKey  bool // each message has a routing key of its own
	QoS      QoS  // the level that was asked for
	// NewMessageIDs asks an OpenWire target not to keep a JMS sender's id.
	NewMessageIDs bool
	// migration is for a queue in this broker: see core.Client.Migrate.
	migration bool
}

// OpenHeaders gives the headers of the verb bridge.open.
func (r *Route) OpenHeaders() props.Table {
	return props.Table(nil).Append(core.BridgeHeader, props.String(r.Bridge)).Append(core.BridgeOrigins, props.Bool(true))
}

// Mandatory says whether a message that no queue takes has been refused.
func (r *Route) Mandatory() bool { return r.Destination.Kind != Topic }

// Traits is what an end has found out about its broker.
type Traits struct {
	CairnID string // "" if it is no Cairn
	Best    QoS
	Why     string // why Best is no higher
	// Warning says what this end may drop or change without the bridge seeing it.
	Warning string
	// KeepsOrigins says that a target offers core.BridgeOrigins.
	KeepsOrigins bool
	// TakesTextCC says that a target stores a header CC or BCC that is text.
	TakesTextCC bool
}

// Message is a delivery from the source, with the exchange and routing key that
// it was published with.
type Message struct {
	*core.Message
	// Identity is the same on each delivery, and "" if the message has none.
	Identity string
	// Tag and Receipt are for the source to ack by.
	Tag     uint64
	Receipt string
	// Unreadable says why the source could not give the whole message. The bridge
	// forwards those before it, and stops.
	Unreadable error

	storedAs string // the id that the target has been told to remember
	acked    bool
}

// Source is the end that messages come from. One goroutine at a time uses it.
type Source interface {
	Traits() Traits
	// Start has messages put in the Inbox, until the connection ends.
	Start() error
	// Ack acknowledges the oldest unacked messages, and waits for the broker's
	// answer, even if there are none. Some brokers answer before an ack is on
	// disk: notDurable counts the latest acks, of this call and earlier ones,
	// that a crash of the broker might still undo.
	Ack(messages []Message) (notDurable int, err error)
	// Close returns what is unacked.
	Close()
}

// Target is the end that messages go to. One goroutine calls Send and Close,
// and another Await.
type Target interface {
	Traits() Traits
	// Check says why the protocol cannot carry a message whole, if it cannot.
	Check(*core.Message) error
	// Send starts the commit of a batch, which may be empty, with each message's
	// Exchange and RoutingKey. Before that it has the target forget some ids. Only
	// a Cairn is given ids, or a batch before the last one's Await: it commits
	// none after one that has failed.
	Send(batch []core.Message, forget []string) error
	// Await waits for the oldest commit.
	Await() error
	Close()
}

// MaxOverlap is the most batches that a Target has between Send and Await.
const MaxOverlap = 32

// Refusal is a target's answer that it will not take a batch. From a Cairn it
// means that none of the batch was stored.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return "it refused a message: " + r.Reason }

// permanentError is one that trying again cannot mend: the bridge fails.
type permanentError struct{ reason string }

func (e *permanentError) Error() string { return e.reason }

func failf(format string, args ...any) error { return &permanentError{fmt.Sprintf(format, args...)} }

// NoSelectors is the error of a source that would ignore the selector.
func NoSelectors(product string) error {
	return failf("%s cannot apply a selector: remove it, or route the wanted messages to a queue of their own", product)
}

// WithoutDeduplication gives the traits of a target that confirms messages, and is no Cairn.
func WithoutDeduplication(product string) Traits {
	return Traits{Best: DuplicateOkay, Why: fmt.Sprintf("the target is %s, which cannot remember the messages that it has had; only a Cairn can, or by XA an ActiveMQ at a tcp:// URL", product)}
}

// NoDurableSubscriptions is the error of a source that might keep nothing.
func NoDurableSubscriptions(product string) error {
	return failf("%s has no durable subscriptions that the bridge knows of: set durable = false, or bridge from a queue", product)
}

// Unsupported is the error of an end that the bridge cannot use safely.
func Unsupported(format string, args ...any) error { return failf(format, args...) }

// HasStreams says whether a broker is a RabbitMQ of 3.9 or later. An older one
// would ignore the stream offset by which a stream is told from a queue.
func HasStreams(product, version string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	return product == "RabbitMQ" && (major == 0 || major > 3 || major == 3 && minor >= 9)
}

// NoStreams is the error of a source that is a stream, and cannot be read as one.
func NoStreams(queue string) error {
	return failf("%q is a stream, where an ack removes nothing and a new consumer skips all earlier messages: "+
		"use an amqp:// URL, which reads it from its start", queue)
}
