package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/internal/configfile"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// queueOrders gives the API's field for each value of --sort.
var queueOrders = map[string]string{
	"name": "name", "messages": "messages", "ready": "messages_ready", "unacked": "messages_unacknowledged",
	"delayed": "messages_delayed", "consumers": "consumers", "oldest": "oldest_message_age",
}

func queuesCommand() *cobra.Command {
	var match, order string
	orders := slices.Sorted(maps.Keys(queueOrders))
	cmd := &cobra.Command{
		Use:   "queues [QUEUE]",
		Short: "List the queues, or show one with its settings and consumers",
		Example: `  cairn queues --sort oldest
  cairn queues --match '^billing\.'
  cairn queues orders`,
		ValidArgsFunction: namesIn("queues"),
	}
	cmd.Flags().StringVar(&match, "match", "", "only names that match this regular `expression`")
	cmd.Flags().StringVar(&order, "sort", "name", "the `column` to sort by, highest first: "+strings.Join(orders, ", "))
	_ = cmd.RegisterFlagCompletionFunc("sort", cobra.FixedCompletions(orders, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return inAnyVhost(apiCommand(cmd, quickWork, func(c *call) error {
		if len(c.args) > 0 {
			return list(c, remote.Get("queues", c.vhost(), c.args[0]), func(q api.Queue) error { return describeQueue(c, q) })
		}
		field, known := queueOrders[order]
		if !known {
			return exit.Usage.Errorf("%w", configfile.Unknown("column", order, orders))
		}
		request := remote.Get(c.scoped("queues")...).With("sort", field).With("sort_reverse", strconv.FormatBool(order != "name"))
		empty := "No queues. `cairn send QUEUE BODY` creates one."
		if match != "" {
			request, empty = request.With("name", match).With("use_regex", "true"), "No queue matches."
		}
		return list(c, request, func(queues []api.Queue) error { return c.table(queueTable(queues), len(queues), empty) })
	}))
}

// vhostColumn gives cells that are empty, and so no column, while every item is in "/".
func vhostColumn[T any](items []T, vhost func(T) string) func(T) string {
	if slices.ContainsFunc(items, func(item T) bool { return vhost(item) != "/" }) {
		return vhost
	}
	return func(T) string { return "" }
}

func queueTable(queues []api.Queue) *show.Table {
	t := show.NewTable("VHOST", "NAME", ">READY", ">UNACKED", ">DELAYED", ">CONSUMERS", ">OLDEST", "POLICY", "NOTE")
	vhost := vhostColumn(queues, func(q api.Queue) string { return q.Vhost })
	for _, q := range queues {
		t.Add(vhost(q), q.Name, show.Number(q.Ready), show.Number(q.Unacked), show.Number(q.Delayed),
			show.Number(q.Consumers), oldestText(q), q.Policy, queueNote(q))
	}
	return t.WithoutEmptyColumns()
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func oldestText(q api.Queue) string {
	if q.Ready == 0 {
		return ""
	}
	return show.Age(milliseconds(q.OldestAge))
}

func queueNote(q api.Queue) string {
	switch {
	case q.Stuck > 0:
		return show.Number(q.Stuck) + " stuck: its error queue is full"
	case q.IsErrorQueue:
		return "error queue"
	case q.Stream != nil:
		return "stream"
	case q.Ready > 0 && q.Consumers == 0:
		return "no consumer"
	}
	return ""
}

func depthText(d api.Depth) string {
	text := show.Number(d.Ready) + " ready, " + show.Number(d.Unacked) + " unacked, " + show.Number(d.Delayed) + " delayed"
	if d.Stuck > 0 {
		text += ", " + show.Number(d.Stuck) + " stuck"
	}
	return text
}

// addCounters adds the rows for what has happened since the broker started.
func addCounters(t *show.Table, s api.MessageStats) {
	t.Add("since start", show.Number(s.Publish)+" published, "+show.Number(s.DeliverGet)+" delivered, "+
		show.Number(s.Ack)+" acked, "+show.Number(s.Redeliver)+" redelivered")
	var drops []string
	for _, reason := range slices.Sorted(maps.Keys(s.Dropped)) {
		drops = append(drops, show.Number(s.Dropped[reason])+" "+reason)
	}
	if len(drops) > 0 {
		t.Add("dropped", strings.Join(drops, ", "))
	}
}

func describeQueue(c *call, q api.Queue) error {
	t := show.NewTable()
	t.Add("name", q.Name)
	t.Add("vhost", q.Vhost)
	t.Add("kind", wordsIf(map[string]bool{
		"durable": q.Durable, "transient": !q.Durable, "auto-delete": q.AutoDelete, "exclusive": q.Exclusive, "error queue": q.IsErrorQueue,
		"stream": q.Stream != nil,
	}))
	t.Add("messages", depthText(q.Depth))
	t.Add("oldest", oldestText(q))
	if s := q.Stream; s != nil {
		t.Add("offsets", fmt.Sprintf("first %d, next %d", s.FirstOffset, s.NextOffset))
		t.Add("named readers", show.Number(len(s.Readers)))
	}
	addCounters(t, q.MessageStats)
	t.Add("policy", q.Policy)
	if q.OperatorPolicy != "" {
		t.Add("operator policy", q.OperatorPolicy)
	}
	t.Add("settings", pairsText(q.Settings))
	t.Add("consumers", show.Number(q.Consumers))
	if err := t.Write(c.out); err != nil || len(q.ConsumerDetails) == 0 {
		return err
	}
	t = show.NewTable("CONSUMER", "USER", "CONNECTION", ">PREFETCH", ">UNACKED", "SELECTOR")
	for _, k := range q.ConsumerDetails {
		t.Add(k.ConsumerTag, k.ChannelDetails.User, k.ChannelDetails.ConnectionName, show.Number(k.PrefetchCount), show.Number(k.Unacked), k.Selector)
	}
	return c.nextTable(t.WithoutEmptyColumns())
}

// wordsIf lists the words that apply.
func wordsIf(applies map[string]bool) string {
	return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(applies)), func(word string) bool { return !applies[word] }), ", ")
}
