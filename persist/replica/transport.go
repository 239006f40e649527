package replica

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"sync"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/cairnmq/cairn/persist/codec"
)

const (
	// maxQueued bounds the messages that wait for a peer. Raft sends again what
	// is dropped, and bounds the bytes.
	maxQueued   = 4096
	writeBytes  = 256 << 10
	keptBuffers = 8 << 20
)

// mailbox passes messages to one goroutine, which takes all that have come.
type mailbox struct {
	mu       sync.Mutex
	messages []*pb.Message
	ring     chan struct{}
}

func newMailbox() *mailbox { return &mailbox{ring: make(chan struct{}, 1)} }

// put is false if limit messages are waiting.
func (b *mailbox) put(m *pb.Message, limit int) bool {
	b.mu.Lock()
	fits := len(b.messages) < limit
	if fits {
		b.messages = append(b.messages, m)
	}
	b.mu.Unlock()
	b.wake()
	return fits
}

func (b *mailbox) wake() {
	select {
	case b.ring <- struct{}{}:
	default:
	}
}

// take waits to be woken, and is false once ctx has ended.
func (b *mailbox) take(ctx context.Context) ([]*pb.Message, bool) {
	select {
	case <-b.ring:
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	messages := b.messages
	b.messages = nil
	return messages, ctx.Err() == nil
}

// sender holds the messages for one peer. Entries have a connection of their own, so
// that they hold up no heartbeat or vote.
type sender struct {
	entries, others *mailbox
	cancel          context.CancelFunc
}

// send needs mu.
func (m *member) send(msg *pb.Message) {
	to := msg.GetTo()
	s := m.senders[to]
	if s == nil {
		ctx, cancel := context.WithCancel(m.ctx)
		s = &sender{newMailbox(), newMailbox(), cancel}
		m.senders[to] = s
		m.running.Go(func() { m.sendLoop(ctx, to, s.entries) })
		m.running.Go(func() { m.sendLoop(ctx, to, s.others) })
	}
	box := s.others
	if msg.GetType() == pb.MsgApp {
		box = s.entries
	}
	if !box.put(msg, maxQueued) {
		m.raft.ReportUnreachable(to)
	}
}

// sendLoop writes a mailbox's messages to a peer, and connects when it has to.
func (m *member) sendLoop(ctx context.Context, to uint64, box *mailbox) {
	var c *conn
	var hungUp context.Context
	var buffer []byte
	for messages, ok := box.take(ctx); ok; messages, ok = box.take(ctx) {
		var err error
		if c == nil || hungUp.Err() != nil {
			if c, err = m.dial(ctx, to, forMessages); err == nil {
				hungUp = m.watch(c)
			}
		}
		for i := 0; i < len(messages) && err == nil; i++ {
			if buffer, err = appendMessage(buffer, messages[i]); err == nil && (len(buffer) >= writeBytes || i == len(messages)-1) {
				_, err = timedConn{c}.Write(buffer)
				buffer = buffer[:0]
			}
		}
		if err != nil || cap(buffer) > keptBuffers {
			buffer = nil
		}
		if err != nil {
			if c != nil {
				_ = c.Close()
			}
			c = nil
			m.drive(func() { m.raft.ReportUnreachable(to) })
			pause(ctx, m.tick)
		}
	}
}

// watch gives a context that ends when the peer closes c, on which it never
// writes. Otherwise only a lost message would show that the peer has restarted,
// and between followers the first message is a vote.
func (m *member) watch(c *conn) context.Context {
	ctx, cancel := context.WithCancel(m.ctx)
	m.running.Go(func() {
		_, _ = c.Read(make([]byte, 1))
		cancel()
		_ = c.Close()
	})
	return ctx
}

func appendMessage(b []byte, msg *pb.Message) ([]byte, error) {
	start := len(b)
	b, err := proto.MarshalOptions{}.MarshalAppend(append(b, 0, 0, 0, 0), msg)
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	return b, err
}

func (m *member) dial(ctx context.Context, to uint64, why purpose) (*conn, error) {
	m.mu.Lock()
	name, addr := m.locate(to)
	m.mu.Unlock()
	c, _, err := m.node.network.call(ctx, addr, greeting{Purpose: why, ID: m.id, To: name})
	if err == nil {
		c.closeWith(ctx)
	}
	return c, err
}

// locate gives a member's name and address. A node that is behind may not have its
// leader in its membership yet, and knows it only as a caller. It needs mu.
func (m *member) locate(id uint64) (name, addr string) {
	found := m.callers[id].peer
	if s := m.applied.membership.byID(id); s != nil {
		found = *s
	}
	if addr := m.node.config.Peers[found.Name]; addr != "" {
		return found.Name, addr
	}
	return found.Name, found.Addr
}

// caller is what a node has said of itself when it last connected.
type caller struct {
	peer
	build Build
}

// noteCaller remembers who has connected, and has the connection end with the member.
func (m *member) noteCaller(c *conn, g *greeting) {
	c.closeWith(m.ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, known := range m.callers {
		if known.Name == g.From {
			delete(m.callers, id)
		}
	}
	m.callers[g.ID] = caller{peer{Name: g.From, Addr: g.Addr}, g.orFirst()}
}

// receive hands a peer's messages to Raft.
func (m *member) receive(c *conn, g *greeting) {
	m.noteCaller(c, g)
	defer m.drive(func() { // it may have stopped; if not, it is heard again within a tick
		delete(m.heard, g.ID)
		m.announce()
	})
	r := bufio.NewReaderSize(c, 32<<10)
	var frame bytes.Buffer
	for readFrame(r, &frame, math.MaxInt32) == nil {
		msg := &pb.Message{}
		if proto.Unmarshal(frame.Bytes(), msg) != nil || msg.GetType() == pb.MsgSnap {
			return
		}
		m.drive(func() { m.step(msg) })
		if frame.Cap() > keptBuffers {
			frame = bytes.Buffer{}
		}
	}
}

// step needs mu.
func (m *member) step(msg *pb.Message) {
	if msg.GetTo() != m.id { // it is for the id that this node had before it lost its data
		return
	}
	if last, _ := m.log.LastIndex(); msg.GetType() == pb.MsgHeartbeat && msg.GetCommit() > last {
		m.end(fmt.Errorf("the log ends at entry %d, but this node has said that it holds %d: %w", last, msg.GetCommit(), codec.ErrDamaged))
		return
	}
	if msg.GetType() == pb.MsgApp {
		m.leaderCommit = max(m.leaderCommit, msg.GetCommit())
	}
	m.heard[msg.GetFrom()] = time.Now()
	_ = m.raft.Step(msg) // it refuses answers from nodes that have been removed
}
