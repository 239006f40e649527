// Package migrate moves another broker's definitions and backlog to a Cairn. It
// is not offered as Go API.
//
// No message passes through this process. For each queue it has the Cairn run a
// bridge, and watches both ends until the old queue is empty. It keeps no state of
// its own, so it can be killed anywhere and run again.
package migrate

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
)

// Source is the old broker. No method changes it or takes a message from it. An
// error with the status exit.Unreachable is tried again, so a Source reconnects
// as needed. It is safe for concurrent use.
type Source interface {
	// Survey is called once, before the others.
	Survey(context.Context) (*Survey, error)
	// Queues lists all that holds messages or could, with its counts.
	Queues(context.Context) ([]Queue, error)
	// Recount brings a queue's Ready and End up to date. A queue that has gone is empty.
	Recount(context.Context, *Queue) error
	Close()
}

// From says where the old broker is.
type From struct {
	URL string
	// AMQP replaces the address that RabbitMQ's management API gives.
	AMQP string
	// UniqueIDs is the user's word that no two messages of a quorum queue share a message-id.
	UniqueIDs bool
}

// Open picks the kind of broker by the URL's scheme, and connects to nothing yet.
func Open(from From) (Source, error) {
	switch scheme, _, _ := strings.Cut(strings.TrimSpace(from.URL), "://"); strings.ToLower(scheme) {
	case "http", "https":
		return openRabbitMQ(from)
	case "tcp", "ssl":
		return openActiveMQ(from)
	}
	return nil, exit.Usage.Errorf("--from must be RabbitMQ's management address, as in http://user:password@host:15672, " +
		"or ActiveMQ's OpenWire address, as in tcp://user:password@host:61616")
}

// Survey is what the old broker has, apart from its messages.
type Survey struct {
	Product string // with its version
	Address string // without a password
	// Definitions is a file for POST /api/definitions. It declares each queue that is to be moved.
	Definitions json.RawMessage
	Findings    []Finding
	// Lag is how far a queue's Held may be behind the truth.
	Lag time.Duration
}

// Finding is something that the user should know before the move.
type Finding struct {
	Subject string `json:"subject,omitempty"` // what it is about; a Queue's findings need none
	// Text is a sentence that does not name the subject. The plan gives it once for all that share it.
	Text string `json:"text"`
	// Blocks says that messages could be lost or left behind, or someone's access be wider.
	Blocks bool `json:"blocks,omitempty"`
}

// Queue is a backlog in the old broker. Its twin is the Cairn's queue of the same vhost and name.
type Queue struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
	Type  string `json:"type"` // in the old broker's words
	// Ready counts the messages that a new consumer would get.
	Ready int64 `json:"ready"`
	// AtLeast says that the old broker has stopped counting at Ready, and may have more.
	AtLeast bool `json:"at_least,omitempty"`
	// Held counts the others, such as those that consumers have not acked.
	Held        int64 `json:"held"`
	ExactlyOnce bool  `json:"exactly_once"`
	// Unreachable says why no bridge can take its messages, if none can. It needs no twin then.
	Unreachable string `json:"unreachable,omitempty"`
	// Uncounted says that it may hold messages, whatever the counts are.
	Uncounted bool `json:"uncounted,omitempty"`
	// ComesLater says that its unreachable messages will go to other queues by themselves,
	// where a later run finds them. So it does not block the plan.
	ComesLater bool `json:"-"`

	// Stream says that reading leaves its messages there. End is the offset after its last.
	Stream bool  `json:"-"`
	End    int64 `json:"-"`
	// Expires says that it is deleted once it has been unused for a time.
	Expires bool `json:"-"`

	Source BridgeSource `json:"-"`
	// MeanSize is that of its messages in bytes, or 0 if it is not known.
	MeanSize int64 `json:"-"`
	// OneByOne has the bridge hold a single message at a time.
	OneByOne bool `json:"-"`
	// Stage orders the queues: none is begun until those of a lower one have been emptied.
	Stage    int       `json:"-"`
	Findings []Finding `json:"-"`
}

// BridgeSource is the key "source" of the bridge that moves a queue.
type BridgeSource struct {
	URL         string `json:"url"`
	Destination string `json:"destination"`
	UniqueIDs   bool   `json:"unique-ids,omitempty"`
	Poll        bool   `json:"poll,omitempty"`
}

type queueKey struct{ vhost, name string }

func (q *Queue) key() queueKey { return queueKey{q.Vhost, q.Name} }

// Messages counts all that the queue holds.
func (q *Queue) Messages() int64 { return q.Ready + q.Held }

// leavesMessages says whether the queue cannot be moved, and may not be empty.
func (q *Queue) leavesMessages() bool {
	return q.Unreachable != "" && (q.Messages() > 0 || q.Uncounted)
}

// subject names something in a vhost, for a Finding.
func subject(vhost, name string) string {
	if vhost == "" || vhost == "/" {
		return name
	}
	return name + " in " + vhost
}
