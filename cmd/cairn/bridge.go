package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func bridgeCommand() *cobra.Command {
	return listCommand("bridge", "Manage the bridges to and from other brokers",
		`A bridge moves messages from one destination to another, on this broker or on
others. One from the configuration file can be started and stopped here, and
changed only there.`,
		bridgeListCommand, bridgeShowCommand(), bridgeSetCommand(),
		bridgeVerbCommand("start", "Start a bridge, also after a restart", "started", func(name string) remote.Request { return remote.Post("bridges", name, "start") }),
		bridgeVerbCommand("stop", "Stop a bridge, also after a restart", "stopped", func(name string) remote.Request { return remote.Post("bridges", name, "stop") }),
		bridgeDeleteCommand())
}

func bridgeListCommand() *cobra.Command {
	return apiCommand(&cobra.Command{Use: "list", Short: "List the bridges"}, quickWork, func(c *call) error {
		return list(c, remote.Get("bridges"), func(bridges []api.Bridge) error {
			t := show.NewTable("NAME", "STATE", "QOS", ">FORWARDED", "SOURCE", "TARGET", "NOTE")
			for _, b := range bridges {
				t.Add(b.Name, b.State, b.QoS, show.Number(b.Forwarded), endText(b.Source), endText(b.Target), cmp.Or(b.Error, b.Degraded, b.Warning))
			}
			return c.table(t.WithoutEmptyColumns(), len(bridges), "No bridges. `cairn bridge set` makes one.")
		})
	})
}

func endText(end api.BridgeEnd) string {
	if end.KeepKey {
		end.Destination += " (keep-key)"
	}
	switch {
	case end.URL != "":
		return end.Destination + " at " + end.URL
	case end.Vhost != "/" && end.Vhost != "":
		return end.Destination + " in " + end.Vhost
	}
	return end.Destination
}

func bridgeShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show NAME", Short: "Show one bridge", ValidArgsFunction: namesIn("bridges")}
	return apiCommand(cmd, quickWork, func(c *call) error {
		return list(c, remote.Get("bridges", c.args[0]), func(b api.Bridge) error {
			t := show.NewTable()
			for _, row := range [][2]string{
				{"name", b.Name}, {"state", b.State}, {"error", b.Error}, {"warning", b.Warning},
				{"source", endText(b.Source)}, {"target", endText(b.Target)},
				{"selector", b.Selector}, {"qos asked for", b.RequestedQoS}, {"qos in effect", b.QoS}, {"degraded", b.Degraded},
				{"forwarded", show.Number(b.Forwarded)}, {"subscription", b.Subscription}, {"backlog", backlogText(b)},
				{"from", sourceText(b.Configured)}, {"notes", b.Notes},
			} {
				if row[1] != "" {
					t.Add(row[0], row[1])
				}
			}
			return t.Write(c.out)
		})
	})
}

func backlogText(b api.Bridge) string {
	if b.Backlog == nil {
		return ""
	}
	return show.Number(*b.Backlog)
}

func bridgeDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete a bridge, and its subscription to a topic with the messages there", ValidArgsFunction: namesIn("bridges")}
	return apiCommand(cmd, quickWork, func(c *call) error {
		b, err := fetch[api.Bridge](c, remote.Get("bridges", c.args[0]))
		if err != nil {
			return err
		}
		also := ""
		switch {
		case b.Backlog != nil:
			also = ", and its subscription with a backlog of " + backlogText(b)
		case b.Subscription != "":
			also = ", and its subscription with any backlog"
		}
		return c.change(remote.Delete("bridges", b.Name), "deleted the bridge %s%s", b.Name, also)
	})
}

func bridgeSetCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "set NAME [KEY=VALUE...]",
		Short: "Create or replace a bridge",
		Long: `Create or replace a bridge. The keys are those of [[bridge]] in the configuration
file. --file takes them as JSON, which keeps passwords off the command line.`,
		Example: `  cairn bridge set orders-to-hq source.destination=/queue/orders \
      target.url=amqp://hq:5672/ target.destination=/queue/orders batch-size=100
  cairn bridge set orders-to-hq --file bridge.json`,
		ValidArgsFunction: namesIn("bridges"),
	}
	cmd.Flags().StringVar(&file, "file", "", `a JSON `+"`file`"+` with the keys, or "-" for standard input`)
	return apiCommand(cmd, quickWork, func(c *call) (err error) {
		request := remote.Put("bridges", c.args[0])
		switch pairs := c.args[1:]; {
		case (file == "") == (len(pairs) == 0):
			return exit.Usage.Errorf("give the bridge's keys either as KEY=VALUE or with --file; see `cairn bridge set --help`")
		case file != "":
			request.Body, err = readJSON(c, file)
		default:
			request.Body, err = bridgeFromPairs(pairs)
		}
		if err != nil {
			return err
		}
		return c.change(request, "set the bridge %s; `cairn bridge` shows whether it runs", c.args[0])
	})
}

// bridgeFromPairs nests dotted keys. The broker reads numbers from text, and checks the keys.
func bridgeFromPairs(pairs []string) (json.RawMessage, error) {
	spec, ends := api.Table{}, map[string]api.Table{"source": {}, "target": {}}
	for i, pair := range pairs {
		key, text, ok := strings.Cut(pair, "=")
		if !ok { // not quoted, since it may be a URL with a password
			return nil, exit.Usage.Errorf("argument %d after the name has no key: write KEY=VALUE, such as source.destination=/queue/orders", i+1)
		}
		value, _ := json.Marshal(text) // any string can be written
		if (text == "true" || text == "false") && key != "notes" && key != "selector" {
			value = []byte(text)
		}
		end, inner, _ := strings.Cut(key, ".")
		switch {
		case ends[end] == nil:
			spec[key] = value
		case inner == "":
			return nil, exit.Usage.Errorf("%[1]s has keys of its own: write %[1]s.destination=... and, for another broker, %[1]s.url=URL", end)
		default:
			ends[end][inner] = value
			spec[end], _ = json.Marshal(ends[end])
		}
	}
	return json.Marshal(spec)
}

func bridgeVerbCommand(verb, short, done string, request func(name string) remote.Request) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME", Short: short, ValidArgsFunction: namesIn("bridges")}
	return apiCommand(cmd, quickWork, func(c *call) error { return c.change(request(c.args[0]), "%s the bridge %s", done, c.args[0]) })
}

// addBridges adds the bridges' states to `cairn status`.
func addBridges(c *call, t *show.Table) error {
	bridges, err := fetch[[]api.Bridge](c, remote.Get("bridges"))
	for _, b := range bridges {
		t.Add("bridge", strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", b.Name, b.State, b.Error), ": "))
	}
	return err
}
