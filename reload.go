package cairn

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/internal/configfile"
)

// Reload takes the users, certificates, policies and bridges from config. If config
// is at fault it changes nothing. What was made through the HTTP API stays. Open
// connections follow the new permissions, and close if they have lost them.
// Any other change needs a restart, and is only logged by its key.
func (b *Broker) Reload(config Config) error {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	if !b.ready.Load() {
		return errors.New("the broker has stopped")
	}
	p, err := config.compile()
	if err != nil {
		return err
	}
	if b.hasUsers && len(config.Users) == 0 { // as a file that is half written would have it
		return errors.New("the configuration has no users: add one, or restart to bring guest back")
	}
	e, policies := b.engine.Load(), p.core.Definitions.Policies
	for _, policy := range policies {
		configured := policy.Vhost == core.DefaultVhost || slices.Contains(b.plan.core.Definitions.Vhosts, policy.Vhost)
		if e != nil && !e.core.HasVhost(policy.Vhost) || e == nil && !configured {
			return fmt.Errorf("policy %q is for the new vhost %q, which needs a restart", policy.Name, policy.Vhost)
		}
	}
	secure, err := config.TLS.load()
	if err != nil {
		return err
	}
	if e != nil {
		if err := e.catalog.Reconfigure(p.users, policies); err != nil {
			return err
		}
	}
	b.hasUsers = len(config.Users) > 0
	b.plan.users, b.plan.core.Definitions.Policies, b.plan.bridges = p.users, policies, p.bridges // for when this node leads next
	b.useCertificates(secure)
	if e != nil {
		if err := e.bridges.Configure(p.bridges); err != nil {
			return err
		}
	}
	b.log.Info("reloaded", "users", len(p.users), "policies", len(policies), "bridges", len(p.bridges))
	inEffect := b.config.reloadedFrom(&config)
	b.comparison.use(inEffect)
	if keys := configfile.Flatten(inEffect).Differences(configfile.Flatten(config)); len(keys) > 0 {
		b.log.Warn("the configuration has other changes, which need a restart", "keys", listSome(keys))
	}
	return nil
}

// reloadedFrom gives c with the settings that a reload takes from next.
func (c Config) reloadedFrom(next *Config) Config {
	c.Users, c.Policies, c.Bridges = next.Users, next.Policies, next.Bridges
	ports := c.TLS
	c.TLS = next.TLS
	c.TLS.AMQPAddr, c.TLS.STOMPAddr, c.TLS.HTTPAddr = ports.AMQPAddr, ports.STOMPAddr, ports.HTTPAddr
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
