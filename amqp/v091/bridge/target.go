package bridge

import (
	"fmt"
	"strings"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol/jms"
)

type target struct {
	*connection
	route   *corebridge.Route
	scratch []byte
}

// Target implements corebridge.Connector.
func (Connector) Target(ctx corebridge.ConnContext, route *corebridge.Route) (corebridge.Target, error) {
	c, err := connect(ctx, route.Address, route.Bridge)
	if err != nil {
		return nil, err
	}
	t := &target{connection: c, route: route}
	go c.read(t.handle)
	if err := t.open(); err != nil {
		ctx.Cancel(err)
		c.Close()
		return nil, err
	}
	return t, nil
}

func (t *target) open() error {
	if d := t.route.Destination; d.IsQueue() {
		if err := t.findQueue(d.Key, d.Kind == corebridge.Queue, nil); err != nil {
			return err
		}
	}
	if err := t.openWorkChannel(); err != nil || t.cairnID == "" {
		return err
	}
	t.appendVerb("bridge.open", t.route.OpenHeaders(), "")
	// No batch may follow an unanswered open, which could arrive after a later one.
	if err := t.startCommit(); err != nil {
		return err
	}
	return t.awaitCommit()
}

// handle ends the connection with a refusal. A returned message comes before the
// answer to its commit, so Await gives the refusal for that batch.
func (t *target) handle(method wire.Method, _ content) error {
	switch m := method.(type) {
	case *wire.BasicReturn:
		sent := core.Message{Exchange: m.Exchange, RoutingKey: m.RoutingKey}
		return &corebridge.Refusal{Reason: fmt.Sprintf("no queue takes messages for %s (%d %s)", sent.AppendDestination(nil), m.ReplyCode, m.ReplyText)}
	case *wire.ChannelClose:
		return &corebridge.Refusal{Reason: m.ReplyText}
	}
	return nil
}

func (t *target) appendPublish(publish *wire.BasicPublish, block props.Block, body []byte) {
	t.buf = wire.AppendContent(wire.AppendMethod(t.buf, workChannel, publish), workChannel, block, body, t.frameMax)
}

func (t *target) appendVerb(name string, headers props.Table, body string) {
	view := props.View{Flags: props.HasHeaders, Headers: headers}
	t.appendPublish(&wire.BasicPublish{Exchange: core.ControlExchange, RoutingKey: name}, view.AppendTo(nil), []byte(body))
}

func (t *target) Traits() corebridge.Traits {
	if t.cairnID != "" {
		return corebridge.Traits{CairnID: t.cairnID, Best: corebridge.ExactlyOnce, KeepsOrigins: t.property(core.BridgeOrigins) == "true"}
	}
	return corebridge.WithoutDeduplication(t.product)
}

// properties is valid until the next call.
func (t *target) properties(m *core.Message) props.Block {
	return jms.AMQPProps(&t.scratch, &core.Delivery{Message: m}, false)
}

func (t *target) Check(m *core.Message) error {
	if size := wire.HeaderOverhead + len(t.properties(m)); size > t.frameMax {
		return fmt.Errorf("its headers need a frame of %d bytes, and the target's frame_max is %d: raise that, or use a stomp:// URL", size, t.frameMax)
	}
	return nil
}

func (t *target) Send(batch []core.Message, forget []string) error {
	if len(forget) > 0 {
		t.appendVerb("bridge.forget", nil, strings.Join(forget, "\n"))
	}
	publish := &wire.BasicPublish{Mandatory: t.route.Mandatory()}
	for i := range batch {
		m := &batch[i]
		publish.Exchange, publish.RoutingKey = m.Exchange, m.RoutingKey
		t.appendPublish(publish, t.properties(m), m.Body)
	}
	return t.startCommit()
}

func (t *target) Await() error { return t.awaitCommit() }
