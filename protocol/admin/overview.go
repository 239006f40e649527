package admin

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

var exchangeTypes = []api.ExchangeType{
	{Name: "direct", Enabled: true}, {Name: "fanout", Enabled: true}, {Name: "headers", Enabled: true},
	{Name: "topic", Enabled: true}, {Name: "x-consistent-hash", Enabled: true}, {Name: "x-delayed-message", Enabled: true},
}

// rabbitMQVersion is the release whose API this one follows. Tools choose their
// requests by it.
const rabbitMQVersion = "4.2.5"

func nodeName() string {
	host, _ := os.Hostname()
	return "cairn@" + cmp.Or(host, "localhost")
}

// Listener is an open port. Scheme is as in a URL: amqp, stomps, https, ...
type Listener struct{ Scheme, Addr string }

// listenerNames gives the API's name for a listener, by its scheme or by another name
// that RabbitMQ's health check takes.
var listenerNames = map[string]string{
	"amqps": "amqp/ssl", "stomps": "stomp/ssl", "openwires": "openwire/ssl",
	"amqp091": "amqp", "amqp0-9-1": "amqp", "amqp10": "amqp", "amqp1.0": "amqp",
	"web-stomp": "http", "http/web-stomp": "http", "https/web-stomp": "https",
}

func (s *service) listeners() []api.Listener {
	list := []api.Listener{}
	for _, l := range s.opts.Listeners() {
		protocol := cmp.Or(listenerNames[l.Scheme], l.Scheme)
		host, port := splitAddress(l.Addr)
		list = append(list, api.Listener{Node: s.node, Protocol: protocol, IPAddress: host, Port: port, TLS: strings.HasSuffix(l.Scheme, "s")})
	}
	return list
}

func (c *call) overview() error {
	stats := c.broker.Stats()
	out := api.Overview{
		ProductName: "Cairn", ProductVersion: c.opts.Version, ManagementVersion: c.opts.Version,
		ClusterName: c.clusterName(), Node: c.node, Uptime: time.Since(c.started).Milliseconds(), Alarm: stats.Alarm,
		RabbitMQVersion: rabbitMQVersion, RatesMode: "basic", DefaultQueueType: catalog.Classic,
		Listeners: c.listeners(), ExchangeTypes: exchangeTypes,
	}
	totals, seen := &out.ObjectTotals, map[string]bool{}
	for _, vhost := range c.vhosts() {
		seen[vhost] = true
		totals.Exchanges += len(c.broker.Exchanges(vhost))
	}
	for _, k := range c.connections() {
		totals.Connections++
		totals.Channels += len(k.Channels)
	}
	var visible core.QueueStats
	for i := range stats.Queues {
		if q := &stats.Queues[i]; seen[q.Vhost] {
			totals.Queues++
			totals.Consumers += q.Consumers
			addCounts(&visible, q)
		}
	}
	if c.is(monitoring) { // these include deleted queues
		visible.Flow, visible.Dropped = stats.Flow, stats.Dropped
	}
	out.QueueTotals, out.MessageStats = queueTotals(&visible), messageStats(&visible)
	return c.answer(c.columnsOf(out))
}
