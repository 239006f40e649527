package admin

import (
	"os"
	"runtime"
	"runtime/metrics"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

func (s *service) nodes() []api.Node {
	stats := s.broker.Stats()
	node := api.Node{
		Name: s.node, Type: "disc", Running: true, Uptime: time.Since(s.started).Milliseconds(), RabbitMQVersion: rabbitMQVersion,
		OSPid: strconv.Itoa(os.Getpid()), Processors: runtime.GOMAXPROCS(0), Partitions: []string{},
		MemUsed: stats.MemoryUsed, MemLimit: stats.MemoryBudget, SocketsUsed: stats.Connections, SocketsTotal: s.opts.MaxConnections,
		DiskUsed: stats.DiskBytes, DiskFree: stats.DiskFree, DiskFreeLimit: stats.DiskFreeLimit, DiskFreeAlarm: stats.Alarm != "",
	}
	if self, err := procfs.Self(); err == nil { // only Linux has these
		limits, _ := self.Limits()
		node.FilesTotal = limits.OpenFiles
		node.FilesUsed, _ = self.FileDescriptorsLen()
	}
	node.MemUsedDetails = s.readings.gaugeRate("mem_used", node.MemUsed)
	node.DiskFreeDetails = s.readings.gaugeRate("disk_free", node.DiskFree)
	node.SocketsUsedDetails = s.readings.gaugeRate("sockets_used", int64(node.SocketsUsed))
	node.FilesUsedDetails = s.readings.gaugeRate("fd_used", int64(node.FilesUsed))
	return []api.Node{node}
}

func (c *call) listNodes() error {
	return answerList(c, c.nodes(), func(n *api.Node) (string, string) { return "", n.Name })
}

func (c *call) errNoNode() error { return notFound("there is no node %q", c.path("node")) }

func (c *call) getNode() error {
	return answerOne(c, c.nodes(), func(n api.Node) bool { return n.Name == c.path("node") }, c.errNoNode())
}

// memory divides up what the Go runtime holds.
func (s *service) memory() (parts api.MemoryParts, total api.MemoryTotal) {
	classes := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(classes)
	total.Allocated, parts.AllocatedUnused = int64(classes[0].Value.Uint64()-classes[1].Value.Uint64()), int64(classes[2].Value.Uint64())
	parts.Queues = s.broker.Stats().MemoryUsed
	parts.Other = max(0, total.Allocated-parts.AllocatedUnused-parts.Queues)
	if self, err := procfs.Self(); err == nil { // only Linux has it
		stat, _ := self.Stat()
		total.RSS = int64(stat.ResidentMemory())
	}
	parts.ReservedUnallocated = max(0, total.RSS-total.Allocated)
	return parts, total
}

func (c *call) nodeMemory() error {
	if c.path("node") != c.node {
		return c.errNoNode()
	}
	parts, total := c.memory()
	out := api.Memory{MemoryParts: parts, Strategy: "allocated", Total: total}
	if total.RSS > 0 {
		out.Strategy = "rss"
	}
	return c.answer(api.NodeMemory[api.Memory]{Memory: out})
}

func (c *call) nodeMemoryRelative() error {
	if c.path("node") != c.node {
		return c.errNoNode()
	}
	parts, total := c.memory()
	whole := max(total.RSS, total.Allocated)
	for _, part := range []*int64{&parts.Queues, &parts.Other, &parts.AllocatedUnused, &parts.ReservedUnallocated} {
		*part = (*part*100 + whole/2) / whole
	}
	return c.answer(api.NodeMemory[api.RelativeMemory]{Memory: api.RelativeMemory{MemoryParts: parts, Total: 100}})
}
