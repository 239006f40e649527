package replica

import (
	"bytes"
	"errors"
	"io"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/cairnmq/cairn/persist"
)

// A snapshot has a connection of its own: Raft's message, with the position as
// its data, then a backup of the copy at that position, and one byte back once
// that is durable. The receiver writes it to a new generation and only then asks
// Raft whether it wants it.

// catchUpTime is how long the log is held for a node that has its snapshot and
// has not yet used it.
const catchUpTime = time.Minute

// transfers is the snapshots under way. mu guards it.
type transfers struct {
	sent      map[uint64]sentSnapshot
	receiving bool
	staged    string // the generation that Raft is being asked about
	stagedAt  place
}

type sentSnapshot struct {
	index    uint64
	finished time.Time // zero while it is being sent
}

// needs gives the index after which the log must be kept for a node. That is usual,
// unless the node is getting a snapshot or has just had one: it must then be able to
// go on from there.
func (t *transfers) needs(id, match, usual uint64) uint64 {
	s, ok := t.sent[id]
	if !ok || !s.finished.IsZero() && time.Since(s.finished) > catchUpTime {
		delete(t.sent, id)
		return usual
	}
	return max(s.index, match)
}

// startSnapshot needs mu.
func (m *member) startSnapshot(msg *pb.Message) {
	to := msg.GetTo()
	if s, ok := m.transfers.sent[to]; ok && s.finished.IsZero() {
		return // its end is reported to Raft
	}
	if m.transfers.sent == nil {
		m.transfers.sent = map[uint64]sentSnapshot{}
	}
	m.transfers.sent[to] = sentSnapshot{index: m.applied.Index}
	name, _ := m.locate(to)
	m.running.Go(func() {
		err := m.sendSnapshot(msg)
		if err != nil {
			m.node.network.warn("cannot send a snapshot", err, "node", name)
			pause(m.ctx, m.tick*electionTicks)
		} else {
			m.node.log.Info("sent a snapshot", "node", name)
		}
		m.drive(func() {
			if err != nil {
				delete(m.transfers.sent, to)
				m.raft.ReportSnapshot(to, raft.SnapshotFailure)
				return
			}
			m.transfers.sent[to] = sentSnapshot{m.transfers.sent[to].index, time.Now()}
			m.raft.ReportSnapshot(to, raft.SnapshotFinish)
		})
	})
}

func (m *member) sendSnapshot(asked *pb.Message) (err error) {
	c, err := m.dial(m.ctx, asked.GetTo(), forSnapshot)
	if err != nil {
		return err
	}
	defer c.Close()
	snapshot, err := m.state.Snapshot()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, snapshot.Close()) }()
	// The copy may have gone past the snapshot that Raft asked for. It is behind that
	// while it waits for the last parts of a commit.
	at, err := parsePosition(snapshot.Position)
	if err != nil {
		return err
	}
	m.drive(func() { m.transfers.sent[asked.GetTo()] = sentSnapshot{index: at.Index} })
	msg := &pb.Message{Type: asked.Type, From: asked.From, To: asked.To, Term: asked.Term, Snapshot: at.snapshot()}
	msg.Snapshot.Data = snapshot.Position
	frame, err := appendMessage(nil, msg)
	if err == nil {
		_, err = timedConn{c}.Write(frame)
	}
	if err == nil {
		err = snapshot.Export(timedConn{c})
	}
	if err == nil {
		_ = c.SetReadDeadline(time.Now().Add(catchUpTime))
		_, err = io.ReadFull(c, make([]byte, 1))
	}
	return err
}

// installation is why a member ends when Raft has accepted a snapshot.
type installation struct {
	generation string
	at         place
	term, vote uint64
}

func (*installation) Error() string { return "a snapshot replaces this node's data" }

func (m *member) receiveSnapshot(c *conn, g *greeting) {
	m.noteCaller(c, g)
	var frame bytes.Buffer
	msg := &pb.Message{}
	if readFrame(timedConn{c}, &frame, maxGreeting) != nil || proto.Unmarshal(frame.Bytes(), msg) != nil || msg.GetTo() != m.id {
		return
	}
	position := msg.GetSnapshot().GetData()
	at, err := parsePosition(position)
	alone := false
	m.drive(func() {
		if alone = err == nil && !m.transfers.receiving; alone {
			m.transfers.receiving = true
			m.running.Add(1)
		}
	})
	if !alone {
		return
	}
	defer m.running.Done()
	m.node.log.Info("receiving a snapshot", "node", g.From)
	folder, generation := m.node.folder, newGeneration()
	if err = persist.Import(folder.state(generation), timedConn{c}, position); err == nil {
		_, _ = timedConn{c}.Write([]byte{0}) // without it the leader sends another, or finds that it need not
	} else {
		m.node.network.warn("cannot receive a snapshot", err, "node", g.From)
	}
	m.drive(func() {
		m.transfers.receiving = false
		if err == nil {
			m.transfers.staged, m.transfers.stagedAt = generation, at.place
			m.step(msg)
		}
	})
	if install, ok := errors.AsType[*installation](m.cause()); !ok || install.generation != generation {
		_ = folder.disk.RemoveAll(folder.path(generation)) // or at the next start
	}
}

// install makes a snapshot the node's data. An empty learner keeps whatever the
// node had before, which it could not use.
func (n *Node) install(m *member, s *installation, wasEmpty bool) (*identity, error) {
	self := &identity{Name: n.config.Name, Cluster: n.cluster.Load(), ID: m.id, Generation: s.generation}
	err := n.folder.adopt(self, s.at, s.term, s.vote)
	if err == nil && wasEmpty {
		err = n.folder.keepOthers(s.generation)
	}
	if err != nil {
		return nil, err
	}
	n.log.Info("installed a snapshot", "entry", s.at.Index)
	return self, n.folder.tidy(self)
}
