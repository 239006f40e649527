package config

import (
	"cmp"
	"errors"
	"log/slog"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/internal/configfile"
)

// Check is Compile, with a trial of the topology and a read of the certificates.
func (c *Config) Check() error {
	if err := c.rehearse(); err != nil {
		return err
	}
	_, err := c.TLS.Load()
	return err
}

// rehearse compiles c and declares its topology in memory, so that core's rules
// need not be repeated to blame an entry of the file.
func (c *Config) rehearse() error {
	whole, err := c.WithSecrets()
	if err != nil {
		return err
	}
	p, err := whole.Compile()
	if err != nil || len(c.Queues)+len(c.Exchanges)+len(c.Bindings) == 0 {
		return err
	}
	trial := p.Core
	trial.Dir, trial.FS, trial.Log, trial.DiskFreeLimit = "data", vfs.NewMem(), slog.New(slog.DiscardHandler), 0
	broker, _, err := catalog.Open(trial, p.Users)
	if e, ok := errors.AsType[*core.DefinitionError](err); ok {
		return configfile.Path(e.Kind).Index(e.Index).At(errors.Unwrap(e.Err))
	} else if err != nil {
		return err
	}
	return broker.Close()
}

// asAnyNode stands in for a node's name and its peers where c lacks them. A file that
// all nodes share leaves those to flags, and the rest of it can still be checked.
func (c Config) asAnyNode() *Config {
	if c.Peers == "" && (c.Node != "" || c.Cluster != ClusterConfig{}) {
		c.Peers = cmp.Or(c.Node, "a") + "=127.0.0.1:1"
	}
	first, _, _ := strings.Cut(c.Peers, "=")
	c.Node = cmp.Or(c.Node, strings.TrimSpace(first))
	return &c
}
