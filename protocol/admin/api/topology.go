package api

import "encoding/json"

// Vhost is an item of GET /api/vhosts.
type Vhost struct {
	Name string `json:"name"`
	VhostMetadata
	Metadata     VhostMetadata     `json:"metadata"` // RabbitMQ has these twice
	Tracing      bool              `json:"tracing"`
	ClusterState map[string]string `json:"cluster_state"` // by node
	QueueTotals
	MessageStats MessageStats `json:"message_stats"`
	Usage        Usage        `json:"usage"`
}

// Usage is what counts against a vhost's limits.
type Usage struct {
	Connections int   `json:"connections"`
	Queues      int   `json:"queues"`
	Bytes       int64 `json:"bytes"`
}

// VhostMetadata is what an operator has set on a vhost.
type VhostMetadata struct {
	Description      string `json:"description"`
	Tags             Tags   `json:"tags"`
	DefaultQueueType string `json:"default_queue_type"`
	Protected        bool   `json:"protected_from_deletion"`
}

// QueueSpec declares a queue. In the body of a PUT, the path gives Name and Vhost.
type QueueSpec struct {
	Name       string `json:"name"`
	Vhost      string `json:"vhost"`
	Durable    bool   `json:"durable"`
	AutoDelete bool   `json:"auto_delete"`
	Arguments  Table  `json:"arguments"`
}

// Queue is an item of GET /api/queues.
type Queue struct {
	QueueSpec
	QueueTotals
	Exclusive        bool               `json:"exclusive"`
	Type             string             `json:"type"` // classic, quorum or stream
	State            string             `json:"state"`
	Node             string             `json:"node"`
	Consumers        int                `json:"consumers"`
	OldestAge        int64              `json:"oldest_message_age"` // of those ready or unacked
	Retrying         int64              `json:"messages_retrying"`  // those of the delayed ones that wait for a redelivery
	FailuresSinceAck uint64             `json:"failures_since_ack"` // deliveries that have failed since the last ack
	ReadyBytes       int64              `json:"message_bytes_ready"`
	Memory           int64              `json:"memory"`
	Owner            *ConnectionDetails `json:"owner_pid_details,omitempty"`
	ErrorQueue       string             `json:"error_queue,omitempty"` // where its failed messages go
	Policy           string             `json:"policy,omitempty"`
	OperatorPolicy   string             `json:"operator_policy,omitempty"`
	PolicyDefinition Table              `json:"effective_policy_definition"`
	IsErrorQueue     bool               `json:"is_error_queue"` // failed messages or dead letters end here
	MessageStats     MessageStats       `json:"message_stats"`
	Stream           *Stream            `json:"stream,omitempty"`
	// DeliveryLimit is a quorum queue's redeliveries: a number, or "unlimited".
	DeliveryLimit json.RawMessage `json:"delivery_limit,omitempty"`

	// Only GET /api/queues/V/Q has these. Settings are named as in a policy.
	Settings        Table      `json:"effective_settings,omitzero"`
	ConsumerDetails []Consumer `json:"consumer_details,omitzero"`
}

// Stream is what a stream has beyond a queue. Its messages count as ready, and have
// FirstOffset <= offset < NextOffset.
type Stream struct {
	FirstOffset uint64         `json:"first_offset"`
	NextOffset  uint64         `json:"next_offset"`
	Readers     []StreamReader `json:"readers"`
}

// StreamReader is an item of GET /api/queues/V/Q/readers: a position that the broker keeps.
type StreamReader struct {
	Name       string `json:"name"`
	NextOffset uint64 `json:"next_offset"`
	Lag        int64  `json:"lag"` // the messages that it has neither acked nor passed over
	Unacked    int64  `json:"unacked"`
	Consumers  int    `json:"consumers"` // all but one wait to take over
}

// ExchangeSpec declares an exchange. In the body of a PUT, the path gives Name
// and Vhost.
type ExchangeSpec struct {
	Name       string `json:"name"`
	Vhost      string `json:"vhost"`
	Type       string `json:"type"`
	Durable    bool   `json:"durable"`
	AutoDelete bool   `json:"auto_delete"`
	Internal   bool   `json:"internal"`
	Arguments  Table  `json:"arguments"`
}

// Exchange is an item of GET /api/exchanges.
type Exchange struct {
	ExchangeSpec
	Policy string `json:"policy,omitempty"`
	// Alternate gets what it cannot route, by its arguments or by its policy.
	Alternate string `json:"alternate_exchange,omitempty"`
}

