package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/core/quota"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func userCommand() *cobra.Command {
	return listCommand("user", "Manage users and their permissions",
		`Manage users and their permissions. A user from the configuration file can be
changed only there. A password is asked for, or read from standard input.`,
		userListCommand, userAddCommand(), userPasswordCommand(), userTagsCommand(), userDeleteCommand(), limitsCommand("user", quota.OfUsers),
		userPermissionsCommand(), userGrantCommand(), userRevokeCommand(),
		userTopicsCommand(), userLimitTopicsCommand(), userClearTopicsCommand())
}

func sourceText(configured bool) string {
	if configured {
		return "configuration"
	}
	return "api"
}

func userListCommand() *cobra.Command {
	return apiCommand(&cobra.Command{Use: "list", Short: "List the users"}, quickWork, func(c *call) error {
		return list(c, remote.Get("users"), func(users []api.User) error {
			t := show.NewTable("NAME", "TAGS", "FROM", "NOTE")
			for _, u := range users {
				t.Add(u.Name, strings.Join(u.Tags, ","), sourceText(u.Configured),
					wordsIf(map[string]bool{"no password": !u.HasPassword, "loopback only": u.LoopbackOnly}))
			}
			return t.WithoutEmptyColumns().Write(c.out)
		})
	})
}

// requireUser keeps a mistyped name from becoming a new user, as a PUT would make it.
func requireUser(c *call) error {
	_, err := c.request(remote.Get("users", c.args[0]))
	return err
}

func userAddCommand() *cobra.Command {
	var (
		tags       []string
		noPassword bool
	)
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a user",
		Example: `  cairn user add app < password.txt
  cairn user grant app`,
	}
	cmd.Flags().StringSliceVar(&tags, "tags", nil, "any of administrator, monitoring, policymaker and management, with commas between")
	cmd.Flags().BoolVar(&noPassword, "no-password", false, "let the user log in only with a client certificate")
	return apiCommand(cmd, quickWork, func(c *call) error {
		err := requireUser(c)
		if err == nil {
			return fmt.Errorf("the user %q exists: change it with `cairn user password` or `cairn user tags`", c.args[0])
		} else if exit.Of(err) != exit.NotFound {
			return err
		}
		spec := api.UserSpec{Tags: append(api.Tags{}, tags...)}
		if noPassword {
			spec.PasswordHash = new("")
		} else if spec.Password, err = readPassword(cmd); err != nil {
			return err
		}
		return c.change(withBody(remote.Put("users", c.args[0]), spec), "added the user %s; `cairn user grant` lets it into a vhost", c.args[0])
	})
}

func userPasswordCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "password NAME", Short: "Change a user's password", ValidArgsFunction: namesIn("users")}
	return apiCommand(cmd, quickWork, func(c *call) error {
		if err := requireUser(c); err != nil {
			return err
		}
		password, err := readPassword(cmd)
		if err != nil {
			return err
		}
		return c.change(withBody(remote.Put("users", c.args[0]), api.UserSpec{Password: password}), "changed the password of %s", c.args[0])
	})
}

func userTagsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tags NAME [TAG...]", Short: "Replace a user's tags", ValidArgsFunction: namesIn("users")}
	return apiCommand(cmd, quickWork, func(c *call) error {
		if err := requireUser(c); err != nil {
			return err
		}
		tags := slices.AppendSeq(api.Tags{}, strings.FieldsSeq(strings.ReplaceAll(strings.Join(c.args[1:], " "), ",", " ")))
		return c.change(withBody(remote.Put("users", c.args[0]), api.UserSpec{Tags: tags}), "%s now has %s", c.args[0], show.Count(len(tags), "tag"))
	})
}

func userDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete a user", ValidArgsFunction: namesIn("users")}
	return apiCommand(cmd, quickWork, func(c *call) error {
		return c.change(remote.Delete("users", c.args[0]), "deleted the user %s", c.args[0])
	})
}

func userPermissionsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "permissions [NAME]", Short: "List the permissions of all users, or of one", ValidArgsFunction: namesIn("users")}
	return apiCommand(cmd, quickWork, func(c *call) error {
		request := remote.Get("permissions")
		if len(c.args) > 0 {
			request = remote.Get("users", c.args[0], "permissions")
		}
		return list(c, request, func(permissions []api.Permission) error {
			t := show.NewTable("USER", "VHOST", "CONFIGURE", "WRITE", "READ", "FROM")
			for _, p := range permissions {
				t.Add(p.User, p.Vhost, p.Configure, p.Write, p.Read, sourceText(p.Configured))
			}
			return c.table(t, len(permissions), "No permissions. `cairn user grant NAME` gives some.")
		})
	})
}

func userGrantCommand() *cobra.Command {
	var p api.Permission
	cmd := &cobra.Command{
		Use:   "grant NAME",
		Short: "Set what a user may do in a vhost",
		Long: `Set what a user may do in a vhost, in place of what it could do before. Each right
is a regular expression over the names of queues and exchanges. With none given
the user gets all three, for every name; otherwise only those that are given.`,
		Example: `  cairn user grant app
  cairn user grant reporter --vhost shop --read '^reports\.'`,
		ValidArgsFunction: namesIn("users"),
	}
	f := cmd.Flags()
	f.StringVar(&p.Configure, "configure", "", "the `names` that it may declare and delete")
	f.StringVar(&p.Write, "write", "", "the `names` that it may publish to")
	f.StringVar(&p.Read, "read", "", "the `names` that it may consume from")
	return inVhost(apiCommand(cmd, quickWork, func(c *call) error {
		if !f.Changed("configure") && !f.Changed("write") && !f.Changed("read") {
			p.Configure, p.Write, p.Read = ".*", ".*", ".*"
		}
		p.User, p.Vhost = c.args[0], c.vhost()
		return c.change(withBody(remote.Put("permissions", p.Vhost, p.User), p),
			"in the vhost %s, %s may configure '%s', write '%s' and read '%s'", p.Vhost, p.User, p.Configure, p.Write, p.Read)
	}))
}

func userRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "Shut a user out of a vhost", ValidArgsFunction: namesIn("users")}
	return inVhost(apiCommand(cmd, quickWork, func(c *call) error {
		return c.change(remote.Delete("permissions", c.vhost(), c.args[0]), "%s may no longer use the vhost %s", c.args[0], c.vhost())
	}))
}
