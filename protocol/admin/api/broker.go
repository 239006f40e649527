package api

// Overview is GET /api/overview.
type Overview struct {
	ProductName       string         `json:"product_name"`
	ProductVersion    string         `json:"product_version"`
	ManagementVersion string         `json:"management_version"`
	RabbitMQVersion   string         `json:"rabbitmq_version"` // the release whose API this one follows
	RatesMode         string         `json:"rates_mode"`
	DefaultQueueType  string         `json:"default_queue_type"`
	ClusterName       string         `json:"cluster_name"`
	Node              string         `json:"node"`
	Uptime            int64          `json:"uptime"`
	Alarm             string         `json:"alarm"` // why publishers are held, or ""
	ObjectTotals      ObjectTotals   `json:"object_totals"`
	QueueTotals       QueueTotals    `json:"queue_totals"`
	MessageStats      MessageStats   `json:"message_stats"`
	Listeners         []Listener     `json:"listeners"`
	ExchangeTypes     []ExchangeType `json:"exchange_types"`
}

// ObjectTotals counts what the user may see.
type ObjectTotals struct {
	Connections int `json:"connections"`
	Channels    int `json:"channels"`
	Consumers   int `json:"consumers"`
	Exchanges   int `json:"exchanges"`
	Queues      int `json:"queues"`
}

// Depth counts messages by state. Messages is the sum of the others.
type Depth struct {
	Messages int64 `json:"messages"`
	Ready    int64 `json:"messages_ready"`
	Unacked  int64 `json:"messages_unacknowledged"`
	Delayed  int64 `json:"messages_delayed"`
	Stuck    int64 `json:"messages_stuck"`
}

// Rate is a change per second.
type Rate struct {
	Rate float64 `json:"rate"`
}

// QueueTotals are the messages of a queue, or of several, and how fast those change.
type QueueTotals struct {
	Depth
	MessagesDetails Rate `json:"messages_details"`
	ReadyDetails    Rate `json:"messages_ready_details"`
	UnackedDetails  Rate `json:"messages_unacknowledged_details"`
}

// MessageStats are counters, and their rates.
type MessageStats struct {
	Publish    uint64            `json:"publish"` // one for each queue that a message entered
	DeliverGet uint64            `json:"deliver_get"`
	Ack        uint64            `json:"ack"`
	Redeliver  uint64            `json:"redeliver"`
	Dropped    map[string]uint64 `json:"dropped"` // by reason; zeros are left out

	PublishDetails    Rate `json:"publish_details"`
	DeliverGetDetails Rate `json:"deliver_get_details"`
	AckDetails        Rate `json:"ack_details"`
	RedeliverDetails  Rate `json:"redeliver_details"`
}

// Listener is an open port.
type Listener struct {
	Node      string `json:"node"`
	Protocol  string `json:"protocol"` // amqp, stomp, http, amqp/ssl, stomp/ssl or https
	IPAddress string `json:"ip_address"`
	Port      int    `json:"port"`
	TLS       bool   `json:"tls"`
}

// ExchangeType is a type that an exchange may have.
type ExchangeType struct {
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
}

// Node is an item of GET /api/nodes.
type Node struct {
	Name          string   `json:"name"`
	Type          string   `json:"type"`
	Running       bool     `json:"running"`
	Uptime        int64    `json:"uptime"`
	OSPid         string   `json:"os_pid"`
	Processors    int      `json:"processors"`
	Partitions    []string `json:"partitions"`
	MemUsed       int64    `json:"mem_used"` // by the messages in RAM
	MemLimit      int64    `json:"mem_limit"`
	MemAlarm      bool     `json:"mem_alarm"`
	DiskUsed      int64    `json:"disk_used"`
	DiskFree      int64    `json:"disk_free"`
	DiskFreeLimit int64    `json:"disk_free_limit"`
	DiskFreeAlarm bool     `json:"disk_free_alarm"`

	RabbitMQVersion string `json:"rabbitmq_version"`
	SocketsUsed     int    `json:"sockets_used"` // by clients, apart from HTTP
	SocketsTotal    int    `json:"sockets_total"`
	FilesUsed       int    `json:"fd_used,omitempty"` // only on Linux
	FilesTotal      uint64 `json:"fd_total,omitempty"`

	MemUsedDetails     Rate `json:"mem_used_details"`
	DiskFreeDetails    Rate `json:"disk_free_details"`
	SocketsUsedDetails Rate `json:"sockets_used_details"`
	FilesUsedDetails   Rate `json:"fd_used_details"`
}

// Cluster is GET /api/cluster.
type Cluster struct {
	Leader string        `json:"leader"`
	Format int           `json:"format"` // the version of storage that it writes
	Nodes  []ClusterNode `json:"nodes"`
}

