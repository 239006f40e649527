package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// Result is how both brokers stand after a run.
type Result struct {
	Queues []Counts `json:"queues"`
	// Skipped has the definitions that the Cairn did not take.
	Skipped []api.Skipped `json:"skipped"`
}

// Counts is a queue's messages at both ends, before this run and after it.
type Counts struct {
	Vhost       string `json:"vhost"`
	Name        string `json:"name"`
	OldBefore   int64  `json:"old_before"`
	OldNow      int64  `json:"old_now"`
	CairnBefore int64  `json:"cairn_before"`
	CairnNow    int64  `json:"cairn_now"`
	// OldBeforeAtLeast and OldNowAtLeast say that the old broker may have more than it has counted.
	OldBeforeAtLeast bool `json:"old_before_at_least,omitempty"`
	OldNowAtLeast    bool `json:"old_now_at_least,omitempty"`
	// Carried is false if any of its messages is not in the Cairn. Note then says why.
	Carried bool   `json:"carried"`
	Note    string `json:"note,omitempty"`
}

// Err is nil if everything was carried.
func (r *Result) Err() error {
	var left []string
	if n := len(slices.DeleteFunc(slices.Clone(r.Queues), func(c Counts) bool { return c.Carried })); n > 0 {
		left = append(left, show.Count(n, "queue"))
	}
	if len(r.Skipped) > 0 {
		left = append(left, show.Count(len(r.Skipped), "definition"))
	}
	if len(left) == 0 {
		return nil
	}
	return fmt.Errorf("%s could not be carried whole: keep the old broker, mend the causes, and run the command again", strings.Join(left, " and "))
}

func (m *Migration) result(p *Plan, now []Queue, twins map[queueKey]api.Queue, skipped []api.Skipped) *Result {
	before, listed := map[queueKey]Queue{}, map[queueKey]bool{}
	for _, q := range now {
		listed[q.key()] = true
	}
	for _, q := range p.Queues {
		if before[q.key()] = q; !listed[q.key()] { // it has been deleted meanwhile
			q.Ready, q.Held, q.AtLeast, q.Uncounted = 0, 0, false, false
			now = append(now, q)
		}
	}
	r := &Result{Skipped: append([]api.Skipped{}, skipped...), Queues: []Counts{}}
	for i := range now {
		q, was := &now[i], before[now[i].key()]
		twin, hasTwin := twins[q.key()]
		c := Counts{
			Vhost: q.Vhost, Name: q.Name, OldBefore: was.Messages(), OldNow: q.Messages(), OldBeforeAtLeast: was.Uncounted, OldNowAtLeast: q.AtLeast || q.Uncounted,
			CairnBefore: p.twins[q.key()].Messages, CairnNow: twin.Messages,
		}
		if was.AtLeast { // what has left it was there
			c.OldBefore = max(c.OldBefore, m.track(q).forwarded+c.OldNow)
			c.OldBeforeAtLeast = q.AtLeast || c.CairnNow-c.CairnBefore+c.OldNow > c.OldBefore
		}
		if c.Note = whyNotCarried(q, m.track(q), &twin, hasTwin); c.Note == "" {
			c.Carried, c.Note = true, c.difference(q)
		}
		r.Queues = append(r.Queues, c)
	}
	slices.SortFunc(r.Queues, func(a, b Counts) int { return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name)) })
	return r
}

func whyNotCarried(q *Queue, t *track, twin *api.Queue, hasTwin bool) string {
	switch {
	case q.leavesMessages():
		return q.Unreachable
	case q.Unreachable != "":
		return ""
	case !hasTwin:
		return "Cairn has no such queue"
	case !twin.Durable && int64(twin.MessageStats.Publish) < t.forwarded:
		return "it is transient, and a restart of Cairn has lost messages that were moved to it"
	case t.waiting(q) > 0:
		return cmp.Or(t.trouble, "messages keep arriving: stop its publishers")
	case q.Held > 0:
		return "messages are still unacknowledged or delayed: stop its consumers, or wait"
	case q.Uncounted:
		return "the old broker does not say what its consumers hold: stop them"
	}
	return ""
}

// difference explains counts that do not add up, for a queue that was carried.
func (c *Counts) difference(q *Queue) string {
	switch more := c.CairnNow - c.CairnBefore - c.OldBefore; {
	case q.Stream && c.CairnNow < c.OldNow:
		return "copied; fewer: removed by retention, or offsets that held no message"
	case q.Stream:
		return "copied: reading leaves a stream as it is"
	case q.Unreachable != "" || c.OldBeforeAtLeast || more == 0:
		return ""
	case more < 0:
		return show.Number(-more) + " fewer: expired, dead-lettered or consumed meanwhile"
	case q.ExactlyOnce:
		return show.Number(more) + " more: arrived meanwhile"
	default:
		return show.Number(more) + " more: arrived meanwhile, or repeated after a failure"
	}
}
