package core

import (
	"errors"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
)

const (
	headerGroup = "JMSXGroupID"
	maxDedupID  = 1024
	maxName     = 255
)

// Publishing is a message as a client sends it. Core keeps Props and Body, and
// never writes to them.
type Publishing struct {
	Exchange, RoutingKey string
	Props                props.Block
	Body                 []byte
	Mandatory            bool
	// Text says that it came over a text protocol, so that selectors take its
	// string headers as untyped, except those in Strict, which JoinStrict makes.
	Text   bool
	Strict string
	// ModeImplied says that the delivery mode in Props is the protocol's
	// default, and not the sender's word.
	ModeImplied bool
	// Expires and SentAt are in epoch milliseconds, and 0 if not given.
	Expires, SentAt int64
	// NeverExpires says that the sender asked for no deadline, so that a queue
	// gives it no default one.
	NeverExpires bool
}

// accepted is a checked message, with what its headers ask of this one publish.
type accepted struct {
	msg     *Message
	headers props.Table // as they were sent
	due     int64
	id      string
	// sourceID is the message's identity at the source of a bridge.
	sourceID string
}

// accept checks a publishing and makes it a Message.
func (c *Client) accept(p *Publishing, a *accepted) error {
	limits := &c.broker.limits
	if int64(len(p.Body)) > limits.MaxBody {
		return fault.New(fault.Precondition, "message size %d is larger than configured max size %d (max-body)", len(p.Body), limits.MaxBody)
	}
	if len(p.Props) > limits.MaxHeaders {
		return fault.New(fault.Precondition, "headers of %d bytes are larger than the limit of %d (max-headers)", len(p.Props), limits.MaxHeaders)
	}
	if len(p.RoutingKey) > maxName {
		return fault.New(fault.Precondition, "a routing key or destination name has at most %d bytes, and this one has %d", maxName, len(p.RoutingKey))
	}
	var v props.View
	if err := v.Parse(p.Props); err != nil {
		return fault.New(fault.Precondition, "invalid message: %v", err)
	}
	if v.Has(props.HasUserID) && string(v.UserID) != c.user && c.login != nil && !c.login.HasTag("impersonator") {
		return fault.New(fault.Precondition, "user_id property set to '%s' but authenticated user was '%s'", v.UserID, c.user)
	}
	m := &Message{
		ID: c.nextID(), Timestamp: c.time(), Expires: p.Expires, SentAt: p.SentAt, neverExpires: p.NeverExpires,
		Exchange: p.Exchange, RoutingKey: p.RoutingKey, Props: p.Props, Body: p.Body, Text: p.Text, Strict: p.Strict,
		Priority: v.Priority, HasPriority: v.Has(props.HasPriority), Persistent: v.DeliveryMode == modePersistent,
		hasMode: !p.ModeImplied && (v.DeliveryMode == modePersistent || v.DeliveryMode == modeTransient),
	}
	*a = accepted{msg: m, headers: v.Headers}
	if m.Expires != 0 {
		m.Expires = min(max(m.Expires, 1), farFuture)
	}
	if v.Has(props.HasExpiration) {
		ttl, err := parseMillis(string(v.Expiration))
		if err != nil {
			return fault.New(fault.Precondition, "invalid expiration '%s': %v", v.Expiration, err)
		}
		if m.Expires == 0 || m.Timestamp+ttl < m.Expires {
			m.Expires = m.Timestamp + ttl
		}
	}
	if len(v.Headers) == 0 {
		return nil
	}
	if err := v.Headers.Validate(limits.MaxNesting); err != nil {
		return fault.New(fault.Precondition, "invalid message headers: %v", err)
	}
	return a.readHeaders(&v)
}

// farFuture is the latest deadline. It leaves room to round one up.
const farFuture = never - 1<<20

func parseMillis(text string) (int64, error) {
	ms, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil && !errors.Is(err, strconv.ErrRange):
		return 0, errors.New("it is not a whole number of milliseconds")
	case ms < 0:
		return 0, errors.New("it is negative")
	case ms > settings.MaxDuration:
		return 0, errors.New("it is longer than ten years")
	}
	return ms, nil
}

