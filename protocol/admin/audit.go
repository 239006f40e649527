package admin

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

const defaultAuditLimit, maxAuditLimit = 100, 1000

func (c *call) listAudit() error {
	q := audit.Query{User: c.query.Get("user"), Vhost: c.query.Get("vhost"), Name: c.query.Get("name"), Action: c.query.Get("action")}
	limit, limitErr := c.number("limit", defaultAuditLimit, 1, math.MaxInt32)
	after, afterErr := c.number("after", 0, 1, math.MaxInt)
	since, sinceErr := c.instant("since")
	until, untilErr := c.instant("until")
	if err := cmp.Or(c.onlyParameters("since", "until", "user", "vhost", "name", "action", "limit", "after"), limitErr, afterErr, sinceErr, untilErr); err != nil {
		return err
	}
	if q.Action != "" && !slices.ContainsFunc(audit.Actions(), func(a audit.Action) bool { return a.Is(q.Action) }) {
		return badRequest("there is no action %.32q: give one of these, or its part before or after the dot: %v", q.Action, audit.Actions())
	}
	q.After, q.Since, q.Until = uint64(after), since, until
	page, more, err := c.broker.Audit().Find(q, min(limit, maxAuditLimit))
	if err != nil {
		return err
	}
	out := api.AuditPage{Entries: make([]api.AuditEntry, len(page)), LogOnly: !c.broker.Audit().IsStored()}
	for i, e := range page {
		out.Entries[i] = api.AuditEntry{
			ID: e.ID, At: e.At, LastAt: e.Last, Times: e.Times, Action: string(e.Action), User: e.User, From: e.From, Protocol: e.Protocol,
			Vhost: e.Vhost, Name: e.Name, Detail: e.Detail, Count: e.Count, Unfinished: e.Unfinished,
		}
	}
	if more {
		out.Next = strconv.FormatUint(page[len(page)-1].ID, 10)
	}
	return c.answer(out)
}

// instant reads a parameter that is a time, as epoch milliseconds. It is 0 if it is missing.
func (c *call) instant(name string) (int64, error) {
	text := c.query.Get(name)
	if text == "" {
		return 0, nil
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return max(1, t.UnixMilli()), nil
	}
	if ms, err := strconv.ParseUint(text, 10, 52); err == nil {
		return max(1, int64(ms)), nil
	}
	return 0, badRequest("%s is %.40q, and must be epoch milliseconds or a time such as 2030-01-31T08:00:00Z; write a + as %%2B", name, text)
}
