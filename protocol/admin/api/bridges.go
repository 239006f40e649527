package api

import "encoding/json"

// Bridge is a row of GET /api/bridges.
type Bridge struct {
	Name  string `json:"name"`
	State string `json:"state"` // running, stopped, reconnecting or failed
	// QoS is the level in effect, and "" until the ends have been asked.
	QoS          string `json:"qos"`
	RequestedQoS string `json:"requested_qos"`
	// Degraded says why QoS is lower than RequestedQoS.
	Degraded string `json:"degraded"`
	// Warning says what its ends may drop or change without an error.
	Warning   string    `json:"warning,omitempty"`
	Forwarded uint64    `json:"forwarded"`
	Error     string    `json:"error"`
	Source    BridgeEnd `json:"source"`
	Target    BridgeEnd `json:"target"`
	Selector  string    `json:"selector"`
	Notes     string    `json:"notes"`
	Started   bool      `json:"started"`
	// Configured says that it comes from the configuration file.
	Configured bool `json:"configured"`
	// Subscription starts the name of its durable subscription, if it has one.
	// Deleting the bridge deletes that, with its messages.
	Subscription string `json:"subscription,omitempty"`
	// Backlog counts those messages, if the source is this broker.
	Backlog *int64 `json:"backlog,omitempty"`
	// Unacked counts the messages that the source has delivered, and it has yet to ack.
	Unacked int64 `json:"unacked,omitempty"`
	// NextOffset is where it has got to in a source that is a stream.
	NextOffset *int64 `json:"next_offset,omitempty"`
	// Migration says that it moves a queue to its twin, as those of `cairn migrate` do.
	Migration bool `json:"migration,omitempty"`
	// Definition is the body of its PUT, with passwords masked. A configured bridge and a shovel have none.
	Definition json.RawMessage `json:"definition,omitempty"`
}

// BridgeEnd is a bridge's source or target.
type BridgeEnd struct {
	URL           string `json:"url"` // with its password masked; "" is this broker
	Vhost         string `json:"vhost"`
	Destination   string `json:"destination"`
	KeepKey       bool   `json:"keep-key,omitempty"` // spelled as in PUT
	NewMessageIDs bool   `json:"new-message-ids,omitempty"`
}
