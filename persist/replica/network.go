package replica

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cairnmq/cairn/internal/socket"
)

const (
	// protocolVersion is that of the greeting. A node takes any up to its own.
	// What may follow a greeting depends on the cluster's format.
	protocolVersion = 1
	// ioTimeout is how long a peer may take over a greeting, or over one piece
	// of a stream.
	ioTimeout     = 10 * time.Second
	maxGreeting   = 1 << 20
	maxUnverified = 256 // connections that have not shown the secret yet
)

type purpose string

const (
	forDiscovery purpose = "discover"
	forJoining   purpose = "join"
	forMessages  purpose = "raft"
	forSnapshot  purpose = "snapshot"
	forRelay     purpose = "relay"
	forStopping  purpose = "farewell" // the caller is about to stop
	forAsking    purpose = "ask"      // see Node.Ask
)

// greeting starts every connection, and reply answers it.
type greeting struct {
	Build
	Version    int
	Purpose    purpose
	Cluster    uint64
	From, Addr string
	ID         uint64
	To         string   // if the caller means a certain node
	Empty      bool     // the caller has no data of the cluster
	Applied    uint64   // how far its copy is
	Question   Question `json:",omitempty"`
}

type reply struct {
	Build
	Refusal          string
	Cluster          uint64
	HasData, Damaged bool
	Peers            []string
	Verdict          verdict
	HasLeader        bool
	Answer           json.RawMessage `json:",omitempty"`
}

// refusal is another node's final word, unlike an error of the network.
type refusal string

func (r refusal) Error() string { return string(r) }

const errWrongSecret refusal = "the cluster secrets differ: give every node the same CAIRN_CLUSTER_SECRET"

// network is a node's port, and its way to the others'. Both ends of a
// connection prove by TLS that they hold the key that the secret gives.
type network struct {
	node       *Node
	keys       keyring
	origins    origins
	listener   net.Listener
	unverified chan struct{}
	running    sync.WaitGroup
	warnedAt   atomic.Int64
}

func listen(n *Node) (*network, error) {
	w := &network{node: n, unverified: make(chan struct{}, maxUnverified)}
	if err := w.keys.use(n.config.Secret); err != nil {
		return nil, err
	}
	addr := cmp.Or(n.config.Listen, n.config.Peers[n.config.Name])
	ln, err := net.Listen("tcp", addr)
	if host, port, _ := net.SplitHostPort(addr); n.config.Listen == "" && net.ParseIP(host) == nil &&
		(errors.As(err, new(*net.DNSError)) || errors.Is(err, syscall.EADDRNOTAVAIL)) {
		// A container's name may lead to it only some time after it has started.
		n.log.Warn("this node's name in peers does not lead to this machine, so it listens on every interface", "error", err)
		ln, err = net.Listen("tcp", ":"+port)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen for other nodes on %s (%w): change this node's address in --peers, or set listen under [cluster]", addr, err)
	}
	w.listener = ln
	w.running.Go(w.accept)
	return w, nil
}

// close needs the node's context to have ended.
func (w *network) close() {
	_ = w.listener.Close()
	w.running.Wait()
}

// warn logs at most one line in a few seconds, since peers keep trying.
func (w *network) warn(message string, err error, args ...any) {
	if now, was := time.Now().Unix(), w.warnedAt.Load(); now >= was+5 && w.warnedAt.CompareAndSwap(was, now) {
		w.node.log.Warn(message, append(args, "reason", err)...)
	}
}

func (w *network) accept() {
	for {
		plain, err := w.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			w.warn("cannot accept a node's connection", err)
			pause(w.node.ctx, 100*time.Millisecond)
			continue
		}
		select {
		case w.unverified <- struct{}{}:
			w.running.Go(func() { w.serve(&conn{TLS: socket.Server(plain, &tls.Config{GetConfigForClient: w.keys.forCaller})}) })
		default:
			_ = plain.Close()
		}
	}
}

func (w *network) serve(c *conn) {
	n := w.node
	c.closeWith(n.ctx)
	_ = c.SetDeadline(time.Now().Add(ioTimeout))
	var g greeting
	err := c.readJSON(&g)
	<-w.unverified
	if err != nil && strings.Contains(err.Error(), "bad certificate") { // the other end has checked first
		err = errWrongSecret
	}
	answer, then := n.describeSelf(), func() {}
	var lifetime context.Context
	if err == nil && g.Purpose == forRelay { // before the answer, after which the caller may announce its stop
		lifetime = n.relays.lifetimeOf(g.From)
	}
	if err == nil {
		if then, err = w.admit(c, &g, &answer); err != nil {
			answer.Refusal = err.Error()
		}
		err = cmp.Or(c.writeJSON(answer), err)
	}
	if errors.As(err, new(refusal)) {
		w.warn("refused another node", err, "addr", c.RemoteAddr().String())
	}
	if err != nil {
		_ = c.Close()
		return
	}
	_ = c.SetDeadline(time.Time{})
	if g.Purpose == forRelay {
		n.config.Relay(lifetime, c)
		return
	}
	then()
	_ = c.Close()
}

