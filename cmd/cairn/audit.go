package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show who has destroyed, changed or read what, and who was refused",
		Long: `Shows the audit trail, newest first, with times in UTC. It takes an administrator.
TIMES is how many events that are alike an entry stands for, and COUNT the messages
or other things that they took.`,
		Example: `  cairn audit --action purge --name orders
  cairn audit --user alice --since 24h
  cairn audit --since 2030-01-31 --until 2030-02-01 --limit 0 --json`,
	}
	f := cmd.Flags()
	since := f.String("since", "", "from this `time` on: a date, an RFC 3339 time, or an age such as 90m or 7d")
	until := f.String("until", "", "only before this `time`")
	user := f.String("user", "", "only what the user with this `name` did")
	action := f.String("action", "", "only this `action`, such as queue.purge, or all of queue, or every delete")
	name := f.String("name", "", "only for the queue, user or other thing with this `name`")
	limit := f.Uint("limit", 50, "the most entries to show; 0 is all")
	return inAnyVhost(apiCommand(cmd, quickWork, func(c *call) error {
		r := remote.Get("audit").With("user", *user).With("vhost", c.namedVhost()).With("action", *action).With("name", *name)
		for flag, text := range map[string]string{"since": *since, "until": *until} {
			if text == "" {
				continue
			}
			at, ok := parseTimeOrAge(text)
			if !ok {
				return exit.Usage.Errorf("--%s is %q, and must be a date such as 2030-01-31, an RFC 3339 time, or an age such as 90m or 7d", flag, text)
			}
			r = r.With(flag, strconv.FormatInt(max(0, at.UnixMilli()), 10))
		}
		entries, err := c.auditEntries(r, int(*limit))
		switch {
		case err != nil:
			return err
		case c.json:
			return show.JSON(c.out, entries)
		}
		return c.table(auditTable(entries), len(entries), "No entries.")
	}))
}

func parseTimeOrAge(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().AddDate(0, 0, -int(days)), true
	}
	age, err := time.ParseDuration(text)
	return time.Now().Add(-age), err == nil && age >= 0
}

// auditEntries follows the pages until it has limit entries, or all for 0.
func (c *call) auditEntries(r remote.Request, limit int) ([]api.AuditEntry, error) {
	const largestPage = 1000
	entries := []api.AuditEntry{}
	for {
		size := largestPage
		if limit > 0 {
			size = min(size, limit-len(entries))
		}
		page, err := fetch[api.AuditPage](c, r.With("limit", strconv.Itoa(size)))
		if err != nil {
			return nil, err
		}
		switch entries = append(entries, page.Entries...); {
		case page.LogOnly:
			c.note("The trail is only in the leader's log until every node is upgraded.")
			return entries, nil
		case page.Next == "":
			return entries, nil
		case len(entries) == limit:
			c.note("There are older entries: raise --limit, or narrow the search.")
			return entries, nil
		}
		r = r.With("after", page.Next)
	}
}

func auditTable(entries []api.AuditEntry) *show.Table {
	above := func(n, least int64) string {
		if n <= least {
			return ""
		}
		return show.Number(n)
	}
	t := show.NewTable("TIME", "ACTION", "USER", "FROM", "PROTOCOL", "VHOST", "NAME", ">COUNT", ">TIMES", "DETAIL")
	for _, e := range entries {
		if e.Unfinished {
			e.Detail = strings.TrimSpace("(unfinished) " + e.Detail)
		}
		t.Add(time.UnixMilli(e.At).UTC().Format(time.RFC3339), e.Action, e.User, e.From, e.Protocol, e.Vhost, e.Name, above(e.Count, 0), above(e.Times, 1), e.Detail)
	}
	return t.WithoutEmptyColumns()
}
