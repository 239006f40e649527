package replica

import (
	"cmp"
	"fmt"

	"github.com/cairnmq/cairn/persist"
)

// One persist.Format covers a cluster's store, its log and the traffic between its
// nodes. Every node says in each greeting which formats it reads. When all read a
// newer one than the cluster's, the leader puts that in the log, and only later
// entries use it. From then on a node that reads less is refused when it calls or
// is called. If one slips past, because it was downgraded at that very moment, it
// stops at that entry.

// Build says which Cairn a node runs.
type Build struct {
	Release string
	Reads   persist.Format // and all before it
}

// orFirst fills in the first release, which says nothing of itself.
func (b Build) orFirst() Build {
	return Build{cmp.Or(b.Release, "0.1.0"), cmp.Or(b.Reads, persist.Format1)}
}

func (n *Node) build() Build { return Build{n.config.Release, n.config.reads} }

// Format gives the format that the cluster writes, as far as this node's copy has
// got. It is 0 while the node has none.
func (n *Node) Format() persist.Format {
	if m := n.current.Load(); m != nil && m.state != nil {
		return m.state.Format()
	}
	return 0
}

// checkBuild fails if another node cannot read what the cluster writes.
func (n *Node) checkBuild(name string, b Build) error {
	if b, format := b.orFirst(), n.Format(); b.Reads < format {
		return fmt.Errorf("the cluster writes format %d, and node %s runs Cairn %s, which reads up to %d: upgrade that node", format, name, b.Release, b.Reads)
	}
	return nil
}

// buildOf gives nothing for a node that is not in touch: it may come back with
// another binary. It needs mu, as does everything below.
func (m *member) buildOf(id uint64) Build {
	if id == m.id {
		return m.node.build()
	}
	if !m.inTouch(id) {
		return Build{}
	}
	return m.callers[id].build
}

// commonFormat gives the newest format that every node reads. A learner counts
// like a voter, and a node that is down or has not joined reads none.
func (m *member) commonFormat() persist.Format {
	common := m.node.config.reads
	for _, p := range m.applied.membership.Peers {
		common = min(common, m.buildOf(p.ID).Reads)
	}
	return common
}

// raiseFormat moves the cluster to its common format, if that is newer.
func (m *member) raiseFormat() {
	l := &m.leading
	// Before an entry of its own term, a leader may not have applied the latest membership.
	if l.leadership == nil || m.applied.Term != m.term {
		return
	}
	if common := m.commonFormat(); common > max(m.state.Format(), l.raisedTo) {
		m.node.log.Info("every node reads a newer format, so the cluster moves to it", "format", common)
		l.raisedTo, l.raised = common, m.appendEntry(persist.RaiseFormat(common))
	}
}
