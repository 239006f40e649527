package client

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
)

type stompDriver struct {
	conn *STOMPConn
	tx   string // the open transaction; empty outside one
	txs  int
}

func openSTOMP(e Endpoint) (driver, error) {
	connect := Headers{}
	if e.ClientID != "" {
		connect["client-id"] = e.ClientID
	}
	conn, err := DialSTOMP(e, connect)
	if err != nil {
		return nil, err
	}
	return &stompDriver{conn: conn}, nil
}

func (s *stompDriver) request(command string, h Headers) error {
	return s.conn.Request(Frame{Command: command, Headers: h})
}

// transacted puts a frame's headers in the open transaction, if there is one.
func (s *stompDriver) transacted(h Headers) Headers {
	if s.tx != "" {
		h["transaction"] = s.tx
	}
	return h
}

func addAsText(h Headers, t Table) {
	for name, value := range t {
		h[name] = text(value)
	}
}

// declare subscribes for a moment: STOMP has no frame that only creates a queue.
func (s *stompDriver) declare(queue string, settings Table) error {
	if err := s.subscribe("declare", Queue(queue), Options{Extra: settings}); err != nil {
		return err
	}
	return s.unsubscribe("declare")
}

func (s *stompDriver) send(to Destination, messages []Message) error {
	frames := make([]Frame, len(messages))
	for i, m := range messages {
		frames[i] = Frame{Command: "SEND", Headers: s.transacted(sendHeaders(to, m)), Body: m.Body}
	}
	return s.conn.Request(frames...)
}

func (s *stompDriver) sendUnanswered(to Destination, m Message) error {
	return s.conn.Write(Frame{Command: "SEND", Headers: sendHeaders(to, m), Body: m.Body})
}

func (s *stompDriver) ask(to Destination, m Message) (string, error) {
	m.SenderID = newRequestID()
	return m.SenderID, s.send(to, []Message{m})
}

func (s *stompDriver) temporary(id string, _ bool) (Destination, error) {
	to := Destination(tempQueuePrefix + id)
	return to, s.subscribe(id, to, Options{Ack: Auto})
}

func sendHeaders(to Destination, m Message) Headers {
	h := Headers{
		"destination": string(to), "amqp-message-id": m.SenderID, "correlation-id": m.CorrelationID,
		"reply-to": string(m.ReplyTo), "type": m.Type, "content-type": m.ContentType, "user-id": m.UserID,
		"persistent": map[Mode]string{Persistent: "true", Transient: "false"}[m.Mode],
		"x-types":    typeList(m.Typed),
	}
	maps.DeleteFunc(h, func(_, value string) bool { return value == "" })
	if m.Priority != 0 {
		h["priority"] = strconv.Itoa(max(m.Priority, 0))
	}
	if m.TTL != 0 {
		h["expiration"] = strconv.FormatInt(m.TTL.Milliseconds(), 10)
	}
	if !m.Timestamp.IsZero() {
		h["timestamp"] = strconv.FormatInt(m.Timestamp.UnixMilli(), 10)
	}
	addAsText(h, m.Headers)
	addAsText(h, m.Typed)
	return h
}

// typeList is the x-types header for these values.
func typeList(t Table) string {
	var list []string
	for name, value := range t {
		list = append(list, name+"="+TypeName(value))
	}
	return strings.Join(list, ",")
}

var stompAckModes = map[AckMode]string{
	Individual: "client-individual", Auto: "auto", Cumulative: "client", DupsOK: "dups-ok",
}

func (s *stompDriver) subscribe(id string, from Destination, o Options) error {
	h := Headers{"id": id, "destination": string(from), "ack": stompAckModes[o.Ack]}
	if o.Selector != "" {
		h["selector"] = o.Selector
	}
	if o.Transacted {
		h["x-ack-mode"] = "transacted"
	}
	if o.Prefetch > 0 {
		h["prefetch-count"] = strconv.Itoa(o.Prefetch)
		h["activemq.prefetchSize"] = h["prefetch-count"]
	}
	if o.Browse {
		h["browser"] = "true"
	}
	if o.NoLocal {
		h["activemq.noLocal"] = "true"
	}
	if o.Durable != "" {
		h["activemq.subscriptionName"] = o.Durable
	}
	addAsText(h, o.Extra)
	return s.request("SUBSCRIBE", h)
}