// readHeaders acts on the headers that mean something to the broker. Those that
// act once are renamed, so that a client which republishes the message is not
// delayed or dropped again.
func (a *accepted) readHeaders(v *props.View) error {
	m, headers := a.msg, v.Headers
	changed, copied := false, false
	for name, value := range v.Headers.All() {
		var err error
		rename := ""
		switch string(name) {
		case "x-delay", "AMQ_SCHEDULED_DELAY":
			rename, err = "x-original-delay", a.readTime(string(name), value, m.Timestamp)
		case "x-deliver-at":
			rename, err = "x-original-deliver-at", a.readTime(string(name), value, 0)
		case "AMQ_SCHEDULED_CRON", "AMQ_SCHEDULED_PERIOD", "AMQ_SCHEDULED_REPEAT", "AMQ_SCHEDULED_TIME", "AMQ_SCHEDULER_ACTION":
			err = refuseSchedule(string(name), value)
		case "x-dedup-id", "_AMQ_DUPL_ID":
			rename = "x-original-dedup-id"
			a.id, err = readID(string(name), value)
		case BridgeMessageID:
			a.sourceID, err = readID(BridgeMessageID, value)
			headers, changed = headers.Without(BridgeMessageID), true
		case BridgeLowestPriority:
			v.Flags, v.Priority, m.Priority, m.HasPriority = v.Flags|props.HasPriority, 0, 0, true
			headers, changed = headers.Without(BridgeLowestPriority), true
		case headerGroup:
			if text := value.AppendText(nil); value.Type() != props.TypeVoid && len(text) > 0 {
				m.group = hashGroup(text)
			}
		case headerCC, headerBCC:
			if value.Type() != props.TypeArray {
				if m.Text {
					continue // a text protocol has no arrays, and this is an ordinary header
				}
				return fault.New(fault.Precondition, "invalid message: {unacceptable_type_in_header,%q,%s}", name, value.Type())
			}
			copied = true
			if string(name) == headerBCC {
				headers, changed = headers.Without(headerBCC), true
			}
		case preserveHeaders[0], preserveHeaders[1]:
			m.preserve = m.preserve || isTrue(value)
		}
		if err != nil {
			return err
		}
		if rename != "" {
			headers, changed = headers.Without(string(name)).With(rename, value), true
		}
	}
	if copied {
		m.copies = readCopyKeys(v.Headers)
	}
	if changed {
		v.Headers = headers
		m.Props = v.AppendTo(nil)
	}
	return nil
}

// readTime reads a delivery time, as milliseconds after base.
func (a *accepted) readTime(name string, value props.Value, base int64) error {
	ms, ok := wholeNumber(value)
	if !ok {
		return fault.New(fault.Precondition, "invalid header '%s': %q is not a whole number of milliseconds", name, cut(value.String()))
	}
	if ms <= 0 {
		return nil // RabbitMQ's plugin negates x-delay on what it has delivered
	}
	if ms-(a.msg.Timestamp-base) > settings.MaxDuration {
		return fault.New(fault.Precondition, "invalid header '%s': %d is more than ten years away", name, ms)
	}
	a.msg.deliverAt = max(a.msg.deliverAt, base+ms)
	if base != 0 {
		ms++ // the clock is cut to milliseconds, and a delay is a minimum
	}
	a.due = max(a.due, base+ms)
	return nil
}

func readID(name string, value props.Value) (string, error) {
	if value.Type() == props.TypeVoid {
		return "", nil
	}
	id := value.String()
	if id == "" || len(id) > maxDedupID {
		return "", fault.New(fault.Precondition, "invalid header '%s': an id has 1 to %d bytes, and this one has %d", name, maxDedupID, len(id))
	}
	return id, nil
}

// wholeNumber reads a number that may have come as text or as a float.
func wholeNumber(v props.Value) (int64, bool) {
	if n, ok := v.Int(); ok {
		return n, true
	}
	if f, ok := v.Float(); ok {
		return int64(f), f > -1e18 && f < 1e18
	}
	text, _ := v.Str()
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n, err == nil
}

// cut shortens a client's text for an error message.
func cut(text string) string { return text[:min(len(text), 64)] }
