package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

type receiveOptions struct {
	remote.Subscription
	all, follow bool
}

func receiveCommand() *cobra.Command {
	var o receiveOptions
	cmd := &cobra.Command{
		Use:   "receive QUEUE",
		Short: "Take messages from a queue, and write out their bodies",
		Long: `Take a message from a queue, and write its body to standard output: byte for byte
to a pipe or a file, and with control characters escaped to a terminal. With
more than one message, a newline follows each.

A message is acknowledged only once it is written, and synced if the output is a
file. If that fails it stays in the queue, and uses up none of its deliveries.

In place of QUEUE, any STOMP destination will do, such as /topic/prices.
A stream keeps the messages that are read from it.`,
		Example: `  cairn receive orders
  cairn receive scans --wait 1m > scan.png
  cairn receive orders --all --json > orders.jsonl
  cairn receive events --offset 2h --all
  cairn receive '/topic/prices.#' --follow`,
		ValidArgsFunction: namesIn("queues"),
	}
	f := cmd.Flags()
	f.Int64VarP(&o.Count, "count", "n", 1, "how many messages to take")
	f.BoolVar(&o.all, "all", false, "take messages until none comes within --wait")
	f.BoolVarP(&o.follow, "follow", "f", false, "take messages until interrupted")
	f.DurationVar(&o.Wait, "wait", 2*time.Second, "how long to wait for each message; 0 is no limit")
	f.StringVarP(&o.Selector, "selector", "s", "", "take only what matches this JMS `selector`")
	f.StringVar(&o.Offset, "offset", "", "`where` to start in a stream: first (the default), last, next, an offset, or an age such as 2h")
	f.StringVar(&o.Reader, "reader", "", "read a stream under this `name`, whose position the broker keeps")
	cmd.MarkFlagsMutuallyExclusive("count", "all", "follow")
	cmd.MarkFlagsMutuallyExclusive("wait", "follow")
	inVhost(clientCommand(cmd, o.run))
	cmd.Flag("json").Usage = "print each message, with its headers, as a line of JSON"
	return cmd
}

func (o *receiveOptions) run(c *call) error {
	sub := o.Subscription
	switch {
	case sub.Count < 1 || sub.Wait < 0:
		return exit.Usage.Errorf("--count must be 1 or more, and --wait cannot be negative")
	case o.follow:
		sub.Count, sub.Wait = 0, 0
	case o.all:
		sub.Count = 0
	}
	sub.Vhost, sub.From = c.vhost(), c.args[0]
	// Caught, so that what was written before a pipe closed is still acknowledged.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)
	ctx, stop := untilInterrupted(c.ctx)
	defer stop()
	sink := &output{out: c.out, json: c.json, terminal: show.IsTerminal(c.out), single: sub.Count == 1}
	if show.IsTerminal(c.notes) && isRegularFile(c.out) {
		defer show.Progress(c.notes, func() string { return "received " + show.Count(sink.written.Load(), "message") })()
	}
	n, err := c.broker.Receive(ctx, sub, sink)
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil && !o.follow:
		return exit.Interrupted.Errorf("interrupted after %s", show.Count(n, "message"))
	case n == 0 && sub.Count > 0:
		return exit.NoMessage.Errorf("no message came from %s within %s: --wait gives it longer", sub.From, sub.Wait)
	case n < sub.Count:
		return exit.NoMessage.Errorf("only %d of %d messages came from %s: --wait gives each longer than %s", n, sub.Count, sub.From, sub.Wait)
	}
	return nil
}

// received is a line of `receive --json`.
type received struct {
	ID      string            `json:"id"`
	Headers map[string]string `json:"headers"`
	api.Payload
}

// output writes messages to standard output.
type output struct {
	out                    io.Writer
	json, terminal, single bool
	written                atomic.Int64
}

func (o *output) Write(m remote.Message) (err error) {
	switch {
	case o.json:
		err = show.JSONLine(o.out, received{m.Headers["message-id"], m.Headers, api.PayloadOf(m.Body)})
	case o.single:
		err = writeBody(o.out, m.Body)
	case o.terminal:
		err = show.Linef(o.out, "%s", m.Body)
	default:
		_, err = o.out.Write(append(m.Body, '\n'))
	}
	if err == nil {
		o.written.Add(1)
	}
	return notWritten(err)
}

func (o *output) Sync() error { return notWritten(syncIfFile(o.out)) }

func notWritten(err error) error {
	if err != nil {
		return fmt.Errorf("cannot write a message out: %w; it is still in its queue", err)
	}
	return nil
}

// writeBody writes one body: as text to a terminal, and exactly to anything else.
func writeBody(out io.Writer, body []byte) error {
	if show.IsTerminal(out) {
		if body = []byte(show.Block(string(body))); len(body) == 0 || body[len(body)-1] != '\n' {
			body = append(body, '\n')
		}
	}
	_, err := out.Write(body)
	return err
}

func isRegularFile(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode().IsRegular()
}

func syncIfFile(w io.Writer) error {
	if f, ok := w.(*os.File); ok && isRegularFile(f) {
		return f.Sync()
	}
	return nil
}
