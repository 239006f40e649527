package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"sync"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/admin/api"
	"github.com/cairnmq/cairn/protocol/jms"
)

// fetcher takes messages one at a time. It stands where a socket would: its
// client's pump hands it each delivery.
type fetcher struct {
	client     *core.Client
	session    *core.Session
	deliveries chan core.Delivery // a get makes at most one
	pumped     chan struct{}
}

func newFetcher(client *core.Client) *fetcher {
	f := &fetcher{client, client.NewSession(), make(chan core.Delivery, 1), make(chan struct{})}
	go func() {
		defer close(f.pumped)
		_ = client.Pump(f) // no write of a fetcher fails
	}()
	return f
}

// close ends the client. What is unsettled has failed, as with a lost consumer.
func (f *fetcher) close() {
	f.client.Close()
	<-f.pumped
}

func (f *fetcher) Deliver(d *core.Delivery) error {
	f.deliveries <- *d
	return nil
}

func (*fetcher) End(core.EndReason) error { return nil }
func (*fetcher) Flush() error             { return nil }
func (*fetcher) Queued() int64            { return 0 }
func (*fetcher) Sent() int64              { return 0 }

// next gives nil if the queue is empty. After an error it must not be called again.
func (f *fetcher) next(ctx context.Context, queue string) (*core.Delivery, error) {
	found, err := f.session.Get(queue, false, f)
	if err = cmp.Or(err, f.client.Flush()); err != nil || !found {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout) // it may have been withdrawn
	defer cancel()
	select {
	case d := <-f.deliveries:
		return &d, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// fetchedList writes a JSON array as its items come, so that only one is in memory.
type fetchedList struct {
	w     http.ResponseWriter
	style bodyStyle
	items int
}

func (l *fetchedList) add(d *core.Delivery) error {
	separator := ","
	if l.items++; l.items == 1 {
		l.w.Header().Set("Content-Type", "application/json")
		separator = "["
	}
	allowWriting(l.w)
	_, _ = io.WriteString(l.w, separator) // the next write fails too
	view := viewOf(jms.AMQPProps(new([]byte), d, false))
	return json.NewEncoder(l.w).Encode(api.Fetched{Content: l.style.content(d.Message, view, d.Redelivered), MessageCount: d.Remaining})
}

// end completes the answer, or breaks it off if err comes too late to be told.
func (l *fetchedList) end(err error) error {
	switch {
	case l.items == 0 && err == nil:
		writeJSON(l.w, http.StatusOK, []api.Fetched{})
	case l.items == 0:
		return err
	case err != nil:
		panic(http.ErrAbortHandler)
	default:
		_, _ = io.WriteString(l.w, "]\n")
	}
	return nil
}

func (c *call) get() error {
	body := api.Get{Count: 1, Encoding: "auto"}
	if err := c.read(&body); err != nil {
		return err
	}
	if body.Count < 0 || body.Truncate < 0 || body.Encoding != "auto" && body.Encoding != "base64" {
		return badRequest("count and truncate cannot be negative, and encoding is auto or base64")
	}
	list := &fetchedList{w: c.w, style: bodyStyle{cmp.Or(body.Truncate, math.MaxInt), body.Encoding == "base64"}}
	var settle func(*core.Session) error
	switch body.AckMode {
	case "ack_requeue_true":
		return list.end(c.as(c.path("vhost"), func(client *core.Client) error { return c.peek(client, body.Count, list) }))
	case "ack_requeue_false":
		settle = func(s *core.Session) error { return s.Settle(core.All(), core.Accepted, "", nil) }
	case "reject_requeue_true", "reject_requeue_false":
		settle = func(s *core.Session) error {
			return s.Settle(core.All(), core.FailedOrRejected(body.AckMode == "reject_requeue_true"), "", nil)
		}
	default:
		return badRequest("ackmode is %.32q, and must be ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false", body.AckMode)
	}
	return list.end(c.as(c.path("vhost"), func(client *core.Client) error { return c.take(client, &body, list, settle) }))
}

// peek shows ready messages without delivering them: a look must not use up a
// message's last delivery.
func (c *call) peek(client *core.Client, count int, list *fetchedList) error {
	q, err := c.findQueue(c.path("queue"))
	if err != nil {
		return err
	}
	walkErr := client.Walk(c.r.Context(), q.Name, "", min(max(count, 1), maxBrowseLimit), func(b core.Browsed) bool {
		if b.State == core.MessageReady && list.items < count {
			behind := max(0, q.Ready-int64(list.items)-1)
			err = list.add(&core.Delivery{Message: b.Message, Redelivered: b.Redelivered, Count: b.Failures + 1, Remaining: behind})
		}
		return err == nil && int64(list.items) < min(int64(count), q.Ready)
	})
	return cmp.Or(err, walkErr)
}

// take settles the messages only once the socket has them.
func (c *call) take(client *core.Client, get *api.Get, list *fetchedList, settle func(*core.Session) error) error {
	f := newFetcher(client)
	defer f.close()
	record := sync.OnceFunc(func() { c.recordGet(get.AckMode, list.items) })
	defer record() // the messages were shown, even if they are not settled
	for list.items < get.Count {
		d, err := f.next(c.r.Context(), c.path("queue"))
		if list.items == 0 && d == nil {
			return err
		}
		if d == nil { // such as the cap on unacked messages: the answer is what came before
			break
		}
		if err := list.add(d); err != nil {
			return err
		}
	}
	if list.items == 0 {
		return nil
	}
	if err := cmp.Or(http.NewResponseController(c.w).Flush(), c.r.Context().Err()); err != nil {
		return err
	}
	record()
	return cmp.Or(settle(f.session), client.Sync())
}
