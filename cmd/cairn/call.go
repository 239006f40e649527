package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
	"github.com/cairnmq/cairn/internal/config"
)

// call is one run of a command. Results go to out, and what is only for a
// person, such as progress and hints, to notes.
type call struct {
	ctx        context.Context
	cmd        *cobra.Command
	args       []string
	out, notes io.Writer
	json       bool

	// Only a client command has these.
	broker  *remote.Broker
	timeout time.Duration
	// describeWait says what a slow request is doing. If it is nil, nothing is shown.
	describeWait func() string
}

// asideTimeout bounds a request that only serves progress or completion.
const asideTimeout = 10 * time.Second

// The defaults of --timeout.
const (
	quickWork = 30 * time.Second
	longWork  = time.Duration(0)
)

// localCommand completes cmd, whose Use names its arguments.
func localCommand(cmd *cobra.Command, run func(*call) error) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print the result as JSON")
	cmd.Flags().SortFlags = false
	cmd.Args = argsAsInUse
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return run(&call{ctx: cmd.Context(), cmd: cmd, args: args, out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr(), json: *asJSON})
	}
	return cmd
}

// clientCommand is localCommand for one that talks to a running broker.
func clientCommand(cmd *cobra.Command, run func(*call) error) *cobra.Command {
	localCommand(cmd, func(c *call) (err error) {
		if c.broker, err = brokerOf(cmd); err != nil {
			return err
		}
		return run(c)
	})
	f := cmd.Flags()
	f.String("url", "", "the broker's HTTP port, as `http://user:password@host:port` (CAIRN_URL; default "+remote.DefaultURL+")")
	f.String("token-file", "", "a `file` with an OpenID provider's token to log in with (CAIRN_TOKEN_FILE, or the token itself in CAIRN_TOKEN)")
	f.String("ca", "", "a PEM `file` of the authorities to trust for https (CAIRN_CA)")
	f.String("cert", "", "a PEM `file` with a client certificate (CAIRN_CERT)")
	f.String("key", "", "a PEM `file` with its key (CAIRN_KEY)")
	return cmd
}

// apiCommand is clientCommand for one that waits for answers of the HTTP API.
func apiCommand(cmd *cobra.Command, timeout time.Duration, run func(*call) error) *cobra.Command {
	clientCommand(cmd, func(c *call) error {
		c.timeout, c.describeWait = timeout, func() string { return "waiting for the broker" }
		return run(c)
	})
	cmd.Flags().DurationVar(&timeout, "timeout", timeout, "how long to wait for each answer; 0 is no limit")
	return cmd
}

// listCommand makes a group of commands that lists when it is given none.
func listCommand(name, short, long string, list func() *cobra.Command, others ...*cobra.Command) *cobra.Command {
	group := list()
	group.Use, group.Short, group.Long = name, short, long
	group.AddCommand(append(others, list())...)
	return group
}

// groupCommand makes a group of commands that does nothing by itself.
func groupCommand(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short, Args: argsAsInUse}
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	group.AddCommand(commands...)
	return group
}

// inVhost gives cmd the flag --vhost.
func inVhost(cmd *cobra.Command) *cobra.Command { return withVhost(cmd, "/") }

// inAnyVhost is inVhost for a command that covers every vhost by default.
func inAnyVhost(cmd *cobra.Command) *cobra.Command { return withVhost(cmd, "all") }

func withVhost(cmd *cobra.Command, byDefault string) *cobra.Command {
	cmd.Flags().String("vhost", "", "the vhost's `name` (CAIRN_VHOST; default "+byDefault+")")
	return cmd
}