// Binding is an item of GET /api/bindings. A POST needs only RoutingKey and
// Arguments.
type Binding struct {
	Source          string `json:"source"`
	Vhost           string `json:"vhost"`
	Destination     string `json:"destination"`
	DestinationType string `json:"destination_type"` // queue or exchange
	RoutingKey      string `json:"routing_key"`
	Arguments       Table  `json:"arguments"`
	// PropertiesKey tells the bindings between one pair apart, in a path.
	PropertiesKey string `json:"properties_key,omitempty"`
}

// Policy is an item of GET /api/policies, and the body of a PUT.
type Policy struct {
	Vhost      string `json:"vhost"`
	Name       string `json:"name"`
	Pattern    string `json:"pattern"`
	ApplyTo    string `json:"apply-to"`
	Priority   int    `json:"priority"`
	Definition Table  `json:"definition"`
	Configured bool   `json:"configured,omitempty"` // only the configuration can change it
	// Author made it, and was no administrator. It reaches only what that user may configure.
	Author string `json:"author,omitempty"`
}

// Definitions is GET and POST /api/definitions.
type Definitions struct {
	ProductName      string            `json:"product_name,omitempty"`
	ProductVersion   string            `json:"product_version,omitempty"`
	RabbitMQVersion  string            `json:"rabbitmq_version,omitempty"`
	RabbitVersion    string            `json:"rabbit_version,omitempty"` // its older name
	Metadata         *VhostSettings    `json:"metadata,omitempty"`       // in the export of one vhost
	Vhosts           []VhostSpec       `json:"vhosts,omitzero"`
	Users            []ExportedUser    `json:"users,omitzero"`
	Permissions      []Permission      `json:"permissions,omitzero"`
	TopicPermissions []TopicPermission `json:"topic_permissions,omitzero"`
	GlobalParameters []GlobalParameter `json:"global_parameters,omitzero"`
	Parameters       []Parameter       `json:"parameters,omitzero"`
	Policies         []Policy          `json:"policies"`
	Exchanges        []ExchangeSpec    `json:"exchanges"`
	Queues           []QueueSpec       `json:"queues"`
	Bindings         []Binding         `json:"bindings"`
}

// VhostSpec is a vhost among Definitions, and the body of a PUT.
type VhostSpec struct {
	Name string `json:"name"`
	VhostSettings
	Metadata VhostSettings `json:"metadata,omitzero"` // where RabbitMQ's exports have them
	Tracing  *bool         `json:"tracing,omitempty"`
}

// VhostSettings changes a vhost's metadata. What it leaves out stays as it is.
type VhostSettings struct {
	Description      *string `json:"description,omitempty"`
	Tags             Tags    `json:"tags,omitzero"`
	DefaultQueueType string  `json:"default_queue_type,omitempty"`
	Protected        *bool   `json:"protected_from_deletion,omitempty"`
}

// UnmarshalJSON also takes the metadata [], which is how RabbitMQ may write none.
func (v *VhostSpec) UnmarshalJSON(data []byte) error {
	type plain VhostSpec
	outer := struct {
		*plain
		Metadata json.RawMessage `json:"metadata"`
	}{plain: (*plain)(v)}
	if err := json.Unmarshal(data, &outer); err != nil || outer.Metadata == nil || isEmptyList(outer.Metadata) {
		return err
	}
	return json.Unmarshal(outer.Metadata, &v.Metadata)
}

// Imported answers POST /api/definitions.
type Imported struct {
	Imported map[string]int `json:"imported"` // by section: vhosts, users, queues, ...
	Skipped  []Skipped      `json:"skipped"`
	// Notes are on entries that needed no import, or were imported in another form.
	Notes []Skipped `json:"notes,omitempty"`
}

// Skipped is an entry, or a part of one, that an import could not use.
type Skipped struct {
	Section string `json:"section"`
	Vhost   string `json:"vhost,omitempty"`
	Name    string `json:"name"`
	Reason  string `json:"reason"`
	// Unsafe says that messages could be lost without it, or someone's access be
	// wider than the file says. Only a forced import goes on.
	Unsafe bool `json:"unsafe,omitempty"`
}

// ImportRefused answers a POST /api/definitions that changed nothing.
type ImportRefused struct {
	Error
	Skipped []Skipped `json:"skipped"`
}
