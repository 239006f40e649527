package xa_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/amqp/xa"
)

// fakePostgres has the one rule that these tests are about: a prepared
// transaction belongs to the role that prepared it. Its login is "app", which may
// take the role "tenant".
type fakePostgres struct {
	mu        sync.Mutex
	owners    map[string]string // by xid
	committed chan string       // the owner of each transaction that is committed
}

func (db *fakePostgres) Connect(context.Context) (driver.Conn, error) {
	return &fakeConn{db: db, role: "none"}, nil
}

func (*fakePostgres) Driver() driver.Driver { return nil }

type fakeConn struct {
	driver.Conn // the rest, which is not used
	db          *fakePostgres
	role        string
}

func (c *fakeConn) Begin() (driver.Tx, error) { return c, nil }
func (*fakeConn) Close() error                { return nil }
func (*fakeConn) Commit() error               { return nil }

func (c *fakeConn) Rollback() error {
	c.role = "none"
	return nil
}

type stateError string

func (e stateError) Error() string    { return "SQLSTATE " + string(e) }
func (e stateError) SQLState() string { return string(e) }

func (c *fakeConn) ExecContext(_ context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	c.db.mu.Lock()
	defer c.db.mu.Unlock()
	verb, xid, _ := strings.Cut(strings.TrimSuffix(query, "'"), " '")
	user := strings.Replace(c.role, "none", "app", 1)
	switch {
	case query == "SET LOCAL ROLE tenant":
		c.role = "tenant"
	case len(args) == 2 && args[0].Value == "role":
		c.role = args[1].Value.(string)
	case strings.Contains(query, "set_config('role', owner"):
		if c.db.owners[args[0].Value.(string)] != "tenant" {
			return nil, stateError("42501")
		}
		c.role = "tenant"
	case verb == "PREPARE TRANSACTION":
		c.db.owners[xid] = user
	case verb == "COMMIT PREPARED" || verb == "ROLLBACK PREPARED":
		if owner, found := c.db.owners[xid]; !found {
			return nil, stateError("42704")
		} else if owner != user {
			return nil, stateError("42501")
		}
		if delete(c.db.owners, xid); verb == "COMMIT PREPARED" {
			c.db.committed <- user
		}
	}
	return driver.ResultNoRows, nil
}

func (c *fakeConn) QueryContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Rows, error) {
	c.db.mu.Lock()
	defer c.db.mu.Unlock()
	rows := &fakeRows{columns: 2}
	switch {
	case strings.Contains(query, "max_prepared_transactions"):
		rows.columns, rows.rows = 1, [][]driver.Value{{int64(10)}}
	case strings.Contains(query, "session_user"):
		rows.rows = [][]driver.Value{{"app", c.role}}
	default:
		for xid := range c.db.owners {
			age := time.Duration(0)
			if strings.Contains(xid, ":OLD") {
				age = time.Hour
			}
			rows.rows = append(rows.rows, []driver.Value{xid, age.Microseconds()})
		}
	}
	return rows, nil
}

type fakeRows struct {
	columns int
	rows    [][]driver.Value
}

func (r *fakeRows) Columns() []string { return make([]string, r.columns) }
func (*fakeRows) Close() error        { return nil }

func (r *fakeRows) Next(row []driver.Value) error {
	if len(r.rows) == 0 {
		return io.EOF
	}
	copy(row, r.rows[0])
	r.rows = r.rows[1:]
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newWorker has one message in the queue "orders".
func newWorker(t *testing.T, config amqp.Config, owners map[string]string) (*xa.Worker, *fakePostgres) {
	quiet := slog.New(slog.DiscardHandler)
	broker := cairn.StartTest(t, cairn.Config{Queues: []cairn.Queue{{Name: "orders"}}, Logger: quiet})
	conn, err := amqp.DialConfig("amqp://guest:guest@"+broker.AMQPAddr(), config)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	must(t, err)
	must(t, channel.Publish("", "orders", false, false, amqp.Publishing{}))
	database := &fakePostgres{owners: owners, committed: make(chan string, 1)}
	db := sql.OpenDB(database)
	t.Cleanup(func() { _ = db.Close() })
	return &xa.Worker{Name: "bank", Conn: conn, DB: db, Log: quiet}, database
}

// commitOne runs a worker until a unit is committed, and gives that unit's owner.
func commitOne(t *testing.T, w *xa.Worker, database *fakePostgres, statement string) string {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- w.Run(ctx, "orders", func(ctx context.Context, tx *xa.Tx, _ amqp.Delivery) error {
			_, err := tx.ExecContext(ctx, statement)
			return err
		})
	}()
	select {
	case owner := <-database.committed:
		stop()
		must(t, <-ended)
		return owner
	case err := <-ended:
		t.Fatalf("the worker ended with %v", err)
		return ""
	}
}

func TestAConnectionThatRecoversByItselfIsRefused(t *testing.T) {
	w, _ := newWorker(t, amqp.Config{Recovery: &amqp.Recovery{}}, map[string]string{})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	err := w.Run(ctx, "orders", func(context.Context, *xa.Tx, amqp.Delivery) error {
		stop()
		return context.Canceled
	})
	if err == nil || !strings.Contains(err.Error(), "Recovery") {
		t.Errorf("Run gave %v", err)
	}
}

func TestAHandlerThatChangesItsRoleCommits(t *testing.T) {
	w, database := newWorker(t, amqp.Config{}, map[string]string{})
	if owner := commitOne(t, w, database, "SET LOCAL ROLE tenant"); owner != "app" {
		t.Errorf("the unit was prepared as %s", owner)
	}
}

func TestAUnitThatCannotBeFinishedBlocksNothing(t *testing.T) {
	w, database := newWorker(t, amqp.Config{}, map[string]string{"bank:OLDA": "stranger", "bank:OLDB": "tenant", "bank:OLDC": "app"})
	if err := w.Recover(t.Context()); err == nil || !strings.Contains(err.Error(), "bank:OLDA") {
		t.Errorf("Recover gave %v", err)
	}
	if left := slices.Collect(maps.Keys(database.owners)); !slices.Equal(left, []string{"bank:OLDA"}) {
		t.Errorf("%q are still prepared", left)
	}
	commitOne(t, w, database, "INSERT")
}
