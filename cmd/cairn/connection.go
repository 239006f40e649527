package main

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func connectionCommand() *cobra.Command {
	return alsoPlural(listCommand("connection", "List and close clients' connections",
		"Without the tag monitoring, a user sees only its own connections.", connectionListCommand, connectionCloseCommand()))
}

func connectionsRequest(c *call) remote.Request {
	if vhost := c.namedVhost(); vhost != "" {
		return remote.Get("vhosts", vhost, "connections")
	}
	return remote.Get("connections")
}

func peerText(k *api.Connection) string {
	return net.JoinHostPort(k.PeerHost, strconv.Itoa(k.PeerPort))
}

func connectionListCommand() *cobra.Command {
	return inAnyVhost(apiCommand(&cobra.Command{Use: "list", Short: "List the connections"}, quickWork, func(c *call) error {
		return list(c, connectionsRequest(c), func(connections []api.Connection) error {
			t := show.NewTable("VHOST", "PEER", "USER", "PROTOCOL", ">CHANNELS", ">AGE", "CLIENT")
			vhost := vhostColumn(connections, func(k api.Connection) string { return k.Vhost })
			for _, k := range connections {
				t.Add(vhost(k), peerText(&k), k.User, k.Protocol, show.Number(k.Channels),
					show.Age(max(0, time.Since(time.UnixMilli(k.ConnectedAt)))), cmp.Or(k.UserProvidedName, k.ClientID))
			}
			return c.table(t.WithoutEmptyColumns(), len(connections), "No connections.")
		})
	}))
}

func connectionCloseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "close [PEER]",
		Short: "Close a connection, or all of a user's",
		Long: `Close the connection from PEER, as the list shows it, or all those of a user. Their
unacknowledged messages return to their queues.`,
		Example: `  cairn connection close 10.0.0.7:51234
  cairn connection close --user app --reason 'new password'`,
	}
	user := cmd.Flags().String("user", "", "close those of the user of this `name`")
	reason := cmd.Flags().String("reason", "", "a `text` that the client is told")
	return inAnyVhost(apiCommand(cmd, quickWork, func(c *call) error {
		peer := cmp.Or(c.args...)
		if peer == "" && *user == "" {
			return exit.Usage.Errorf("name a PEER, or give --user")
		}
		all, err := fetch[[]api.Connection](c, connectionsRequest(c))
		if err != nil {
			return err
		}
		chosen := slices.DeleteFunc(all, func(k api.Connection) bool {
			return peer != "" && peer != peerText(&k) && peer != k.Name || *user != "" && *user != k.User
		})
		if len(chosen) == 0 {
			return exit.NotFound.Errorf("no connection matches: `cairn connection` lists them")
		}
		for _, k := range chosen {
			request := remote.Delete("connections", k.Name)
			request.Reason = show.Line(*reason)
			if _, err := c.request(request); err != nil && exit.Of(err) != exit.NotFound { // it may have left meanwhile
				return err
			}
		}
		return c.done("closed %s", show.Count(len(chosen), "connection"))
	}))
}
