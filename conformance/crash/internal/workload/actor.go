package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/crash/internal/ledger"
	"github.com/cairnmq/cairn/conformance/internal/client"
)

// Body starts with the id and the size, from which all of it follows.
func Body(id string, size int) string {
	head := fmt.Sprintf("%s %d ", id, size)
	return strings.Repeat(head, size/len(head)+1)
}

func parseBody(text string) (id string, intact bool) {
	id, rest, _ := strings.Cut(text, " ")
	sizeText, _, _ := strings.Cut(rest, " ")
	size, err := strconv.Atoi(sizeText)
	return id, err == nil && size >= 0 && size <= len(text) && text == Body(id, size)
}

// actor is one client's part in the workload.
type actor struct {
	*client.Client
	w        *Workload
	name     string
	protocol client.Protocol
	random   *rand.Rand
	serial   int
	endpoint client.Endpoint
	// ended is cancelled when the actor is abandoned, which closes any further
	// connections that it has.
	ended context.Context
	end   context.CancelFunc
}

func (w *Workload) anyProtocol() client.Protocol { return pick(w.random, client.Protocols...) }

func (w *Workload) connect(role string) (*actor, error) {
	return w.connectBy(w.anyProtocol(), role)
}

func (w *Workload) connectBy(p client.Protocol, role string) (*actor, error) {
	w.serial++
	a := &actor{w: w, name: fmt.Sprint(p, "-", role, "-", w.serial), protocol: p, random: Fork(w.random), endpoint: w.broker.Endpoint()}
	a.endpoint.HasDeliveryLimit = hasDeliveryLimit
	a.ended, a.end = context.WithCancel(w.t.Context())
	var err error
	a.Client, err = client.Dial(w.t, p, a.endpoint)
	return a, err
}

func (a *actor) abandon() {
	a.Abandon()
	a.end()
}

// openChannel opens a second connection, for what only AMQP 0-9-1 can say.
func (a *actor) openChannel() (*amqp.Channel, error) {
	conn, ch, err := a.w.openChannel()
	if err == nil {
		context.AfterFunc(a.ended, conn.Abandon)
	}
	return ch, err
}

func (a *actor) oneIn(n int) bool { return a.random.IntN(n) == 0 }

func (a *actor) newID() string {
	a.serial++
	return fmt.Sprint(a.name, "#", a.serial)
}

// message is a send as the broker is given it, and as the ledger is.
type message struct {
	wire   client.Message
	traits ledger.Message
}

func (a *actor) sized(size int) message {
	id := a.newID()
	m := message{client.Message{Body: Body(id, size), Headers: client.Table{}}, ledger.Message{ID: id}}
	if a.oneIn(2) {
		a.addProperties(&m)
	}
	if a.protocol == client.OpenWire && m.wire.ContentType == "" { // a text message would gain one
		m.wire.Headers["x-jms-body"] = "bytes"
	}
	return m
}

// plain picks among bodies that are stored in line, shared between queues, and
// stored alone.
func (a *actor) plain() message {
	switch n := a.random.IntN(100); {
	case n == 0:
		return a.sized(70_000)
	case n < 25:
		return a.sized(300 + a.random.IntN(3000))
	default:
		return a.sized(16)
	}
}

func (a *actor) plainOnes(n int) []message {
	messages := make([]message, n)
	for i := range messages {
		messages[i] = a.plain()
	}
	return messages
}

