package admin

import (
	"cmp"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/cairnmq/cairn/core"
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
}

func (s *service) listeners() []api.Listener {
	list := []api.Listener{}
	for _, l := range s.opts.Listeners() {
		protocol := cmp.Or(listenerNames[l.Scheme], l.Scheme)
		host, port := splitAddress(l.Addr)
		list = append(list, api.Listener{Node: s.node, Protocol: protocol, IPAddress: host, Port: port})
	}
	return list
}

func (c *call) overview() error {
	stats := c.broker.Stats()
	out := api.Overview{
		ProductName: "Cairn", ProductVersion: c.opts.Version, ManagementVersion: c.opts.Version,
		ClusterName: c.clusterName(), Node: c.node, Uptime: time.Since(c.started).Milliseconds(), Alarm: stats.Alarm,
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
			addDepth(&out.QueueTotals, q)
			addCounters(&visible, q)
		}
	}
	if c.is(monitoring) { // these include deleted queues
		visible.Flow, visible.Dropped = stats.Flow, stats.Dropped
	}
	out.MessageStats = messageStats(visible.Flow, visible.Dropped)
	return c.answer(c.columnsOf(out))
}

func addCounters(sum, q *core.QueueStats) {
	sum.Published += q.Published
	sum.Delivered += q.Delivered
	sum.Acked += q.Acked
	sum.Redelivered += q.Redelivered
	for reason, n := range q.Dropped {
		sum.Dropped[reason] += n
	}
}

func (s *service) nodes() []api.Node {
	stats := s.broker.Stats()
	return []api.Node{{
		Name: s.node, Type: "disc", Running: true, Uptime: time.Since(s.started).Milliseconds(),
		OSPid: strconv.Itoa(os.Getpid()), Processors: runtime.GOMAXPROCS(0), Partitions: []string{},
		MemUsed: stats.MemoryUsed, MemLimit: stats.MemoryBudget,
		DiskUsed: stats.DiskBytes, DiskFree: stats.DiskFree, DiskFreeLimit: stats.DiskFreeLimit, DiskFreeAlarm: stats.Alarm != "",
	}}
}

func (c *call) listNodes() error {
	return answerList(c, c.nodes(), func(n *api.Node) (string, string) { return "", n.Name })
}

func (c *call) getNode() error {
	name := c.path("node")
	return answerOne(c, c.nodes(), func(n api.Node) bool { return n.Name == name }, notFound("there is no node %q", name))
}
