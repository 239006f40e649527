package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/core/pattern"
	"github.com/cairnmq/cairn/protocol/admin/api"
	"github.com/cairnmq/cairn/protocol/jms"
)

// The stages. A queue whose messages expire into others goes after those, so that
// its messages stay behind the ones that expired earlier. A transient queue goes
// last, to be at the mercy of a crash for the shortest time.
const (
	stagePlain = iota
	stageExpiresIntoOthers
	stageTransient
)

// listedQueue is an item of RabbitMQ's GET /api/queues.
type listedQueue struct {
	api.QueueSpec
	Type      string    `json:"type"`
	Exclusive bool      `json:"exclusive"`
	Consumers int       `json:"consumers"`
	Messages  *int64    `json:"messages"` // nil until the queue first reports
	Ready     int64     `json:"messages_ready"`
	Bytes     int64     `json:"message_bytes_ready"`
	Policy    api.Table `json:"effective_policy_definition"`
}

// has says whether the queue has a setting, by argument or by policy. The name is a policy's.
func (l *listedQueue) has(setting string) bool {
	return l.Arguments["x-"+setting] != nil || l.Policy[setting] != nil
}

// limit gives the lower of a setting's two values. A negative one means no limit.
func (l *listedQueue) limit(setting string) (limit int64, limited bool) {
	for _, raw := range [][]byte{l.Arguments["x-"+setting], l.Policy[setting]} {
		n, err := strconv.ParseInt(string(raw), 10, 64)
		if err == nil && n >= 0 && (!limited || n < limit) {
			limit, limited = n, true
		}
	}
	return limit, limited
}

func (r *rabbitMQ) Queues(ctx context.Context) (queues []Queue, err error) {
	// These first, so that a message which falls due meanwhile is counted in its queue.
	if queues, err = r.delayedBacklogs(ctx); err != nil {
		return nil, err
	}
	listed, err := get[[]listedQueue](ctx, r, "queues?enable_queue_totals=true") // which counts with statistics off too
	if err != nil {
		return nil, err
	}
	for i := range listed {
		l := &listed[i]
		if l.Exclusive && strings.HasPrefix(l.Name, "bridge."+bridgePrefix) {
			continue // the lock of one of the migration's own bridges
		}
		q := r.describe(l)
		if q.Unreachable == "" {
			if err := r.countListed(ctx, &q, l); exit.Of(err) == exit.NotFound {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		if q.Unreachable == "" {
			q.Findings = append(q.Findings, r.queueFindings(&q, l)...)
		}
		queues = append(queues, q)
	}
	slices.SortFunc(queues, func(a, b Queue) int { return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name)) })
	return queues, nil
}

func (r *rabbitMQ) describe(l *listedQueue) Queue {
	q := Queue{
		Vhost: l.Vhost, Name: l.Name, Type: cmp.Or(l.Type, "classic"), Stream: l.Type == "stream", Expires: l.has("expires"),
		Ready: l.Ready, MeanSize: l.Bytes / max(l.Ready, 1),
		Source: BridgeSource{URL: r.amqp.urlOf(l.Vhost), Destination: jms.ExistingQueueDestination(l.Name), Poll: l.AutoDelete},
	}
	if !q.Stream && l.Messages != nil {
		q.Held = max(*l.Messages-l.Ready, 0)
	}
	q.Source.UniqueIDs = r.uniqueIDs && l.Type == "quorum" && !r.overview.isCairn()
	q.ExactlyOnce = !q.Source.Poll && (q.Stream || q.Source.UniqueIDs || r.overview.isCairn())
	if limit, limited := l.limit("delivery-limit"); limited && limit == 0 && !r.overview.isCairn() {
		q.OneByOne = true
	}
	switch {
	case !l.Durable:
		q.Stage = stageTransient
	case l.has("dead-letter-exchange") && l.has("message-ttl"):
		q.Stage = stageExpiresIntoOthers
	}
	switch {
	case l.Exclusive:
		q.Unreachable = "it is exclusive to a connection, and ends with that"
	case strings.TrimSpace(q.Source.Destination) != q.Source.Destination:
		q.Unreachable = "a bridge cannot spell a name that ends with a space"
	}
	return q
}

// countListed has the status exit.NotFound if the queue has been deleted since it was listed.
func (r *rabbitMQ) countListed(ctx context.Context, q *Queue, l *listedQueue) error {
	consumers, err := r.amqp.count(ctx, q)
	refusal, refused := errors.AsType[*amqp.Error](err)
	switch {
	case err == nil && !r.mayRead(q):
		q.Unreachable = r.lacksPermission()
	case !refused:
		l.Consumers, q.Uncounted = consumers, consumers > 0 && l.Messages == nil && !q.Stream
		return err
	case refusal.Code == amqp.NotFound: // which is also said of one whose node is down
		if _, err := get[listedQueue](ctx, r, "queues/"+url.PathEscape(q.Vhost)+"/"+url.PathEscape(q.Name)); err != nil {
			return err
		}
		q.Unreachable, q.Uncounted = "the old broker lists it, and cannot open it: "+refusal.Reason, true
	case refusal.Code == amqp.AccessRefused:
		q.Unreachable, q.Uncounted = r.lacksPermission(), l.Messages == nil
	default:
		q.Unreachable, q.Uncounted = "the old broker refuses to count it: "+refusal.Reason, true
	}
	return nil
}

// mayRead is true unless the definitions say otherwise: counting needs no permission to read.
func (r *rabbitMQ) mayRead(q *Queue) bool {
	for _, p := range r.defined.Permissions {
		if p.User != r.amqp.url.User.Username() || p.Vhost != q.Vhost {
			continue
		}
		if read, err := pattern.Compile(cmp.Or(p.Read, "^$")); err == nil {
			found, err := read.Match(q.Name)
			return found || err != nil
		}
	}
	return true
}

func (r *rabbitMQ) lacksPermission() string {
	return fmt.Sprintf("the old broker's user %q lacks the permission to read it", r.amqp.url.User.Username())
}

func (r *rabbitMQ) Recount(ctx context.Context, q *Queue) error {
	_, err := r.amqp.count(ctx, q)
	if _, refused := errors.AsType[*amqp.Error](err); refused {
		q.Ready = 0 // the next list of queues finds out why
		return nil
	}
	return err
}
