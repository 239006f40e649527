package api

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

// Payload is a message's body as JSON carries it.
type Payload struct {
	Payload  string `json:"payload"`
	Encoding string `json:"payload_encoding"` // string or base64
}

// PayloadOf gives body as a string if it is UTF-8, and else in base64.
func PayloadOf(body []byte) Payload {
	if utf8.Valid(body) {
		return Payload{string(body), "string"}
	}
	return Base64Payload(body)
}

// Base64Payload gives body in base64.
func Base64Payload(body []byte) Payload {
	return Payload{base64.StdEncoding.EncodeToString(body), "base64"}
}

// Bytes decodes the body.
func (p Payload) Bytes() ([]byte, error) {
	switch p.Encoding {
	case "string", "":
		return []byte(p.Payload), nil
	case "base64":
		return base64.StdEncoding.DecodeString(p.Payload)
	}
	return nil, fmt.Errorf("payload_encoding is %q, and must be string or base64", p.Encoding)
}

// Properties are AMQP's basic properties.
type Properties struct {
	ContentType     *string `json:"content_type,omitempty"`
	ContentEncoding *string `json:"content_encoding,omitempty"`
	Headers         Table   `json:"headers,omitzero"`
	DeliveryMode    *uint8  `json:"delivery_mode,omitempty"` // 2 is persistent
	Priority        *uint8  `json:"priority,omitempty"`
	CorrelationID   *string `json:"correlation_id,omitempty"`
	ReplyTo         *string `json:"reply_to,omitempty"`
	Expiration      *string `json:"expiration,omitempty"`
	MessageID       *string `json:"message_id,omitempty"`
	Timestamp       *int64  `json:"timestamp,omitempty"` // seconds
	Type            *string `json:"type,omitempty"`
	UserID          *string `json:"user_id,omitempty"`
	AppID           *string `json:"app_id,omitempty"`
	ClusterID       *string `json:"cluster_id,omitempty"`
}

// UnmarshalJSON also takes [], which is how RabbitMQ writes no properties.
func (p *Properties) UnmarshalJSON(data []byte) error {
	if isEmptyList(data) {
		return nil
	}
	type plain Properties
	return json.Unmarshal(data, (*plain)(p))
}

// Content is what Message and Fetched share.
type Content struct {
	Exchange    string     `json:"exchange"`
	RoutingKey  string     `json:"routing_key"`
	Redelivered bool       `json:"redelivered"`
	Properties  Properties `json:"properties"`
	Payload
	PayloadBytes int  `json:"payload_bytes"` // of the whole body
	Truncated    bool `json:"truncated,omitempty"`
}

// Messages is GET /api/queues/V/Q/messages. Next is the following page's after,
// and "" at the end.
type Messages struct {
	Messages []Message `json:"messages"`
	Next     string    `json:"next,omitempty"`
	// Stream says that the ready ones are a stream's, and so cannot be moved or deleted.
	Stream bool `json:"stream,omitempty"`
}

// Message is a message that is in a queue. Its headers are in Headers, and not
// in Properties.
type Message struct {
	ID            string    `json:"id"`               // its JMSMessageID
	CairnID       string    `json:"cairn_id"`         // the broker's own, which differs if the sender has assigned ID
	CopyID        string    `json:"copy_id"`          // tells it from its other copies in the queue
	AcceptedAt    int64     `json:"accepted_at"`      // by the broker, whatever JMSTimestamp the sender has assigned
	State         string    `json:"state"`            // ready, unacked, delayed or stuck
	DueAt         int64     `json:"due_at,omitempty"` // of a delayed one
	Schedule      *Schedule `json:"schedule,omitempty"`
	DeliveryCount uint32    `json:"delivery_count"` // deliveries from this queue so far
	Headers       Table     `json:"headers"`
	JMS           JMS       `json:"jms"`
	FailedIn      string    `json:"failed_in,omitempty"` // where a replay takes it
	Error         string    `json:"error,omitempty"`     // the header x-error
	Content
}

// Schedule is how a message that repeats goes on after it is next due.
type Schedule struct {
	Cron   string `json:"cron,omitempty"`
	Period int64  `json:"period,omitempty"`
	Left   int64  `json:"repeats_left"` // at that period; negative is for ever
}

// JMS is a message's JMS header fields, under the names that selectors use.
type JMS struct {
	MessageID     string `json:"JMSMessageID"`
	Timestamp     int64  `json:"JMSTimestamp"`
	Destination   string `json:"JMSDestination"`
	DeliveryMode  string `json:"JMSDeliveryMode"` // PERSISTENT or NON_PERSISTENT
	Priority      int    `json:"JMSPriority"`
	Expiration    int64  `json:"JMSExpiration"`
	Redelivered   bool   `json:"JMSRedelivered"`
	CorrelationID string `json:"JMSCorrelationID,omitempty"`
	ReplyTo       string `json:"JMSReplyTo,omitempty"`
	Type          string `json:"JMSType,omitempty"`
}

// Count is GET /api/queues/V/Q/messages/count: the matches, by state.
type Count = Depth

// Replay is the body of POST /api/queues/V/Q/replay.
type Replay struct {
	Selector string `json:"selector"`
	To       string `json:"to"`
}

// Replayed answers a Replay. Left counts the matches that had nowhere to go,
// and Reason says why the first of them stayed.
type Replayed struct {
	Moved  int64  `json:"moved"`
	Left   int64  `json:"left,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// DeliverNow is the body of POST /api/queues/V/Q/deliver-now.
type DeliverNow struct {
	Selector string `json:"selector"`
}

// MadeDue answers a DeliverNow.
type MadeDue struct {
	Due int64 `json:"due"`
}

// Purged answers DELETE /api/queues/V/Q/messages.
type Purged struct {
	Deleted int64 `json:"deleted"`
}

// Publish is the body of POST /api/exchanges/V/X/publish.
type Publish struct {
	RoutingKey string     `json:"routing_key"`
	Properties Properties `json:"properties"`
	Payload
}

// Published answers a Publish, once the message is as safe as a confirm makes it.
type Published struct {
	Routed bool `json:"routed"`
	// LeftOut is there if a queue that it was routed to has not taken it.
	LeftOut *LeftOut `json:"left_out,omitempty"`
}

// LeftOut counts the queues that a message was routed to, and those of them that have left it out.
type LeftOut struct {
	Queues    int64 `json:"queues"`
	Duplicate int64 `json:"duplicate"`
	Full      int64 `json:"full"`
}

// Get is the body of POST /api/queues/V/Q/get.
type Get struct {
	Count int `json:"count"`
	// AckMode is ack_requeue_true, ack_requeue_false, reject_requeue_true or
	// reject_requeue_false.
	AckMode  string `json:"ackmode"`
	Encoding string `json:"encoding"` // auto or base64
	Truncate int    `json:"truncate,omitempty"`
}

// Fetched is an item of the answer to a Get.
type Fetched struct {
	Content
	MessageCount int64 `json:"message_count"` // ready messages behind it
}
