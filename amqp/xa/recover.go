package xa

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// trustedAge is a day short of how long the broker remembers an outcome. A unit
// is decided after it is prepared in the database, so for a younger one the
// broker's answer is true.
const trustedAge = 6 * 24 * time.Hour

// ErrInDoubt is the error for a unit that has been prepared in the database for
// so long that the broker may have forgotten its outcome. Recovery leaves it to
// an operator.
var ErrInDoubt = errors.New("xa: the broker may have forgotten the outcome")

// Recover resolves the units of this name that have been prepared for longer
// than Grace, whichever worker began them. Run calls it by itself. A unit that it
// cannot resolve is in the error, and does not hold up the others.
func (w *Worker) Recover(ctx context.Context) error {
	if err := w.validate(); err != nil {
		return err
	}
	unresolved, err := w.recoverUnits(ctx)
	return errors.Join(append(unresolved, err)...)
}

// recoverUnits gives the errors that concern single units apart from the failure
// of a server.
func (w *Worker) recoverUnits(ctx context.Context) (unresolved []error, err error) {
	// A unit enters the database first and leaves it last. So with the lists in
	// this order, no live one is in the broker's alone.
	inBroker, err := preparedInBroker(ctx, w.Conn)
	if err != nil {
		return nil, fmt.Errorf("xa: listing the broker's prepared transactions: %w", err)
	}
	ages, err := preparedInDatabase(ctx, w.DB)
	if err != nil {
		return nil, fmt.Errorf("xa: listing the database's prepared transactions: %w", err)
	}
	due, inDoubt := w.triage(inBroker, ages)

	c := control{conn: w.Conn}
	defer c.close()
	for _, xid := range due {
		committed, err := w.resolve(ctx, &c, xid)
		_, listed := ages[xid]
		switch {
		case isRefusal(err):
			unresolved = append(unresolved, err)
		case err != nil:
			return unresolved, err
		case listed || !committed:
			w.log().Info("xa: recovered a transaction", "xid", xid, "committed", committed)
		}
	}
	if len(inDoubt) > 0 {
		unresolved = append(unresolved, fmt.Errorf("%w of %q: end each with COMMIT PREPARED or ROLLBACK PREPARED", ErrInDoubt, inDoubt))
	}
	return unresolved, nil
}

// isRefusal says whether a server has answered with an error. If that means that
// it is going down, the next round finds out.
func isRefusal(err error) bool {
	closed, fromBroker := errors.AsType[*amqp.Error](err)
	return fromBroker && closed.Server && closed.Recover || sqlState(err) != ""
}

// triage picks this name's units that recovery is to resolve, and those that it
// cannot.
func (w *Worker) triage(inBroker []string, ages map[string]time.Duration) (due, inDoubt []string) {
	for _, xid := range slices.Sorted(maps.Keys(ages)) {
		switch age := ages[xid]; {
		case !w.owns(xid) || age < w.grace():
		case age >= trustedAge && !slices.Contains(inBroker, xid):
			inDoubt = append(inDoubt, xid)
		default:
			due = append(due, xid)
		}
	}
	// These have just finished, or the database has lost them.
	for _, xid := range inBroker {
		if _, listed := ages[xid]; !listed && w.owns(xid) {
			due = append(due, xid)
		}
	}
	return due, inDoubt
}

// resolve rolls a unit back unless the broker has committed it, and makes the
// database follow.
func (w *Worker) resolve(ctx context.Context, c *control, xid string) (committed bool, err error) {
	if committed, err = c.outcome(ctx, xid); err != nil {
		return false, fmt.Errorf("xa: resolving %s in the broker: %w", xid, err)
	}
	return committed, finishInDatabase(ctx, w.DB, xid, committed)
}

func (w *Worker) keepRecovering(ctx context.Context) error {
	for {
		unresolved, err := w.recoverUnits(ctx)
		for _, cause := range unresolved {
			w.log().Error("xa: an operator must resolve a transaction", "error", cause)
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(w.grace()):
		}
	}
}
