package cairn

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

// Check finds the mistakes in c that would stop Start. It reads the
// certificates, and touches neither the data folder nor the network.
func (c *Config) Check() error {
	if err := c.rehearse(); err != nil {
		return err
	}
	_, err := c.TLS.load()
	return err
}

// rehearse compiles c and declares its topology in memory, so that core's rules
// need not be repeated to blame an entry of the file.
func (c *Config) rehearse() error {
	p, err := c.compile()
	if err != nil || len(c.Queues)+len(c.Exchanges)+len(c.Bindings) == 0 {
		return err
	}
	trial := p.core
	trial.Dir, trial.FS, trial.Log, trial.DiskFreeLimit = "data", vfs.NewMem(), slog.New(slog.DiscardHandler), 0
	broker, _, err := catalog.Open(trial, p.users)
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

// warnOfUnusedSettings logs what is valid, and cannot have its effect here.
func (b *Broker) warnOfUnusedSettings() {
	c := &b.config
	if c.Cluster.Secret != "" && b.plan.peers == nil {
		b.log.Warn("a cluster secret is set, but this is a single broker: a cluster's node needs --node and --peers")
	}
	if clients, _ := b.serverOptions(); clients.MaxConnections < c.Limits.MaxConnections {
		b.log.Warn("limits.max-connections is lowered to fit the limit on open files: raise `ulimit -n`",
			"configured", c.Limits.MaxConnections, "effective", clients.MaxConnections)
	}
}
