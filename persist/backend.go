package persist

import (
	"errors"
	"fmt"

	"github.com/cairnmq/cairn/persist/engine"
)

// backend makes a Store's commits durable. A single broker's is a localBackend, and
// that of a cluster's leader is its Leadership.
type backend interface {
	// isReplicated says that a commit crosses the network, and is not readable until
	// it is durable.
	isReplicated() bool
	// format gives the version that may be written.
	format() Format
	// checkLastCommit fails if a later commit than this, the last stored, was durable.
	checkLastCommit(commit uint64) error
	// recovered says that the store has been found whole.
	recovered()

	// write takes over a batch, and starts it on its way. Without sync it may give
	// nothing to wait for, and the batch is then durable with the next that is.
	write(b *engine.Batch, sync bool) (pendingWrite, error)
	// wait returns once a write is durable, or the store has failed.
	wait(pendingWrite) error

	// noteDurable is told now and then how far the commits are durable.
	noteDurable(commit uint64)
	// reclaim has the space of deleted data given back, in the background.
	reclaim(garbage)

	// closeCleanly ends the use after the store's last commit, and close after an error.
	closeCleanly(lastCommit uint64) error
	close() error
}

// pendingWrite is what a backend waits for. The zero value needs no waiting.
type pendingWrite struct {
	syncing *engine.Batch   // a localBackend's
	applied <-chan struct{} // a Leadership's
}

func (p pendingWrite) mustWait() bool { return p != pendingWrite{} }

// A cluster's node keeps everything in ClusterFolder, and has a NodeFile there
// once it holds the cluster's data.
const (
	ClusterFolder = "cluster"
	NodeFile      = "NODE"
)

// localBackend owns a database, and syncs commits to that database's own log.
type localBackend struct {
	db        *engine.DB
	reclaimer *reclaimer
	witnessed uint64 // the janitor's
}

func openLocal(f engine.Folder) (*localBackend, error) {
	if _, err := f.FS.Stat(f.FS.PathJoin(f.Dir, ClusterFolder, NodeFile)); err == nil {
		return nil, fmt.Errorf("data folder %s belongs to a cluster's node: start it with --node and --peers, "+
			"or make a single broker's data of it with `cairn cluster recover`", f.Dir)
	}
	db, err := engine.Open(f)
	if err != nil {
		return nil, err
	}
	return &localBackend{db: db, reclaimer: newReclaimer(db)}, nil
}

func (*localBackend) isReplicated() bool { return false }

func (*localBackend) format() Format { return NewestFormat }

func (l *localBackend) checkLastCommit(commit uint64) error { return l.db.CheckWitness(commit) }

func (l *localBackend) recovered() {
	l.db.Trust()
	l.db.KeepBallast()
}

func (l *localBackend) write(b *engine.Batch, sync bool) (pendingWrite, error) {
	if sync {
		return pendingWrite{syncing: b}, l.db.StartSync(b)
	}
	return pendingWrite{}, b.Commit()
}

func (l *localBackend) wait(p pendingWrite) error { return l.db.WaitForSync(p.syncing) }

func (l *localBackend) noteDurable(commit uint64) {
	if commit == l.witnessed {
		return
	}
	if err := l.db.WriteWitness(commit); err != nil {
		l.db.Folder().Log.Warn("cannot write the store's witness file", "error", err)
	}
	l.witnessed = commit
}

func (l *localBackend) reclaim(g garbage) { l.reclaimer.add(g) }

// closeCleanly flushes, so that damage to the log cannot cost a stopped store anything.
func (l *localBackend) closeCleanly(lastCommit uint64) error {
	l.reclaimer.stop()
	return errors.Join(l.db.Flush(), l.db.WriteWitness(lastCommit), l.db.Close())
}

func (l *localBackend) close() error {
	l.reclaimer.stop()
	return l.db.Close()
}
