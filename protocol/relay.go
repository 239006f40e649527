package protocol

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"
)

// Handoff is what a node says first when it passes a client on to the leader.
// The leader trusts it, because only nodes can make such a connection.
type Handoff struct {
	Service string // "" only asks whether the leader serves
	Peer    Peer
	Local   string // the address that the client connected to
}

const handoffTimeout = 10 * time.Second

// RelayLevel is a leader's answer to a Handoff, and says which services it knows. It
// closes the connection of any other, so the node that asked has to tell the client why.
type RelayLevel byte

// RelaysOpenWire is this release's level. Level 0 knows AMQP, STOMP and HTTP.
const RelaysOpenWire RelayLevel = 1

// Send hands the client off, and returns once the leader has taken it.
func (h Handoff) Send(leader net.Conn) (RelayLevel, error) {
	text, err := json.Marshal(h)
	if err != nil {
		return 0, err
	}
	_ = leader.SetDeadline(time.Now().Add(handoffTimeout))
	if _, err := leader.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(text))), text...)); err != nil {
		return 0, err
	}
	var level [1]byte
	if _, err := io.ReadFull(leader, level[:]); err != nil {
		return 0, err
	}
	return RelayLevel(level[0]), leader.SetDeadline(time.Time{})
}

// Relayed is a client's connection as the leader gets it from a node.
type Relayed struct {
	net.Conn
	Handoff
	lifetime context.Context // nil if the node is the leader itself
}

// TakeHandoff is the other end of Send. When lifetime ends the node is stopping, and
// the client is closed as at a shutdown.
func TakeHandoff(lifetime context.Context, node net.Conn) (*Relayed, error) {
	_ = node.SetDeadline(time.Now().Add(handoffTimeout))
	var size [2]byte
	if _, err := io.ReadFull(node, size[:]); err != nil {
		return nil, err
	}
	r, text := &Relayed{Conn: node, lifetime: lifetime}, make([]byte, binary.BigEndian.Uint16(size[:]))
	if _, err := io.ReadFull(node, text); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &r.Handoff); err != nil {
		return nil, err
	}
	if _, err := node.Write([]byte{byte(RelaysOpenWire)}); err != nil {
		return nil, err
	}
	_ = node.SetDeadline(time.Time{})
	return r, nil
}

// CloseWrite ends one direction, where the connection can.
func (r *Relayed) CloseWrite() error { return closeWrite(r.Conn) }

func closeWrite(nc net.Conn) error {
	if half, ok := nc.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// LocalAddr is the address that the client connected to.
func (r *Relayed) LocalAddr() net.Addr { return textAddr(r.Local) }

type textAddr string

func (textAddr) Network() string  { return "tcp" }
func (a textAddr) String() string { return string(a) }

type peerKey struct{}

// ConnContext is for an http.Server. It lets RequestPeer see through a relay.
func ConnContext(ctx context.Context, nc net.Conn) context.Context {
	if r, ok := nc.(*Relayed); ok {
		return context.WithValue(ctx, peerKey{}, r.Peer)
	}
	return ctx
}

// Handoff describes the connection for the leader.
func (c *Conn) Handoff(service string) Handoff {
	return Handoff{service, c.peer, c.nc.LocalAddr().String()}
}

// Relay passes bytes between the client and the leader until either is gone,
// and closes leader.
func (c *Conn) Relay(leader net.Conn) {
	far, poured := NewConn(leader, Peer{}, nil), make(chan struct{})
	go func() {
		defer close(poured)
		c.stop(pour(far, c))
	}()
	// A client that has only finished writing still gets its answers.
	if err := pour(c, far); !errors.Is(err, io.EOF) || closeWrite(leader) != nil {
		_ = leader.Close()
		c.stop(err)
	}
	select {
	case <-poured:
	case <-c.done:
	}
	_ = leader.Close()
	<-poured
	far.in.release()
}

func pour(from, to *Conn) error {
	for {
		if err := from.Fill(); err != nil {
			return err
		}
		if err := to.write(from.Buffered()); err != nil {
			return err
		}
		from.Discard(len(from.Buffered()))
	}
}

// Adopt serves a connection of another Server's with h, and lets Shutdown end it.
// It is false if s is full or shutting down.
func (s *Server) Adopt(c *Conn, h Handler) bool {
	if !s.admit(c.nc) {
		return false
	}
	defer s.forget(c.nc)
	if s.register(c.nc, c) {
		c.server = s
		c.requireLogin(s.opts.LoginTimeout)
		h.Serve(s.ctx, c)
	}
	return true
}
