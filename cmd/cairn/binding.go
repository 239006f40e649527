package main

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func bindingCommand() *cobra.Command {
	return alsoPlural(listCommand("binding", "List, declare and delete bindings",
		"A binding passes the messages of an exchange that match it to a queue, or to another exchange.",
		bindingListCommand, bindingDeclareCommand(), bindingDeleteCommand()))
}

func bindingListCommand() *cobra.Command {
	return inAnyVhost(apiCommand(&cobra.Command{Use: "list", Short: "List the bindings"}, quickWork, func(c *call) error {
		return list(c, remote.Get(c.scoped("bindings")...), func(bindings []api.Binding) error {
			bindings = slices.DeleteFunc(bindings, func(b api.Binding) bool { return b.Source == "" }) // every queue has that one
			t := show.NewTable("VHOST", "EXCHANGE", "TO", "DESTINATION", "KEY", "ARGUMENTS")
			vhost := vhostColumn(bindings, func(b api.Binding) string { return b.Vhost })
			for _, b := range bindings {
				t.Add(vhost(b), b.Source, b.DestinationType, b.Destination, b.RoutingKey, pairsText(b.Arguments))
			}
			return c.table(t.WithoutEmptyColumns(), len(bindings), "No bindings. `cairn binding declare` makes one.")
		})
	}))
}

// oneBindingCommand makes a command that names a binding. Path is that of the bindings between its ends.
func oneBindingCommand(verb, short string, run func(c *call, path []string, b api.Binding) error) *cobra.Command {
	cmd := &cobra.Command{
		Use:   verb + " EXCHANGE DESTINATION [ARGUMENT=VALUE...]",
		Short: short,
		Long:  short + ". An argument's value is a string. For other types give the arguments\nas one JSON object.",
		Example: "  cairn binding " + verb + " orders eu-orders --routing-key 'eu.#'\n" +
			"  cairn binding " + verb + " amq.headers reports x-match=all format=pdf",
		ValidArgsFunction: namesIn("exchanges"),
	}
	var b api.Binding
	cmd.Flags().StringVar(&b.RoutingKey, "routing-key", "", "the `key` that messages are matched against")
	toExchange := cmd.Flags().Bool("to-exchange", false, "DESTINATION is an exchange, not a queue")
	return inVhost(apiCommand(cmd, quickWork, func(c *call) (err error) {
		if b.Arguments, err = parseArguments(c.args[2:]); err != nil {
			return exit.Usage.Errorf("%w", err)
		}
		kind := "q"
		if b.Source, b.Destination = c.args[0], c.args[1]; *toExchange {
			kind = "e"
		}
		return run(c, []string{"bindings", c.vhost(), "e", b.Source, kind, b.Destination}, b)
	}))
}

func bindingDeclareCommand() *cobra.Command {
	return oneBindingCommand("declare", "Create a binding", func(c *call, path []string, b api.Binding) error {
		return c.change(withBody(remote.Post(path...), b), "bound %s to %s with the key '%s'", b.Destination, b.Source, b.RoutingKey)
	})
}

func bindingDeleteCommand() *cobra.Command {
	return oneBindingCommand("delete", "Delete a binding", func(c *call, path []string, b api.Binding) error {
		between, err := fetch[[]api.Binding](c, remote.Get(path...))
		if err != nil {
			return err
		}
		i := slices.IndexFunc(between, func(found api.Binding) bool {
			return found.RoutingKey == b.RoutingKey && maps.EqualFunc(found.Arguments, b.Arguments, sameJSON)
		})
		if i < 0 {
			return exit.NotFound.Errorf("%s has no binding to %s with the key '%s' and these arguments: `cairn binding` lists them",
				b.Destination, b.Source, b.RoutingKey)
		}
		return c.change(remote.Delete(append(path, between[i].PropertiesKey)...), "deleted the binding of %s to %s", b.Destination, b.Source)
	})
}

// sameJSON ignores spaces, escapes and the order of keys.
func sameJSON(a, b json.RawMessage) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}
