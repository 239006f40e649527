package xa

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Tx is one unit of work. It is good until its Handler returns.
type Tx struct {
	db      *sql.Tx
	channel *amqp.Channel
}

// Publish sends a message when the unit commits. It is persistent unless its
// DeliveryMode says otherwise. If it is mandatory and no queue takes it, the
// whole unit is rolled back.
func (t *Tx) Publish(ctx context.Context, exchange, key string, mandatory bool, msg amqp.Publishing) error {
	msg.DeliveryMode = cmp.Or(msg.DeliveryMode, amqp.Persistent)
	return t.channel.PublishWithContext(ctx, exchange, key, mandatory, false, msg)
}

// ExecContext is that of [sql.Tx].
func (t *Tx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return t.db.ExecContext(ctx, query, args...)
}

// QueryContext is that of [sql.Tx].
func (t *Tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return t.db.QueryContext(ctx, query, args...)
}

// QueryRowContext is that of [sql.Tx].
func (t *Tx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return t.db.QueryRowContext(ctx, query, args...)
}

// PrepareContext is that of [sql.Tx]: it prepares a statement, not the unit.
func (t *Tx) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	return t.db.PrepareContext(ctx, query)
}

// noAcks keeps a handler from acking its delivery apart from the unit.
type noAcks struct{}

var errNoAcks = errors.New("xa: a handler settles its delivery by returning nil or an error")

func (noAcks) Ack(uint64, bool) error        { return errNoAcks }
func (noAcks) Nack(uint64, bool, bool) error { return errNoAcks }
func (noAcks) Reject(uint64, bool) error     { return errNoAcks }