// varied gives a message with any of the features that its route allows.
func (a *actor) varied(r route) message {
	m := a.plain()
	// The broker's clock is cut to milliseconds.
	now := a.w.broker.Now().Truncate(time.Millisecond)
	wait := time.Duration(1+a.random.Int64N(LongestWait.Milliseconds())) * time.Millisecond
	if a.protocol.IsJMS() { // whose clients work out a deadline by their own clock
		m.wire.Timestamp = now
	}
	if r.to != toOut.to && a.oneIn(3) {
		m.wire.Priority = 1 + a.random.IntN(9) // which these queues carry, and do not order by
	}
	switch r.to {
	case toJobs.to:
		m.traits.Unordered = true
	case toBrief.to, toNotices.to:
		m.wire.TTL = wait
	case toOut.to:
		m.wire.Priority = 1 + a.random.IntN(3)
		m.traits.Priority = m.wire.Priority
		if a.oneIn(4) {
			m.wire.TTL = pick(a.random, wait, time.Minute, 1000*time.Hour)
			m.traits.Expires = now.Add(m.wire.TTL)
		}
	case toIn.to, fanOut.to:
		if a.oneIn(5) {
			m.wire.Headers["x-dedup-id"] = m.traits.ID
			m.wire.Headers["x-jms-body"] = "bytes" // whichever protocol repeats it
			m.traits.Repeatable, m.traits.Unordered = true, true
			return m
		}
	}
	switch a.random.IntN(10) {
	case 0:
		m.wire.Mode, m.traits.Transient = client.Transient, true
	case 1:
		m.wire.Headers["x-delay"] = wait.Milliseconds()
		m.traits.Due, m.traits.Unordered = now.Add(wait), true
	}
	return m
}

func (a *actor) several(r route, most int) []message {
	messages := make([]message, 1+a.random.IntN(most))
	for i := range messages {
		messages[i] = a.varied(r)
	}
	return messages
}

// record tells the ledger of a send, and of all that must arrive with it.
func (m message) record(op *ledger.Op, r route) {
	m.traits.Address, m.traits.Properties = addressOf(r.to), sentProperties(m.wire)
	op.Send(m.traits, r.queues...)
}

// repeat is a send with a duplicate id.
type repeat struct {
	route   route
	message message
}

func (a *actor) send(op *ledger.Op, r route, messages ...message) error {
	wire := make([]client.Message, len(messages))
	for i, m := range messages {
		m.record(op, r)
		wire[i] = m.wire
		if m.traits.Repeatable {
			a.w.mu.Lock()
			a.w.repeatable = append(a.w.repeatable, repeat{r, m})
			a.w.mu.Unlock()
		}
	}
	return a.TryPublish(r.to, wire...)
}

// publish sends outside a transaction, and waits for the confirms.
func (a *actor) publish(r route, messages ...message) error {
	op := a.w.Request(a.name)
	err := a.send(op, r, messages...)
	if err == nil {
		op.Confirmed()
	}
	return err
}

// source is a subscription to a queue.
type source struct {
	*client.Subscription
	w     *Workload
	queue string
}

func (a *actor) subscribe(queue string, o client.Options) (source, error) {
	return a.subscribeOn(a.Client, queue, o)
}

func (a *actor) subscribeOn(c *client.Client, queue string, o client.Options) (source, error) {
	o.JMSHeaders = !a.oneIn(3)
	s, err := c.TrySubscribe(client.Destination("/amq/queue/"+queue), o) // which makes no queue, except over OpenWire
	return source{s, a.w, queue}, err
}

// receive records the next delivery, unless it is an audit's marker. A damaged
// body counts as a message that nobody sent.
func (s source) receive() (client.Delivery, ledger.Copy, error) {
	d, err := s.TryNext()
	if err != nil || strings.HasPrefix(d.Body, markerPrefix) {
		return d, ledger.Copy{}, err
	}
	id, intact := parseBody(d.Body)
	if !intact {
		id = fmt.Sprintf("damaged body %.40q", d.Body)
	}
	c := ledger.Copy{Queue: s.queue, ID: id}
	s.w.Delivered(sighting(s.Protocol(), c, d))
	return d, c, nil
}

// take acknowledges the next delivery as a part of op.
func (s source) take(op *ledger.Op) error {
	d, c, err := s.receive()
	if err != nil {
		return err
	}
	op.Ack(c)
	return s.TryAck(d)
}
