package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cairnmq/cairn/cmd/cairn/internal/perf"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
)

const perfHelp = `Measure a broker over AMQP 0-9-1, AMQP 1.0, STOMP 1.2, OpenWire or NATS, and
check by sequence number that no message is lost or repeated. The run uses queues
of its own, named perf.*.

Workloads (the default is durable):
`

const perfExamples = `  cairn perf
  cairn perf transient --duration 30s
  cairn perf durable --url amqp://user:password@rabbit:5672/ --queue-type quorum
  cairn perf durable --url amqps://user:password@host:5671/ --ca ca.pem
  cairn perf sync --url openwire://user:password@activemq:61616
  cairn perf durable-small --header 'x-dedup-id={seq}' --count 1000000 --json`

// perfOptions holds the flags. Those in load replace the workload's values only if they are given.
type perfOptions struct {
	config        perf.Config
	load          perf.Workload
	phase         string
	queueType     string
	args, headers []string
	json          bool
}

func perfCommand() *cobra.Command {
	var o perfOptions
	cmd := &cobra.Command{
		Use:     "perf [WORKLOAD]",
		Short:   "Measure a broker's speed and verify every message",
		Long:    perfHelp,
		Example: perfExamples,
		Args:    cobra.MaximumNArgs(1),
		RunE:    o.run,
	}
	for _, w := range perf.Workloads() {
		cmd.Long += fmt.Sprintf("  %-16s %s\n", w.Name, w.Summary)
		cmd.ValidArgs = append(cmd.ValidArgs, w.Name)
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&o.config.URL, "url", "", "the broker, as amqp://user:password@host:port/vhost, or with amqp10://, stomp://, openwire:// or nats://; all but the last take an s for TLS (default: guest on this machine)")
	f.StringVar(&o.config.ConsumeURL, "consume-url", "", "the broker for consumers, if it is not that of --url")
	f.String("ca", "", "a PEM `file` of the authorities to trust for TLS (CAIRN_CA)")
	f.BoolVar(&o.json, "json", false, "print the result as JSON, and no progress")
	defineLoadFlags(f, &o.load)
	f.StringVar(&o.queueType, "queue-type", "", "the queues' x-queue-type, such as classic, quorum or stream")
	f.StringArrayVar(&o.args, "arg", nil, "a queue argument, as `NAME=VALUE`; may be repeated")
	f.StringArrayVar(&o.headers, "header", nil, "a message header, as `NAME=VALUE`, where "+perf.SequenceMark+" is unique to each message; may be repeated")
	f.StringVar(&o.config.Selector, "selector", "", "the consumers' JMS selector, which must match every message")
	f.StringVar(&o.phase, "phase", "", "run half of the backlog workload: fill or drain")
	f.StringVar(&o.config.Label, "label", "", "name the queues perf.LABEL.N (default: a random label)")
	f.BoolVar(&o.config.Keep, "keep", false, "do not remove the queues afterwards")
	f.DurationVar(&o.config.Timeout, "timeout", 10*time.Second, "fail after this long without progress")
	return cmd
}

// defineLoadFlags defines the flags that change a workload, leaving w's values as they are.
func defineLoadFlags(f *pflag.FlagSet, w *perf.Workload) {
	f.DurationVar(&w.Duration, "duration", w.Duration, "how long to publish (default 5s); for idle, how long to wait")
	f.Uint64Var(&w.Count, "count", w.Count, "how many messages to publish")
	f.IntVar(&w.Size, "size", w.Size, "bytes in a body, at least 8")
	f.BoolVar(&w.Persistent, "persistent", w.Persistent, "send persistent messages; --persistent=false sends transient ones")
	f.IntVar(&w.Queues, "queues", w.Queues, "number of queues")
	f.IntVar(&w.Bindings, "bindings", w.Bindings, "publish through a topic exchange with this many bindings")
	f.IntVar(&w.Publishers, "publishers", w.Publishers, "number of publishers, each sending to all queues in turn")
	f.IntVar(&w.Consumers, "consumers", w.Consumers, "number of consumers for each queue")
	f.BoolVar(&w.Multiplex, "multiplex", w.Multiplex, "give each consumer all queues, on one connection")
	f.IntVar(&w.InFlight, "in-flight", w.InFlight, "unconfirmed messages for each publisher; 0 asks for no confirms")
	f.IntVar(&w.Batch, "batch", w.Batch, "publish in transactions of this many messages, in place of confirms")
	f.IntVar(&w.Prefetch, "prefetch", w.Prefetch, "unacked messages for each consumer; 0 is auto-ack")
	f.IntVar(&w.Rate, "rate", w.Rate, "publish this many messages a second and report latency")
	f.IntVar(&w.Priorities, "priorities", w.Priorities, "give messages this many priorities in turn, up to 10")
}

