//go:build interop && linux

package interop

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/amqp/xa"
	"github.com/cairnmq/cairn/conformance/peers"
)

// commitSteps are a unit's writes to the two servers, in order. A worker that
// pauses before one has had the answers to the earlier ones.
var commitSteps = []struct{ name, bytes string }{
	{"the last statement", "INSERT INTO ledger"},
	{"the xid", "xa.prepare"},
	{"the database's prepare", "PREPARE TRANSACTION"},
	{"the broker's prepare", txCommitFrame},
	{"the broker's commit", "xa.commit"},
	{"the database's commit", "COMMIT PREPARED"},
}

const txCommitFrame = "\x00\x00\x00\x04\x00\x5a\x00\x14\xce"

// pauseAt starts a worker that does no recovery of its own work.
func (b *bank) pauseAt(step string, sent bool) *tellerProcess {
	w := b.teller
	w.Grace, w.PauseAt, w.Sent = time.Hour, []byte(step), sent
	return w.spawn(b.t)
}

func TestXA(t *testing.T) {
	if *useRabbitMQ {
		t.Skip("RabbitMQ has no distributed transactions")
	}
	t.Parallel()
	own, err := peers.StartCairn(t.Context(), filepath.Join(root, "bin", "cairn"), peers.Options{Dir: t.TempDir()})
	succeed(t, err)
	t.Cleanup(func() { succeed(t, own.Stop()) })
	s := &bankServers{broker: own, database: startPostgres(t)}
	s.db = s.database.open()
	defer s.db.Close()

	s.disturbEachStep(t)
	s.killEachStepOfRecovery(t)
	t.Run("workers and recoverers at once", s.runRivals)
	t.Run("a unit that fails leaves nothing", s.failUnits)
	t.Run("a full queue undoes the database's part", s.fillReceipts)
	t.Run("a unit that the database has lost is rolled back", s.loseInDatabase)
	t.Run("a handler may change its role", s.changeRoles)
	t.Run("a unit of another role blocks nothing", s.strandUnits)
	t.Run("a database that cannot prepare is refused", s.forbidPrepare)
}

func (s *bankServers) disturbEachStep(t *testing.T) {
	for _, disturbance := range []struct {
		name string
		do   func(*bank, *tellerProcess)
	}{
		{"kill the worker", func(_ *bank, worker *tellerProcess) { worker.kill() }},
		{"kill the broker", func(b *bank, _ *tellerProcess) {
			succeed(b.t, s.broker.Kill())
			succeed(b.t, s.broker.Restart(context.Background()))
		}},
		{"kill the database", func(*bank, *tellerProcess) {
			s.database.kill()
			s.database.start(50)
		}},
		{"recover twice at once", func(b *bank, _ *tellerProcess) {
			other := make(chan error)
			go func() { other <- b.recoverNow() }()
			succeed(b.t, errors.Join(b.recoverNow(), <-other))
		}},
	} {
		for _, step := range commitSteps {
			for _, when := range []string{"before", "during"} {
				t.Run(disturbance.name+" "+when+" "+step.name, func(t *testing.T) {
					b := s.open(t, 3, nil, nil)
					worker := b.pauseAt(step.bytes, when == "during")
					disturbance.do(b, worker)
					worker.resume()
					b.finish(1, b.transfer)
					worker.stop()
					b.audit(upTo(3))
				})
			}
		}
	}
}

func (s *bankServers) killEachStepOfRecovery(t *testing.T) {
	for _, c := range []struct{ firstDiesAt, secondDiesAt string }{
		{"xa.commit", "xa.rollback"}, {"xa.commit", "ROLLBACK PREPARED"},
		{"COMMIT PREPARED", "xa.rollback"}, {"COMMIT PREPARED", "xa.commit"}, {"COMMIT PREPARED", "COMMIT PREPARED"},
	} {
		t.Run(fmt.Sprintf("kill the worker before %s and its recoverer before %s", c.firstDiesAt, c.secondDiesAt), func(t *testing.T) {
			b := s.open(t, 3, nil, nil)
			b.pauseAt(c.firstDiesAt, false).kill()
			second := b.teller
			second.Grace, second.PauseAt = pollInterval, []byte(c.secondDiesAt)
			second.spawn(t).kill()
			b.finish(1, b.transfer)
			b.audit(upTo(3))
		})
	}
}

