package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"reflect"
	"strconv"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/internal/configfile"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/stomp"
)

// RabbitMQDialect is the value of HTTPConfig.Dialect that is not the default.
const RabbitMQDialect = "rabbitmq"

// MonitoringAccess is the value of HTTPConfig.MetricsAccess that is not the default.
const MonitoringAccess = "monitoring"

// Plan is a Config that has been checked and put in the terms of the parts.
type Plan struct {
	Core    core.Options // all but Auth
	Users   []auth.UserSpec
	SignOn  *SignOnPlan // nil without single sign-on
	Dialect stomp.Dialect
	Bridges []bridge.Spec
	Peers   map[string]string // nil for a single broker
}

// Compile checks a c from WithSecrets without touching a disk or the network. Its errors
// name the key at fault, which Load turns into a line.
func (c *Config) Compile() (*Plan, error) {
	if err := cmp.Or(c.checkNumbers(), c.checkListeners(), c.checkTLS()); err != nil {
		return nil, err
	}
	if c.DataDir == "" {
		return nil, configfile.Path("data").Errorf("no data folder is given: name one")
	}
	p := &Plan{Core: core.Options{
		Dir: c.DataDir, FS: c.FS, Log: c.Logger, Limits: c.Limits.forCore(),
		MemoryBudget: c.MemoryBudget, DiskFreeLimit: c.DiskFreeLimit, Audit: audit.Retention(c.Audit),
	}}
	var err error
	if p.Core.Log == nil {
		if p.Core.Log, err = c.Log.NewLogger(os.Stderr); err != nil {
			return nil, err
		}
	}
	if c.STOMP.Dialect != "" {
		if p.Dialect, err = stomp.ParseDialect(c.STOMP.Dialect); err != nil {
			return nil, configfile.Path("stomp.dialect").At(err)
		}
	}
	if _, err = oneOf("http", "dialect", c.HTTP.Dialect, "default", RabbitMQDialect); err != nil {
		return nil, err
	}
	if _, err = oneOf("http", "metrics-access", c.HTTP.MetricsAccess, "default", MonitoringAccess); err != nil {
		return nil, err
	} else if c.HTTP.PublicMetrics && c.HTTP.MetricsAccess == MonitoringAccess {
		return nil, configfile.Path("http.metrics-access").Errorf("contradicts public-metrics: keep one of the two")
	}
	if p.Core.Definitions, err = c.definitions(); err != nil {
		return nil, err
	}
	if p.Users, err = c.userSpecs(); err != nil {
		return nil, err
	}
	if p.SignOn, err = c.signOn(); err != nil {
		return nil, err
	}
	if p.Peers, err = c.clusterPeers(); err != nil {
		return nil, err
	}
	if p.Bridges, err = c.bridgeSpecs(); err != nil {
		return nil, err
	}
	return p, nil
}

func (l Limits) forCore() core.Limits {
	d := core.DefaultLimits()
	d.MaxBody = cmp.Or(l.MaxBody, d.MaxBody)
	d.MaxHeaders = cmp.Or(l.MaxHeaders, d.MaxHeaders)
	d.MaxNesting = cmp.Or(l.MaxNesting, d.MaxNesting)
	d.MaxSelector = cmp.Or(l.MaxSelector, d.MaxSelector)
	d.MaxTxBytes = cmp.Or(l.MaxTransactionSize, d.MaxTxBytes)
	d.MaxTxAge = cmp.Or(l.MaxTransactionAge, d.MaxTxAge)
	d.MaxInFlightBytes = l.MaxInFlightBytes // its default follows from the others
	d.MaxPrefetch = cmp.Or(l.MaxPrefetch, d.MaxPrefetch)
	d.MaxQueues = cmp.Or(l.MaxQueues, d.MaxQueues)
	d.MaxConsumers = cmp.Or(l.MaxConsumers, d.MaxConsumers)
	d.MaxChannels = cmp.Or(l.MaxChannels, d.MaxChannels)
	return d
}

// The highest values of the limits that the broker's own formats and stacks
// depend on.
const (
	headersCeiling = 64 << 20
	nestingCeiling = 10_000
)

func (c *Config) checkNumbers() error {
	for _, group := range []any{*c, c.Limits, c.Audit, c.HTTP} {
		for field, value := range reflect.ValueOf(group).Fields() {
			if value.CanInt() && value.Int() < 0 {
				return fmt.Errorf("%s is negative: use zero for the default", field.Name)
			}
		}
	}
	switch {
	case c.Limits.MaxBody > core.BodyCeiling:
		return configfile.Path("limits.max-body").Errorf("must be at most 1 GiB")
	case c.Limits.MaxTransactionSize > core.BodyCeiling:
		return configfile.Path("limits.max-transaction-size").Errorf("must be at most 1 GiB")
	case c.Limits.MaxHeaders > headersCeiling:
		return configfile.Path("limits.max-headers").Errorf("must be at most 64 MiB")
	case c.Limits.MaxChannels > math.MaxUint16:
		return configfile.Path("limits.max-channels").Errorf("must be at most %d", math.MaxUint16)
	case c.Limits.MaxNesting > nestingCeiling:
		return configfile.Path("limits.max-nesting").Errorf("must be at most %d", nestingCeiling)
	}
	return nil
}

func (c *Config) checkListeners() error {
	takenBy := map[string]configfile.Path{}
	for _, e := range c.Endpoints() {
		_, port, err := net.SplitHostPort(e.Addr)
		if _, notPort := strconv.ParseUint(port, 10, 16); err != nil || notPort != nil {
			return e.key.Errorf(`%q is not an address: write host:port, such as "127.0.0.1:%d", or "off"`, e.Addr, e.usualPort)
		}
		if other := takenBy[e.Addr]; other != "" && port != "0" {
			return e.key.Errorf("%s has the address %s too: give each a port of its own", other, e.Addr)
		}
		takenBy[e.Addr] = e.key
	}
	if _, _, err := net.SplitHostPort(c.Cluster.Listen); c.Cluster.Listen != "" && err != nil {
		return configfile.Path("cluster.listen").Errorf(`%q is not an address: write host:port, such as "0.0.0.0:7672"`, c.Cluster.Listen)
	}
	for i, origin := range c.HTTP.AllowedOrigins {
		if err := protocol.CheckOrigin(origin); err != nil {
			return configfile.Path("http.allowed-origins").Index(i).At(err)
		}
	}
	return nil
}

func (c *Config) checkTLS() error {
	var err error
	switch t := c.TLS; {
	case !t.enabled() && t.files() != protocol.TLSFiles{}:
		err = errors.New(`no port uses it: give amqp, stomp, openwire or http an address here, such as amqp = "0.0.0.0:5671"`)
	case t.enabled() && (t.CertFile == "" || t.KeyFile == ""):
		err = errors.New("a TLS port needs both cert and key")
	case t.RequireClientCert && t.ClientCAFile == "":
		err = errors.New("require-client-cert needs client-ca")
	}
	return configfile.Path("tls").At(err)
}

func (t TLSConfig) enabled() bool {
	return isOn(t.AMQPAddr) || isOn(t.STOMPAddr) || isOn(t.OpenWireAddr) || isOn(t.HTTPAddr)
}

func (t TLSConfig) files() protocol.TLSFiles {
	return protocol.TLSFiles{Cert: t.CertFile, Key: t.KeyFile, ClientCA: t.ClientCAFile, RequireClientCert: t.RequireClientCert}
}

// Load gives nil if no port uses TLS.
func (t TLSConfig) Load() (*tls.Config, error) {
	if !t.enabled() {
		return nil, nil
	}
	return t.files().Load()
}