func (o *perfOptions) run(cmd *cobra.Command, args []string) error {
	name := "durable"
	if len(args) > 0 {
		name = args[0]
	}
	config, err := o.resolve(name, cmd.Flags())
	if err != nil {
		return err
	}
	config.CAFile = flagOrVariable(cmd, "ca")
	line := show.NewStatusLine(cmd.ErrOrStderr())
	if !o.json {
		config.Progress = func(p perf.Progress) { line.Set(describePerfProgress(p)) }
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	result, err := perf.Run(ctx, config)
	line.Clear()
	switch {
	case result == nil:
		return err
	case o.json:
		return errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(result))
	case err != nil:
		return err
	}
	_, err = io.WriteString(cmd.OutOrStdout(), describePerfResult(&config, result))
	return err
}

// resolve lays the flags that were given over the named workload.
func (o *perfOptions) resolve(name string, given *pflag.FlagSet) (c perf.Config, err error) {
	c = o.config
	c.Phase = perf.Phase(o.phase)
	if c.Workload, err = perf.Find(name); err != nil {
		return c, err
	}
	if c.Shape != perf.Idle && (given.Changed("count") || given.Changed("duration")) {
		c.Count, c.Duration = 0, 0 // the user's end replaces the workload's
	}
	overrides := pflag.NewFlagSet(name, pflag.ContinueOnError)
	defineLoadFlags(overrides, &c.Workload)
	given.Visit(func(f *pflag.Flag) {
		if overrides.Lookup(f.Name) != nil {
			err = errors.Join(err, overrides.Set(f.Name, f.Value.String()))
		}
	})
	if err != nil {
		return c, err
	}
	if c.QueueArgs, err = parsePerfFields(o.args); err != nil {
		return c, err
	}
	if o.queueType != "" {
		c.QueueArgs = append(c.QueueArgs, perf.Field{Name: "x-queue-type", Text: o.queueType})
	}
	c.Headers, err = parsePerfFields(o.headers)
	return c, err
}

func parsePerfFields(texts []string) (fields []perf.Field, err error) {
	fields = make([]perf.Field, len(texts))
	for i, text := range texts {
		if fields[i], err = perf.ParseField(text); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func describePerfResult(c *perf.Config, r *perf.Result) string {
	var b strings.Builder
	speed := func(what string, rate, seconds float64) {
		fmt.Fprintf(&b, "%s: %s %s/s (%.1f MB/s) for %.2f s\n", r.Workload, show.Number(uint64(rate)), what, rate*float64(r.Size)/1e6, seconds)
	}
	switch c.Shape {
	case perf.Stream:
		speed("messages", r.Rate, r.Seconds)
	case perf.Fanout:
		speed("deliveries", r.Rate, r.Seconds)
	case perf.Transaction:
		speed("transactions", r.Rate, r.Seconds)
	case perf.Idle:
		fmt.Fprintf(&b, "%s: %s consumers stayed connected for %s\n", r.Workload, show.Number(uint64(c.Queues*c.Consumers)), c.Duration)
	case perf.Backlog:
		if c.Phase != perf.Drain {
			speed("queued", r.Rate, r.Seconds)
		}
		if c.Phase != perf.Fill {
			speed("drained", r.DrainRate, r.DrainSeconds)
		}
	}
	if l := r.Latency; l != nil {
		fmt.Fprintf(&b, "latency to confirm: p50 %.2f ms, p99 %.2f ms, p99.9 %.2f ms, max %.2f ms\n", l.P50, l.P99, l.P999, l.Max)
	}
	if c.Phase == perf.Fill {
		fmt.Fprintf(&b, "left %s confirmed messages in perf.%s.*; --phase drain verifies and removes them\n", show.Number(r.Sent), c.Label)
	} else {
		fmt.Fprintf(&b, "verified %s deliveries: none lost, none repeated\n", show.Number(r.Verified))
	}
	return b.String()
}

func describePerfProgress(p perf.Progress) string {
	return fmt.Sprintf("%4.0f s %11s/s   sent %s   verified %s",
		p.Elapsed.Seconds(), show.Number(uint64(p.Rate)), show.Number(p.Sent), show.Number(p.Verified))
}
