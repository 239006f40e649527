package admin

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

// changeTimeout is how long a change of the cluster's members may take.
const changeTimeout = 20 * time.Second

// Cluster is the cluster that the broker leads.
type Cluster interface {
	Nodes(ctx context.Context) ([]api.ClusterNode, error)
	Add(ctx context.Context, name, addr string) error
	Remove(ctx context.Context, name string) error
	// HandOver starts to pass the lead on, and gives the next leader's name.
	HandOver(ctx context.Context, to string) (string, error)
	// CheckCaughtUp fails unless the node could make a majority at once if another stopped.
	CheckCaughtUp(ctx context.Context, name string) error
	// Reports gives those of the other nodes that answer, by name.
	Reports(ctx context.Context) map[string]NodeReport
}

func (s *service) clusterNodes(ctx context.Context) ([]api.ClusterNode, error) {
	if s.opts.Cluster == nil {
		return []api.ClusterNode{{Name: s.node, Role: api.RoleLeader, Reachable: true, Version: s.opts.Version, ReadsFormat: int(s.broker.Format())}}, nil
	}
	return s.opts.Cluster.Nodes(ctx)
}

func (c *call) cluster() error {
	nodes, err := c.clusterNodes(c.r.Context())
	if err != nil {
		return refuse(http.StatusServiceUnavailable, "no_leader", "%v", err)
	}
	return c.answer(api.Cluster{Leader: c.node, Format: int(c.broker.Format()), Nodes: nodes})
}

func (c *call) changeCluster(change func(context.Context, Cluster) error) error {
	if c.opts.Cluster == nil {
		return badRequest("this broker is not in a cluster: start it with --node and --peers")
	}
	ctx, cancel := context.WithTimeout(c.r.Context(), changeTimeout)
	defer cancel()
	return change(ctx, c.opts.Cluster)
}

func (c *call) addNode() error {
	var node api.NewNode
	if err := c.readWith(&node, "address"); err != nil {
		return err
	}
	if err := c.changeCluster(func(ctx context.Context, cl Cluster) error { return cl.Add(ctx, c.path("node"), node.Address) }); err != nil {
		return err
	}
	return c.done(false)
}

func (c *call) removeNode() error {
	if err := c.changeCluster(func(ctx context.Context, cl Cluster) error { return cl.Remove(ctx, c.path("node")) }); err != nil {
		return err
	}
	return c.done(false)
}

func (c *call) handOver() error {
	var handover api.Handover
	if err := c.readOnly(&handover); err != nil {
		return err
	}
	if err := c.changeCluster(func(ctx context.Context, cl Cluster) (err error) {
		handover.To, err = cl.HandOver(ctx, handover.To)
		return err
	}); err != nil {
		return err
	}
	return c.answer(handover)
}

var clusterSeries = []series[api.ClusterNode]{
	gauge("cluster_node", "Always 1, for each node in its role.", func(*api.ClusterNode) int { return 1 }, "node", "role"),
	gauge("cluster_node_lag_entries", "Committed entries that a node does not have.", func(n *api.ClusterNode) uint64 { return n.Lag }, "node"),
	gauge("cluster_node_reachable", "1 if the leader hears from a node.", func(n *api.ClusterNode) int { return oneIf(n.Reachable) }, "node"),
}

type clusterCollector struct{ *service }

// Describe sends nothing, which lets Collect's series come and go.
func (clusterCollector) Describe(chan<- *prometheus.Desc) {}

func (c clusterCollector) Collect(out chan<- prometheus.Metric) {
	nodes, _ := c.clusterNodes(context.Background()) // a leader that has just lost its place knows none
	for _, node := range nodes {
		labels := []string{node.Name, node.Role}
		for _, s := range clusterSeries {
			out <- prometheus.MustNewConstMetric(s.desc, s.kind, s.value(&node), labels...)
			labels = labels[:1]
		}
	}
}
