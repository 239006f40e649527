package migrate

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
)

// emptyStreamWait is how long a stream that is counted as empty has to deliver something.
const emptyStreamWait = 500 * time.Millisecond

// amqpVhosts counts messages, on one connection to each vhost.
type amqpVhosts struct {
	url      url.URL // with no vhost
	overview *overview

	mu          sync.Mutex
	connections map[string]*amqp.Connection
}

func (a *amqpVhosts) urlOf(vhost string) string {
	u := a.url
	u.Path, u.RawPath = "/"+vhost, "/"+strings.ReplaceAll(url.PathEscape(vhost), "@", "%40")
	return u.String()
}

func (a *amqpVhosts) connect(vhost string) (*amqp.Connection, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if conn := a.connections[vhost]; conn != nil && !conn.IsClosed() {
		return conn, nil
	}
	config := amqp.Config{Vhost: vhost, Heartbeat: 10 * time.Second, Properties: amqp.NewConnectionProperties()}
	config.Properties.SetClientConnectionName("cairn migrate")
	conn, err := amqp.DialConfig(a.urlOf(vhost), config)
	switch {
	case errors.Is(err, amqp.ErrVhost):
		return nil, err
	case errors.Is(err, amqp.ErrCredentials):
		return nil, exit.Refused.Errorf("the AMQP port %s refuses %q: give the right address and login with --from-amqp", a.url.Host, a.url.User.Username())
	case err != nil:
		return nil, exit.Unreachable.Errorf("no answer from the old broker's AMQP port %s: %v; if that is the wrong address, give --from-amqp", a.url.Host, err)
	}
	// Behind a port mapping, the number that the API gives may be another broker's.
	_, isCairn := conn.Properties["x-cairn-id"]
	if name, named := conn.Properties["cluster_name"].(string); isCairn != a.overview.isCairn() || !isCairn && named && name != a.overview.ClusterName {
		_ = conn.Close()
		return nil, exit.Usage.Errorf("the AMQP port %s is not of the broker that --from names: give the right one with --from-amqp", a.url.Host)
	}
	if a.connections == nil {
		a.connections = map[string]*amqp.Connection{}
	}
	a.connections[vhost] = conn
	return conn, nil
}

func (a *amqpVhosts) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, conn := range a.connections {
		_ = conn.CloseDeadline(time.Now().Add(time.Second)) // it holds no message
	}
}

// count fills in a queue's Ready and End, and gives the number of its consumers. If
// the broker refuses, the error is an *amqp.Error.
func (a *amqpVhosts) count(ctx context.Context, q *Queue) (consumers int, err error) {
	conn, err := a.connect(q.Vhost)
	if err != nil {
		return 0, err
	}
	ch, err := conn.Channel()
	if err == nil {
		defer func() { _ = ch.Close() }()
		var state amqp.Queue
		if state, err = ch.QueueDeclarePassive(q.Name, false, false, false, false, nil); err == nil {
			q.Ready, consumers = int64(state.Messages), state.Consumers
		}
		if err == nil && q.Stream {
			err = measureStream(ctx, ch, q)
		}
	}
	if err != nil && conn.IsClosed() {
		return 0, exit.Unreachable.Errorf("the connection to the old broker's AMQP port %s was lost: %v", a.url.Host, err)
	}
	return consumers, err
}

// measureStream reads both ends of a stream, whose count RabbitMQ gives seconds late.
func measureStream(ctx context.Context, ch *amqp.Channel, q *Queue) error {
	wait := emptyStreamWait
	if q.Ready > 0 {
		wait = answerTime
	}
	first, _, err := readOffsets(ctx, ch, q.Name, "first", 1, wait)
	if err != nil || first < 0 && q.Ready == 0 {
		return err
	}
	const largestChunk = 1<<16 - 1
	_, last, err := readOffsets(ctx, ch, q.Name, "last", largestChunk, answerTime)
	if err == nil && min(first, last) < 0 {
		return fmt.Errorf("the stream %s delivers nothing", subject(q.Vhost, q.Name))
	}
	q.Ready, q.End = last+1-first, last+1
	return err
}

// readOffsets gives the offsets of the first and last message of one chunk, or -1
// if none comes. A broker sends a chunk whole, and so before it answers the cancel.
func readOffsets(ctx context.Context, ch *amqp.Channel, stream, from string, prefetch int, wait time.Duration) (first, last int64, err error) {
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return -1, -1, err
	}
	deliveries, err := ch.Consume(stream, from, false, false, false, false, amqp.Table{"x-stream-offset": from})
	if err != nil {
		return -1, -1, err
	}
	first = -1
	select {
	case d, open := <-deliveries:
		if offset, has := d.Headers["x-stream-offset"].(int64); open && has {
			first = offset
		}
	case <-time.After(wait):
	case <-ctx.Done():
		return -1, -1, context.Cause(ctx)
	}
	if err := ch.Cancel(from, false); err != nil {
		return -1, -1, err
	}
	last = first
	for d := range deliveries {
		if last, _ = d.Headers["x-stream-offset"].(int64); first < 0 {
			first = last
		}
	}
	return first, last, nil
}
