package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/cairnmq/cairn/persist"
)

const (
	electionTicks = 10
	applyBytes    = 4 << 20
	// A leader keeps this much log for a follower that is behind. One that is
	// further behind gets a snapshot.
	keptBytes   = 1 << 30
	keptEntries = 500_000
)

// member is a node under one Raft id, with one log and one copy of the store. Whoever
// has something for Raft calls drive. Nothing under mu waits for a socket or a sync:
// one goroutine writes the log, one applies it, and two send to each peer.
type member struct {
	node  *Node
	id    uint64
	tick  time.Duration
	log   *diskLog
	state *persist.Copy // nil for an empty learner, which waits for a snapshot

	ctx              context.Context
	end              context.CancelCauseFunc
	running          sync.WaitGroup
	appends, applies *mailbox

	mu      sync.Mutex
	raft    *raft.RawNode
	applied position
	leader  uint64
	term    uint64
	// leaderCommit is the most that a leader has said to be committed. Raft's own figure
	// stops at the end of this node's log.
	leaderCommit uint64
	// sameLeader ends when the leader or the term changes.
	sameLeader    context.Context
	endSameLeader context.CancelFunc
	changed       chan struct{} // closed when they, or the membership, do
	senders       map[uint64]*sender
	callers       map[uint64]caller
	heard         map[uint64]time.Time
	leading       leaderState
	transfers     transfers
}

// openMember makes an empty learner, under a new id, if self is nil.
func (n *Node) openMember(self *identity) (m *member, err error) {
	m = &member{
		node: n, id: randomID(), tick: n.config.ElectionTimeout / electionTicks, appends: newMailbox(), applies: newMailbox(),
		changed: make(chan struct{}), senders: map[uint64]*sender{}, callers: map[uint64]caller{}, heard: map[uint64]time.Time{},
	}
	if self == nil {
		// It promises nothing before it has a snapshot, and so stores nothing.
		m.log, err = createLog(vfs.NewMem(), "log", randomID(), place{}, 0, 0)
	} else if m.log, err = openLog(n.folder.disk, n.folder.path(self.Generation, "log"), self.Salt); err == nil {
		m.id, m.log.segmentLimit = self.ID, n.config.segmentBytes
		if m.state, m.applied, err = openState(n.folder.state(self.Generation), m.log); err != nil {
			return nil, errors.Join(err, m.log.close())
		}
		m.state.Trust()
	}
	if err != nil {
		return nil, err
	}
	m.ctx, m.end = context.WithCancelCause(n.ctx)
	m.sameLeader, m.endSameLeader = context.WithCancel(m.ctx)
	m.raft, err = raft.NewRawNode(&raft.Config{
		ID: m.id, ElectionTick: electionTicks, HeartbeatTick: 1, Storage: storage{m.log, m}, Applied: m.applied.Index,
		MaxSizePerMsg: 1 << 20, MaxCommittedSizePerReady: 4 * applyBytes, MaxInflightMsgs: 1024, MaxInflightBytes: 32 << 20,
		AsyncStorageWrites: true, CheckQuorum: true, PreVote: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		Logger: &raft.DefaultLogger{Logger: slog.NewLogLogger(n.log.Handler(), slog.LevelDebug)},
	})
	return m, err
}

// storage is what Raft reads. It does so under mu.
type storage struct {
	*diskLog
	member *member
}

func (s storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	at := &s.member.applied
	return &pb.HardState{Term: new(s.term), Vote: new(s.vote), Commit: new(max(s.commit, at.Index))}, at.membership.confState(), nil
}

func (s storage) Snapshot() (*pb.Snapshot, error) { return s.member.applied.snapshot(), nil }

// Entries ends the member with the true cause, before Raft panics for it.
func (s storage) Entries(lo, hi, maxSize uint64) ([]*pb.Entry, error) {
	entries, err := s.diskLog.Entries(lo, hi, maxSize)
	if err != nil && !errors.Is(err, raft.ErrCompacted) {
		s.member.end(err)
	}
	return entries, err
}

