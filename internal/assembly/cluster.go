package assembly

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/internal/config"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/replica"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/protocol/admin"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

const (
	shortSecret = 16
	// leaderPoll is how often a client that waits for a leader is tried again.
	leaderPoll = 20 * time.Millisecond
)

var (
	errLeaderLacksOpenWire = errors.New("the cluster's leader runs a release without OpenWire: finish the upgrade")
	errNoSecret            = errors.New("a cluster's node needs CAIRN_CLUSTER_SECRET, the same on every node: make one with `openssl rand -hex 32`")
)

// Leads says whether the queues are served here. For a single broker that is so
// until it stops.
func (b *Broker) Leads() bool { return b.engine.Load() != nil }

// node is a Broker's part in a cluster. It owns the ports, and passes each client
// to the engine of whichever node leads.
type node struct {
	servers
	broker    *Broker
	replica   *replica.Node
	started   chan struct{} // closed once replica is set
	patience  time.Duration // of a client, for there to be a leader
	startedAt time.Time
	users     *auth.Registry // those of the configuration, who may read its metrics without a leader
}

func (n *node) useUsers(configured []auth.UserSpec) error {
	if len(configured) == 0 {
		configured = []auth.UserSpec{auth.Guest()}
	}
	return n.users.Replace(configured)
}

// startNode returns when the cluster can serve this node's clients.
func (b *Broker) startNode(ctx context.Context) (err error) {
	c := &b.config
	if c.Cluster.Secret == "" {
		return errNoSecret
	} else if len(c.Cluster.Secret) < shortSecret {
		b.log.Warn("the cluster secret is short enough to be guessed: make one with `openssl rand -hex 32`")
	}
	n := &node{broker: b, started: make(chan struct{}), patience: 5 * cmp.Or(c.Cluster.ElectionTimeout, replica.DefaultElectionTimeout)}
	b.node, n.startedAt, n.users = n, time.Now(), auth.NewRegistry(b.log)
	n.users.UseSignOn(b.signOn)
	if err := n.useUsers(b.plan.Users); err != nil {
		return err
	}
	n.replica, err = replica.Start(replica.Config{
		Name: c.Node, Release: b.version, Peers: b.plan.Peers, Listen: c.Cluster.Listen, Secret: c.Cluster.Secret, ElectionTimeout: c.Cluster.ElectionTimeout,
		Dir: c.DataDir, FS: c.FS, Log: b.log, Lead: n.lead, Relay: n.takeRelayed, Answer: n.answer,
	})
	if err != nil {
		return err
	}
	close(n.started)
	options, web := b.serverOptions()
	options.PassesOn = true
	n.server = protocol.NewServer(options)
	n.handlers = handlersOf(func(s config.Service) protocol.Handler { return front{n, s} })
	n.web = admin.NewServer(admin.NewFront(admin.FrontOptions{
		Self: admin.Self{Name: c.Node, CertificateExpiry: b.certificates.Expiry},
		Dial: n.dialHTTP, CheckReady: n.checkReady, AwaitsCreation: func() time.Duration { return n.replica.Health().AwaitsCreation },
		Health: b.health, MetricsAccess: b.metricsAccess(), Users: n.users, Log: b.log,
	}), web)
	var comparing sync.WaitGroup
	comparing.Go(func() { n.compareWithLeaders(n.patience) })
	b.failed, b.shutDown = n.replica.Done(), func() error {
		err := n.replica.Close()
		comparing.Wait()
		n.close()
		return err
	}
	if err := b.listen(&n.servers, func() error { return n.awaitService(ctx) }); err != nil {
		return cmp.Or(b.shutDown(), err)
	}
	return nil
}

func (n *node) lead(ctx context.Context, leadership *persist.Leadership) error {
	<-n.started
	b := n.broker
	e, err := b.startEngine(leadership, operator{n.replica})
	if err != nil {
		return err
	}
	b.log.Info("this node serves the cluster's queues")
	e.bridges.Start()
	select {
	case <-ctx.Done():
	case <-e.core.Failed():
	}
	return b.stopEngine(e)
}

func (n *node) takeRelayed(lifetime context.Context, from net.Conn) {
	if e := n.broker.engine.Load(); e != nil {
		e.serveRelayed(lifetime, from)
	} else {
		_ = from.Close()
	}
}