func (s *bankServers) runRivals(t *testing.T) {
	const orders = 60
	b := s.open(t, orders, nil, nil)
	var recoverers sync.WaitGroup
	for range 2 {
		recoverers.Go(func() {
			impatient := b.teller
			impatient.Grace = time.Nanosecond
			err := impatient.with(nil, func(worker *xa.Worker) (err error) {
				for round := 0; round < orders && err == nil; round++ {
					err = worker.Recover(t.Context())
				}
				return err
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	defer recoverers.Wait()
	b.finish(4, b.transfer)
	b.audit(upTo(orders))
}

func (s *bankServers) failUnits(t *testing.T) {
	failedQueue := fmt.Sprint("bank", s.banks+1, ".failed")
	b := s.open(t, 7, amqp.Table{"x-max-deliveries": 2, "x-stop-on": "Overdrawn", "x-error-queue": failedQueue}, nil)
	_, err := s.db.Exec("CREATE TABLE " + b.Name + ".once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	succeed(t, err)
	b.Grace = time.Hour
	tries := map[string]int{}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- b.run(ctx, func(ctx context.Context, tx *xa.Tx, d amqp.Delivery) error {
			tries[string(d.Body)]++
			err := b.transfer(ctx, tx, d)
			switch string(d.Body) {
			case "1":
				err = errors.New("Overdrawn")
			case "2":
				_, _ = tx.ExecContext(ctx, "SELECT 1/0") // an error that the handler overlooks
			case "3":
				_, err = tx.ExecContext(ctx, "INSERT INTO once VALUES (1), (1)") // found only by the prepare
			case "4":
				for range 3 {
					err = tx.Publish(ctx, "", "no such queue", true, amqp.Publishing{})
				}
			case "5":
				_, err = tx.ExecContext(ctx, "ROLLBACK")
			case "6":
				err = d.Ack(false)
			}
			return err
		}, nil)
	}()
	b.await("the orders to be done", func() bool { return len(ended) > 0 || b.backlog(".failed")+b.backlog(".receipts") >= 7 })
	stop()
	succeed(t, <-ended)
	b.audit([]int{7})
	if got := fmt.Sprint(tries); got != "map[1:1 2:2 3:2 4:2 5:2 6:2 7:1]" {
		t.Errorf("the orders were tried so often: %s", got)
	}
	if failed := b.empty(".failed"); len(failed) != 6 || failed[0].Headers["x-error"] != "Overdrawn" {
		t.Errorf("the error queue has %v", failed)
	}
	if left := b.preparedInDatabase(); left != 0 {
		t.Errorf("%d transactions are left prepared", left)
	}
}

func (s *bankServers) fillReceipts(t *testing.T) {
	b := s.open(t, 2, nil, amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	b.Grace = time.Hour
	if err := b.run(t.Context(), b.transfer, nil); err == nil || !strings.Contains(err.Error(), "is full") {
		t.Errorf("the worker ended with %v, want the broker's refusal", err)
	}
	if prepared, orders := b.preparedInDatabase(), b.backlog(".orders"); prepared != 0 || orders != 1 {
		t.Errorf("%d transactions are prepared and %d orders are left, want 0 and 1", prepared, orders)
	}
	b.audit([]int{1})
}

// A failover to a replica that lags can do this.
func (s *bankServers) loseInDatabase(t *testing.T) {
	b := s.open(t, 1, nil, nil)
	b.pauseAt("xa.commit", false).kill()
	var xid string
	succeed(t, s.db.QueryRow("SELECT gid FROM pg_prepared_xacts WHERE gid LIKE $1", b.Name+":%").Scan(&xid))
	_, err := s.db.Exec("ROLLBACK PREPARED '" + xid + "'")
	succeed(t, err)
	b.finish(1, b.transfer)
	b.audit(upTo(1))
}

func (s *bankServers) forbidPrepare(t *testing.T) {
	b := s.open(t, 1, nil, nil)
	s.database.stop()
	s.database.start(0)
	if err := b.run(t.Context(), b.transfer, nil); err == nil || !strings.Contains(err.Error(), "max_prepared_transactions") {
		t.Errorf("the worker ended with %v, want the name of the setting", err)
	}
	if orders := b.empty(".orders"); len(orders) != 1 || orders[0].Redelivered {
		t.Errorf("the orders are %v, want one that was never delivered", orders)
	}
}
