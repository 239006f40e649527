package assembly_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/internal/localcluster"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func TestHealthChecksAreAboutTheNodeThatIsAsked(t *testing.T) {
	t.Parallel()
	expiring := tlsConfig(t, issue("ca", nil), "")
	nodes, err := localcluster.Start(func(node int) (c cairn.Config) {
		if node == 1 {
			c = expiring
		}
		c.Cluster.ElectionTimeout = 3 * time.Second
		c.Vhosts = []cairn.Vhost{{Name: "/", MaxConnections: new(int64(1))}}
		return isolated(c)
	})
	check(t, err)
	t.Cleanup(func() { check(t, nodes.Close()) })
	leader, follower := nodes.Nodes[0], nodes.Nodes[1]
	expect := func(node *cairn.Broker, path string, status int, text string) {
		t.Helper()
		got, body := get(t, &http.Transport{}, "http://guest:guest@"+node.HTTPAddr()+"/api/health/checks/"+path)
		if got != status || !strings.Contains(body, text) {
			t.Errorf("%s: got %d %s", path, got, body)
		}
	}
	awaitVoters := func(want int) api.Cluster {
		return must(peers.Await(t.Context(), leader.HTTPAddr(), "/api/cluster", func(c api.Cluster) bool {
			up := 0
			for _, n := range c.Nodes {
				if n.Reachable && n.Votes() {
					up++
				}
			}
			return up == want
		}))
	}
	name := awaitVoters(3).Nodes[1].Name
	expect(follower, "certificate-expiration/1/days", http.StatusServiceUnavailable, "expires at")
	expect(follower, "certificate-expiration/0/days", http.StatusOK, "ok")
	expect(leader, "certificate-expiration/1/days", http.StatusOK, "ok")
	expect(follower, "node-is-quorum-critical", http.StatusOK, "ok")

	must(openChannel(t, "amqp://"+follower.AMQPAddr()))
	_, err = openChannel(t, "amqp://"+leader.AMQPAddr())
	wantError(t, err, "vhost") // a quota is the cluster's, by whichever node a client comes

	check(t, nodes.Nodes[2].Close())
	awaitVoters(2)
	expect(follower, "node-is-quorum-critical", http.StatusServiceUnavailable, "without node "+name+",")
	expect(leader, "reached-target-cluster-size", http.StatusServiceUnavailable, "is down")
}
