package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
)

// namesIn completes a command's first argument from one of the API's lists.
func namesIn(list string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		request := remote.Get(list)
		if list == "queues" || list == "exchanges" || list == "policies" {
			request = remote.Get(list, cmp.Or(flagOrVariable(cmd, "vhost"), "/")).With("name", typed).With("columns", "name")
		}
		for _, name := range fetchNames(cmd, request) {
			if strings.HasPrefix(name, typed) && safeToComplete(name) {
				names = append(names, name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// safeToComplete is false for a name that a terminal would act on, or that a
// completion script might expand.
func safeToComplete(name string) bool {
	return show.Line(name) == name && !strings.ContainsAny(name, "$`\\\"'<>|&;(){}!*?[] ")
}

// fetchNames gives none if anything goes wrong: the shell has no place for an error.
func fetchNames(cmd *cobra.Command, request remote.Request) (names []string) {
	broker, err := brokerOf(cmd)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), asideTimeout)
	defer cancel()
	answer, _ := broker.Call(ctx, request)
	items, _ := decode[[]struct{ Name, Xid string }](answer)
	for _, item := range items {
		names = append(names, cmp.Or(item.Name, item.Xid))
	}
	return names
}