// flagOrVariable gives the value of --name, or else of CAIRN_NAME.
func flagOrVariable(cmd *cobra.Command, name string) string {
	given, _ := cmd.Flags().GetString(name) // a command without the flag has only the variable
	return cmp.Or(given, os.Getenv("CAIRN_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))))
}

func brokerOf(cmd *cobra.Command) (*remote.Broker, error) {
	url, urlErr := config.Variable(os.Getenv, "CAIRN_URL")
	user, userErr := config.Variable(os.Getenv, "CAIRN_USER")
	password, passwordErr := config.Variable(os.Getenv, "CAIRN_PASSWORD")
	if err := cmp.Or(urlErr, userErr, passwordErr); err != nil {
		return nil, err
	}
	return remote.New(remote.Options{
		URL: cmp.Or(flagOrVariable(cmd, "url"), url), User: user, Password: password,
		Token: os.Getenv("CAIRN_TOKEN"), TokenFile: flagOrVariable(cmd, "token-file"),
		CAFile: flagOrVariable(cmd, "ca"), CertFile: flagOrVariable(cmd, "cert"), KeyFile: flagOrVariable(cmd, "key"),
	})
}

// namedVhost is "" if none was named.
func (c *call) namedVhost() string { return flagOrVariable(c.cmd, "vhost") }

func (c *call) vhost() string { return cmp.Or(c.namedVhost(), "/") }

// scoped gives the path of a list, in the vhost if one was named.
func (c *call) scoped(list string) []string {
	if vhost := c.namedVhost(); vhost != "" {
		return []string{list, vhost}
	}
	return []string{list}
}

func (c *call) say(format string, args ...any) error { return show.Linef(c.out, format, args...) }

func (c *call) note(format string, args ...any) { _ = show.Linef(c.notes, format, args...) }

// table writes t, or the note empty if there are no rows for it.
func (c *call) table(t *show.Table, rows int, empty string) error {
	if rows == 0 {
		c.note("%s", empty)
		return nil
	}
	return t.Write(c.out)
}

// request makes a call of the API, and shows a wait that gets long.
func (c *call) request(r remote.Request) (json.RawMessage, error) {
	ctx := c.ctx
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	if c.describeWait != nil {
		defer show.Progress(c.notes, c.describeWait)()
	}
	return c.broker.Call(ctx, r)
}

func withBody[T any](r remote.Request, body T) remote.Request {
	r.Body, _ = json.Marshal(body) // the API's types hold nothing that JSON cannot
	return r
}

func decode[T any](answer json.RawMessage) (value T, err error) {
	if err := json.Unmarshal(answer, &value); err != nil {
		return value, fmt.Errorf("cannot read the broker's answer: %w; use a cairn of the broker's version", err)
	}
	return value, nil
}

func fetch[T any](c *call, r remote.Request) (value T, err error) {
	answer, err := c.request(r)
	if err != nil {
		return value, err
	}
	return decode[T](answer)
}

// report makes a request and prints its answer: as it came for --json, and
// otherwise with forPeople.
func report[T any](c *call, r remote.Request, forPeople func(T) error) (value T, err error) {
	answer, err := c.request(r)
	if err == nil {
		value, err = decode[T](answer)
	}
	switch {
	case err != nil:
		return value, err
	case c.json:
		return value, show.JSON(c.out, answer)
	}
	return value, forPeople(value)
}

// list is report for a command that has no more to do.
func list[T any](c *call, r remote.Request, forPeople func(T) error) error {
	_, err := report(c, r, forPeople)
	return err
}

// change makes a request whose answer says only that it worked.
func (c *call) change(r remote.Request, format string, args ...any) error {
	if _, err := c.request(r); err != nil {
		return err
	}
	return c.done(format, args...)
}

// done reports a success that has no figures.
func (c *call) done(format string, args ...any) error {
	if c.json {
		return show.JSON(c.out, map[string]bool{"ok": true})
	}
	return c.say(format, args...)
}

// atKeyboard says whether there is a person to ask.
func (c *call) atKeyboard() bool {
	return show.IsTerminal(c.cmd.InOrStdin()) && show.IsTerminal(c.notes)
}

func (c *call) confirm(format string, args ...any) error {
	_, _ = io.WriteString(c.notes, show.Line(fmt.Sprintf(format, args...))+" [y/N] ")
	answer, _ := bufio.NewReader(c.cmd.InOrStdin()).ReadString('\n') // no answer is no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("cancelled; nothing has changed")
	}
	return nil
}

// open opens a file, or standard input for "-".
func (c *call) open(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(c.cmd.InOrStdin()), nil
	}
	return os.Open(name)
}

// nextTable writes t below what has been written.
func (c *call) nextTable(t *show.Table) error {
	if err := c.say(""); err != nil {
		return err
	}
	return t.Write(c.out)
}
