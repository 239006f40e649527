package bridge

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core"
)

// documentStore is the part of core.Broker that keeps ledgers.
type documentStore interface {
	Documents(core.DocumentKind) (map[string][]byte, error)
	SaveDocuments(core.DocumentKind, map[string][]byte) error
}

// branch is what a ledger stores of a batch that has been prepared at an XATarget.
type branch struct {
	Bridge string `json:"bridge"`
	// Source is the bridge's nameAtTarget, within which the ids are unique.
	Source string `json:"source"`
	// InDoubtAt is the target, until the batch is known to be committed there.
	InDoubtAt string `json:"in_doubt_at,omitempty"`
	// IDs are those of its messages that the source may still deliver again.
	IDs []string `json:"ids"`
}

// ledger is a bridge's branches, by xid. It does for an XATarget what a Cairn target does
// for itself: it remembers each message's id until the source's ack is durable. One
// goroutine at a time uses it, and changes are durable after save.
type ledger struct {
	store          documentStore
	bridge, source string

	branches map[string]*branch
	xidOf    map[string]string // by each id from this source
	changed  map[string]bool   // xids
}

// storedBranches gives those of all bridges.
func storedBranches(store documentStore) (map[string]*branch, error) {
	documents, err := store.Documents(core.DocumentBranch)
	if err != nil {
		return nil, err
	}
	all := map[string]*branch{}
	for xid, document := range documents {
		all[xid] = new(branch)
		if err := json.Unmarshal(document, all[xid]); err != nil {
			return nil, fmt.Errorf("the stored branch %s of a bridge: %w", xid, err)
		}
	}
	return all, nil
}

func (p *plan) openLedger() (*ledger, error) {
	all, err := storedBranches(p.store)
	l := &ledger{
		store: p.store, bridge: p.spec.Name, source: p.nameAtTarget(),
		branches: map[string]*branch{}, xidOf: map[string]string{}, changed: map[string]bool{},
	}
	for xid, b := range all {
		if b.Bridge == l.bridge {
			l.index(xid, b)
		}
	}
	return l, err
}

func (l *ledger) index(xid string, b *branch) {
	if l.branches[xid] = b; b.Source == l.source {
		for _, id := range b.IDs {
			l.xidOf[id] = xid
		}
	}
}

func (l *ledger) has(id string) bool { return l.xidOf[id] != "" }

// add notes a branch that is about to be committed at a target.
func (l *ledger) add(xid, target string, ids []string) {
	l.index(xid, &branch{Bridge: l.bridge, Source: l.source, InDoubtAt: target, IDs: ids})
	l.changed[xid] = true
}

func (l *ledger) noteCommitted(xid string) { l.branches[xid].InDoubtAt, l.changed[xid] = "", true }

// remove drops a branch, if it has that, so that its messages are sent again.
func (l *ledger) remove(xid string) {
	if b := l.branches[xid]; b != nil && b.Source == l.source {
		l.forget(b.IDs)
	}
	delete(l.branches, xid)
	l.changed[xid] = true
}

func (l *ledger) forget(ids []string) {
	for _, id := range ids {
		if xid := l.xidOf[id]; xid != "" {
			delete(l.xidOf, id)
			l.changed[xid] = true
		}
	}
}

// inDoubt gives the xids of the branches that may or may not have been committed.
func (l *ledger) inDoubt() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.branches)), func(xid string) bool { return l.branches[xid].InDoubtAt == "" })
}

// save writes all changes at once, and drops each branch whose ids are all forgotten.
func (l *ledger) save() (err error) {
	if len(l.changed) == 0 {
		return nil
	}
	documents := map[string][]byte{}
	for xid := range l.changed {
		b := l.branches[xid]
		if b != nil && b.Source == l.source {
			b.IDs = slices.DeleteFunc(b.IDs, func(id string) bool { return l.xidOf[id] != xid })
		}
		if b == nil || len(b.IDs) == 0 {
			delete(l.branches, xid)
			documents[xid] = nil
		} else if documents[xid], err = json.Marshal(b); err != nil {
			return err
		}
	}
	if err := l.store.SaveDocuments(core.DocumentBranch, documents); err != nil {
		return err
	}
	clear(l.changed)
	return nil
}

// resourceManager names where a target's branches are prepared. A Cairn keeps them by
// vhost and user.
func (a Address) resourceManager() string {
	return strings.TrimPrefix(a.User+"@"+a.Host, "@") + strings.TrimRight("/"+a.Vhost, "/")
}
