package core

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/repair"
)

var errClosed = errors.New("the broker is stopping")

// Backup writes a consistent copy of all that is durable, while the broker
// serves. Close waits for it, so w must not block for ever.
func (b *Broker) Backup(w io.Writer) error {
	if !b.tasks.enter() {
		return errClosed
	}
	defer b.tasks.leave()
	return b.store.Backup(w)
}

// VerifyBackup reads a backup to its end, and fails unless it is whole.
func VerifyBackup(backup io.Reader) error { return repair.VerifyBackup(backup) }

// Folder is the data folder of a broker that is not running.
type Folder struct {
	Dir string
	FS  vfs.FS // nil is the real disk
}

// Report is what Check or Salvage has found.
type Report = repair.Report

func (f Folder) forRepair() repair.Folder { return repair.Folder{Dir: f.Dir, FS: f.FS} }

// Restore fills an empty or missing folder from a backup.
func (f Folder) Restore(backup io.Reader) error { return repair.Restore(f.forRepair(), backup) }

// Check reads all of the folder, and changes nothing.
func (f Folder) Check() (Report, error) { return repair.Check(f.forRepair(), schema{}) }

// Salvage copies what is whole to an empty or missing folder, on which a broker
// can then start.
func (f Folder) Salvage(dir string) (Report, error) {
	report, err := repair.Salvage(f.forRepair(), dir, schema{})
	if err != nil {
		return report, err
	}
	b, queues, err := openStore(Options{Dir: dir, FS: f.FS})
	if err != nil {
		return report, err
	}
	batch := &persist.Batch{}
	b.unusable = func(key []byte, what string, cause error) {
		report.Problems = append(report.Problems, fmt.Sprintf("%s is left out: %v", what, cause))
		batch.DeleteMeta(key)
	}
	if err = errors.Join(b.recover(queues), b.recoverAllPrepared()); err == nil {
		b.dropBrokenPrepared()
		err = b.store.Commit(batch)
	}
	return report, errors.Join(err, b.Close())
}

// dropBrokenPrepared gives up the prepared transactions that have lost a part.
func (b *Broker) dropBrokenPrepared() {
	for _, v := range b.allVhosts() {
		for _, p := range v.xa.Durable() {
			xid := p.xid
			sends := xaKey(recordSends, v.name, xid)
			whole, _ := b.store.Meta(sends, func([]byte) error { return nil })
			for _, held := range p.settlements {
				found, _ := queue.ReadMessages(held.queue.storage(), []*queue.Entry{held.entry})
				whole = whole && (held.position != nil || !slices.Contains(found, nil)) // a stream's may have been trimmed
			}
			if !whole {
				what := fmt.Sprintf("prepared transaction %q", xid)
				b.unusable(xaKey(recordPrepared, v.name, xid), what, errors.New("some of its messages are lost"))
				b.unusable(sends, "what "+what+" sends", errors.New("the transaction is not whole"))
			}
		}
	}
}

// schema tells the store what core keeps in it.
type schema struct{}

func (schema) CheckHead(head []byte) error {
	var m Message
	return m.ParseHead(head)
}

func (schema) Name(definition []byte) (string, error) {
	vhostName, def, err := parseQueue(definition)
	return fmt.Sprintf("queue %q in vhost %q", def.Name, vhostName), err
}

func (schema) Invent(id uint64) []byte {
	return appendQueue(nil, DefaultVhost, &queueDefinition{QueueSpec{Name: fmt.Sprintf("salvaged-%d", id)}, true})
}
