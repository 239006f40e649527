package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

const (
	largestPage    = 1000
	previewColumns = 60
)

// selection is the flags that pick messages from a queue.
type selection struct {
	cmd          *cobra.Command
	selector, id string
}

func (s *selection) define(cmd *cobra.Command) {
	s.cmd = cmd
	cmd.Flags().StringVarP(&s.selector, "selector", "s", "", "only the messages that match this JMS `selector`")
	cmd.Flags().StringVar(&s.id, "id", "", "only the message with this `id`")
	cmd.MarkFlagsMutuallyExclusive("selector", "id")
	cmd.ValidArgsFunction = namesIn("queues")
}

// text gives the selector. An empty flag is refused, since a script's unset
// variable would otherwise pick every message.
func (s *selection) text() (string, error) {
	for _, name := range []string{"selector", "id"} {
		if flag := s.cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return "", exit.Usage.Errorf("--%s is empty: leave it out to mean every message", name)
		}
	}
	if s.id != "" {
		return fmt.Sprintf("JMSMessageID = '%s' OR JMS_CairnID = '%[1]s'", strings.ReplaceAll(s.id, "'", "''")), nil
	}
	return s.selector, nil
}

func (s *selection) errNoSuchID(queue string) error {
	return exit.NotFound.Errorf("queue %q has no message %s that this can act on: `cairn browse` lists ids and states", queue, s.id)
}

type browseOptions struct {
	selection
	limit      int
	after      string
	full, body bool
}

func browseCommand() *cobra.Command {
	var o browseOptions
	cmd := &cobra.Command{
		Use:   "browse QUEUE",
		Short: "Show a queue's messages without taking them",
		Example: `  cairn browse failed-orders
  cairn browse failed-orders --selector "region = 'eu'" --full
  cairn browse scans --id ID:5f0c9a31d2e47b86-17 --body > scan.png`,
	}
	o.define(cmd)
	f := cmd.Flags()
	f.IntVarP(&o.limit, "limit", "n", 20, "how many messages to show")
	f.StringVar(&o.after, "after", "", "go on from where an earlier browse stopped, by its `mark`")
	f.BoolVar(&o.full, "full", false, "show every header and the whole body; --id does so too")
	f.BoolVar(&o.body, "body", false, "write only the body of the first message, as receive does")
	inVhost(apiCommand(cmd, longWork, o.run))
	cmd.MarkFlagsMutuallyExclusive("full", "body", "json")
	return cmd
}

// browsed is api.Messages with each message as the broker wrote it.
type browsed struct {
	Messages []json.RawMessage `json:"messages"`
	Next     string            `json:"next,omitempty"`
}

func (o *browseOptions) run(c *call) error {
	if o.full = o.full || o.id != ""; o.body || o.id != "" {
		o.limit = 1
	}
	found, err := o.collect(c)
	switch {
	case err != nil:
		return err
	case len(found.Messages) == 0 && o.id != "":
		return o.errNoSuchID(c.args[0])
	case len(found.Messages) == 0 && o.body:
		return exit.NoMessage.Errorf("there is no such message in %s", c.args[0])
	case c.json:
		return show.JSON(c.out, found)
	}
	messages := make([]api.Message, len(found.Messages))
	for i, raw := range found.Messages {
		if messages[i], err = decode[api.Message](raw); err != nil {
			return err
		}
	}
	switch {
	case o.body:
		body, err := messages[0].Bytes()
		if err != nil {
			return err
		}
		return writeBody(c.out, body)
	case o.full && len(messages) > 0:
		err = writeMessages(c.out, messages)
	default:
		err = c.table(messageTable(messages), len(messages), "No messages.")
	}
	if found.Next != "" && o.id == "" {
		c.note("There may be more: raise --limit, or go on with --after %s", found.Next)
	}
	return err
}

