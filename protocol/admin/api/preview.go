package api

// Preview answers a route under /api/preview with what the same request would do without that prefix.
type Preview struct {
	Effects []Effect `json:"effects"`
	// Messages are the first of those that a prepared transaction holds.
	Messages []HeldMessage `json:"messages,omitempty"`
}

// Effect is one thing that a request would do.
type Effect struct {
	Kind     string `json:"kind"`     // lose, move, stay, ignore or change
	Messages int64  `json:"messages"` // how many it is about
	Text     string `json:"text"`     // a sentence for people
}

// HeldMessage is a message of a prepared transaction.
type HeldMessage struct {
	Sent  bool   `json:"sent"` // by the transaction; else it was received
	Queue string `json:"queue"`
	ID    string `json:"id"`
	Will  string `json:"will"` // completes "it will ..."
}

// Rights is an item of GET /api/rights: what the user may do in a vhost.
type Rights struct {
	Vhost        string `json:"vhost"`
	Configure    bool   `json:"configure"`
	Write        bool   `json:"write"`
	Read         bool   `json:"read"`
	ConfigureAll bool   `json:"configure_all"` // on every name
}

// Subscription is an item of GET /api/subscriptions: a durable subscription.
type Subscription struct {
	Vhost string `json:"vhost"`
	// Name is its client's name for it, or its queue's if that is not known.
	Name     string   `json:"name"`
	ClientID string   `json:"client_id"`
	Queue    string   `json:"queue"`
	Exchange string   `json:"exchange"`
	Topics   []string `json:"topics"`
	Selector string   `json:"selector"`
	Depth
	Consumers int   `json:"consumers"`
	OldestAge int64 `json:"oldest_message_age"`
}

// SearchTexts gives what the parameter search looks in.
func (s *Subscription) SearchTexts() []string {
	return append([]string{s.Name, s.ClientID, s.Queue}, s.Topics...)
}

// Failures answers GET /api/queues/V/Q/messages/errors.
type Failures struct {
	Errors []FailureCount `json:"errors"` // the commonest first
	// Examined counts the messages that were looked at, and Partial says that the queue has more.
	Examined int64 `json:"examined"`
	Partial  bool  `json:"partial"`
}

// FailureCount counts the messages that have one x-error.
type FailureCount struct {
	Error    string `json:"error"`
	Messages int64  `json:"messages"`
}
