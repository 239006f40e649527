package workload

import (
	"errors"
	"slices"

	"github.com/cairnmq/cairn/conformance/crash/internal/ledger"
	"github.com/cairnmq/cairn/conformance/internal/client"
)

// branch is a transaction in two phases, as its coordinator's log has it.
type branch struct {
	xid      string
	tx       *ledger.Op
	prepared bool // the broker said so
	commit   bool // the decision, once it has been prepared
}

// coordinator prepares transactions, and resolves them at once or leaves them to
// a later client of any protocol, on the other side of a fault.
var coordinator = Role{name: "coordinator", prepare: func(a *actor) (func() error, error) {
	from, err := a.stockAndSubscribe("in")
	return func() error {
		if b := a.w.takeBranch(func(b *branch) bool { return b.prepared }); b != nil && !a.oneIn(4) {
			return a.resolve(b)
		} else if b != nil {
			a.w.leaveBranch(b)
		}
		xid := client.XID(a.newID())
		tx, err := a.transact(from, xid, toIn, pick(a.random, fanOut, toOut))
		if err != nil {
			return err
		}
		b := &branch{xid: xid, tx: tx, commit: !a.oneIn(4)}
		defer a.w.leaveBranch(b)
		err = a.TryPrepare()
		b.prepared = err == nil
		return err
	}, err
}}

func (w *Workload) leaveBranch(b *branch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unresolved = append(w.unresolved, b)
}

func (w *Workload) takeBranch(wanted func(*branch) bool) *branch {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.unresolved, wanted)
	if i < 0 {
		return nil
	}
	b := w.unresolved[i]
	w.unresolved = slices.Delete(w.unresolved, i, i+1)
	return b
}

// resolve carries the decision out, or leaves it to be tried again.
func (a *actor) resolve(b *branch) error {
	if b.commit {
		b.tx.Commit()
	}
	err := a.TryResolve(b.xid, b.commit)
	if err != nil {
		a.w.leaveBranch(b)
	} else if b.commit {
		b.tx.Confirmed()
	}
	return err
}

// resolveAll also tries to commit those whose prepare had no answer, each of
// which must be there whole, or be unknown.
func (w *Workload) resolveAll() error {
	for {
		b := w.takeBranch(func(*branch) bool { return true })
		if b == nil {
			return nil
		}
		a, err := w.connect("resolver")
		if err != nil {
			w.leaveBranch(b)
			return err
		}
		err = a.resolve(b)
		a.abandon()
		if r, ok := errors.AsType[*client.Refusal](err); ok && r.Code == client.NotFound && b.commit && !b.prepared {
			b.commit = false
			b.tx.Refused()
		} else if err != nil {
			return err
		}
	}
}
