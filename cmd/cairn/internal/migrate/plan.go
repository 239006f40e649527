package migrate

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// Plan is what a migration would do.
type Plan struct {
	Product string `json:"product"`
	From    string `json:"from"`
	To      string `json:"to"`
	// Definitions counts those that will be copied, by section.
	Definitions map[string]int `json:"definitions"`
	Queues      []Queue        `json:"queues"`
	Findings    []Finding      `json:"findings"`

	file  *definitions
	twins map[queueKey]api.Queue
	lag   time.Duration
}

// Blocked says whether something stands in the way.
func (p *Plan) Blocked() bool {
	return slices.ContainsFunc(p.Findings, func(f Finding) bool { return f.Blocks })
}

// Plan changes nothing at either end. Without a dry run it first deletes the
// bridges of a run that was killed, so that the counts stand still.
func (m *Migration) Plan(ctx context.Context, dryRun bool) (*Plan, error) {
	m.setDoing("reading both brokers")
	if err := m.checkCairn(ctx); err != nil {
		return nil, err
	}
	survey, err := m.Source.Survey(ctx)
	if err != nil {
		return nil, err
	}
	p := &Plan{Product: survey.Product, From: survey.Address, To: m.Cairn.URL(), Findings: survey.Findings, lag: survey.Lag}
	if p.From == p.To {
		return nil, exit.Usage.Errorf("--from and --url both name %s: say where Cairn is with --url", p.To)
	}
	if p.Queues, err = m.queues(ctx); err == nil && !dryRun {
		p.Queues, err = m.deleteLeftBridges(ctx, p.Queues)
	}
	if err != nil {
		return nil, err
	}
	if p.twins, err = m.twins(ctx); err != nil {
		return nil, err
	}
	if err := m.planDefinitions(ctx, p, survey.Definitions); err != nil {
		return nil, err
	}
	for i := range p.Queues {
		p.addFindingsOf(&p.Queues[i])
	}
	return p, nil
}

// checkCairn waits for nobody: a first request that fails is a mistake in the command line.
func (m *Migration) checkCairn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, max(m.Patience, time.Minute))
	defer cancel()
	answer, err := m.Cairn.Call(ctx, remote.Get("overview"))
	if err != nil {
		return err
	}
	var overview struct {
		Product string `json:"product_name"`
	}
	if json.Unmarshal(answer, &overview) != nil || overview.Product != "Cairn" {
		return exit.Usage.Errorf("the broker at %s is no Cairn: say where Cairn is with --url", m.Cairn.URL())
	}
	return nil
}

func (p *Plan) addFindingsOf(q *Queue) {
	findings := q.Findings
	switch {
	case q.leavesMessages():
		findings = append(findings, Finding{Text: "Its messages cannot be reached: " + q.Unreachable + ".", Blocks: !q.ComesLater})
	case q.Unreachable != "":
		findings = append(findings, Finding{Text: "It is empty. Messages that come to it could not be moved: " + q.Unreachable + "."})
	case q.Held > 0:
		findings = append(findings, Finding{Text: "Some of its messages are unacknowledged or delayed. They can be moved only once they are ready."})
	}
	if q.Unreachable == "" && q.Ready > 0 && !q.Stream && p.twins[q.key()].Messages > 0 {
		findings = append(findings, Finding{Text: "Cairn's queue has messages already, and the backlog goes behind them."})
	}
	for _, f := range findings {
		f.Subject = subject(q.Vhost, q.Name)
		p.Findings = append(p.Findings, f)
	}
}
