package upgrade

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func awaitCluster(t *testing.T, b broker, likes func(api.Cluster) bool) {
	t.Helper()
	_, err := peers.Await(t.Context(), b.http, "/api/cluster", likes)
	check(t, err)
}

func awaitFormat(t *testing.T, b broker, format persist.Format) {
	t.Helper()
	awaitCluster(t, b, func(c api.Cluster) bool { return c.Format == int(format) })
}

func awaitCaughtUp(t *testing.T, b broker) {
	t.Helper()
	awaitCluster(t, b, func(c api.Cluster) bool {
		return !slices.ContainsFunc(c.Nodes, func(n api.ClusterNode) bool { return n.Lag > 0 })
	})
}

// rollout is a cluster whose nodes change their binaries.
type rollout struct {
	*testing.T
	at    installation
	nodes peers.Cluster
	load  *load
	large []string // the bodies in the queue of that name
}

func (r *rollout) node(i int) broker { return process(r.nodes[i]) }

// restart returns once the node votes again, and the load has gone on.
func (r *rollout) restart(i int, binary string) {
	r.Helper()
	r.at.install(r.T, binary)
	check(r.T, r.nodes[i].Restart(r.Context()))
	_, err := peers.AwaitWhole(r.Context(), r.nodes[i].HTTPAddr)
	check(r.T, err)
	r.load.awaitProgress()
}

func (r *rollout) wipe(i int) {
	check(r.T, r.nodes[i].Kill())
	check(r.T, os.RemoveAll(r.nodes[i].DataDir))
}

// lead makes a node the leader, and has it replicate a body that is large enough
// to go in pieces where the format allows that.
func (r *rollout) lead(i int) {
	r.Helper()
	name := peers.NodeNames[i]
	eventually(r.T, func() error {
		c, err := peers.Get[api.Cluster](r.Context(), r.nodes[i].HTTPAddr, "/api/cluster")
		if err != nil || c.Leader == name {
			return err
		}
		_, err = r.node(i).try(r.Context(), http.MethodPost, "cluster/handover", `{"to": "`+name+`"}`)
		return fmt.Errorf("node %s leads, and not %s (%v)", c.Leader, name, err) //nolint:errorlint // it may be nil
	})
	r.load.awaitProgress()
	r.large = append(r.large, strings.Repeat(fmt.Sprint(len(r.large)), 5<<20))
	c := r.node(i).connect(r.T, client.STOMP)
	c.Send(client.Queue("large"), r.large[len(r.large)-1])
	c.Close()
}

// wantMixed needs a leader that is not the release, which knows of no formats.
func (r *rollout) wantMixed(reads ...int) {
	r.Helper()
	awaitCluster(r.T, r.node(0), func(c api.Cluster) bool {
		return c.Format == int(persist.Format1) && slices.EqualFunc(c.Nodes, reads, func(n api.ClusterNode, want int) bool { return n.ReadsFormat == want })
	})
	if err := r.useFormat2(); !strings.Contains(fmt.Sprint(err), "every node of the cluster upgraded") {
		r.Fatalf("a feature of format 2 among older nodes: %v", err)
	}
	for path, body := range map[string]string{
		"exchanges/%2F/hashed": `{"type": "x-consistent-hash"}`,
		"queues/%2F/latest":    `{"arguments": {"x-last-value-key": "k"}}`,
		"policies/%2F/latest":  `{"pattern": "^latest$", "definition": {"last-value-key": "k"}}`,
	} {
		if _, err := r.node(0).try(r.Context(), http.MethodPut, path, body); !strings.Contains(fmt.Sprint(err), "every node of the cluster upgraded") {
			r.Fatalf("%s among older nodes: %v", path, err)
		}
	}
	if trail, err := peers.Get[api.AuditPage](r.Context(), r.nodes[0].HTTPAddr, "/api/audit"); err != nil || !trail.LogOnly || len(trail.Entries) > 0 {
		r.Fatalf("the audit trail among older nodes: %+v, %v", trail, err)
	}
}

func (r *rollout) useFormat2() error {
	_, err := r.node(0).try(r.Context(), http.MethodPut, "bridges/keeper",
		`{"source": {"destination": "/queue/from"}, "target": {"destination": "/exchange/events", "keep-key": true}, "started": false}`)
	return err
}

// wantRefusal starts the release as a node, which must stop with this reason.
func (r *rollout) wantRefusal(i int, release, reason string) {
	r.Helper()
	check(r.T, r.nodes[i].Stop())
	before := len(logOf(r.T, r.nodes[i]))
	r.at.install(r.T, release)
	if err := r.nodes[i].Restart(r.Context()); err == nil || !strings.Contains(logOf(r.T, r.nodes[i])[before:], reason) {
		r.Fatalf("the release has started with the error %v, and has not said %q", err, reason)
	}
}

func TestAClusterIsUpgradedANodeAtATimeUnderLoad(t *testing.T) {
	const a, b, c = 0, 1, 2
	t.Parallel()
	release, current := binaries(t)
	r := &rollout{T: t, at: newInstallation(t, release)}
	r.nodes = r.at.startCluster(t)
	fill(t, r.node(a))
	r.load = startLoad(t, []broker{r.node(a), r.node(b), r.node(c)})
	r.load.awaitProgress()

	// The release leads a new node, and gives it a snapshot.
	r.wipe(b)
	withPort, openWire := withOpenWirePort(t, current)
	r.restart(b, withPort)
	r.lead(a)
	wantOpenWireRefused(t, openWire)
	r.lead(b)
	r.wantMixed(1, 2, 1)
	// It is led by one, gets a snapshot from it, and takes over what that has written.
	r.wipe(c)
	r.restart(c, release)
	r.lead(c)
	// A node that has led can still go back.
	r.restart(b, release)
	r.restart(b, current)

	r.restart(a, current)
	r.lead(a)
	r.wantMixed(2, 2, 1)
	check(t, r.nodes[c].Stop())
	r.load.awaitProgress()
	r.wantMixed(2, 2, 0)
	r.restart(c, current)
	awaitFormat(t, r.node(a), persist.Format2)
	check(t, r.useFormat2())
	r.lead(c)

	r.wantRefusal(b, release, "run the newer Cairn")
	r.restart(b, current)
	if _, err := os.Stat(r.nodes[b].DataDir + "/cluster/set-aside"); err == nil {
		t.Error("the release has damaged the folder that it refused")
	}
	r.wipe(a)
	r.wantRefusal(a, release, "which reads up to 1: upgrade that node")
	r.restart(a, current)
	r.lead(b)

	r.load.stop()
	_, err := peers.Await(t.Context(), r.nodes[b].HTTPAddr, "/api/connections", func(open []api.Connection) bool { return len(open) == 0 })
	check(t, err)
	r.load.audit(r.node(a))
	wantContents(t, r.node(a))
	r.node(a).connect(t, client.STOMP).Subscribe(client.Queue("large"), client.Options{}).ExpectAll(r.large...)
}
