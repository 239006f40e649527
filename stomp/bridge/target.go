package bridge

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

const controlPrefix = "/exchange/" + core.ControlExchange + "/"

type target struct {
	*connection
	route       *corebridge.Route
	destination string      // of each SEND, unless the bridge keeps keys
	commits     chan uint64 // their receipts
	outbound    jms.Outbound
	receiver    jms.Receiver
	lines       []byte
}

// Target implements corebridge.Connector.
func (Connector) Target(ctx corebridge.ConnContext, route *corebridge.Route) (corebridge.Target, error) {
	t, err := openTarget(corebridge.NewConnContext(ctx), route)
	if err != nil {
		return nil, err
	}
	if t.declaresOnlyOnce() && route.QoS != corebridge.AtMostOnce {
		return &redeclaringTarget{target: t, parent: ctx}, nil
	}
	context.AfterFunc(t.ctx, func() { ctx.Cancel(t.ctx.Cause()) })
	return t, nil
}

func openTarget(ctx corebridge.ConnContext, route *corebridge.Route) (*target, error) {
	c, err := connect(ctx, route.Address, "")
	if err != nil {
		return nil, err
	}
	if err := c.checkSupported(route.Destination); err != nil {
		return nil, err
	}
	t := &target{connection: c, route: route, destination: route.Destination.Text, commits: make(chan uint64, corebridge.MaxOverlap)}
	t.outbound = jms.Outbound{
		ActiveMQ:     c.product == activeMQ,
		AppendHeader: func(dst, name, value []byte) []byte { return wire.AppendHeader(dst, c.version, name, value) },
	}
	go c.read(ignore, t.refusalOrLoss)
	if c.cairnID == "" {
		return t, nil
	}
	if route.Destination.Kind == corebridge.Queue {
		t.createQueue()
	}
	// No batch may follow an unanswered open, which could arrive after a later one.
	return t, c.call(wire.Send, "destination", controlPrefix+"bridge.open",
		core.BridgeHeader, route.Bridge, core.BridgeOrigins, "true", core.BridgeMandatory, strconv.FormatBool(route.Mandatory()))
}

// createQueue makes a Cairn's queue, if it is missing, by a SEND that is then
// aborted. The messages go to /amq/queue/, which creates nothing: a SEND to
// /queue/ would take a header such as x-message-ttl for a setting of the queue.
func (t *target) createQueue() {
	tx := t.beginTransaction()
	t.begin(wire.Send, "destination", t.destination, "transaction", tx)
	t.end(nil)
	t.begin(wire.Abort, "transaction", tx)
	t.end(nil)
	t.destination = "/amq/queue/" + strings.TrimPrefix(t.destination, "/queue/")
}

func (t *target) refusalOrLoss(f *wire.Frame) error {
	switch f.Text("message") {
	case "not_found", "access_refused", "precondition_failed", "resource_locked", "frame_too_large":
	default:
		if t.cairnID != "" {
			return plainError(f)
		}
	}
	return &corebridge.Refusal{Reason: errorText(f)}
}

func (t *target) Traits() corebridge.Traits {
	traits := corebridge.WithoutDeduplication(t.product)
	switch kind := t.route.Destination.Kind; {
	case t.cairnID != "":
		traits = corebridge.Traits{CairnID: t.cairnID, Best: corebridge.ExactlyOnce, KeepsOrigins: t.keepsOrigins}
	case t.product != rabbitMQ:
	case kind == corebridge.Exchange || kind == corebridge.ExistingQueue:
		traits = corebridge.Traits{Best: corebridge.AtMostOnce, Why: fmt.Sprintf(
			"over STOMP, the target RabbitMQ confirms a message for %s that no queue takes: use an amqp:// URL", t.route.Destination.Text)}
	default:
		traits.Warning = "over STOMP, the target RabbitMQ stores every header as text: use an amqp:// URL"
		if t.declaresOnlyOnce() && t.route.QoS == corebridge.AtMostOnce {
			traits.Warning += "; at at-most-once it also goes on confirming messages if their queue is deleted"
		}
	}
	traits.TakesTextCC = t.product != rabbitMQ
	return traits
}

func (t *target) Check(m *core.Message) error {
	if t.route.KeepKey {
		if err := t.checkKey(m); err != nil {
			return err
		}
	}
	return t.checkHeaders(m)
}

// checkKey refuses a routing key that the broker would read as another one, or as
// a wildcard or a list of destinations.
func (t *target) checkKey(m *core.Message) error {
	key, special := m.RoutingKey, "\x00"
	if t.cairnID == "" {
		special = "\x00\r\n/%,*>"
	}
	if strings.ContainsAny(key, special) || key != strings.TrimSpace(key) || key == "" && t.usesTopicPrefix() {
		return fmt.Errorf("a STOMP destination at %s cannot hold its routing key %q", t.product, key)
	}
	return nil
}

// usesTopicPrefix is false for a Cairn, where /exchange/amq.topic/ is the same
// and can spell more keys.
func (t *target) usesTopicPrefix() bool {
	return t.route.Destination.Kind == corebridge.Topic && t.cairnID == ""
}

var nameEscaper = strings.NewReplacer("%", "%25", "/", "%2F", ",", "%2C")

func (t *target) destinationOf(m *core.Message) string {
	switch {
	case !t.route.KeepKey:
		return t.destination
	case t.usesTopicPrefix():
		return "/topic/" + m.RoutingKey
	}
	return strings.TrimSuffix("/exchange/"+nameEscaper.Replace(m.Exchange)+"/"+nameEscaper.Replace(m.RoutingKey), "/")
}

func (t *target) Send(batch []core.Message, forget []string) error {
	if len(forget) > 0 {
		t.begin(wire.Send, "destination", controlPrefix+"bridge.forget")
		t.end([]byte(strings.Join(forget, "\n")))
	}
	tx := t.beginTransaction()
	for i := range batch {
		t.begin(wire.Send, "destination", t.destinationOf(&batch[i]), "transaction", tx)
		if t.product == rabbitMQ { // whose COMMIT does not wait for the queues
			t.askReceipt()
		}
		t.appendHeaders(&batch[i])
		t.end(batch[i].Body)
	}
	receipt, err := t.write(wire.Commit, "transaction", tx)
	if err == nil {
		t.commits <- receipt
	}
	return err
}

func (t *target) Await() error { return t.await(<-t.commits) }
