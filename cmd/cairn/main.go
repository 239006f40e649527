// Command cairn is the Cairn message broker, and the tools that go with it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
)

func main() {
	os.Exit(int(execute(context.Background(), rootCommand())))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "cairn",
		Short:         "A durable, transactional message broker for AMQP, STOMP and OpenWire clients",
		Version:       thisBuild().String(),
		SilenceErrors: true, // execute prints them
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("cairn {{.Version}}\n")
	addGroup(root, "Run a broker:", serveCommand(), configCommand(), reloadCommand(), hashPasswordCommand())
	addGroup(root, "Work with messages:", sendCommand(), receiveCommand(), browseCommand(), traceCommand(), replayCommand(), deliverNowCommand(), purgeCommand())
	addGroup(root, "Manage a running broker:", statusCommand(), queuesCommand(), queueCommand(), exchangeCommand(), bindingCommand(),
		connectionCommand(), vhostCommand(), readersCommand(), bridgeCommand(), xaCommand(),
		userCommand(), policyCommand(), definitionsCommand(), migrateCommand(), clusterCommand(), auditCommand())
	addGroup(root, "Look after the data:", backupCommand(), restoreCommand(), checkCommand())
	root.AddCommand(perfCommand(), versionCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// execute runs the command line, and prints its error. Any error that comes
// before a command has begun is a mistake in the command line.
func execute(ctx context.Context, root *cobra.Command) exit.Status {
	begun := false
	beforeEach(root, func() { begun = true })
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
	case !begun:
		text := strings.Join(strings.Fields(err.Error()), " ") // cobra puts its suggestions on lines of their own
		_ = show.Linef(root.ErrOrStderr(), "cairn: %s; see `%s --help`", text, cmd.CommandPath())
		return exit.Usage
	default:
		_ = show.Linef(root.ErrOrStderr(), "cairn: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return exit.Of(err)
}

func beforeEach(cmd *cobra.Command, hook func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			hook()
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		beforeEach(sub, hook)
	}
}

// argsAsInUse accepts the arguments that a command's Use names, as in
// "set NAME [PATTERN] KEY=VALUE...".
func argsAsInUse(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
	case len(args) <= len(names) || strings.Contains(cmd.Use, "..."):
		return nil
	case cmd.HasSubCommands():
		return fmt.Errorf("unknown command %q", args[0])
	}
	return fmt.Errorf("too many arguments: it takes `%s`, and one that has spaces needs quotes", cmd.Use)
}

// untilInterrupted lets a command tidy up after the first SIGINT or SIGTERM. A
// second one ends the process.
func untilInterrupted(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