// run returns why the member has ended, with its files closed.
func (m *member) run() error {
	m.running.Go(m.writeLog)
	m.running.Go(m.keepTime)
	m.running.Go(m.checkMembership)
	var failed <-chan struct{}
	applying := make(chan struct{})
	if m.state == nil {
		close(applying)
	} else {
		failed = m.state.Failed()
		m.running.Go(m.runBrokers)
		m.running.Go(func() { // not with the ticks, which a slow disk must not hold up
			for pause(m.ctx, electionTicks*m.tick) {
				m.trimLog()
			}
		})
		go func() {
			defer close(applying)
			m.applyLog()
		}()
	}
	select {
	case <-m.ctx.Done():
	case <-failed:
		m.end(m.state.Err())
	}
	m.mu.Lock() // from here on nothing is started
	m.leading.stepDown()
	m.mu.Unlock()
	m.running.Wait()
	select {
	case <-applying:
	case <-failed: // a failed Pebble may keep its writer for ever
	}
	err := m.log.close()
	if m.state != nil {
		err = errors.Join(err, m.state.Close())
	}
	if cause := m.cause(); err == nil || !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

// drive runs tell under mu, and then passes on what Raft wants done. It does
// nothing once the member has ended.
func (m *member) drive(tell func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer func() {
		if p := recover(); p != nil {
			m.end(fmt.Errorf("raft: %v", p))
		}
	}()
	if m.ctx.Err() != nil {
		return
	}
	for tell(); m.ctx.Err() == nil && m.raft.HasReady(); {
		ready := m.raft.Ready()
		if ready.SoftState != nil || !raft.IsEmptyHardState(ready.HardState) && ready.GetTerm() != m.term {
			m.noteLeader()
		}
		for _, msg := range ready.Messages {
			m.route(msg)
		}
	}
}

func (m *member) route(msg *pb.Message) {
	switch {
	case m.ctx.Err() != nil:
	case msg.GetTo() == m.id:
		_ = m.raft.Step(msg) // it refuses only what other nodes send
	case msg.GetTo() == raft.LocalApplyThread:
		m.applies.put(msg, math.MaxInt)
	case msg.GetTo() == raft.LocalAppendThread && msg.GetSnapshot() != nil:
		status := m.raft.BasicStatus()
		m.end(&installation{m.transfers.staged, m.transfers.stagedAt, status.GetTerm(), status.GetVote()})
	case msg.GetTo() == raft.LocalAppendThread:
		m.appends.put(msg, math.MaxInt)
	case msg.GetType() == pb.MsgSnap:
		m.startSnapshot(msg)
	default:
		m.send(msg)
	}
}

func (m *member) noteLeader() {
	status := m.raft.BasicStatus()
	if status.Lead == m.leader && status.GetTerm() == m.term {
		return
	}
	if status.Lead != m.leader {
		name, _ := m.locate(status.Lead)
		if status.Lead == raft.None {
			m.node.log.Warn("the cluster has no leader")
		} else {
			m.node.log.Info("the cluster has a leader", "leader", name, "term", status.GetTerm())
		}
	}
	m.leader, m.term = status.Lead, status.GetTerm()
	m.leading.stepDown()
	m.leading.waiting, m.leading.lastCommit, m.leading.recentCommits = nil, 0, nil
	m.endSameLeader()
	m.sameLeader, m.endSameLeader = context.WithCancel(m.ctx)
	m.announce()
}

// announce wakes those who await a change.
func (m *member) announce() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// await tries done under mu, at each change and each tick, until it is true. It
// is false if ctx or the member ends first.
func (m *member) await(ctx context.Context, done func() bool) bool {
	ticker := time.NewTicker(m.tick)
	defer ticker.Stop()
	for {
		var changed <-chan struct{}
		finished := false
		if m.drive(func() { changed, finished = m.changed, done() }); finished {
			return true
		}
		select {
		case <-changed:
		case <-ticker.C:
		case <-ctx.Done():
			return false
		case <-m.ctx.Done():
			return false
		}
	}
}

// otherLeader gives "" unless another node leads.
func (m *member) otherLeader() (addr string, sameLeader context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.leader != m.id && m.leader != raft.None {
		_, addr = m.locate(m.leader)
	}
	return addr, m.sameLeader
}

func (m *member) keepTime() {
	m.drive(func() {
		if voters := m.applied.membership.confState().GetVoters(); len(voters) == 1 && voters[0] == m.id {
			_ = m.raft.Campaign() // there is nobody to wait for
		}
	})
	for pause(m.ctx, m.tick) {
		m.drive(func() {
			m.raft.Tick()
			m.promote()
			m.noteCommit()
			m.raiseFormat()
		})
	}
}

// respond delivers the messages that Raft has held back until its entries were stored
// or applied.
func (m *member) respond(done []*pb.Message) {
	for _, msg := range done {
		for _, response := range msg.GetResponses() {
			m.route(response)
		}
	}
}

// writeLog makes all that has come durable with one sync.
func (m *member) writeLog() {
	term, vote, commit := m.log.term, m.log.vote, m.log.commit
	for messages, ok := m.appends.take(m.ctx); ok; messages, ok = m.appends.take(m.ctx) {
		var entries []appended
		for _, msg := range messages {
			if msg.Term != nil {
				term, vote, commit = msg.GetTerm(), msg.GetVote(), msg.GetCommit()
			}
			for _, e := range msg.GetEntries() {
				entries = append(entries, appended{e, commit})
			}
		}
		if err := m.log.save(entries, term, vote); err != nil {
			m.end(fmt.Errorf("cannot write the log: %w", err))
			return
		}
		m.drive(func() { m.respond(messages) })
	}
}

func (m *member) applyLog() {
	at := m.applied
	for messages, ok := m.applies.take(m.ctx); ok; messages, ok = m.applies.take(m.ctx) {
		for _, msg := range messages {
			if err := at.apply(m.state, msg.GetEntries()); err != nil {
				m.end(err)
				return
			}
			m.drive(func() {
				m.applied = at
				for _, e := range msg.GetEntries() {
					m.noteApplied(e)
				}
				m.respond([]*pb.Message{msg})
			})
		}
	}
}

func (m *member) noteApplied(e *pb.Entry) {
	if change, _ := confChange(e); change != nil {
		m.raft.ApplyConfChange(change)
		m.noteMembership()
	} else if len(e.GetData()) > 0 && e.GetTerm() == m.term && m.leader == m.id {
		m.leading.applied()
	}
}

// trimLog drops the entries that the copy has made durable. It keeps those that a
// follower still needs, unless that one is so far behind that it is to get a snapshot.
func (m *member) trimLog() {
	b, err := m.state.DurablePosition()
	var durable position
	if err == nil {
		durable, err = parsePosition(b)
	}
	if err != nil {
		m.end(err)
		return
	}
	kept := m.node.config.keptBytes
	// Any node may lead next, so each keeps a little for the others.
	index := min(durable.Index, m.log.excess(min(kept, segmentBytes), keptEntries))
	farBehind := m.log.excess(kept, keptEntries)
	var trimmed []*segment
	m.drive(func() {
		if m.leader == m.id {
			for id, match := range m.matches() {
				index = min(index, m.transfers.needs(id, match, max(match, farBehind)))
			}
		}
		trimmed = m.log.trim(index)
	})
	if err := m.log.remove(trimmed); err != nil {
		m.end(fmt.Errorf("cannot trim the log: %w", err))
	}
}

func (m *member) cause() error { return context.Cause(m.ctx) }
