package cairn

import (
	"io"
	"log/slog"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/internal/config"
)

// The types in types.go are declared in this package, and are no aliases, so that
// their fields show in its documentation. internal/config cannot import this package,
// and works on a copy of them. After a change to types.go, run `go generate`.
//
//go:generate go test -run TestTheInternalCopyOfTheTypesIsCurrent -update

func (c Config) internal() config.Config { return config.Convert[config.Config](c) }

// DefaultConfig is what `cairn serve` runs with when it is told nothing.
func DefaultConfig() Config { return config.Convert[Config](config.Default()) }

// LoadConfig reads a TOML file over DefaultConfig, and checks it. Relative paths
// in the file start from the file's folder. A cluster's file may leave Node and Peers
// for the caller to set.
func LoadConfig(path string) (Config, error) {
	return LoadConfigWith(path, func(*Config) error { return nil })
}

// LoadConfigWith is LoadConfig, but lets override change the configuration before it
// is checked, as flags and the environment do.
func LoadConfigWith(path string, override func(*Config) error) (Config, error) {
	loaded, err := config.Load(path, func(c *config.Config) error {
		offered := config.Convert[Config](*c)
		err := override(&offered)
		*c = offered.internal()
		return err
	})
	return config.Convert[Config](loaded), err
}

// ApplyEnvironment overrides c with the CAIRN_ variables that getenv, usually
// os.Getenv, gives. CAIRN_USER and CAIRN_PASSWORD add an administrator, who
// replaces guest and any user of the same name. Those two and CAIRN_CLUSTER_SECRET
// may each be in a file, which the variable with _FILE at its end names.
func (c *Config) ApplyEnvironment(getenv func(name string) string) error {
	changed := c.internal()
	err := changed.ApplyEnvironment(getenv)
	*c = config.Convert[Config](changed)
	return err
}

// Check finds the mistakes in c that would stop Start. It reads the
// certificates and secrets, and touches neither the data folder nor the network.
func (c *Config) Check() error { return new(c.internal()).Check() }

// NewLogger makes the logger that l describes.
func (l LogConfig) NewLogger(w io.Writer) (*slog.Logger, error) {
	return config.LogConfig(l).NewLogger(w)
}

// Keys lists the settings that a queue takes.
func (s Settings) Keys() []string { return config.Settings(s).Keys() }

// HashPassword gives a value for User.PasswordHash.
func HashPassword(password string) string { return auth.HashPassword(password) }
