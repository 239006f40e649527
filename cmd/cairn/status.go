package main

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

const deepestQueues = 5

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show whether the broker is well, and its deepest queues",
		Long:  "Show the broker's state and its deepest queues. During an alarm the exit status is 7.",
	}
	return apiCommand(cmd, quickWork, func(c *call) error {
		overview, err := report(c, remote.Get("overview"), func(o api.Overview) error { return describeBroker(c, o) })
		if err == nil && overview.Alarm != "" {
			return exit.Unhealthy.Errorf("publishers are held back: %s; consumers go on, and the alarm clears by itself once its cause has gone", overview.Alarm)
		}
		return err
	})
}

func describeBroker(c *call, o api.Overview) error {
	t := show.NewTable()
	t.Add("broker", fmt.Sprintf("%s %s at %s, up %s", o.ProductName, o.ProductVersion, c.broker.URL(), show.Age(milliseconds(o.Uptime))))
	if o.Alarm != "" {
		t.Add("alarm", o.Alarm)
	}
	var ports []string
	for _, l := range o.Listeners {
		ports = append(ports, l.Protocol+" "+net.JoinHostPort(l.IPAddress, strconv.Itoa(l.Port)))
	}
	t.Add("ports", strings.Join(ports, ", "))
	t.Add("clients", show.Count(o.ObjectTotals.Connections, "connection")+", "+show.Count(o.ObjectTotals.Consumers, "consumer"))
	t.Add("queues", show.Number(o.ObjectTotals.Queues))
	t.Add("messages", depthText(o.QueueTotals.Depth))
	addCounters(t, o.MessageStats)
	resources := func(c *call, t *show.Table) error { return addResources(c, t, o.Node) }
	for _, add := range []func(*call, *show.Table) error{addCluster, resources, addBridges, addPrepared} {
		if err := add(c, t); err != nil && exit.Of(err) != exit.Refused { // a user sees what its tags allow
			return err
		}
	}
	if err := t.Write(c.out); err != nil {
		return err
	}
	page, err := fetch[api.Page[api.Queue]](c, remote.Get("queues").
		With("sort", "messages").With("sort_reverse", "true").With("page", "1").With("page_size", strconv.Itoa(deepestQueues)))
	deepest := slices.DeleteFunc(page.Items, func(q api.Queue) bool { return q.Messages == 0 })
	if err != nil || len(deepest) == 0 {
		return err
	}
	return c.nextTable(queueTable(deepest))
}

func addCluster(c *call, t *show.Table) error {
	cluster, err := fetch[api.Cluster](c, remote.Get("cluster"))
	if err != nil || len(cluster.Nodes) < 2 {
		return err
	}
	text := show.Count(len(cluster.Nodes), "node") + ", led by " + cluster.Leader
	for _, n := range cluster.Nodes {
		if !n.Reachable {
			text += "; " + n.Name + " is unreachable"
		} else if !n.Votes() {
			text += "; " + n.Name + " is catching up"
		}
	}
	t.Add("cluster", text)
	return nil
}

func addResources(c *call, t *show.Table, leader string) error {
	nodes, err := fetch[[]api.Node](c, remote.Get("nodes"))
	for _, n := range nodes {
		label := "disk"
		if len(nodes) > 1 {
			label += " of " + n.Name
		}
		if n.DiskUsed > 0 || n.Name == leader {
			t.Add(label, show.Size(n.DiskUsed)+" used, "+show.Size(n.DiskFree)+" free")
		}
	}
	if i := slices.IndexFunc(nodes, func(n api.Node) bool { return n.Name == leader }); i >= 0 {
		t.Add("memory", show.Size(nodes[i].MemUsed)+" of messages, in a budget of "+show.Size(nodes[i].MemLimit))
	}
	return err
}

func addPrepared(c *call, t *show.Table) error {
	prepared, err := fetch[[]api.PreparedTx](c, remote.Get("xa"))
	if len(prepared) > 0 {
		t.Add("prepared", show.Count(len(prepared), "transaction")+", the oldest for "+show.Age(milliseconds(prepared[0].Age)))
	}
	return err
}