// admit judges a greeting, and gives what to do once it has been answered.
func (w *network) admit(c *conn, g *greeting, answer *reply) (then func(), err error) {
	n := w.node
	switch cluster := n.cluster.Load(); {
	case g.Version > protocolVersion:
		return nil, refusal(fmt.Sprintf("node %s speaks version %d between nodes, and node %s up to %d", g.From, g.Version, n.config.Name, protocolVersion))
	case g.To != "" && g.To != n.config.Name:
		return nil, refusal(fmt.Sprintf("the address of node %s is that of node %s: correct --peers", g.To, n.config.Name))
	case g.Cluster != 0 && cluster != 0 && g.Cluster != cluster:
		return nil, refusal(fmt.Sprintf("node %s holds the data of cluster %x, and node %s that of cluster %x: "+
			"a node joins with an empty data folder", g.From, g.Cluster, n.config.Name, cluster))
	}
	if err := n.checkBuild(g.From, g.Build); err != nil {
		return nil, refusal(err.Error())
	}
	w.origins.note(g, c.RemoteAddr())
	m := n.current.Load()
	if g.Cluster != 0 && g.To != "" && (m == nil || m.state == nil) {
		n.knownBy.Store(&peer{Name: g.From, Addr: g.Addr})
	}
	switch {
	case m == nil || g.Cluster == 0:
	case g.Purpose == forAsking && n.config.Answer != nil:
		answer.Answer = n.config.Answer(g.Question)
	case g.Purpose == forStopping:
		n.relays.endLifetime(g.From)
	case g.Purpose == forJoining:
		answer.Verdict = m.considerJoin(g)
	case g.Purpose == forMessages:
		return func() { m.receive(c, g) }, nil
	case g.Purpose == forSnapshot:
		return func() { m.receiveSnapshot(c, g) }, nil
	}
	if g.Purpose == forDiscovery || g.Purpose == forJoining {
		answer.HasLeader = n.Health().HasLeader
	}
	return func() {}, nil
}

// call connects to a node and greets it.
func (w *network) call(ctx context.Context, addr string, g greeting) (c *conn, answer reply, err error) {
	for _, key := range w.keys.valid() {
		if c, answer, err = w.callWith(ctx, key, addr, g); !errors.Is(err, errWrongSecret) {
			break
		}
	}
	return c, answer, err
}

func (w *network) callWith(ctx context.Context, key *tls.Config, addr string, g greeting) (*conn, reply, error) {
	n := w.node
	g.Version, g.Cluster, g.From, g.Addr = protocolVersion, n.cluster.Load(), n.config.Name, n.config.Peers[n.config.Name]
	g.Build = n.build()
	patience := 2 * n.config.ElectionTimeout
	if g.Purpose == forAsking {
		patience = ioTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var dialer net.Dialer
	if g.Purpose == forMessages {
		dialer.Control = boundRetransmission
	}
	plain, err := w.origins.dial(ctx, &dialer, addr)
	if err != nil {
		return nil, reply{}, err
	}
	c := &conn{TLS: socket.Client(plain, key)}
	keep := context.AfterFunc(ctx, func() { _ = plain.Close() })
	var answer reply
	if err = c.writeJSON(g); err == nil {
		err = c.readJSON(&answer)
	}
	switch {
	case !keep():
		err = cmp.Or(err, ctx.Err())
	case answer.Refusal != "":
		err = refusal(answer.Refusal)
	case err == nil:
		err = n.checkBuild(cmp.Or(g.To, addr), answer.Build) // no refusal: it is the other node that must stop
	}
	if err != nil {
		_ = plain.Close()
		return nil, answer, err
	}
	return c, answer, nil
}

// conn is a connection between nodes. Frames on it are a size of four bytes and
// that many bytes.
type conn struct {
	*socket.TLS
	closed  func() // if set, Close calls it
	mu      sync.Mutex
	watches []func() bool
}

// closeWith closes the connection when ctx ends.
func (c *conn) closeWith(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watches = append(c.watches, context.AfterFunc(ctx, func() { _ = c.NetConn().Close() }))
}

// Close does not wait to say goodbye: a peer that is paused would hold that up.
func (c *conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, stop := range c.watches {
		stop()
	}
	if c.closed != nil {
		c.closed()
	}
	return c.NetConn().Close()
}

// timedConn is a conn that fails when one piece takes longer than ioTimeout.
type timedConn struct{ *conn }

func (p timedConn) Read(b []byte) (int, error) {
	_ = p.SetReadDeadline(time.Now().Add(ioTimeout))
	return p.conn.Read(b)
}

func (p timedConn) Write(b []byte) (written int, err error) {
	const piece = 1 << 20
	for written < len(b) && err == nil {
		_ = p.SetWriteDeadline(time.Now().Add(ioTimeout))
		var n int
		n, err = p.conn.Write(b[written:min(len(b), written+piece)])
		written += n
	}
	return written, err
}

func appendFrame(b, payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32(b, uint32(len(payload))), payload...)
}

func readFrame(r io.Reader, frame *bytes.Buffer, limit uint32) error {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > limit {
		return fmt.Errorf("a frame of %d bytes is too large", size)
	}
	frame.Reset()
	_, err := io.CopyN(frame, r, int64(size))
	return err
}

func (c *conn) writeJSON(v any) error {
	b, err := json.Marshal(v)
	if err == nil {
		_, err = c.Write(appendFrame(nil, b))
	}
	return err
}

func (c *conn) readJSON(v any) error {
	var frame bytes.Buffer
	if err := readFrame(c, &frame, maxGreeting); err != nil {
		return err
	}
	return json.Unmarshal(frame.Bytes(), v)
}
