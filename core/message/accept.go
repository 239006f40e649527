package message

import (
	"errors"
	"hash/fnv"
	"strconv"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

const maxIDBytes = 1024

// The headers by which a bridge speaks to the broker. They are not delivered.
const (
	// BridgeMessageID holds a message's identity at the bridge's source.
	BridgeMessageID = "x-bridge-message-id"
	// BridgeLowestPriority gives a message priority 0, for a bridge whose AMQP
	// library cannot tell that from none.
	BridgeLowestPriority = "x-bridge-priority-zero"
)

// Publishing is a message as a client sends it. The broker keeps Props and Body,
// and never writes to them.
type Publishing struct {
	Exchange, RoutingKey string
	Encoding             Encoding
	Props, Body          []byte
	Mandatory            bool
	// Strict is Message.Strict, which JoinStrict makes.
	Strict string
	// ModeImplied says that the delivery mode in Props is the protocol's
	// default, and not the sender's word.
	ModeImplied bool
	// Expires and SentAt are in epoch milliseconds, and 0 if not given.
	Expires, SentAt int64
	// NeverExpires says that the sender asked for no deadline, so that a queue
	// gives it no default one.
	NeverExpires bool
	TextImplied  bool // see Message.TextImplied

	// View, if not nil, is what the Codec would give, from an adapter that has it at hand.
	// Only its Headers are kept.
	View *View
	// InertHeaders says that the adapter has made all of View's headers itself, and that
	// none means anything to the broker. They are then not read.
	InertHeaders bool

	edited *Message // see Message.Republish
}

// Accepted is a checked message, with what its headers ask of this one publish.
type Accepted struct {
	Message *Message
	Headers props.Table // as they were sent
	Due     int64       // it is not delivered before, if that is set
	DedupID string
	// SourceID is the message's identity at the source of a bridge.
	SourceID string
}

// Sender is who publishes a message.
type Sender interface {
	// CheckUserID refuses a user-id property that the sender may not claim.
	CheckUserID(claimed string) error
}

// Limits bounds a message. See core.Limits.
type Limits struct {
	MaxBody                int64
	MaxHeaders, MaxNesting int
}

// Accept checks a publishing and fills a with its Message.
func (a *Accepted) Accept(p *Publishing, id ID, now int64, from Sender, limits Limits) error {
	if int64(len(p.Body)) > limits.MaxBody {
		return fault.New(fault.Limit, "message size %d is larger than configured max size %d (max-body)", len(p.Body), limits.MaxBody)
	}
	if len(p.Props) > limits.MaxHeaders {
		return fault.New(fault.Limit, "headers of %d bytes are larger than the limit of %d (max-headers)", len(p.Props), limits.MaxHeaders)
	}
	if len(p.RoutingKey) > MaxName {
		return fault.New(fault.InvalidName, "a routing key or destination name has at most %d bytes, and this one has %d", MaxName, len(p.RoutingKey))
	}
	var v View
	if p.View != nil {
		v = *p.View
	} else if err := p.Encoding.decode(p.Props, &v); err != nil {
		return fault.New(fault.InvalidMessage, "invalid message: %v", err)
	}
	var notes *annotations
	if p.edited != nil {
		notes = &annotations{edits: p.edited.notes.edits}
		notes.apply(&v, p.edited.Priority)
	}
	if v.Has(props.HasUserID) {
		if err := from.CheckUserID(string(v.UserID)); err != nil {
			return err
		}
	}
	m := &Message{
		ID: id, Timestamp: now, Expires: p.Expires, SentAt: p.SentAt, neverExpires: p.NeverExpires, notes: notes,
		Exchange: p.Exchange, RoutingKey: p.RoutingKey, Encoding: p.Encoding, Props: p.Props, Body: p.Body, Strict: p.Strict,
		Priority: v.Priority, HasPriority: v.Has(props.HasPriority), Persistent: v.DeliveryMode == ModePersistent,
		hasMode: !p.ModeImplied && (v.DeliveryMode == ModePersistent || v.DeliveryMode == ModeTransient),
	}
	*a = Accepted{Message: m, Headers: v.Headers}
	if m.TextImplied = p.TextImplied; v.SenderAssignsID {
		m.assigned = AssignedKey(v.MessageID).Serial
	}
	if m.Expires != 0 {
		m.Expires = min(max(m.Expires, 1), farFuture)
	}
	if v.Has(props.HasExpiration) {
		ttl, err := parseMillis(string(v.Expiration))
		if err != nil {
			return fault.New(fault.InvalidMessage, "invalid expiration '%s': %v", v.Expiration, err)
		}
		if m.Expires == 0 || m.Timestamp+ttl < m.Expires {
			m.Expires = m.Timestamp + ttl
		}
	}
	if len(v.Headers) == 0 || p.InertHeaders {
		return nil
	}
	if err := v.Headers.Validate(limits.MaxNesting); err != nil {
		return fault.New(fault.InvalidMessage, "invalid message headers: %v", err)
	}
	return a.readHeaders()
}

// farFuture is the latest deadline. It leaves room to round one up.
const farFuture = persist.Never - 1<<20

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
func (a *Accepted) readHeaders() error {
	m, copied := a.Message, false
	e := m.annotations().edits
	var when timing
	for name, value := range a.Headers.All() {
		var err error
		switch string(name) {
		case "x-delay", "AMQ_SCHEDULED_DELAY", "x-deliver-at":
			err = when.read(string(name), value, m.Timestamp)
		case headerCron, headerPeriod, headerRepeat, headerTime:
			if !isBlank(value) {
				err = when.read(string(name), value, m.Timestamp)
			}
		case "AMQ_SCHEDULER_ACTION":
			err = refuseSchedulerAction(string(name), value)
		case "x-dedup-id", "_AMQ_DUPL_ID":
			a.DedupID, err = ReadID(string(name), value)
		case BridgeMessageID:
			a.SourceID, err = ReadID(BridgeMessageID, value)
			e.hide(BridgeMessageID)
		case BridgeLowestPriority:
			e.set, m.Priority, m.HasPriority = e.set|props.HasPriority, 0, true
			e.hide(BridgeLowestPriority)
		case "JMSXGroupID":
			if text := value.AppendText(nil); value.Type() != props.TypeVoid && len(text) > 0 {
				m.group = hashGroup(text)
			}
		case headerCC, headerBCC:
			// These names are reserved in 0-9-1. In STOMP and AMQP 1.0 an array has their meaning.
			if m.Encoding == OpenWire || m.Encoding != AMQP091 && value.Type() != props.TypeArray {
				continue
			}
			if value.Type() != props.TypeArray {
				return fault.New(fault.InvalidMessage, "invalid message: {unacceptable_type_in_header,%q,%s}", name, value.Type())
			}
			copied = true
			if string(name) == headerBCC {
				e.hide(headerBCC)
			}
		case "JMS_TIBCO_PRESERVE_UNDELIVERED", "x-preserve-undelivered":
			m.preserve = m.preserve || value.IsTrue()
		}
		if err != nil {
			return err
		}
		if rename := OriginalName(name); rename != "" {
			e.hide(string(name))
			e.added = e.added.With(rename, value)
		}
	}
	if err := a.applyTiming(&when, &e); err != nil {
		return err
	}
	if copied || e.editsProperties() {
		notes := m.annotate()
		if notes.edits = e; copied {
			notes.copies = readCopyKeys(a.Headers)
		}
	}
	return nil
}

// OriginalName gives the name under which a header that acts once is delivered, and "" for
// any other header.
func OriginalName[T string | []byte](header T) string {
	switch string(header) {
	case "x-delay", "AMQ_SCHEDULED_DELAY":
		return "x-original-delay"
	case "x-deliver-at":
		return "x-original-deliver-at"
	case "x-dedup-id", "_AMQ_DUPL_ID":
		return "x-original-dedup-id"
	case headerCron, headerPeriod, headerRepeat, headerTime:
		return "x-original-" + string(header)
	}
	return ""
}

// ReadID reads a header that holds an id. A void one is "".
func ReadID(name string, value props.Value) (string, error) {
	if value.Type() == props.TypeVoid {
		return "", nil
	}
	id := value.String()
	if id == "" || len(id) > maxIDBytes {
		return "", fault.New(fault.InvalidMessage, "invalid header '%s': an id has 1 to %d bytes, and this one has %d", name, maxIDBytes, len(id))
	}
	return id, nil
}

// hashGroup is never zero. Its values are stored.
func hashGroup(id []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(id) // it never fails
	return h.Sum64() | 1<<63
}
