package cairn

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/internal/configfile"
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
}

// HTTPConfig configures the HTTP ports.
type HTTPConfig struct {
	// PublicMetrics serves /metrics to anyone, without a login.
	PublicMetrics bool `toml:"public-metrics"`
	// MaxQueueMetrics is how many queues get series of their own. Zero means 1000.
	MaxQueueMetrics int `toml:"max-queue-metrics,positive"`
	// AllowedOrigins are the other sites whose pages may open /ws, or "*".
	AllowedOrigins []string `toml:"allowed-origins"`
}

// STOMPConfig configures STOMP, over TCP and WebSocket alike.
type STOMPConfig struct {
	// Dialect is "default" or "activemq".
	Dialect string `toml:"dialect"`
}

// TLSConfig adds TLS ports beside the plain ones. The files are PEM.
type TLSConfig struct {
	AMQPAddr  string `toml:"amqp"`
	STOMPAddr string `toml:"stomp"`
	HTTPAddr  string `toml:"http"`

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

// DefaultConfig is what `cairn serve` runs with when it is told nothing.
func DefaultConfig() Config {
	return Config{
		DataDir:       "./cairn-data",
		AMQPAddr:      "127.0.0.1:5672",
		STOMPAddr:     "127.0.0.1:61613",
		HTTPAddr:      "127.0.0.1:15672",
		DiskFreeLimit: 128 << 20,
		Log:           LogConfig{Level: "info"},
	}
}

// LoadConfig reads a TOML file over DefaultConfig, and checks it. Relative paths
// in the file start from the file's folder. A cluster's file may leave Node and Peers
// for the caller to set.
func LoadConfig(path string) (Config, error) {
	return LoadConfigWith(path, func(*Config) error { return nil })
}

// LoadConfigWith is LoadConfig, but lets override change the configuration before it
// is checked, as flags and the environment do.
func LoadConfigWith(path string, override func(*Config) error) (Config, error) {
	file, err := configfile.Read(path)
	if err != nil {
		return Config{}, err
	}
	// The flags --stomp and --http are keys too, but TOML lets a name be a
	// value or a table, not both. So `http = "..."` is short for the table.
	file.Expand("stomp", "address")
	file.Expand("http", "address")
	c := DefaultConfig()
	if err := file.Decode(&c); err != nil {
		return Config{}, err
	}
	for _, p := range []*string{&c.TLS.CertFile, &c.TLS.KeyFile, &c.TLS.ClientCAFile} {
		*p = beside(path, *p)
	}
	if file.Has("data") {
		c.DataDir = beside(path, c.DataDir)
	}
	// An override may remove a user, after which the others' lines cannot be found.
	if _, err := c.userSpecs(); err != nil {
		return Config{}, file.Locate(err)
	}
	inFile := configfile.Flatten(c)
	if err := override(&c); err != nil {
		return Config{}, err
	}
	if err := c.asAnyNode().rehearse(); err != nil {
		if overridden := inFile.Differences(configfile.Flatten(c)); slices.Contains(overridden, string(configfile.Blamed(err))) {
			return Config{}, err
		}
		return Config{}, file.Locate(err)
	}
	return c, nil
}

func beside(file, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

// ApplyEnvironment overrides c with the CAIRN_ variables that getenv, usually
// os.Getenv, gives. CAIRN_USER and CAIRN_PASSWORD add an administrator, who
// replaces guest and any user of the same name.
func (c *Config) ApplyEnvironment(getenv func(name string) string) error {
	for name, field := range map[string]*string{
		"CAIRN_DATA": &c.DataDir, "CAIRN_AMQP": &c.AMQPAddr, "CAIRN_STOMP": &c.STOMPAddr, "CAIRN_HTTP": &c.HTTPAddr,
		"CAIRN_NODE": &c.Node, "CAIRN_PEERS": &c.Peers, "CAIRN_CLUSTER_SECRET": &c.Cluster.Secret,
		"CAIRN_LOG_LEVEL": &c.Log.Level, "CAIRN_LOG_FORMAT": &c.Log.Format,
	} {
		*field = cmp.Or(getenv(name), *field)
	}
	name, password := getenv("CAIRN_USER"), getenv("CAIRN_PASSWORD")
	if (name == "") != (password == "") {
		return errors.New("only one of CAIRN_USER and CAIRN_PASSWORD is set: set both, or neither")
	}
	if name != "" {
		others := slices.DeleteFunc(slices.Clone(c.Users), func(u User) bool { return u.Name == name || u.Name == guest.Name })
		c.Users = slices.Concat(others, []User{{Name: name, Password: password, Tags: []string{administrator}}})
	}
	return nil
}

// NewLogger makes the logger that l describes.
func (l LogConfig) NewLogger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(cmp.Or(l.Level, "warn"))); err != nil {
		return nil, configfile.Path("log.level").At(configfile.Unknown("level", l.Level, []string{"debug", "info", "warn", "error"}))
	}
	options := &slog.HandlerOptions{Level: level}
	switch strings.ToLower(l.Format) {
	case "", "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, configfile.Path("log.format").At(configfile.Unknown("format", l.Format, []string{"text", "json"}))
}
