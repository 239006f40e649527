package bridge

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
)

const (
	// pathHeader lists the places that bridges have taken a message from.
	pathHeader = "x-bridge-path"

	modePersistent = 2
	maxPlainID     = 128
)

var (
	errNoIdentity = failf("a message has no message-id, which exactly-once needs: it stays at the source, to be removed or sent again with one")
	// errLooped is about a message that this bridge has forwarded before, or that
	// would go back to the topic it came from.
	errLooped = errors.New("a message has come round in a loop of bridges")
)

// converter turns what the source delivered into what the target is sent.
type converter struct {
	spec   *Spec
	qos    QoS
	target Traits
	// from and to are the ends, as a message's path names them.
	from, to place

	headers props.Table // reused for each message
	text    []byte      // so too
}

// excludeLooped adds to a selector that messages whose path has this token are
// to stay in the queue.
func excludeLooped(selector, token string) string {
	fresh := fmt.Sprintf(`("%s" IS NULL OR "%[1]s" NOT LIKE '%%%s%%')`, pathHeader, token)
	if selector == "" {
		return fresh
	}
	return "(" + selector + ") AND " + fresh
}

// convert gives the message to send, with the exchange and routing key to send
// it with. Now is in epoch milliseconds.
func (c *converter) convert(m *Message, now int64) (core.Message, error) {
	if m.Unreadable != nil {
		return core.Message{}, failf("source: a message cannot be read whole, and stays there: %v", m.Unreadable)
	}
	var v props.View
	if !m.Encoding.IsBlock() { // see Subscription.AsStored
		v = m.View().View
	} else if err := v.Parse(m.Props); err != nil {
		return core.Message{}, failf("a message has invalid properties: %v", err)
	}
	out := *m.Message
	if out.Exchange = c.spec.Target.Destination.Exchange; !c.spec.KeepKey {
		out.RoutingKey = c.spec.Target.Destination.Key
	}
	path, death := c.copyHeaders(&v)
	if err := c.extendPath(path, m.RoutingKey); err != nil {
		return core.Message{}, err
	}
	if err := c.noteOrigin(m.Message, &out, len(path) > 0); err != nil {
		return core.Message{}, err
	}
	if c.qos == ExactlyOnce {
		if m.Identity == "" {
			return core.Message{}, errNoIdentity
		}
		if m.storedAs = storedID(m.Identity, death); c.target.CairnID != "" {
			c.appendHeader(message.BridgeMessageID, m.storedAs)
		}
	}
	v.Flags, v.Headers = v.Flags|props.HasHeaders, c.headers

	if out.Persistent = m.Persistent || c.qos != AtMostOnce; out.Persistent {
		v.Flags, v.DeliveryMode = v.Flags|props.HasDeliveryMode, modePersistent
	}
	if !m.Encoding.IsBlock() {
		return *out.EditedTo(&v), nil // with its deadline as it is
	}
	if m.HasPriority {
		v.Flags, v.Priority = v.Flags|props.HasPriority, m.Priority
	}
	if v.Flags &^= props.HasExpiration; m.Expires != 0 {
		// A message that has expired on the way is sent with a lifetime of 0, so
		// that the target dead-letters it or counts it as dropped.
		c.text = strconv.AppendInt(c.text[:0], min(max(m.Expires-now, 0), settings.MaxDuration), 10)
		v.Flags, v.Expiration = v.Flags|props.HasExpiration, c.text
	}
	const added = 24 // the headers' length, a mode, a priority and an expiration
	out.Props = v.AppendTo(make([]byte, 0, len(m.Props)+len(c.headers)+added))
	return out, nil
}

func (c *converter) appendHeader(name, value string) {
	c.text = append(c.text[:0], value...)
	c.headers = c.headers.Append(name, props.Text(c.text))
}

// extendPath adds the source to the places where a message has been, unless it
// is going round in a loop.
func (c *converter) extendPath(path []byte, key string) error {
	if c.spec.Migration {
		return c.migratePath(path)
	}
	visited := func(token string) bool { return bytes.Contains(path, []byte(token)) }
	added, target := c.from.token, c.to.token
	if !c.spec.Source.Destination.IsQueue() {
		// With keep-key a subscription to "#" covers many topics, and a bridge in
		// the other direction needs to know which of them the message has been in.
		if c.spec.KeepKey {
			added, target = added+","+c.from.tokenOf(key), c.to.tokenOf(key)
		}
		if visited(target) {
			return errLooped
		}
	}
	if visited(c.from.token) {
		return errLooped
	}
	if len(path) > 0 {
		added = string(path) + "," + added
	}
	c.appendHeader(pathHeader, added)
	return nil
}

// noteOrigin preserves the named exchange that a message came through, and its
// routing key. From a queue to a Cairn's queue the target stores the message with
// them. On any other way they go into headers, if they change.
func (c *converter) noteOrigin(m, out *core.Message, bridgedBefore bool) error {
	switch {
	case m.Exchange == "" || m.Exchange == out.Exchange && m.RoutingKey == out.RoutingKey:
	case c.target.CairnID == "" || !c.spec.Source.Destination.IsQueue() || !c.spec.Target.Destination.IsQueue():
		c.recordOriginal(m, bridgedBefore)
	case c.target.KeepsOrigins:
		c.appendHeader(core.BridgeExchange, m.Exchange)
		c.appendHeader(core.BridgeRoutingKey, m.RoutingKey)
	default:
		return fmt.Errorf("target: %w", &Refusal{fmt.Sprintf("it is an older Cairn, which would lose the message's exchange %q and routing key %q, "+
			"and dead letters are routed by those: upgrade it", m.Exchange, m.RoutingKey)})
	}
	return nil
}

// recordOriginal leaves what an earlier bridge has recorded, which is where the
// message was first published. A sender's own headers of these names are renamed.
func (c *converter) recordOriginal(m *core.Message, bridgedBefore bool) {
	_, hasExchange := c.headers.Get(originalExchange)
	_, hasKey := c.headers.Get(originalKey)
	if bridgedBefore && hasExchange && hasKey {
		return
	}
	for _, name := range [...]string{originalExchange, originalKey} {
		if value, has := c.headers.Get(name); has {
			c.headers = c.headers.Without(name).With(SenderPrefix+name, value)
		}
	}
	c.appendHeader(originalExchange, m.Exchange)
	c.appendHeader(originalKey, m.RoutingKey)
}

// storedID gives an id that every protocol can carry. A dead letter keeps its
// identity, so copies that died in different queues are told apart by x-death. Targets
// hold these ids across an upgrade, so a message must always be given the same one.
func storedID(identity string, death props.Value) string {
	if death.Type() != props.TypeVoid {
		return "#" + longDigest(identity, string(props.Table(nil).Append("", death).Canonical()))
	}
	if len(identity) > maxPlainID || identity[0] == '#' || strings.ContainsFunc(identity, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "#" + longDigest(identity)
	}
	return identity
}
