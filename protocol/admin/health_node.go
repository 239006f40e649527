package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

// Some checks are about the node that was asked, which may have passed the request
// on to the leader. It describes itself in these headers.
const (
	nodeHeader   = "Cairn-Node"
	expiryHeader = "Cairn-Certificate-Expiry"
)

// Self is what a cluster's node knows about itself.
type Self struct {
	Name string
	// CertificateExpiry is zero if no port uses TLS.
	CertificateExpiry func() time.Time
}

func (s Self) describe(h http.Header) {
	h.Set(nodeHeader, s.Name)
	h.Set(expiryHeader, s.CertificateExpiry().Format(time.RFC3339))
}

func (c *call) certificateExpiry() time.Time {
	if expiry, err := time.Parse(time.RFC3339, c.r.Header.Get(expiryHeader)); c.opts.Cluster != nil && err == nil {
		return expiry
	}
	return c.opts.CertificateExpiry()
}

// ifCaughtUp holds back /readyz for a node that could not yet stand in for another.
func (s *service) ifCaughtUp(next http.Handler) http.Handler {
	if s.opts.Cluster == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.opts.Cluster.CheckCaughtUp(r.Context(), cmp.Or(r.Header.Get(nodeHeader), s.node)); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
}

var daysIn = map[string]int{"days": 1, "weeks": 7, "months": 30, "years": 365}

func (c *call) checkCertificate() error {
	within, err := strconv.ParseUint(c.path("within"), 10, 16)
	days, known := daysIn[c.path("unit")]
	if err != nil || !known {
		return badRequest("the path must end with a number and days, weeks, months or years")
	}
	if expiry := c.certificateExpiry(); !expiry.IsZero() && expiry.Before(time.Now().AddDate(0, 0, int(within)*days)) {
		return c.verdict(fmt.Errorf("the TLS certificate expires at %s", expiry.UTC().Format(time.RFC3339)))
	}
	return c.verdict(nil)
}

// checkQuorumCritical fails if the cluster would lose its majority without the node.
func (c *call) checkQuorumCritical() error {
	nodes, err := c.clusterNodes(c.r.Context())
	if err != nil {
		return c.verdict(err)
	}
	if len(nodes) == 1 {
		return c.answer(api.Status{Status: statusOK, Reason: "single node cluster"})
	}
	asked := cmp.Or(c.r.Header.Get(nodeHeader), c.node)
	var voters, others int
	for _, n := range nodes {
		if n.Votes() {
			if voters++; n.Reachable && n.Name != asked {
				others++
			}
		}
	}
	if others <= voters/2 {
		return c.verdict(fmt.Errorf("without node %s, only %d of the %d voting nodes would be up", asked, others, voters))
	}
	return c.verdict(nil)
}

func (c *call) checkClusterSize() error {
	nodes, err := c.clusterNodes(c.r.Context())
	for _, n := range nodes {
		if !n.Votes() || !n.Reachable {
			err = fmt.Errorf("node %s is down, or does not vote yet", n.Name)
		}
	}
	return c.verdict(err)
}

func (c *call) checkConnectionLimit() error {
	if open := c.broker.Stats().Connections; open >= c.opts.MaxConnections() {
		return c.verdict(fmt.Errorf("%d connections are open, which is the limit (max-connections)", open))
	}
	return c.verdict(nil)
}