// dialLeader tries once to hand a client to another node.
func (n *node) dialLeader(ctx context.Context, h protocol.Handoff) (net.Conn, error) {
	leader, err := n.replica.DialLeader(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = leader.Close() })()
	level, err := h.Send(leader)
	if err == nil && level < protocol.RelaysOpenWire && config.Service(h.Service) == config.OpenWireService {
		err = errLeaderLacksOpenWire
	}
	if err != nil {
		_ = leader.Close()
		return nil, err
	}
	return leader, nil
}

// retry is false if ctx or the node ends before a try succeeds.
func (n *node) retry(ctx context.Context, try func() bool) bool {
	for !try() {
		select {
		case <-time.After(leaderPoll):
		case <-ctx.Done():
			return false
		case <-n.replica.Done():
			return false
		}
	}
	return true
}

func (n *node) awaitService(ctx context.Context) error {
	if !n.retry(ctx, func() bool {
		leader, err := n.dialLeader(ctx, protocol.Handoff{})
		return err == nil && leader.Close() == nil || n.broker.engine.Load() != nil
	}) {
		return cmp.Or(ctx.Err(), replica.ErrNoLeader)
	}
	return nil
}

// checkReady says what this node lacks, apart from a leader. An operator who
// restarts nodes in turn takes a ready one to mean that the next may stop.
func (n *node) checkReady() error {
	switch {
	case !n.broker.ready.Load():
		return n.replica.NoLeader() // its ports open once it has found one
	case !n.replica.Votes():
		return errors.New("this node is catching up, and does not vote yet")
	}
	return nil
}

// front serves one protocol's port.
type front struct {
	*node
	service config.Service
}

// Serve holds a client for a moment if no node leads, and then lets it go.
func (f front) Serve(ctx context.Context, c *protocol.Conn) {
	ctx, cancel := context.WithTimeout(ctx, f.patience)
	defer cancel()
	f.retry(ctx, func() bool {
		if e := f.broker.engine.Load(); e != nil && e.server.Adopt(c, e.handlers[f.service]) {
			return true
		}
		leader, err := f.dialLeader(ctx, c.Handoff(string(f.service)))
		switch {
		case errors.Is(err, errLeaderLacksOpenWire):
			f.broker.log.Warn("a client is refused", "peer", c.Peer().Addr, "error", err)
			c.Refuse(f.broker.newPort(nil, f.service), err)
		case err == nil:
			c.Relay(leader)
		default:
			return false
		}
		return true
	})
}

func (n *node) dialHTTP(ctx context.Context, h protocol.Handoff, patient bool) (leader net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, n.patience)
	defer cancel()
	h.Service = string(config.HTTPService)
	n.retry(ctx, func() bool {
		if e := n.broker.engine.Load(); e != nil {
			var own net.Conn
			leader, own = net.Pipe()
			e.web.ServeConn(&protocol.Relayed{Conn: own, Handoff: h})
		} else {
			leader, _ = n.dialLeader(ctx, h)
		}
		return leader != nil || !patient
	})
	if leader == nil {
		return nil, n.replica.NoLeader()
	}
	return leader, nil
}

// operator is the cluster in the terms of the HTTP API.
type operator struct{ node *replica.Node }

func (o operator) Nodes(ctx context.Context) (nodes []api.ClusterNode, err error) {
	list, err := o.node.Nodes(ctx)
	for _, s := range list {
		nodes = append(nodes, api.ClusterNode{
			Name: s.Name, Role: string(s.Role), Lag: s.Lag, Address: s.Addr, Reachable: s.InTouch, Version: s.Release, ReadsFormat: int(s.Reads),
		})
	}
	return nodes, err
}

func (o operator) Add(ctx context.Context, name, addr string) error {
	return asFault(o.node.Add(ctx, name, addr))
}

func (o operator) Remove(ctx context.Context, name string) error {
	return asFault(o.node.Remove(ctx, name))
}

func (o operator) HandOver(ctx context.Context, to string) (string, error) {
	to, err := o.node.HandOver(ctx, to)
	return to, asFault(err)
}

func (o operator) CheckCaughtUp(ctx context.Context, name string) error {
	return o.node.CheckCaughtUp(ctx, name)
}

func asFault(err error) error {
	refused, ok := errors.AsType[*replica.RequestError](err)
	switch {
	case !ok:
		return err
	case refused.Unknown:
		return fault.New(fault.NotFound, "%v", err)
	}
	return fault.New(fault.Invalid, "%v", err)
}
