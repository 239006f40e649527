package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/migrate"
	"github.com/cairnmq/cairn/cmd/cairn/internal/show"
)

// migrateOutput is what `cairn migrate --json` prints.
type migrateOutput struct {
	Plan   *migrate.Plan   `json:"plan"`
	Result *migrate.Result `json:"result,omitempty"`
}

func migrateCommand() *cobra.Command {
	var (
		from          migrate.From
		m             migrate.Migration
		dryRun, force bool
	)
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Move another broker's definitions and messages to Cairn",
		Long: `Print a plan, copy the old broker's definitions, move every queue's backlog, and
print each queue's counts at both ends. A message leaves the old broker only once
Cairn has stored it. The command can be stopped and run again, and exits with 0
only if everything was carried.

Cairn itself connects to the old broker, so it must be able to reach that address.`,
		Example: `  cairn migrate --from http://admin:secret@rabbit:15672 --dry-run
  cairn migrate --from http://admin:secret@rabbit:15672 --url http://admin:secret@cairn:15672
  cairn migrate --from tcp://admin:secret@activemq:61616`,
	}
	f := cmd.Flags()
	f.String("from", "", "the old broker's `URL`: RabbitMQ's management address or ActiveMQ's tcp:// or ssl:// one, with an administrator's login (CAIRN_FROM)")
	f.StringVar(&from.AMQP, "from-amqp", "", "RabbitMQ's AMQP `URL`, if the port that its management API names is not the one to use")
	f.BoolVar(&dryRun, "dry-run", false, "print the plan and change nothing; exit with 1 if something stands in the way")
	f.BoolVar(&force, "force", false, "go on although messages could be lost or left behind, or someone's access be wider")
	f.BoolVar(&from.UniqueIDs, "unique-ids", false, "your word that each message in a quorum queue has its own message-id: those queues then move exactly once")
	f.DurationVar(&m.Patience, "timeout", quickWork, "how long to wait for a broker that has gone away, or for a queue that makes no progress")
	return clientCommand(cmd, func(c *call) (err error) {
		if from.URL = flagOrVariable(cmd, "from"); from.URL == "" {
			return exit.Usage.Errorf("--from is missing; see `cairn migrate --help`")
		}
		if m.Patience <= 0 {
			return exit.Usage.Errorf("--timeout must be more than 0")
		}
		if m.Source, err = migrate.Open(from); err != nil {
			return err
		}
		defer m.Source.Close()
		ctx, stop := untilInterrupted(c.ctx)
		defer stop()
		c.ctx, m.Cairn = ctx, c.broker
		if err = runMigration(c, &m, dryRun, force); err != nil && ctx.Err() != nil {
			return exit.Interrupted.Errorf("interrupted; run the command again to go on")
		}
		return err
	})
}

func runMigration(c *call, m *migrate.Migration, dryRun, force bool) (err error) {
	var output migrateOutput
	stopProgress := show.Progress(c.notes, m.Progress)
	output.Plan, err = m.Plan(c.ctx, dryRun)
	if stopProgress(); err != nil {
		return err
	}
	if c.json {
		defer func() { err = cmp.Or(show.JSON(c.out, output), err) }()
	} else if err := describePlan(c, output.Plan); err != nil {
		return err
	}
	if output.Plan.Blocked() && !force {
		return errors.New("nothing has changed, because of what stands in the way: mend that, or give --force")
	}
	if dryRun {
		c.note("This was a dry run: nothing has changed.")
		return nil
	}
	stopProgress = show.Progress(c.notes, m.Progress)
	output.Result, err = m.Run(c.ctx, output.Plan)
	if stopProgress(); err != nil {
		return fmt.Errorf("%w; the move is not finished: run the command again", err)
	}
	if !c.json {
		err = describeResult(c, output.Result)
	}
	return cmp.Or(err, output.Result.Err())
}

func describePlan(c *call, p *migrate.Plan) error {
	var (
		definitions []string
		messages    int64
		atLeast     string
	)
	for _, section := range slices.Sorted(maps.Keys(p.Definitions)) {
		definitions = append(definitions, strings.ReplaceAll(section, "_", " ")+" "+show.Number(p.Definitions[section]))
	}
	t := show.NewTable("VHOST", "QUEUE", "TYPE", ">MESSAGES", "MOVES")
	for _, q := range p.Queues {
		how := "may repeat after a failure"
		if q.ExactlyOnce {
			how = "exactly once"
		}
		if q.Unreachable != "" {
			how = "no"
		} else {
			messages += q.Messages()
		}
		if q.AtLeast {
			atLeast = "at least "
		}
		t.Add(q.Vhost, q.Name, q.Type, show.Number(q.Messages())+orMore(q.AtLeast || q.Uncounted), how)
	}
	err := cmp.Or(
		c.say("From %s at %s to Cairn at %s", p.Product, p.From, p.To), c.say(""), c.say("What will move"),
		c.say("  Definitions: %s", cmp.Or(strings.Join(definitions, ", "), "none")),
		c.say("  Backlog: %s%s", atLeast, show.Count(messages, "message")))
	if err == nil && len(p.Queues) > 0 {
		err = c.nextTable(t)
	}
	return cmp.Or(err, listFindings(c, "What works differently", p.Findings, false), listFindings(c, "What stands in the way", p.Findings, true))
}

// orMore follows a count, if the old broker may have more than it has counted.
func orMore(atLeast bool) string {
	if atLeast {
		return "+"
	}
	return ""
}

// listFindings gives each text once, above all that it is about.
func listFindings(c *call, heading string, findings []migrate.Finding, blocking bool) error {
	var texts []string
	subjects := map[string][]string{}
	for _, f := range findings {
		if f.Blocks == blocking {
			if subjects[f.Text] == nil {
				texts = append(texts, f.Text)
			}
			subjects[f.Text] = append(subjects[f.Text], f.Subject)
		}
	}
	err := cmp.Or(c.say(""), c.say("%s", heading))
	if len(texts) == 0 {
		return cmp.Or(err, c.say("  Nothing"))
	}
	for _, text := range texts {
		if about := strings.Join(subjects[text], ", "); about != "" {
			err = cmp.Or(err, c.say("  - %s", about), c.say("    %s", text))
		} else {
			err = cmp.Or(err, c.say("  - %s", text))
		}
	}
	return err
}

func describeResult(c *call, r *migrate.Result) (err error) {
	t := show.NewTable("VHOST", "QUEUE", ">OLD BEFORE", ">OLD NOW", ">CAIRN BEFORE", ">CAIRN NOW", "NOTE")
	for _, q := range r.Queues {
		if !q.Carried {
			q.Note = "NOT CARRIED: " + q.Note
		}
		t.Add(q.Vhost, q.Name, show.Number(q.OldBefore)+orMore(q.OldBeforeAtLeast), show.Number(q.OldNow)+orMore(q.OldNowAtLeast),
			show.Number(q.CairnBefore), show.Number(q.CairnNow), q.Note)
	}
	if len(r.Queues) > 0 {
		err = c.nextTable(t.WithoutEmptyColumns())
	}
	if err = cmp.Or(err, listEntries(c, "NOT COPIED", r.Skipped)); err != nil || r.Err() != nil {
		return err
	}
	return cmp.Or(c.say(""), c.say("Everything was carried."))
}
