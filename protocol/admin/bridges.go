package admin

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func (c *call) listBridges() error {
	rows := []api.Bridge{}
	for _, s := range c.opts.Bridges.List() {
		rows = append(rows, bridgeRow(&s))
	}
	return c.answer(rows)
}

func (c *call) getBridge() error {
	s, err := c.opts.Bridges.Get(c.path("name"))
	if err != nil {
		return err
	}
	return c.answer(bridgeRow(&s))
}

func (c *call) putBridge() error {
	definition, err := c.readBridge()
	if err != nil {
		return err
	}
	created, err := c.opts.Bridges.Put(c.path("name"), definition)
	if err != nil {
		return err
	}
	c.describeBridge(c.path("name"))
	return c.done(created)
}

func (c *call) deleteBridge() error { return c.changedBridge(c.opts.Bridges.Delete(c.path("name"))) }

func (c *call) startBridge() error {
	return c.changedBridge(c.opts.Bridges.SetStarted(c.path("name"), true))
}

func (c *call) stopBridge() error {
	return c.changedBridge(c.opts.Bridges.SetStarted(c.path("name"), false))
}

func (c *call) changedBridge(err error) error {
	if err != nil {
		return err
	}
	return c.done(false)
}

func bridgeRow(s *bridge.Status) api.Bridge {
	end := func(e bridge.End) api.BridgeEnd {
		return api.BridgeEnd{URL: e.Address.String(), Vhost: e.Address.Vhost, Destination: e.Destination.Text}
	}
	row := api.Bridge{
		Name: s.Spec.Name, State: string(s.State), QoS: s.QoS.String(), RequestedQoS: s.Spec.QoS.String(), Degraded: s.Degraded,
		Forwarded: s.Forwarded, Error: s.Error, Source: end(s.Spec.Source), Target: end(s.Spec.Target),
		Selector: s.Spec.Selector, Notes: s.Spec.Notes, Started: s.Spec.Started, Configured: s.Configured,
		Warning: s.Warning, Subscription: s.Subscription, Backlog: s.Backlog, Unacked: s.Unacked, NextOffset: s.NextOffset, Migration: s.Spec.Migration,
		Definition: shownDefinition(s),
	}
	row.Target.KeepKey, row.Target.NewMessageIDs = s.Spec.KeepKey, s.Spec.NewMessageIDs
	return row
}

var (
	bridgeSeries = []series[bridge.Status]{
		counter("bridge_forwarded", "Messages that a bridge has moved.", func(s *bridge.Status) uint64 { return s.Forwarded }, "bridge"),
		counter("bridge_failures", "Times that a bridge could not connect or go on.", func(s *bridge.Status) uint64 { return s.Failures }, "bridge"),
		gauge("bridge_degraded", "1 while a bridge runs below the qos that was asked.", func(s *bridge.Status) int { return min(len(s.Degraded), 1) }, "bridge"),
	}
	bridgeState = describe("bridge_state", "1 for the state that a bridge is in, and 0 for the others.", "bridge", "state")
)

type bridgeCollector struct{ bridges *bridge.Manager }

// Describe sends nothing, which lets Collect's series come and go.
func (bridgeCollector) Describe(chan<- *prometheus.Desc) {}

func (c bridgeCollector) Collect(out chan<- prometheus.Metric) {
	for _, b := range c.bridges.List() {
		for _, s := range bridgeSeries {
			out <- prometheus.MustNewConstMetric(s.desc, s.kind, s.value(&b), b.Spec.Name)
		}
		for _, state := range []bridge.State{bridge.Running, bridge.Reconnecting, bridge.Stopped, bridge.Failed} {
			value := 0.0
			if state == b.State {
				value = 1
			}
			out <- prometheus.MustNewConstMetric(bridgeState, prometheus.GaugeValue, value, b.Spec.Name, string(state))
		}
	}
}