// collect reads pages until it has enough. A page may be short before the last.
func (o *browseOptions) collect(c *call) (browsed, error) {
	found := browsed{Messages: []json.RawMessage{}, Next: o.after}
	selector, err := o.text()
	if err != nil {
		return found, err
	}
	if o.limit < 1 {
		return found, exit.Usage.Errorf("--limit must be 1 or more")
	}
	request := remote.Get("queues", c.vhost(), c.args[0], "messages").With("selector", selector)
	if !o.full && !o.body && !c.json {
		request = request.With("truncate", strconv.Itoa(4*previewColumns+4))
	}
	c.describeWait = nil // one line covers all the pages
	defer show.Progress(c.notes, func() string { return "searching " + c.args[0] })()
	for {
		want := min(largestPage, o.limit-len(found.Messages))
		page, err := fetch[browsed](c, request.With("limit", strconv.Itoa(want)).With("after", found.Next))
		found.Messages, found.Next = append(found.Messages, page.Messages...), page.Next
		if err != nil || page.Next == "" || len(found.Messages) >= o.limit {
			return found, err
		}
	}
}

func messageTable(messages []api.Message) *show.Table {
	t := show.NewTable("ID", "STATE", "DUE", ">AGE", ">DELIVERIES", "FAILED IN", "ERROR", "BODY")
	for _, m := range messages {
		preview := fmt.Sprintf("(%s, not text)", show.Size(int64(m.PayloadBytes)))
		if m.Encoding != "base64" {
			preview = show.Cut(m.Payload.Payload, previewColumns)
		}
		t.Add(m.ID, m.State, timeText(m.DueAt), show.Age(time.Since(time.UnixMilli(cmp.Or(m.AcceptedAt, m.JMS.Timestamp)))), show.Number(int64(m.DeliveryCount)),
			m.FailedIn, show.Cut(m.Error, previewColumns), preview)
	}
	return t.WithoutEmptyColumns()
}

// writeMessages indents each body, so that none can pass for a header or for
// another message.
func writeMessages(out io.Writer, messages []api.Message) error {
	for _, m := range messages {
		body, err := m.Bytes()
		if err == nil {
			err = messageFieldsTable(m).Write(out)
		}
		if err == nil {
			text := strings.TrimSuffix(show.Block(string(body)), "\n")
			_, err = fmt.Fprintf(out, "\n    %s\n\n", strings.ReplaceAll(text, "\n", "\n    "))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func messageFieldsTable(m api.Message) *show.Table {
	t := show.NewTable()
	add := func(name, value string) {
		if value != "" {
			t.Add(name, value)
		}
	}
	add("id", m.ID)
	if m.CairnID != m.ID {
		add("broker's id", m.CairnID)
	}
	add("state", m.State)
	add("due", timeText(m.DueAt))
	add("deliveries", show.Number(int64(m.DeliveryCount)))
	add("failed in", m.FailedIn)
	add("error", m.Error)
	add("sent", timeText(m.JMS.Timestamp))
	add("expires", timeText(m.JMS.Expiration))
	add("destination", m.JMS.Destination)
	add("delivery mode", m.JMS.DeliveryMode)
	add("priority", strconv.Itoa(m.JMS.Priority))
	add("correlation id", m.JMS.CorrelationID)
	add("reply to", m.JMS.ReplyTo)
	add("type", m.JMS.Type)
	if m.Properties.ContentType != nil {
		add("content type", *m.Properties.ContentType)
	}
	if m.Properties.MessageID != nil && *m.Properties.MessageID != m.ID {
		add("sender's id", *m.Properties.MessageID)
	}
	add("size", show.Size(int64(m.PayloadBytes)))
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		t.Add("header "+name, valueText(m.Headers[name]))
	}
	return t
}

// timeText gives epoch milliseconds in the local zone, and 0 as "".
func timeText(ms int64) string {
	if ms == 0 {
		return ""
	}
	return time.UnixMilli(ms).Format("2006-01-02 15:04:05 MST")
}

// valueText gives a JSON string without its quotes, and any other value as JSON.
func valueText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil && text != "" {
		return text
	}
	return string(value)
}

// pairsText gives a table as NAME=VALUE NAME=VALUE.
func pairsText(table api.Table) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(table)) {
		pairs = append(pairs, name+"="+valueText(table[name]))
	}
	return strings.Join(pairs, " ")
}
