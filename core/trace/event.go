// Package trace is what has happened to messages: the events, how they are stored, and how
// a message's story is found. It is not offered as Go API.
package trace

import (
	"github.com/cespare/xxhash/v2"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
)

// Kind is what has happened. The numbers are stored.
type Kind uint8

// The kinds.
const (
	Accepted  Kind = iota // the broker took it from a client; this one is not stored, but follows from the next
	Routed                // it entered a queue
	Delivered             // to a consumer
	Failed                // that delivery was used up
	Released              // that delivery came back, and was not
	Moved                 // to another queue
	Acked
	Dropped
	kinds
)

func (k Kind) String() string {
	return [kinds]string{"accepted", "routed", "delivered", "failed", "released", "moved", "acked", "dropped"}[k]
}

// Facts is an event without its message and time. A field that does not apply is zero.
type Facts struct {
	Kind    Kind
	Window  int64 // how long it is kept, in ms
	Queue   string
	QueueID uint64 // the store's, of Queue, or of To if that is set
	To      string
	// Who did it. Consumer is a tag, a subscription's id or a link's name.
	User, Connection, Consumer, Bridge string
	Exchange, RoutingKey               string // that it was sent with
	Reason                             string // of a move or a drop
	Error                              string // that a consumer has named
	Delivery                           uint32 // which one it was, from 1
	DueAt                              int64  // when a delayed message is to be delivered
}

func (f *Facts) texts() [10]*string {
	return [...]*string{&f.Queue, &f.To, &f.User, &f.Connection, &f.Consumer, &f.Bridge, &f.Exchange, &f.RoutingKey, &f.Reason, &f.Error}
}

// maxText bounds each text of an event, such as an error with its stack trace.
const maxText = 512

func (f *Facts) append(b []byte) []byte {
	b = codec.Uint(codec.Int(codec.Uint(b, uint64(f.Kind)), f.Window), f.QueueID)
	b = codec.Int(codec.Uint(b, uint64(f.Delivery)), f.DueAt)
	for _, text := range f.texts() {
		b = codec.Bytes(b, (*text)[:min(len(*text), maxText)])
	}
	return b
}

func (f *Facts) parse(r *codec.Reader) {
	f.Kind, f.Window, f.QueueID, f.Delivery, f.DueAt = Kind(r.Uint()), r.Int(), r.Uint(), uint32(r.Uint()), r.Int()
	for _, text := range f.texts() {
		*text = r.Text()
	}
	if f.Kind >= kinds {
		r.Reject()
	}
}

// IDs is what a message is found by.
type IDs struct {
	Broker message.ID
	// The hashes of the sender's id and of the correlation id, or 0.
	sender, correlation uint64
}

// IDsOf gives those of a message in a vhost.
func IDsOf(vhost string, m *message.Message) IDs {
	v := m.View()
	hash := func(id []byte, longName string) uint64 {
		if len(id) == 0 {
			long, _ := v.Headers.Get(longName)
			id, _ = long.Raw()
		}
		return hashOf(vhost, id)
	}
	return IDs{m.ID, hash(v.MessageID, "x-message-id"), hash(v.CorrelationID, "x-correlation-id")}
}

func hashOf(vhost string, id []byte) uint64 {
	if len(id) == 0 {
		return 0
	}
	var d xxhash.Digest
	d.ResetWithSeed(xxhash.Sum64String(vhost))
	_, _ = d.Write(id) // it never fails
	return d.Sum64() | 1
}

// OfQueue stands for all the messages that a queue had when it was deleted. No message has this id.
func OfQueue(queueID uint64) IDs { return IDs{Broker: message.ID{Serial: queueID}} }

// groupBits are those of a serial in which the messages of one record may differ.
const groupBits = 6

func groupOf(id message.ID) persist.TraceID {
	return persist.TraceID{Epoch: id.Epoch, Serial: id.Serial >> groupBits}
}
