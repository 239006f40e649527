package suite

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/transcript"
)

// World is one run of a scenario: a broker, a protocol to send by and one to
// receive by, and names that no other run uses.
type World struct {
	*testing.T
	From, To client.Protocol

	broker    Broker // nil if the suite did not start it
	endpoint  client.Endpoint
	condition condition
	config    string
	prefix    string
	queues    []string
	limited   map[string]bool // the queues that were declared with a delivery limit
	variables transcript.Variables
	sender    *client.Client // behind Send, Publish and Queue
}

var worlds atomic.Int64

func newWorld(t *testing.T, p pair, c condition, config string, b Broker) *World {
	w := &World{
		T: t, From: p.from, To: p.to, broker: b, endpoint: endpoint(b), condition: c, config: config,
		prefix: fmt.Sprintf("%s-%d-", run.id, worlds.Add(1)), limited: map[string]bool{},
	}
	w.endpoint.Transient = c == transient || c == transientOnDisk
	w.variables = transcript.Variables{Values: map[string]string{}, Default: w.Name}
	w.need(p.from)
	w.need(p.to)
	if b == nil && w.endpoint.AMQP != "" {
		t.Cleanup(w.deleteQueues)
	}
	return w
}

func (w *World) need(p client.Protocol) {
	if w.endpoint.Addr(p) == "" {
		w.Skipf("the broker has no %s address", p)
	}
}

// deleteQueues tidies a broker that outlives the suite, as far as it may.
func (w *World) deleteQueues() {
	conn, err := client.DialAMQP(w.endpoint)
	if err != nil {
		return
	}
	defer conn.Abandon()
	ch, err := conn.Channel()
	for _, name := range w.queues {
		if err == nil {
			_, err = ch.QueueDelete(name, false, false, false)
		}
	}
	_ = conn.Close()
}

// Name gives this run's own name for a label. In a transcript it is $label.
func (w *World) Name(label string) string { return w.prefix + label }

// Var is the value that a transcript stored in a variable.
func (w *World) Var(name string) string { return w.variables.Values[name] }

// SetVar gives a transcript's variable a value.
func (w *World) SetVar(name, value string) { w.variables.Values[name] = value }

// Endpoint says where the broker now listens.
func (w *World) Endpoint() client.Endpoint { return w.endpoint }

// Login is Connect with other credentials.
func (w *World) Login(p client.Protocol, user, password, vhost string) (*client.Client, error) {
	e := w.endpoint
	e.User, e.Password, e.Vhost = user, password, vhost
	return w.dial(p, e)
}

// Identify is Connect with this run's client id for a label.
func (w *World) Identify(p client.Protocol, label string) *client.Client {
	w.Helper()
	e := w.endpoint
	e.ClientID = w.Name(label)
	c, err := w.dial(p, e)
	w.Must(err)
	return c
}

func (w *World) dial(p client.Protocol, e client.Endpoint) (*client.Client, error) {
	w.need(p)
	// A file that names a limit is taken to give it to every queue.
	e.HasDeliveryLimit = func(queue string) bool { return w.limited[queue] || strings.Contains(w.config, "max-deliveries") }
	return client.Dial(w.T, p, e)
}

// Connect opens a connection.
func (w *World) Connect(p client.Protocol) *client.Client {
	w.Helper()
	c, err := w.Login(p, w.endpoint.User, w.endpoint.Password, w.endpoint.Vhost)
	w.Must(err)
	return c
}

// Sender opens a connection by the sending protocol.
func (w *World) Sender() *client.Client {
	w.Helper()
	return w.Connect(w.From)
}

// Receiver opens a connection by the receiving protocol.
func (w *World) Receiver() *client.Client {
	w.Helper()
	return w.Connect(w.To)
}

func (w *World) usualSender() *client.Client {
	w.Helper()
	if w.sender == nil {
		w.sender = w.Sender()
	}
	return w.sender
}

// Queue declares the durable queue Name(label) by the sending protocol, or by STOMP
// if that cannot give it these settings.
func (w *World) Queue(label string, settings client.Table) client.Destination {
	w.Helper()
	name := w.Name(label)
	declarer := w.usualSender()
	if len(settings) > 0 && !w.From.Has(client.QueueSettings) {
		declarer = w.Connect(client.STOMP)
	}
	w.Must(declarer.TryDeclare(name, settings))
	w.limited[name] = client.HasDeliveryLimit(settings)
	w.queues = append(w.queues, name)
	if w.broker == nil && w.endpoint.AMQP != "" && len(settings) > 0 {
		// RabbitMQ takes each use of /queue/q for a declaration that lacks the
		// settings. That one difference would fail most scenarios before they began.
		return client.Destination("/amq/queue/" + name)
	}
	return client.Queue(name)
}

// Send sends plain messages, and waits until they are confirmed.
func (w *World) Send(to client.Destination, bodies ...string) {
	w.Helper()
	w.usualSender().Send(to, bodies...)
}

// Publish sends messages, and waits until they are confirmed.
func (w *World) Publish(to client.Destination, messages ...client.Message) {
	w.Helper()
	w.usualSender().Publish(to, messages...)
}

// Consume subscribes on a new connection by the receiving protocol.
func (w *World) Consume(from client.Destination, o client.Options) *client.Subscription {
	w.Helper()
	return w.Receiver().Subscribe(from, o)
}

// Channel opens an AMQP connection, for what only AMQP can say.
func (w *World) Channel() *amqp.Channel {
	w.Helper()
	return w.ChannelAs(w.endpoint.User, w.endpoint.Password)
}

// ChannelAs is Channel with other credentials.
func (w *World) ChannelAs(user, password string) *amqp.Channel {
	w.Helper()
	w.need(client.AMQP)
	e := w.endpoint
	e.User, e.Password = user, password
	conn, err := client.DialAMQP(e)
	w.Must(err)
	w.Cleanup(conn.Abandon)
	ch, err := conn.Channel()
	w.Must(err)
	return ch
}

// Stomp opens a STOMP connection to play a transcript on.
func (w *World) Stomp() *transcript.Conversation {
	w.Helper()
	return w.StompWith(nil)
}

// StompWith is Stomp with more CONNECT headers, or other ones.
func (w *World) StompWith(connect client.Headers) *transcript.Conversation {
	w.Helper()
	w.need(client.STOMP)
	conn, err := client.DialSTOMP(w.endpoint, connect)
	w.Must(err)
	w.Cleanup(conn.Abandon)
	return transcript.New(w.T, conn, w.variables)
}
