package admin

import (
	"cmp"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

const nodeMetricsPath = "/metrics/node"

// Health is what a node knows about itself, with or without a leader. A single broker
// is its own leader.
type Health struct {
	Name, Version string
	Role          string
	HasLeader     bool
	Lag           uint64   // entries that it knows to be committed, and has not applied
	Missing       []string // the nodes that it cannot reach, while it has no leader

	DiskUsed, DiskFreeLimit int64
	DiskFree                int64     // -1 if it is not known
	CertificateExpiry       time.Time // zero if no port uses TLS
	FailedLogins            uint64
	ReloadFailed            bool
}

func nodeMetricsHandler(health func() Health) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(nodeCollector(health), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return exposition(registry)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

var nodeSeries = []series[Health]{
	gauge("node_has_leader", "1 while the node is in touch with a leader, or is one.", func(h *Health) int { return oneIf(h.HasLeader) }, "node"),
	gauge("node_lag_entries", "Entries that the node knows to be committed, and has not applied.", func(h *Health) uint64 { return h.Lag }, "node"),
	gauge("node_disk_used_bytes", "Bytes in the node's data folder.", func(h *Health) int64 { return h.DiskUsed }, "node"),
	gauge("node_disk_free_limit_bytes", "The node's disk-free-limit.", func(h *Health) int64 { return h.DiskFreeLimit }, "node"),
	gauge("node_reload_failed", "1 if the last reload, or renewal of secrets, has failed.", func(h *Health) int { return oneIf(h.ReloadFailed) }, "node"),
	counter("node_failed_logins", "Logins that the node has checked and refused.", func(h *Health) uint64 { return h.FailedLogins }, "node"),
}

var (
	nodeRoles = []string{"leader", "follower", "learner", "invited"}

	nodeInfo     = describe("node_info", "Always 1.", "node", "version")
	nodeRole     = describe("node_role", "1 for the role that the node has.", "node", "role")
	nodeMissing  = describe("node_missing_peer", "1 for each node that this one cannot reach while it has no leader.", "node", "peer")
	nodeDiskFree = describe("node_disk_free_bytes", "Free space on the node's disk.", "node")
	nodeExpiry   = describe("node_certificate_expiry_timestamp_seconds", "When the node's TLS certificate expires.", "node")
)

type nodeCollector func() Health

// Describe sends nothing, which lets Collect's series come and go.
func (nodeCollector) Describe(chan<- *prometheus.Desc) {}

func (read nodeCollector) Collect(out chan<- prometheus.Metric) {
	h := read()
	name := cmp.Or(h.Name, nodeName())
	for _, s := range nodeSeries {
		out <- prometheus.MustNewConstMetric(s.desc, s.kind, s.value(&h), name)
	}
	out <- prometheus.MustNewConstMetric(nodeInfo, prometheus.GaugeValue, 1, name, h.Version)
	for _, role := range nodeRoles {
		out <- prometheus.MustNewConstMetric(nodeRole, prometheus.GaugeValue, float64(oneIf(role == h.Role)), name, role)
	}
	for _, peer := range h.Missing {
		out <- prometheus.MustNewConstMetric(nodeMissing, prometheus.GaugeValue, 1, name, peer)
	}
	if h.DiskFree >= 0 {
		out <- prometheus.MustNewConstMetric(nodeDiskFree, prometheus.GaugeValue, float64(h.DiskFree), name)
	}
	if !h.CertificateExpiry.IsZero() {
		out <- prometheus.MustNewConstMetric(nodeExpiry, prometheus.GaugeValue, float64(h.CertificateExpiry.Unix()), name)
	}
}
