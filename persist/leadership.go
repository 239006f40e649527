package persist

import (
	"errors"

	"github.com/cairnmq/cairn/persist/engine"
)

// ErrNotLeader is why a store fails when its node stops being the leader.
var ErrNotLeader = errors.New("this node is no longer the cluster's leader")

// Leadership is one node's time as the only writer of a replicated store. A Store
// that is opened with it commits by appending to the log, and reads the Copy. It serves
// one Store, as that store's backend.
type Leadership struct {
	copy    *Copy
	append  func(entry []byte) (applied <-chan struct{})
	failure *engine.Failure // its store's, which the copy outlives
}

// Lead begins a Leadership. The copy must have applied every entry that earlier
// leaders have committed. add puts an entry in the log, and may keep its bytes. It
// gives a channel that is closed once the entry is on a majority and applied here, and
// never if the leadership ends first.
func (c *Copy) Lead(add func(entry []byte) (applied <-chan struct{})) *Leadership {
	return &Leadership{copy: c, append: add, failure: engine.NewFailure(c.db.Folder())}
}

// End fails the store with ErrNotLeader. It must be called before the copy applies
// another leader's entry.
func (l *Leadership) End() { l.failure.Stop(ErrNotLeader) }

func (*Leadership) isReplicated() bool { return true }

func (l *Leadership) format() Format { return l.copy.Format() }

// write replicates a batch whether or not it asks for a sync, since that is how it
// reaches the copy.
func (l *Leadership) write(b *engine.Batch, _ bool) (pendingWrite, error) {
	applied, err := l.replicate(b.Encoded())
	return pendingWrite{applied: applied}, errors.Join(err, b.Close())
}

func (l *Leadership) wait(p pendingWrite) error { return l.await(p.applied) }

func (l *Leadership) await(applied <-chan struct{}) error {
	select {
	case <-applied:
		return nil
	case <-l.failure.Failed():
		return l.failure.Err()
	}
}

// reclaim has every node compact its own copy.
func (l *Leadership) reclaim(g garbage) { l.append(g.append([]byte{entryReclaim})) }

// The node looks after the copy's files, and its log knows which commits are durable,
// so a leader has none of these to do.

func (*Leadership) checkLastCommit(uint64) error { return nil }
func (*Leadership) recovered()                   {}
func (*Leadership) noteDurable(uint64)           {}
func (*Leadership) closeCleanly(uint64) error    { return nil }
func (*Leadership) close() error                 { return nil }
