package protocol

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
)

// answerTimeout is how long a client has to answer a Farewell that wants that.
const answerTimeout = 2 * time.Second

// Driver runs one connection, whatever its protocol: the login, the reader's loop,
// the writer, heartbeats, alarms and the end. Its methods belong to the reader.
type Driver struct {
	ctx     context.Context // ends at shutdown
	broker  *core.Broker
	conn    *Conn
	name    string // of the protocol
	adapter Adapter

	isLate bool         // set by PostponeLogin
	user   *auth.User   // set by Login
	client *core.Client // set by Open

	alarm        string          // as of this socket read; empty when clear
	alarmChanged <-chan struct{} // closed once alarm is out of date
	deferred     deferredInput
	partial      partialInput
	posted       postedWork
}

// Broker is the broker that the client is connected to.
func (d *Driver) Broker() *core.Broker { return d.broker }

// Conn is the client's connection.
func (d *Driver) Conn() *Conn { return d.conn }

// drive returns when all is written. Its deferred calls also run if the adapter
// panics, so the client's messages go back to their queues.
func drive(ctx context.Context, b *core.Broker, c *Conn, p *Protocol) {
	d := &Driver{ctx: ctx, broker: b, conn: c, name: p.Name, posted: postedWork{signal: make(chan struct{}, 1)}}
	defer func() {
		if d.client != nil {
			d.client.Close()
		}
	}()
	d.adapter = p.NewAdapter(d)
	if err := d.handshake(); err != nil {
		d.refuse(err)
		return
	}
	if c.lifetime != nil {
		defer context.AfterFunc(c.lifetime, func() { // the node that relays it is stopping
			d.client.BeginShutdown()
			c.stop(ErrShutdown)
		})()
	}
	defer d.takeDeferred()
	defer d.posted.stopTimers()
	c.run(func() error { return d.client.Pump(c) }, func() { d.end(d.readLoop()) }, d.client.Close)
}

// readLoop makes one batch of all that a socket read brought, so that it shares a
// commit and a sync. It returns why the connection ends.
func (d *Driver) readLoop() error {
	for {
		err := d.runPosted()
		if err == nil {
			err = d.handleInput()
		}
		d.adapter.EndBatch()
		if err != nil {
			return err
		}
		d.conn.in.pace(d.client.AwaitsSync())
		if err := d.client.Flush(); err != nil {
			return lostError{err}
		}
		if err := d.holdBuffer(); err != nil {
			return err
		}
		if err := d.awaitInput(); err != nil {
			return err
		}
	}
}

// lostError ends a connection on which nothing more can be said: its socket has
// failed, or the store that a reply would have to wait for.
type lostError struct{ error }

func (e lostError) Unwrap() error { return e.error }

// ReadMore waits until Conn.Buffered has more, or an alarm has changed.
func (d *Driver) ReadMore() error {
	switch err := d.conn.Fill(); {
	case err == nil, errors.Is(err, errWoken):
		return nil
	case errors.Is(err, ErrShutdown), errors.Is(err, ErrIdle), errors.Is(err, ErrLoginTimeout), is[ForcedError](err):
		return err
	default:
		return lostError{err}
	}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// WriteNow sends frames during the handshake, when there is no writer yet.
func (d *Driver) WriteNow(frames []byte) error {
	if err := errors.Join(d.conn.WriteFrames(frames), d.conn.Flush()); err != nil {
		return lostError{err}
	}
	return nil
}

// refuse ends a connection whose handshake has failed.
func (d *Driver) refuse(cause error) {
	if is[lostError](cause) {
		d.conn.Log().Debug(d.name+" client left before logging in", "reason", cause)
		return
	}
	if !errors.Is(cause, ErrClientClosed) {
		d.conn.Log().Info(d.name+" connection refused", "reason", cause)
	}
	if farewell := d.adapter.Farewell(cause); d.WriteNow(farewell.Frames) == nil {
		d.awaitAnswer(farewell)
	}
}

// end gives back what the client holds before it says farewell, so that a client
// which reconnects at once finds its exclusive queues gone and its messages ready.
func (d *Driver) end(cause error) {
	if dropped := d.takeDeferred(); len(dropped.work) > 0 {
		d.conn.Log().Warn(d.name+" connection ended during an alarm: its unconfirmed publishes and what followed them are dropped",
			"user", d.client.User(), "frames", len(dropped.work))
	}
	if errors.Is(cause, ErrClientClosed) {
		d.client.Leave()
	}
	d.client.Disconnect()
	d.client.ReleaseQuota()
	d.logEnd(cause)
	if is[lostError](cause) {
		return
	}
	if farewell := d.adapter.Farewell(cause); len(farewell.Frames) > 0 {
		d.client.Reply(d.conn.Frames(farewell.Frames))
		if farewell.Answered != nil && d.client.Flush() == nil {
			d.awaitAnswer(farewell)
		}
	}
}

func (d *Driver) logEnd(cause error) {
	level, what := slog.LevelWarn, " connection failed"
	if errors.Is(cause, ErrClientClosed) || errors.Is(cause, ErrShutdown) {
		level, what = slog.LevelDebug, " connection closed"
	} else if is[lostError](cause) && !is[*core.EncodeError](cause) {
		level, what = slog.LevelInfo, " connection lost"
	}
	d.conn.Log().Log(d.ctx, level, d.name+what, "user", d.client.User(), "reason", cause)
}

// awaitAnswer discards input until the client has answered f, or its time is up.
func (d *Driver) awaitAnswer(f Farewell) {
	deadline := time.Now().Add(answerTimeout)
	for f.Answered != nil {
		n, done := f.Answered(d.conn.Buffered())
		d.conn.Discard(n)
		left := time.Until(deadline)
		if done || left <= 0 {
			return
		}
		if n == 0 {
			d.conn.SetIdleTimeout(left)
			if d.ReadMore() != nil {
				return
			}
		}
	}
}
