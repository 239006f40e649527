package xa

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"
)

// PostgreSQL's error codes for COMMIT PREPARED and ROLLBACK PREPARED.
const (
	stateUndefinedObject = "42704" // somebody else has finished the transaction
	stateBusy            = "55000" // somebody else is finishing it
	stateNoPrivilege     = "42501" // it belongs to another role
)

type sqlError interface {
	error
	SQLState() string
}

// sqlState is "" for an error that did not come from the server.
func sqlState(err error) string {
	if refusal, ok := errors.AsType[sqlError](err); ok {
		return refusal.SQLState()
	}
	return ""
}

// identity is whom a connection acts as. SET SESSION AUTHORIZATION changes the
// user, and SET ROLE the role, which is "none" without it.
type identity struct{ user, role string }

const identityQuery = "SELECT session_user, pg_catalog.current_setting('role')"

func (id *identity) scan(row *sql.Row) error { return row.Scan(&id.user, &id.role) }

// restore undoes a handler's change of identity, with or without LOCAL. A
// prepared transaction belongs to the role that prepared it, and the pool's
// connections could not finish it if that were the handler's.
func (id identity) restore(ctx context.Context, tx *sql.Tx) error {
	var now identity
	if err := now.scan(tx.QueryRowContext(ctx, identityQuery)); err != nil || now == id {
		return err
	}
	// Deferred triggers would otherwise run at the prepare, with the pool's rights.
	if _, err := tx.ExecContext(ctx, "SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
		return err
	}
	const set = "SELECT pg_catalog.set_config($1, $2, false)"
	if _, err := tx.ExecContext(ctx, set, "session_authorization", id.user); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, set, "role", id.role)
	return err
}

// checkDatabase also gives the identity of the pool's connections.
func checkDatabase(ctx context.Context, db *sql.DB) (pool identity, err error) {
	var limit int
	if err = db.QueryRowContext(ctx, "SELECT current_setting('max_prepared_transactions')::int").Scan(&limit); err == nil {
		err = pool.scan(db.QueryRowContext(ctx, identityQuery))
	}
	if err != nil {
		return pool, fmt.Errorf("xa: asking the database: %w", err)
	}
	if limit == 0 {
		return pool, errors.New("xa: PostgreSQL has max_prepared_transactions = 0: raise it to the number of workers or more, and restart it")
	}
	return pool, nil
}

// prepareInDatabase is the database's first phase. It ends tx either way.
func prepareInDatabase(ctx context.Context, tx *sql.Tx, pool identity, xid string) error {
	defer func() { _ = tx.Rollback() }()
	// Where a statement has failed or has ended the transaction, PREPARE
	// TRANSACTION prepares nothing and reports no error. A savepoint does.
	if _, err := tx.ExecContext(ctx, "SAVEPOINT cairn_xa"); err != nil {
		return err
	}
	if err := pool.restore(ctx, tx); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "PREPARE TRANSACTION '"+xid+"'"); err != nil {
		return err
	}
	// The driver expects a transaction to roll back. If this fails, it drops the
	// connection, and the prepared one stands.
	_, _ = tx.ExecContext(ctx, "BEGIN")
	return nil
}

// finishInDatabase applies the broker's decision. Whoever else does that applies
// the same one.
func finishInDatabase(ctx context.Context, db *sql.DB, xid string, commit bool) error {
	statement := "ROLLBACK PREPARED '" + xid + "'"
	if commit {
		statement = "COMMIT PREPARED '" + xid + "'"
	}
	_, err := db.ExecContext(ctx, statement)
	if sqlState(err) == stateNoPrivilege {
		err = finishAsOwner(ctx, db, xid, statement)
	}
	if err == nil || sqlState(err) == stateUndefinedObject || sqlState(err) == stateBusy {
		return nil
	}
	return fmt.Errorf("xa: %s: %w", statement, err)
}

// finishAsOwner is for a transaction that was prepared under another role, such
// as by a worker with another login. It works if this login may take that role.
func finishAsOwner(ctx context.Context, db *sql.DB, xid, statement string) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	// ErrBadConn has the pool close the connection, so that nobody inherits the role.
	defer func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }()
	if _, err := conn.ExecContext(ctx, "RESET SESSION AUTHORIZATION"); err != nil {
		return err
	}
	const takeRole = "SELECT pg_catalog.set_config('role', owner, false) FROM pg_catalog.pg_prepared_xacts WHERE gid = $1"
	if _, err := conn.ExecContext(ctx, takeRole, xid); err != nil {
		return err
	}
	_, err = conn.ExecContext(ctx, statement)
	return err
}

// preparedInDatabase gives the age of each prepared transaction, by the
// database's own clock.
func preparedInDatabase(ctx context.Context, db *sql.DB) (map[string]time.Duration, error) {
	rows, err := db.QueryContext(ctx, `SELECT gid, (extract(epoch FROM clock_timestamp() - prepared) * 1000000)::bigint
		FROM pg_prepared_xacts WHERE database = current_database()`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	ages := map[string]time.Duration{}
	for rows.Next() {
		var xid string
		var microseconds int64
		if err := rows.Scan(&xid, &microseconds); err != nil {
			return nil, err
		}
		ages[xid] = time.Duration(microseconds) * time.Microsecond
	}
	return ages, rows.Err()
}
