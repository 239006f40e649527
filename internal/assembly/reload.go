package assembly

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/internal/config"
	"github.com/cairnmq/cairn/internal/configfile"
)

// keptDefinitions bounds Broker.earlier.
const keptDefinitions = 16

// SetConfigSource says where ReloadFromSource gets the configuration.
func (b *Broker) SetConfigSource(read func() (config.Config, error)) { b.source.Store(&read) }

// ReloadFromSource is Reload with what the source now gives. It logs a failure, and gives
// the changed keys that need a restart.
func (b *Broker) ReloadFromSource() (needRestart []string, err error) {
	read := b.source.Load()
	if read == nil {
		return nil, errors.New("the program that runs this broker has given it no configuration to read again")
	}
	c, err := (*read)()
	if err == nil {
		needRestart, err = b.reload(c)
	}
	if err != nil {
		b.reloadFailed.Store(true)
		b.log.Error("reload failed; nothing has changed", "error", err)
	}
	return needRestart, err
}

// Reload applies all of c that needs no restart, or nothing if c is at fault.
func (b *Broker) Reload(c config.Config) error {
	_, err := b.reload(c)
	return err
}

func (b *Broker) reload(given config.Config) (needRestart []string, err error) {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	defer func() { b.reloadFailed.Store(err != nil) }()
	files := digestOf(given.WatchedFiles())
	c, err := given.WithSecrets()
	if err != nil {
		return nil, err
	}
	p, err := c.Compile()
	if err != nil {
		return nil, err
	}
	if err := b.apply(&c, p); err != nil {
		return nil, err
	}
	b.given, b.files = given, files
	if e := b.engine.Load(); e != nil {
		e.core.Audit().Record(audit.Event{
			Class: audit.Administration, Action: audit.Reload, Name: b.config.Node,
			Detail: fmt.Sprintf("users %d, queues %d, policies %d, bridges %d", len(p.Users), len(c.Queues), len(c.Policies), len(p.Bridges)),
		})
	}
	b.log.Info("reloaded", "users", len(p.Users), "queues", len(c.Queues), "policies", len(c.Policies), "bridges", len(p.Bridges))
	if needRestart = configfile.Flatten(b.inEffect).Differences(configfile.Flatten(c)); len(needRestart) > 0 {
		b.log.Warn("the configuration has other changes, which need a restart", "keys", listSome(needRestart))
	}
	return needRestart, nil
}

// apply puts c and its plan into effect, here and whenever this node leads. It needs b.reloading.
func (b *Broker) apply(c *config.Config, p *config.Plan) error {
	switch {
	case !b.ready.Load():
		return errors.New("the broker has stopped")
	case len(b.inEffect.Users) > 0 && len(c.Users) == 0: // as a file that is half written would have it
		return errors.New("the configuration has no users: add one, or restart to bring guest back")
	case b.plan.Peers != nil && c.Cluster.Secret == "":
		return errNoSecret
	}
	secure, err := c.TLS.Load()
	if err != nil {
		return err
	}
	e, definitions := b.engine.Load(), p.Core.Definitions
	if e != nil {
		if sameTopology(definitions, b.plan.Core.Definitions) {
			err = e.catalog.Reconfigure(p.Users, definitions.Policies)
		} else {
			err = e.catalog.Redefine(p.Users, definitions, p.Core.Limits)
		}
		if err != nil {
			return err
		}
		e.core.SetLimits(p.Core.Limits)
	} else if !reflect.DeepEqual(definitions, b.plan.Core.Definitions) {
		b.earlier = slices.Insert(b.earlier[:min(len(b.earlier), keptDefinitions-1)], 0, b.plan.Core.Definitions)
	}
	b.plan.Users, b.plan.Core.Definitions, b.plan.Core.Limits, b.plan.Bridges = p.Users, definitions, p.Core.Limits, p.Bridges
	if c.Log.Level != b.inEffect.Log.Level {
		c.Log.SetLevel(b.log)
	}
	b.inEffect = reloadedFrom(b.inEffect, c)
	b.comparison.use(b.inEffect)
	b.useCertificates(secure)
	if b.signOn != nil {
		b.signOn.Provider.SetClientSecret(b.inEffect.OIDC.ClientSecret)
	}
	b.warnOfUnusedSettings()
	if n := b.node; n != nil {
		n.limitConnections(b.serverOptions())
		err = errors.Join(n.useUsers(p.Users), n.replica.SetSecret(c.Cluster.Secret))
	}
	if e != nil {
		e.limitConnections(b.serverOptions())
		err = errors.Join(err, e.bridges.Configure(p.Bridges))
	}
	return err
}

// sameTopology spares most reloads the trial of new definitions, which copies every queue.
func sameTopology(a, b core.Definitions) bool {
	a.Policies, b.Policies = nil, nil
	return reflect.DeepEqual(a, b)
}

// reloadedFrom gives c with the settings that a reload takes from next.
func reloadedFrom(c config.Config, next *config.Config) config.Config {
	c.Users, c.Policies, c.Bridges = next.Users, next.Policies, next.Bridges
	c.Vhosts, c.Exchanges, c.Queues, c.Bindings = next.Vhosts, next.Exchanges, next.Queues, next.Bindings
	c.Log.Level, c.Cluster.Secret = next.Log.Level, next.Cluster.Secret
	if c.OIDC.Issuer == next.OIDC.Issuer && c.OIDC.ClientID == next.OIDC.ClientID { // another client's secret waits for the restart
		c.OIDC.ClientSecret = next.OIDC.ClientSecret
	}
	ports, loginTimeout := c.TLS, c.Limits.LoginTimeout
	c.TLS, c.Limits = next.TLS, next.Limits
	c.TLS.AMQPAddr, c.TLS.STOMPAddr, c.TLS.OpenWireAddr, c.TLS.HTTPAddr = ports.AMQPAddr, ports.STOMPAddr, ports.OpenWireAddr, ports.HTTPAddr
	c.Limits.LoginTimeout = loginTimeout
	return c
}

// listSome keeps a log record short when a file has thousands of entries.
func listSome(names []string) string {
	const most = 50
	if len(names) > most {
		return fmt.Sprintf("%s, and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
