package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/internal/configfile"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func definitionsCommand() *cobra.Command {
	return groupCommand("definitions", "Export or import users, policies and topology, in RabbitMQ's format",
		definitionsExportCommand(), definitionsImportCommand())
}

func definitionsExportCommand() *cobra.Command {
	var replace bool
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the definitions as JSON",
		Long: `Write the vhosts, users, permissions, topic permissions, policies, exchanges, queues and
bindings to FILE or standard output. It holds password hashes, and no messages.`,
	}
	cmd.Flags().BoolVar(&replace, "force", false, "replace FILE if it exists")
	return inAnyVhost(apiCommand(cmd, quickWork, func(c *call) error {
		definitions, err := c.request(remote.Get(c.scoped("definitions")...))
		if err != nil {
			return err
		}
		if len(c.args) == 0 || c.args[0] == "-" {
			return show.JSON(c.out, definitions)
		}
		if err := writeWhole(c.args[0], replace, func(w io.Writer) error { return show.JSON(w, definitions) }); err != nil {
			return err
		}
		return c.done("wrote %s", c.args[0])
	}))
}

func definitionsImportCommand() *cobra.Command {
	var strict, force bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Add the definitions that Cairn or RabbitMQ exported",
		Long: `Add the definitions in FILE, or in standard input for "-". Nothing is deleted.
Whatever cannot be used is listed with the reason. If messages could be lost without
it, or someone's access be wider, nothing is imported unless --force is given.`,
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with 1 if anything was skipped; the rest is still imported")
	cmd.Flags().BoolVar(&force, "force", false, "import the rest even if what is skipped could lose messages or widen access")
	return inAnyVhost(apiCommand(cmd, longWork, func(c *call) (err error) {
		request := remote.Post(c.scoped("definitions")...)
		if force {
			request = request.With("force", "true")
		}
		if request.Body, err = readJSON(c, c.args[0]); err != nil {
			return err
		}
		result, err := report(c, request, func(r api.Imported) error { return describeImport(c, r) })
		if err == nil && strict && len(result.Skipped) > 0 {
			return fmt.Errorf("skipped %s", show.Count(len(result.Skipped), "entry"))
		}
		return err
	}))
}

// readJSON reads a file however an editor or a Windows shell saved it.
func readJSON(c *call, name string) (json.RawMessage, error) {
	file, err := c.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	text, err := configfile.Text(name, data)
	if err != nil {
		return nil, err
	}
	var value json.RawMessage
	err = json.Unmarshal(text, &value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s:%d: not valid JSON: %w", name, 1+bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n")), err)
	}
	return value, err
}

func describeImport(c *call, r api.Imported) error {
	var counts []string
	for _, section := range slices.Sorted(maps.Keys(r.Imported)) {
		if n := r.Imported[section]; n > 0 {
			counts = append(counts, section+" "+show.Number(n))
		}
	}
	if len(counts) == 0 {
		counts = []string{"nothing"}
	}
	return cmp.Or(c.say("imported: %s", strings.Join(counts, ", ")), listEntries(c, "SKIPPED", r.Skipped), listEntries(c, "NOTED", r.Notes))
}

func listEntries(c *call, heading string, entries []api.Skipped) error {
	if len(entries) == 0 {
		return nil
	}
	t := show.NewTable(heading, "VHOST", "NAME", "REASON")
	for _, s := range entries {
		t.Add(s.Section, s.Vhost, s.Name, s.Reason)
	}
	return c.nextTable(t.WithoutEmptyColumns())
}
