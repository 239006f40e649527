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

// NodeReport is a node's own figures. The leader collects them for /api/nodes.
type NodeReport struct {
	Node   api.Node
	Memory api.Memory
}

// ReportOf describes this process, for a node that serves no queues.
func ReportOf(h Health, started time.Time) NodeReport {
	node := thisProcess(h.Name, started)
	node.DiskUsed, node.DiskFree, node.DiskFreeLimit = h.DiskUsed, h.DiskFree, h.DiskFreeLimit
	return NodeReport{node, memory(0)}
}

func bareNode(name string, running bool) api.Node {
	return api.Node{Name: name, Type: "disc", Running: running, RabbitMQVersion: rabbitMQVersion, Partitions: []string{}, DiskFree: -1}
}

func thisProcess(name string, started time.Time) api.Node {
	node := bareNode(name, true)
	node.Uptime, node.OSPid, node.Processors = time.Since(started).Milliseconds(), strconv.Itoa(os.Getpid()), runtime.GOMAXPROCS(0)
	if self, err := procfs.Self(); err == nil { // only Linux has these
		limits, _ := self.Limits()
		node.FilesTotal = limits.OpenFiles
		node.FilesUsed, _ = self.FileDescriptorsLen()
	}
	return node
}

func (s *service) thisNode() api.Node {
	stats, node := s.broker.Stats(), thisProcess(s.node, s.started)
	node.MemUsed, node.MemLimit, node.SocketsUsed, node.SocketsTotal = stats.MemoryUsed, stats.MemoryBudget, stats.Connections, s.opts.MaxConnections()
	node.DiskUsed, node.DiskFree, node.DiskFreeLimit, node.DiskFreeAlarm = stats.DiskBytes, stats.DiskFree, stats.DiskFreeLimit, stats.Alarm != ""
	node.MemUsedDetails = s.readings.gaugeRate("mem_used", node.MemUsed)
	node.DiskFreeDetails = s.readings.gaugeRate("disk_free", node.DiskFree)
	node.SocketsUsedDetails = s.readings.gaugeRate("sockets_used", int64(node.SocketsUsed))
	node.FilesUsedDetails = s.readings.gaugeRate("fd_used", int64(node.FilesUsed))
	return node
}

func (c *call) nodes() []api.Node {
	nodes := []api.Node{c.thisNode()}
	if c.opts.Cluster == nil {
		return nodes
	}
	members, _ := c.opts.Cluster.Nodes(c.r.Context()) // a leader that has just lost its place knows none
	reports := c.opts.Cluster.Reports(c.r.Context())
	for _, m := range members {
		if report, given := reports[m.Name]; given {
			// The limits in effect are the leader's, and tools divide by them.
			report.Node.MemLimit, report.Node.SocketsTotal = nodes[0].MemLimit, nodes[0].SocketsTotal
			nodes = append(nodes, report.Node)
		} else if m.Name != c.node {
			nodes = append(nodes, bareNode(m.Name, m.Reachable))
		}
	}
	return nodes
}

func (c *call) listNodes() error {
	return answerList(c, c.nodes(), func(n *api.Node) (string, string) { return "", n.Name })
}

func (c *call) getNode() error {
	return answerOne(c, c.nodes(), func(n api.Node) bool { return n.Name == c.path("node") }, notFound("there is no node %q", c.path("node")))
}

// memory divides up what the Go runtime holds, of which queues are messages.
func memory(queues int64) api.Memory {
	classes := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(classes)
	m := api.Memory{Strategy: "allocated"}
	m.Total.Allocated, m.AllocatedUnused = int64(classes[0].Value.Uint64()-classes[1].Value.Uint64()), int64(classes[2].Value.Uint64())
	m.Queues, m.Other = queues, max(0, m.Total.Allocated-m.AllocatedUnused-queues)
	if self, err := procfs.Self(); err == nil { // only Linux has it
		stat, _ := self.Stat()
		m.Total.RSS, m.Strategy = int64(stat.ResidentMemory()), "rss"
	}
	m.ReservedUnallocated = max(0, m.Total.RSS-m.Total.Allocated)
	return m
}

func (c *call) memoryOfNode() (api.Memory, error) {
	name := c.path("node")
	if name == c.node {
		return memory(c.broker.Stats().MemoryUsed), nil
	}
	if c.opts.Cluster != nil {
		if report, given := c.opts.Cluster.Reports(c.r.Context())[name]; given {
			return report.Memory, nil
		}
	}
	return api.Memory{}, notFound("there is no node %q that answers", name)
}

func (c *call) nodeMemory() error {
	m, err := c.memoryOfNode()
	if err != nil {
		return err
	}
	return c.answer(api.NodeMemory[api.Memory]{Memory: m})
}

func (c *call) nodeMemoryRelative() error {
	m, err := c.memoryOfNode()
	if err != nil {
		return err
	}
	parts, whole := m.MemoryParts, max(m.Total.RSS, m.Total.Allocated)
	for _, part := range []*int64{&parts.Queues, &parts.Other, &parts.AllocatedUnused, &parts.ReservedUnallocated} {
		*part = (*part*100 + whole/2) / whole
	}
	return c.answer(api.NodeMemory[api.RelativeMemory]{Memory: api.RelativeMemory{MemoryParts: parts, Total: 100}})
}
