package xa

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// DefaultGrace is the Grace of a Worker that sets none.
const DefaultGrace = 10 * time.Second

// finishTimeout bounds the steps that go on after their context has ended, so
// that stopping a worker leaves nothing prepared.
const finishTimeout = 30 * time.Second

// Handler does the work for one message, all of it through tx. It does not ack
// the delivery. If it gives an error, nothing that it did takes effect, and the
// delivery fails with the error's text as its name.
type Handler func(ctx context.Context, tx *Tx, d amqp.Delivery) error

// Worker joins a broker to a database. Its methods may run in several goroutines
// at once.
type Worker struct {
	// Name starts each xid, and tells recovery which transactions are its to
	// resolve. Workers with one database and one vhost may share it. Those with
	// another database, vhost or broker must have another: recovery would ask a
	// broker that does not hold the decision. It has up to 100 letters, digits,
	// dots, hyphens and underscores.
	Name string
	// Conn must not have the library's Recovery, which reopens a channel without
	// its transaction. Connect again when Run gives an error.
	Conn *amqp.Connection
	// DB must be able to open a connection for recovery beside those that the
	// handlers use.
	DB *sql.DB
	// TxOptions, if set, gives the database transactions' isolation level.
	TxOptions *sql.TxOptions
	// Grace is how long a unit may stay prepared before recovery takes it over,
	// and how often Run looks for such units. Any value is safe; one that is too
	// short costs redeliveries.
	Grace time.Duration
	// Log is told of failed deliveries and of recovery's work. Nil is slog's
	// default.
	Log *slog.Logger
}

var validName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,100}$`)

func (w *Worker) validate() error {
	switch {
	case !validName.MatchString(w.Name):
		return fmt.Errorf("xa: the name %q must have 1 to 100 letters, digits, dots, hyphens or underscores", w.Name)
	case w.Conn == nil || w.DB == nil:
		return errors.New("xa: a worker needs both Conn and DB")
	case w.Conn.IsRecoveryEnabled():
		return errors.New("xa: the connection has amqp091-go's Recovery, which reopens a channel without its transaction, so that a unit could " +
			"take effect in part: dial one without it for the worker, and connect again when Run gives an error")
	case w.Grace < 0:
		return fmt.Errorf("xa: the grace of %v is negative", w.Grace)
	}
	return nil
}

func (w *Worker) grace() time.Duration { return cmp.Or(w.Grace, DefaultGrace) }

func (w *Worker) log() *slog.Logger { return cmp.Or(w.Log, slog.Default()) }

// An xid is the worker's name, a colon and random text, so it is safe between
// SQL's quotes.
var validXid = regexp.MustCompile(`^([A-Za-z0-9._-]+):[A-Z2-7]+$`)

func (w *Worker) newXid() string { return w.Name + ":" + rand.Text() }

func (w *Worker) owns(xid string) bool {
	parts := validXid.FindStringSubmatch(xid)
	return parts != nil && parts[1] == w.Name
}

// Run handles the messages of a queue one at a time, and meanwhile recovers what
// any worker of this name has left unfinished. It gives nil once ctx has ended.
// It gives an error if the broker or the database fails, or if the broker
// refuses a commit; that loses nothing, and the caller may connect and run again.
func (w *Worker) Run(ctx context.Context, queue string, handle Handler) error {
	if err := w.validate(); err != nil {
		return err
	}
	// Recovery runs beside the handler, which may be waiting for the row locks of
	// a dead worker's unit.
	running, stop := context.WithCancelCause(ctx)
	recovered := make(chan struct{})
	go func() {
		defer close(recovered)
		stop(w.keepRecovering(running))
	}()
	func() {
		defer stop(nil) // also if the handler panics
		stop(w.consume(running, queue, handle))
	}()
	<-recovered
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

func (w *Worker) consume(ctx context.Context, queue string, handle Handler) error {
	// Better found out now than by using up every message's deliveries.
	pool, err := checkDatabase(ctx, w.DB)
	if err != nil {
		return err
	}
	s, err := openSession(w.Conn, queue)
	if err != nil {
		return fmt.Errorf("xa: consuming from %q: %w", queue, err)
	}
	defer s.close()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case d, open := <-s.deliveries:
			if !open {
				return fmt.Errorf("xa: consuming from %q: %w", queue, s.explain(errors.New("the consumer has ended")))
			}
			if err := w.process(ctx, s, pool, d, handle); err != nil {
				return err
			}
		}
	}
	return nil
}

// process is one unit. A failure that concerns only this message is no error.
func (w *Worker) process(ctx context.Context, s *session, pool identity, d amqp.Delivery, handle Handler) error {
	finishing, cancel := outlast(ctx)
	defer cancel()
	db, err := w.DB.BeginTx(finishing, w.TxOptions)
	if err != nil {
		return fmt.Errorf("xa: beginning in the database: %w", err)
	}
	defer func() { _ = db.Rollback() }() // a prepared transaction is past its reach

	tag, xid := d.DeliveryTag, w.newXid()
	d.Acknowledger = noAcks{}
	if err := handle(ctx, &Tx{db, s.channel}, d); err != nil {
		if ctx.Err() != nil {
			return nil // the message returns when the channel closes
		}
		_ = db.Rollback() // first, so that the redelivery finds no locks
		return w.fail(s, tag, err)
	}
	if err := s.enlist(tag, xid); err != nil {
		return fmt.Errorf("xa: acking: %w", err)
	}
	if err := prepareInDatabase(finishing, db, pool, xid); err != nil {
		// If it is prepared all the same, recovery rolls it back.
		return w.fail(s, tag, err)
	}
	return w.decide(finishing, s, xid)
}

func (w *Worker) fail(s *session, tag uint64, cause error) error {
	w.log().Warn("xa: a delivery failed", "error", cause)
	if err := s.fail(tag, cause.Error()); err != nil {
		return fmt.Errorf("xa: rolling back after %q: %w", cause.Error(), err)
	}
	return nil
}

// decide takes a unit that is prepared in the database to its end.
func (w *Worker) decide(ctx context.Context, s *session, xid string) error {
	returned, err := s.prepare()
	if err == nil && returned != nil {
		w.log().Warn("xa: a delivery failed, because no queue takes a mandatory message",
			"exchange", returned.Exchange, "key", returned.RoutingKey)
		_, err = w.resolve(ctx, &s.control, xid)
		return err
	}
	if err == nil {
		err = s.control.send(ctx, "xa.commit", xid)
	}
	if err == nil {
		return finishInDatabase(ctx, w.DB, xid, true)
	}
	// The database's locks need not wait for recovery, if the broker answers.
	_, resolveErr := w.resolve(ctx, &s.control, xid)
	return errors.Join(fmt.Errorf("xa: committing %s in the broker: %w", xid, err), resolveErr)
}

// outlast gives a context that ends finishTimeout after ctx.
func outlast(ctx context.Context) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-later.Done():
		case <-time.After(finishTimeout):
			cancel()
		}
	})
	return later, func() {
		stop()
		cancel()
	}
}
