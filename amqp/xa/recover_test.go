package xa

import (
	"database/sql"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// conformance/interop has the tests with a real database.

func TestRecoveryTakesOnlyItsOwnUnitsAndOnlyThoseItCanDecide(t *testing.T) {
	w := Worker{Name: "bank", Grace: time.Minute}
	const week = 7 * 24 * time.Hour
	due, inDoubt := w.triage(
		[]string{"bank:LIVE", "bank:OLDBOTH", "bank:BROKERONLY", "banking:OTHER", "bank:x'; --"},
		map[string]time.Duration{
			"bank:LIVE": time.Second, "bank:STALE": time.Hour, "bank:OLDBOTH": week, "bank:OLD": trustedAge,
			"bank.eu:OTHER": time.Hour, "somebody's": week, "bank:A' OR '": time.Hour,
		})
	if want := []string{"bank:OLDBOTH", "bank:STALE", "bank:BROKERONLY"}; !slices.Equal(due, want) {
		t.Errorf("due are %q, want %q", due, want)
	}
	if want := []string{"bank:OLD"}; !slices.Equal(inDoubt, want) {
		t.Errorf("in doubt are %q, want %q", inDoubt, want)
	}
	if xid := w.newXid(); !w.owns(xid) {
		t.Errorf("the worker does not know its own xid %q", xid)
	}
}

func TestABadWorkerIsRefusedWithTheReason(t *testing.T) {
	conn, db := &amqp.Connection{}, &sql.DB{}
	for _, c := range []struct {
		worker  Worker
		mention string
	}{
		{Worker{Conn: conn, DB: db}, "name"},
		{Worker{Name: "o'brien", Conn: conn, DB: db}, "name"},
		{Worker{Name: strings.Repeat("n", 101), Conn: conn, DB: db}, "name"},
		{Worker{Name: "bank", Conn: conn}, "DB"},
		{Worker{Name: "bank", Conn: conn, DB: db, Grace: -1}, "grace"},
	} {
		for _, err := range []error{c.worker.Run(t.Context(), "q", nil), c.worker.Recover(t.Context())} {
			if err == nil || !strings.Contains(err.Error(), c.mention) {
				t.Errorf("%+v gave %v, want an error about the %s", c.worker, err, c.mention)
			}
		}
	}
}
