package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/core/quota"
	"github.com/cairnmq/cairn/internal/configfile"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func vhostCommand() *cobra.Command {
	return alsoPlural(listCommand("vhost", "Manage the vhosts and their limits",
		"A vhost is a separate set of queues, exchanges and permissions.",
		vhostListCommand, vhostAddCommand(), limitsCommand("vhost", quota.OfVhosts), vhostDeleteCommand()))
}

func alsoPlural(cmd *cobra.Command) *cobra.Command {
	cmd.Aliases = []string{cmd.Name() + "s"}
	return cmd
}

func vhostListCommand() *cobra.Command {
	return apiCommand(&cobra.Command{Use: "list", Short: "List the vhosts"}, quickWork, func(c *call) error {
		return list(c, remote.Get("vhosts"), func(vhosts []api.Vhost) error {
			t := show.NewTable("NAME", ">MESSAGES", "QUEUE TYPE", "TAGS", "DESCRIPTION", "NOTE")
			for _, v := range vhosts {
				t.Add(v.Name, show.Number(v.Messages), v.DefaultQueueType, strings.Join(v.Tags, ", "), v.Description,
					wordsIf(map[string]bool{"protected": v.Protected}))
			}
			return c.table(t.WithoutEmptyColumns(), len(vhosts), "You have permissions in no vhost.")
		})
	})
}

func vhostAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add NAME",
		Short:   "Create a vhost, or change what the flags name",
		Long:    "Create a vhost, or change what the flags name. Whoever creates one gets every permission in it.",
		Example: `  cairn vhost add shop --description 'The web shop' --tags eu,prod`,
	}
	var spec api.VhostSpec
	f := cmd.Flags()
	description := f.String("description", "", "any `text`")
	f.StringSliceVar((*[]string)(&spec.Tags), "tags", nil, "`labels`, between commas")
	f.StringVar(&spec.DefaultQueueType, "default-queue-type", "", "the `type` of a new durable queue that names none")
	protected := f.Bool("protected", false, "refuse to delete it, until --protected=false")
	return apiCommand(cmd, quickWork, func(c *call) error {
		if f.Changed("description") {
			spec.Description = description
		}
		if f.Changed("protected") {
			spec.Protected = protected
		}
		return c.change(withBody(remote.Put("vhosts", c.args[0]), spec), "the vhost %s is ready", c.args[0])
	})
}

func vhostDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete a vhost with all that it holds", ValidArgsFunction: namesIn("vhosts")}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return apiCommand(cmd, longWork, func(c *call) error {
		name := c.args[0]
		if !*yes && c.atKeyboard() {
			v, err := fetch[api.Vhost](c, remote.Get("vhosts", name))
			if err == nil {
				err = c.confirm("This will delete the vhost %s, with its queues and %s. Go on?", name, show.Count(v.Messages, "message"))
			}
			if err != nil {
				return err
			}
		}
		return c.change(remote.Delete("vhosts", name), "deleted the vhost %s", name)
	})
}

// limitsCommand shows and sets the limits of an owner, which is "vhost" or "user".
func limitsCommand(owner string, known []quota.Limit) *cobra.Command {
	names := make([]string, len(known))
	for i, limit := range known {
		names[i] = string(limit)
	}
	cmd := &cobra.Command{
		Use:               "limits NAME [LIMIT=NUMBER...]",
		Short:             "Show or set a " + owner + "'s limits: " + strings.Join(names, ", "),
		Example:           "  cairn " + owner + " limits shop " + names[0] + "=100 " + names[1] + "=none",
		ValidArgsFunction: namesIn(owner + "s"),
	}
	return apiCommand(cmd, quickWork, func(c *call) error {
		var changes []remote.Request
		for _, arg := range c.args[1:] {
			request, err := limitRequest([]string{owner + "-limits", c.args[0]}, arg, names)
			if err != nil {
				return err
			}
			changes = append(changes, request)
		}
		for _, request := range changes {
			if _, err := c.request(request); err != nil {
				return err
			}
		}
		return list(c, remote.Get(owner+"-limits", c.args[0]), func(found []struct{ Value api.Table }) error {
			if len(found) == 0 {
				return c.say("%s has no limits", c.args[0])
			}
			return c.say("%s", pairsText(found[0].Value))
		})
	})
}

func limitRequest(path []string, arg string, known []string) (remote.Request, error) {
	name, text, err := cutPair(arg)
	if err != nil {
		return remote.Request{}, err
	}
	path = append(path, name)
	most, err := strconv.Atoi(text)
	switch {
	case !slices.Contains(known, name):
		return remote.Request{}, exit.Usage.Errorf("%w", configfile.Unknown("limit", name, known))
	case text == "none":
		return remote.Delete(path...), nil
	case err != nil:
		return remote.Request{}, exit.Usage.Errorf("%s is %q: write a whole number, or none", name, text)
	}
	return withBody(remote.Put(path...), api.Limit{Value: most}), nil
}
