package assembly

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/internal/config"
	"github.com/cairnmq/cairn/internal/configfile"
)

// Reload applies the users, certificates, policies and bridges of c, or nothing if c
// is at fault.
func (b *Broker) Reload(c config.Config) error {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	if !b.ready.Load() {
		return errors.New("the broker has stopped")
	}
	p, err := c.Compile()
	if err != nil {
		return err
	}
	if b.hasUsers && len(c.Users) == 0 { // as a file that is half written would have it
		return errors.New("the configuration has no users: add one, or restart to bring guest back")
	}
	e, policies := b.engine.Load(), p.Core.Definitions.Policies
	for _, policy := range policies {
		configured := policy.Vhost == core.DefaultVhost || slices.Contains(b.plan.Core.Definitions.Vhosts, policy.Vhost)
		if e != nil && !e.core.HasVhost(policy.Vhost) || e == nil && !configured {
			return fmt.Errorf("policy %q is for the new vhost %q, which needs a restart", policy.Name, policy.Vhost)
		}
	}
	secure, err := c.TLS.Load()
	if err != nil {
		return err
	}
	if e != nil {
		if err := e.catalog.Reconfigure(p.Users, policies); err != nil {
			return err
		}
	}
	b.hasUsers = len(c.Users) > 0
	b.plan.Users, b.plan.Core.Definitions.Policies, b.plan.Bridges = p.Users, policies, p.Bridges // for when this node leads next
	b.useCertificates(secure)
	if e != nil {
		if err := e.bridges.Configure(p.Bridges); err != nil {
			return err
		}
	}
	b.log.Info("reloaded", "users", len(p.Users), "policies", len(policies), "bridges", len(p.Bridges))
	inEffect := reloadedFrom(b.config, &c)
	b.comparison.use(inEffect)
	if keys := configfile.Flatten(inEffect).Differences(configfile.Flatten(c)); len(keys) > 0 {
		b.log.Warn("the configuration has other changes, which need a restart", "keys", listSome(keys))
	}
	return nil
}

// reloadedFrom gives c with the settings that a reload takes from next.
func reloadedFrom(c config.Config, next *config.Config) config.Config {
	c.Users, c.Policies, c.Bridges = next.Users, next.Policies, next.Bridges
	ports := c.TLS
	c.TLS = next.TLS
	c.TLS.AMQPAddr, c.TLS.STOMPAddr, c.TLS.OpenWireAddr, c.TLS.HTTPAddr = ports.AMQPAddr, ports.STOMPAddr, ports.OpenWireAddr, ports.HTTPAddr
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