func (s *stompDriver) unsubscribe(id string) error {
	return s.request("UNSUBSCRIBE", Headers{"id": id})
}

func (s *stompDriver) leave(id string) error { return s.unsubscribe(id) }

func (s *stompDriver) next(id string, patience time.Duration) (Delivery, error) {
	f, err := s.conn.message(id, patience)
	if err != nil {
		return Delivery{}, err
	}
	h := f.Headers
	if h["browser"] == "end" && f.Body == "" {
		return Delivery{}, ErrEndOfBrowse
	}
	d := Delivery{
		Body: f.Body, ID: h["message-id"], SenderID: h["amqp-message-id"], CorrelationID: h["correlation-id"],
		ReplyTo: Destination(h["reply-to"]), Type: h["type"], ContentType: h["content-type"],
		Persistent: h["persistent"] == "true", Redelivered: h["redelivered"] == "true",
		Count: 1, Arrived: f.arrived, Headers: h,
	}
	d.Exchange, d.RoutingKey = Destination(h["destination"]).route()
	if count, err := strconv.Atoi(h["JMSXDeliveryCount"]); err == nil {
		d.Count = count
	}
	if priority, err := strconv.Atoi(h["priority"]); err == nil {
		d.Priority = priority
	}
	if ms, err := strconv.ParseInt(h["timestamp"], 10, 64); err == nil {
		d.Timestamp = time.UnixMilli(ms)
	}
	return d, nil
}

func (s *stompDriver) ack(d Delivery) error {
	return s.request("ACK", s.transacted(Headers{"id": d.Headers["ack"]}))
}

func (s *stompDriver) ackUnanswered(d Delivery) error {
	return s.conn.Write(Frame{Command: "ACK", Headers: Headers{"id": d.Headers["ack"]}})
}

func (s *stompDriver) nack(d Delivery, requeue bool) error {
	h := Headers{"id": d.Headers["ack"]}
	if !requeue {
		h["requeue"] = "false"
	}
	return s.request("NACK", s.transacted(h))
}

func (s *stompDriver) fail(d Delivery, errorName string) error {
	return s.request("NACK", Headers{"id": d.Headers["ack"], "error": errorName})
}

func (s *stompDriver) recover(id string) error {
	return s.request("SEND", Headers{"destination": "/exchange/cairn.control/recover", "x-subscription": id})
}

func (s *stompDriver) begin() error {
	s.txs++
	s.tx = fmt.Sprint("tx", s.txs)
	return s.request("BEGIN", s.transacted(Headers{}))
}

func (s *stompDriver) finish(command string, h Headers) error {
	s.transacted(h)
	s.tx = ""
	return s.request(command, h)
}

func (s *stompDriver) commit() error   { return s.finish("COMMIT", Headers{}) }
func (s *stompDriver) rollback() error { return s.finish("ABORT", Headers{}) }

func (s *stompDriver) rollbackWith(_ Delivery, errorName string) error {
	return s.finish("ABORT", Headers{"error": errorName})
}

// roundTrip commits an empty transaction, which unlike ABORT fails no delivery.
func (s *stompDriver) roundTrip() error {
	return s.conn.Request(
		Frame{Command: "BEGIN", Headers: Headers{"transaction": "round-trip"}},
		Frame{Command: "COMMIT", Headers: Headers{"transaction": "round-trip"}})
}

func (s *stompDriver) disconnect() error {
	defer s.abandon()
	return s.request("DISCONNECT", Headers{})
}

func (s *stompDriver) hangUp() error {
	if err := s.conn.Socket.CloseWrite(); err != nil {
		return err
	}
	return s.conn.AwaitClose()
}

func (s *stompDriver) abandon() { s.conn.Abandon() }
