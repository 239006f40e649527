// Code generated from the root package's types.go by `go generate`. DO NOT EDIT.

package config

import (
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Config describes a broker. Only DataDir is required. A field's tag is its key
// in the configuration file, which docs/configuration.md describes.
type Config struct {
	// DataDir is the folder that holds the messages. It is created if need be.
	DataDir string `toml:"data"`

	// The addresses to listen on, as host:port. Port 0 picks a free port. An
	// empty address, or "off", opens none.
	AMQPAddr  string `toml:"amqp"`
	STOMPAddr string `toml:"stomp.address"`
	HTTPAddr  string `toml:"http.address"`
	// OpenWireAddr is a port for OpenWire alone; the STOMP port takes it too. It may
	// also be "auto", as in DefaultConfig: that is 127.0.0.1:61616 if it is free and
	// STOMPAddr is the default, and otherwise none.
	OpenWireAddr string `toml:"openwire"`

	// Node and Peers make the broker a node of a cluster. Peers lists every node,
	// this one too, as NAME=HOST:PORT between commas.
	Node    string        `toml:"node"`
	Peers   string        `toml:"peers"`
	Cluster ClusterConfig `toml:"cluster"`

	// MemoryBudget is how many bytes of messages are kept in RAM; the rest are
	// read back from disk. Zero means 64 MiB.
	MemoryBudget int64 `toml:"memory-budget,size,positive"`
	// DiskFreeLimit holds publishers back while the disk has fewer free bytes.
	// Zero turns that off.
	DiskFreeLimit int64 `toml:"disk-free-limit,size"`

	Limits Limits      `toml:"limits"`
	HTTP   HTTPConfig  `toml:"http"`
	STOMP  STOMPConfig `toml:"stomp"`
	TLS    TLSConfig   `toml:"tls"`
	Log    LogConfig   `toml:"log"`
	Audit  AuditConfig `toml:"audit"`
	OIDC   OIDCConfig  `toml:"oidc"`

	// Users replaces guest, who exists only while this is empty.
	Users     []User     `toml:"user"`
	Vhosts    []Vhost    `toml:"vhost"`
	Exchanges []Exchange `toml:"exchange"`
	Queues    []Queue    `toml:"queue"`
	Bindings  []Binding  `toml:"binding"`
	Policies  []Policy   `toml:"policy"`
	Bridges   []Bridge   `toml:"bridge"`

	// Logger, if set, is used instead of Log.
	Logger *slog.Logger
	// FS, if set, holds DataDir instead of the disk. vfs.NewMem suits tests.
	FS vfs.FS
}

// Limits bound what one client can ask of the broker. Zero means the default.
type Limits struct {
	MaxBody            int64         `toml:"max-body,size,positive"`
	MaxHeaders         int           `toml:"max-headers,size,positive"`
	MaxNesting         int           `toml:"max-nesting,positive"`
	MaxSelector        int           `toml:"max-selector,size,positive"`
	MaxTransactionSize int64         `toml:"max-transaction-size,size,positive"`
	MaxTransactionAge  time.Duration `toml:"max-transaction-age,positive"`
	MaxPrefetch        int           `toml:"max-prefetch,positive"`
	MaxQueues          int           `toml:"max-queues,positive"`
	MaxConsumers       int           `toml:"max-consumers,positive"`
	MaxChannels        int           `toml:"max-channels,positive"`
	MaxConnections     int           `toml:"max-connections,positive"`
	LoginTimeout       time.Duration `toml:"login-timeout,positive"`
	// MaxInFlightBytes bounds the open transactions and partly read messages of all clients together.
	MaxInFlightBytes int64 `toml:"max-in-flight-bytes,size,positive"`
}

// HTTPConfig configures the HTTP ports.
type HTTPConfig struct {
	// PublicMetrics serves /metrics to anyone, without a login.
	PublicMetrics bool `toml:"public-metrics"`
	// MetricsAccess is "default", or "monitoring" to keep the metrics to users who have
	// that tag or are administrators, on loopback too.
	MetricsAccess string `toml:"metrics-access"`
	// MaxQueueMetrics is how many queues get series of their own. Zero means 1000.
	MaxQueueMetrics int `toml:"max-queue-metrics,positive"`
	// AllowedOrigins are the other sites whose pages may open /ws, or "*".
	AllowedOrigins []string `toml:"allowed-origins"`
	// Dialect is "default", or "rabbitmq" for RabbitMQ's statuses and error bodies.
	Dialect string `toml:"dialect"`
}

// STOMPConfig configures STOMP, over TCP and WebSocket alike.
type STOMPConfig struct {
	// Dialect is "default" or "activemq".
	Dialect string `toml:"dialect"`
}

// TLSConfig adds TLS ports beside the plain ones. The files are PEM.
type TLSConfig struct {
	AMQPAddr     string `toml:"amqp"`
	STOMPAddr    string `toml:"stomp"`
	HTTPAddr     string `toml:"http"`
	OpenWireAddr string `toml:"openwire"`

	CertFile string `toml:"cert"`
	KeyFile  string `toml:"key"`
	// ClientCAFile holds the authorities whose client certificates are accepted.
	ClientCAFile string `toml:"client-ca"`
	// RequireClientCert refuses clients that bring no such certificate.
	RequireClientCert bool `toml:"require-client-cert"`
}

// LogConfig shapes the log, which goes to standard error.
type LogConfig struct {
	Level  string `toml:"level"`  // debug, info, warn or error; empty means warn
	Format string `toml:"format"` // text, the default, or json
}

// AuditConfig bounds the audit trail in the store.
type AuditConfig struct {
	// MaxAge is how long an entry is kept. Zero means 90 days.
	MaxAge time.Duration `toml:"max-age,positive"`
	// MaxBytes is the size of all entries together. Zero means 64 MiB.
	MaxBytes int64 `toml:"max-bytes,size,positive"`
}

// ClusterConfig configures a cluster's node, beside Config.Node and Config.Peers.
type ClusterConfig struct {
	// Secret is the same on every node. Whoever has it can act as any user.
	Secret string `toml:"secret"`
	// SecretFile names a file that holds Secret. The broker follows changes to it.
	SecretFile string `toml:"secret-file"`
	// Listen is where to listen for other nodes, if not at this one's address in
	// Peers.
	Listen string `toml:"listen"`
	// ElectionTimeout is the least silence after which the leader is replaced.
	// Zero means one second.
	ElectionTimeout time.Duration `toml:"election-timeout,positive"`
}

// User is someone who may log in. One with neither Password nor PasswordHash
// logs in only with a client certificate whose subject or common name is Name.
type User struct {
	Name         string `toml:"name"`
	Password     string `toml:"password"`
	PasswordHash string `toml:"password-hash"` // from HashPassword
	// PasswordFile and PasswordHashFile name files that hold those. The broker follows changes to them.
	PasswordFile     string `toml:"password-file"`
	PasswordHashFile string `toml:"password-hash-file"`
	// Tags are RabbitMQ's. An "administrator" who has no Permissions may do
	// everything in every vhost.
	Tags         []string     `toml:"tags"`
	Permissions  []Permission `toml:"permissions"`
	LoopbackOnly bool         `toml:"loopback-only"`

	TopicPermissions []TopicPermission `toml:"topic-permissions"`

	// MaxConnections and MaxChannels bound what the user has open, in all vhosts
	// together. Nil leaves a limit to the HTTP API, and a negative one is none.
	MaxConnections *int64 `toml:"max-connections"`
	MaxChannels    *int64 `toml:"max-channels"`
}

// OIDCConfig lets clients log in with the tokens of an OpenID Connect provider. It
// needs Issuer and Audience.
type OIDCConfig struct {
	Issuer   string `toml:"issuer"`
	Audience string `toml:"audience"`
	// ClientID lets the console log in at the provider, where it asks for Scopes:
	// "openid" and "profile" if there are none. A public client has no ClientSecret.
	ClientID     string   `toml:"client-id"`
	ClientSecret string   `toml:"client-secret"`
	Scopes       []string `toml:"scopes"`
	// ClientSecretFile names a file that holds ClientSecret. The broker follows changes to it.
	ClientSecretFile string `toml:"client-secret-file"`
	// UsernameClaim names the user. Without it in a token, sub does, or else client_id.
	UsernameClaim string `toml:"username-claim"`
	// ScopePrefix begins the scopes that are for this broker. Nil means Audience and a dot.
	ScopePrefix *string `toml:"scope-prefix"`
	// ScopeClaims hold scopes, beside the claim "scope".
	ScopeClaims []string    `toml:"scope-claims"`
	Groups      []OIDCGroup `toml:"group"`
}

// OIDCGroup gives tags and permissions, as a User has them, to each token whose
// Claim is Value or lists it.
type OIDCGroup struct {
	Claim            string            `toml:"claim"` // empty means "groups"
	Value            string            `toml:"value"`
	Tags             []string          `toml:"tags"`
	Permissions      []Permission      `toml:"permissions"`
	TopicPermissions []TopicPermission `toml:"topic-permissions"`
}

// Permission lets a user into a vhost. Each right is a regular expression that
// is searched for in the names of queues and exchanges; an empty one allows nothing.
type Permission struct {
	Vhost     string `toml:"vhost"` // empty means "/"
	Configure string `toml:"configure"`
	Write     string `toml:"write"`
	Read      string `toml:"read"`
}

// TopicPermission limits the routing keys that a user may publish with (Write) and
// bind with (Read) on a topic exchange. Each is a regular expression, in which
// {username} and {vhost} stand for those names; an empty one allows only the empty key.
type TopicPermission struct {
	Vhost    string `toml:"vhost"`    // empty means "/"
	Exchange string `toml:"exchange"` // empty means "amq.topic"
	Write    string `toml:"write"`
	Read     string `toml:"read"`
}

// Vhost is a separate set of queues and exchanges. The vhost "/" always exists,
// and is the one meant wherever a Vhost field is empty.
type Vhost struct {
	Name string `toml:"name"`
	// DefaultQueueType is classic or quorum: the type of a new durable queue that
	// names none. Left empty, it is classic until the HTTP API sets it.
	DefaultQueueType string `toml:"default-queue-type"`
	// MaxConnections, MaxQueues and MaxBytes bound what clients have in the vhost. Nil leaves
	// a limit to the HTTP API, and a negative one is none.
	MaxConnections *int64 `toml:"max-connections"`
	MaxQueues      *int64 `toml:"max-queues"`
	MaxBytes       *int64 `toml:"max-bytes,size"`
}

// Exchange is declared when the broker starts or reloads.
type Exchange struct {
	Name  string `toml:"name"`
	Vhost string `toml:"vhost"`
	// Type is direct, the default, or fanout, topic, headers, x-consistent-hash or x-delayed-message.
	Type       string    `toml:"type"`
	Transient  bool      `toml:"durable,not"`
	AutoDelete bool      `toml:"auto-delete"`
	Internal   bool      `toml:"internal"`
	Arguments  Arguments `toml:"arguments"`
}

// Queue is declared when the broker starts or reloads.
type Queue struct {
	Name       string   `toml:"name"`
	Vhost      string   `toml:"vhost"`
	Transient  bool     `toml:"durable,not"`
	AutoDelete bool     `toml:"auto-delete"`
	Settings   Settings `toml:",rest"`
}

// Binding routes from the exchange Source to a queue or another exchange. Both
// ends must be in the Config, or be built-in exchanges.
type Binding struct {
	Source      string `toml:"source"`
	Destination string `toml:"destination"`
	// DestinationType is queue, the default, or exchange.
	DestinationType string    `toml:"destination-type"`
	Vhost           string    `toml:"vhost"`
	RoutingKey      string    `toml:"routing-key"`
	Selector        string    `toml:"selector"`
	Arguments       Arguments `toml:"arguments"`
}

// Policy gives settings to the queues and exchanges whose names match Pattern,
// a regular expression. Of several policies, the highest Priority applies.
type Policy struct {
	Name    string `toml:"name"`
	Vhost   string `toml:"vhost"`
	Pattern string `toml:"pattern"`
	// ApplyTo is all, the default, or queues, classic_queues, quorum_queues, streams or exchanges.
	ApplyTo    string   `toml:"apply-to"`
	Priority   int      `toml:"priority"`
	Definition Settings `toml:"definition"`
}

// Settings are queue settings, named without their "x-" and written as text:
//
//	cairn.Settings{"max-deliveries": "3", "redelivery-delay": "15s"}
type Settings map[string]string

// Arguments are the AMQP arguments of an exchange or binding, under their full
// names. A value is a string, bool, int, int64 or float64.
type Arguments map[string]any

// Bridge moves messages from a queue or topic to another, in this broker or
// others. A zero field has its default; docs/bridges.md describes them.
type Bridge struct {
	Name   string       `toml:"name"`
	Source BridgeSource `toml:"source"`
	Target BridgeTarget `toml:"target"`

	// QoS is "exactly-once", the default, "duplicate-okay" or "at-most-once".
	QoS string `toml:"qos"`
	// QoSDegradationAllowed runs the bridge at the best level that its ends can
	// give, where it would otherwise fail.
	QoSDegradationAllowed bool   `toml:"qos-degradation-allowed"`
	Selector              string `toml:"selector"`
	// NonDurable ends the subscription to a topic source with its connection.
	NonDurable bool `toml:"durable,not"`
	// Synchronous finishes each batch before it fetches the next.
	Synchronous bool `toml:"async,not"`
	// Migration moves another broker's queue to its twin here, as `cairn migrate` does.
	Migration bool `toml:"migration"`

	BatchSize          int           `toml:"batch-size,positive"`
	BatchInterval      time.Duration `toml:"batch-interval"`
	TransactionTimeout time.Duration `toml:"transaction-timeout,positive"`
	IdleTimeMaximum    time.Duration `toml:"idle-time-maximum,positive"`

	ReconnectDelayMinimum  time.Duration  `toml:"reconnect-delay-minimum,positive"`
	ReconnectDelayIncrease *time.Duration `toml:"reconnect-delay-increase"`
	ReconnectDelayMaximum  time.Duration  `toml:"reconnect-delay-maximum,positive"`

	Stopped         bool   `toml:"started,not"`
	DeploymentOrder *int   `toml:"deployment-order"`
	Notes           string `toml:"notes"`
}

// BridgeSource is where a bridge takes messages from.
type BridgeSource struct {
	// URL is amqp://, amqps://, stomp://, stomps://, or for OpenWire tcp:// or
	// ssl://. Empty means this broker.
	URL string `toml:"url"`
	// URLFile names a file that holds URL. The broker follows changes to it.
	URLFile string `toml:"url-file"`
	// Vhost is for this broker; a URL names its own.
	Vhost string `toml:"vhost"`
	// Destination is spelled as in STOMP, such as /queue/orders or /topic/news.
	Destination string `toml:"destination"`
	// UniqueIDs vouches that each message in a RabbitMQ has its own message-id.
	UniqueIDs bool `toml:"unique-ids"`
	// TextAndBytesOnly vouches that an ActiveMQ holds no Map, Object or Stream
	// message, so that one which arrives without a body is an empty one.
	TextAndBytesOnly bool `toml:"text-and-bytes-only"`
	// Poll fetches from an AMQP queue with basic.get, and so is never its consumer.
	Poll bool `toml:"poll"`
}

// BridgeTarget is where a bridge takes messages to. URL, URLFile, Vhost and Destination
// are as in BridgeSource.
type BridgeTarget struct {
	URL         string `toml:"url"`
	URLFile     string `toml:"url-file"`
	Vhost       string `toml:"vhost"`
	Destination string `toml:"destination"`
	// KeepKey publishes to an exchange or topic with each message's own routing
	// key, in place of the destination's.
	KeepKey bool `toml:"keep-key"`
	// NewMessageIDs gives each message a new JMSMessageID at an OpenWire target.
	// ActiveMQ's STOMP clients cannot ack one that keeps its sender's.
	NewMessageIDs bool `toml:"new-message-ids"`
}
