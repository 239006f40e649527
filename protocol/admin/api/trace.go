package api

// Trace answers GET /api/trace/V?id=. Each message's events are together, oldest first.
type Trace struct {
	Events []TraceEvent `json:"events"`
	// Partial says that the id has more messages, or a message more events, than one answer holds.
	Partial bool `json:"partial"`
}

// TraceEvent is one thing that has happened to a message. A field that does not apply is left out.
type TraceEvent struct {
	MessageID string `json:"message_id"` // the broker's
	At        int64  `json:"at"`         // epoch milliseconds
	// Event is accepted, routed, delivered, failed, released, moved, acked or dropped.
	Event string `json:"event"`
	// Queue is where it happened, and To where it moved. One that the user may not read is left out.
	Queue string `json:"queue,omitempty"`
	To    string `json:"to,omitempty"`

	User       string `json:"user,omitempty"`
	Connection string `json:"connection,omitempty"`
	Consumer   string `json:"consumer,omitempty"`
	Bridge     string `json:"bridge,omitempty"`
	Exchange   string `json:"exchange,omitempty"`
	RoutingKey string `json:"routing_key,omitempty"`
	Reason     string `json:"reason,omitempty"`   // of a move or a drop
	Error      string `json:"error,omitempty"`    // that a consumer has named
	Delivery   uint32 `json:"delivery,omitempty"` // which one, from 1
	DueAt      int64  `json:"due_at,omitempty"`
}