// ClusterNode is one member of a Cluster.
type ClusterNode struct {
	Name      string `json:"name"`
	Role      string `json:"role"` // leader, follower, learner or invited
	Lag       uint64 `json:"lag"`  // committed entries that it does not have
	Address   string `json:"address"`
	Reachable bool   `json:"reachable"`
	// The Cairn that it runs, and the newest format that this reads. Both are absent
	// while it is unreachable.
	Version     string `json:"version,omitempty"`
	ReadsFormat int    `json:"reads_format,omitempty"`
}

// RoleLeader is the role of the node that serves the queues.
const RoleLeader = "leader"

// Votes says whether the node counts toward a majority.
func (n *ClusterNode) Votes() bool { return n.Role == RoleLeader || n.Role == "follower" }

// NewNode is the body of PUT /api/cluster/nodes/NAME.
type NewNode struct {
	Address string `json:"address"`
}

// Handover is the body of POST /api/cluster/handover, and its answer.
type Handover struct {
	To string `json:"to"` // "" lets the leader choose
}

// Connection is an item of GET /api/connections.
type Connection struct {
	Name             string `json:"name"`
	Vhost            string `json:"vhost"`
	User             string `json:"user"`
	Node             string `json:"node"`
	Protocol         string `json:"protocol"`
	State            string `json:"state"`
	Type             string `json:"type"`
	SSL              bool   `json:"ssl"`
	PeerHost         string `json:"peer_host"`
	PeerPort         int    `json:"peer_port"`
	ConnectedAt      int64  `json:"connected_at"`
	Channels         int    `json:"channels"`
	Host             string `json:"host"`
	Port             int    `json:"port"`
	Received         int64  `json:"recv_oct"`
	Sent             int64  `json:"send_oct"`
	ReceivedDetails  Rate   `json:"recv_oct_details"`
	SentDetails      Rate   `json:"send_oct_details"`
	Heartbeat        int    `json:"timeout"` // seconds
	FrameMax         int    `json:"frame_max"`
	ChannelMax       int    `json:"channel_max"`
	UserProvidedName string `json:"user_provided_name,omitempty"`
	ClientID         string `json:"client_id,omitempty"`
	ContainerID      string `json:"container_id,omitempty"` // the ClientID of AMQP 1.0, under RabbitMQ's name for it
	ClientProperties Table  `json:"client_properties"`
	Unacked          int    `json:"messages_unacknowledged"`
}

// SearchTexts gives what the parameter search looks in.
func (c *Connection) SearchTexts() []string {
	return []string{c.Name, c.User, c.UserProvidedName, c.ClientID}
}

// ConnectionDetails names the connection of a channel.
type ConnectionDetails struct {
	Name     string `json:"name"`
	PeerHost string `json:"peer_host"`
	PeerPort int    `json:"peer_port"`
}

// Channel is an item of GET /api/channels. A STOMP connection has one.
type Channel struct {
	Name              string            `json:"name"`
	Number            int               `json:"number"`
	Vhost             string            `json:"vhost"`
	User              string            `json:"user"`
	Node              string            `json:"node"`
	State             string            `json:"state"`
	Confirm           bool              `json:"confirm"`
	Transactional     bool              `json:"transactional"`
	PrefetchCount     int               `json:"prefetch_count"`
	GlobalPrefetch    int               `json:"global_prefetch_count"`
	ConsumerCount     int               `json:"consumer_count"`
	Unacked           int               `json:"messages_unacknowledged"`
	ConnectionDetails ConnectionDetails `json:"connection_details"`
}

// ChannelDetails names the channel of a consumer.
type ChannelDetails struct {
	Name           string `json:"name"`
	Number         int    `json:"number"`
	ConnectionName string `json:"connection_name"`
	ClientName     string `json:"client_name,omitempty"` // the connection's user_provided_name, or its client_id
	Node           string `json:"node"`
	User           string `json:"user"`
	PeerHost       string `json:"peer_host"`
	PeerPort       int    `json:"peer_port"`
}

// Consumer is an item of GET /api/consumers.
type Consumer struct {
	ConsumerTag    string         `json:"consumer_tag"`
	Queue          QueueName      `json:"queue"`
	ChannelDetails ChannelDetails `json:"channel_details"`
	AckRequired    bool           `json:"ack_required"`
	Exclusive      bool           `json:"exclusive"`
	Active         bool           `json:"active"`
	ActivityStatus string         `json:"activity_status"` // up, or waiting behind the active one
	PrefetchCount  int            `json:"prefetch_count"`
	Unacked        int            `json:"messages_unacknowledged"`
	Selector       string         `json:"selector"`
}

// QueueName identifies a queue.
type QueueName struct {
	Name  string `json:"name"`
	Vhost string `json:"vhost"`
}

// PreparedTx is an item of GET /api/xa.
type PreparedTx struct {
	Xid        string `json:"xid"`
	Vhost      string `json:"vhost"`
	User       string `json:"user"`
	PreparedAt int64  `json:"prepared_at"`
	Age        int64  `json:"age"`
	Sends      int    `json:"sends"`
	Acks       int    `json:"acks"`
}
