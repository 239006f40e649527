//go:build interop && linux

package interop

import (
	"context"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/amqp/xa"
)

// execute runs SQL as the superuser, with the bank's name in place of BANK.
func (b *bank) execute(statements string) {
	b.t.Helper()
	_, err := b.db.Exec(strings.ReplaceAll(statements, "BANK", b.Name))
	succeed(b.t, err)
}

// addRoles gives a bank the login BANK_app, which may take the role BANK_tenant
// and has no other right. A deferred trigger fails a unit unless it runs as the tenant.
func (b *bank) addRoles() {
	b.execute(`CREATE ROLE BANK_tenant; CREATE ROLE BANK_app LOGIN NOINHERIT IN ROLE BANK_tenant;
		GRANT USAGE ON SCHEMA BANK TO BANK_tenant; GRANT ALL ON ALL TABLES IN SCHEMA BANK TO BANK_tenant;
		CREATE FUNCTION BANK.as_tenant() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN ASSERT current_user = ''BANK_tenant''; RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER as_tenant AFTER INSERT ON BANK.ledger INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION BANK.as_tenant()`)
}

// runOnce handles all orders in one Run, which must not fail.
func (b *bank) runOnce(firstStatement string) {
	b.t.Helper()
	ctx, stop := context.WithCancel(b.t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- b.run(ctx, func(ctx context.Context, tx *xa.Tx, d amqp.Delivery) error {
			if _, err := tx.ExecContext(ctx, strings.ReplaceAll(firstStatement, "BANK", b.Name)); err != nil {
				return err
			}
			return b.transfer(ctx, tx, d)
		}, nil)
	}()
	b.await("the orders to be done", func() bool { return len(ended) > 0 || b.backlog(".orders") == 0 })
	stop()
	succeed(b.t, <-ended)
}

// oneTry has a unit that fails leave its queue, so that the audit misses it.
var oneTry = amqp.Table{"x-max-deliveries": 1}

func (s *bankServers) changeRoles(t *testing.T) {
	for statement, login := range map[string]string{
		"SET LOCAL ROLE BANK_tenant": "BANK_app", "SET ROLE BANK_tenant": "BANK_app", "SELECT set_config('role', 'BANK_tenant', true)": "BANK_app",
		"SET LOCAL SESSION AUTHORIZATION BANK_tenant": "bank", "SET SESSION AUTHORIZATION BANK_tenant": "bank",
	} {
		t.Run(statement, func(t *testing.T) {
			b := s.open(t, 3, oneTry, nil)
			b.addRoles()
			b.Database += " user=" + strings.ReplaceAll(login, "BANK", b.Name)
			b.runOnce(statement)
			b.audit(upTo(3))
		})
	}
}

func (s *bankServers) strandUnits(t *testing.T) {
	b := s.open(t, 3, oneTry, nil)
	b.addRoles()
	b.execute("BEGIN; PREPARE TRANSACTION 'BANK:A'") // the superuser's, which the worker cannot finish
	defer b.execute("ROLLBACK PREPARED 'BANK:A'")
	b.execute("BEGIN; SET LOCAL ROLE BANK_tenant; PREPARE TRANSACTION 'BANK:B'")
	b.Database += " user=" + b.Name + "_app"
	if err := b.recoverNow(); err == nil || !strings.Contains(err.Error(), b.Name+":A") || b.preparedInDatabase() != 1 {
		t.Errorf("recovery gave %v, and left %d prepared", err, b.preparedInDatabase())
	}
	b.runOnce("SET LOCAL ROLE BANK_tenant")
	b.audit(upTo(3))
}
