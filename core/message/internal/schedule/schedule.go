// Package schedule works out when a repeating or cron schedule fires, as ActiveMQ does.
// Times are epoch milliseconds.
package schedule

import "github.com/cairnmq/cairn/persist/codec"

const (
	// defaultPeriod is how far apart ActiveMQ's repeats come when they have no period.
	defaultPeriod = 100
	// minPeriod keeps a schedule from writing as fast as the disk goes.
	minPeriod = 10
)

// Request is what a sender asks for.
type Request struct {
	Cron   string
	Delay  int64
	Period int64
	Repeat int64 // the firings after the first; less than 0 is for ever
	// NotBefore is the time of the first firing, or with Cron, the time from which that counts. It may be 0.
	NotBefore int64
}

// Plan is a schedule's state. A round is one firing and its repeats. With a cron entry, one
// starts at each of its times that no earlier round lasts over.
type Plan struct {
	Due int64 // of the next firing

	cron           string
	lead           int64 // from a cron time to its round
	period, repeat int64
	left           int64 // the repeats after the next firing
}

// Repetition is how a plan goes on after its next firing.
type Repetition struct {
	Cron   string
	Period int64 // between the firings of a round, or 0 if that has only one
	Left   int64 // the repeats of this round; negative is for ever
}

// Repetition describes the plan.
func (p *Plan) Repetition() Repetition {
	if p.repeat == 0 {
		return Repetition{Cron: p.cron}
	}
	return Repetition{p.cron, p.period, p.left}
}

// Start plans the first firing.
func Start(r Request, now int64) (Plan, error) {
	p := Plan{cron: r.Cron, period: max(r.Period, minPeriod), repeat: r.Repeat, left: r.Repeat}
	if r.Period == 0 {
		p.period = defaultPeriod
	}
	wait := r.Delay
	if wait == 0 && (r.NotBefore == 0 || r.Cron != "") {
		wait = r.Period
	}
	if r.Cron == "" {
		p.Due = max(now+wait, r.NotBefore)
		return p, nil
	}
	// ActiveMQ waits before the first round, and before later ones only if they have repeats.
	if r.Repeat != 0 {
		p.lead = wait
	}
	first, err := cronTimeAfter(r.Cron, max(now, r.NotBefore-1))
	p.Due = first + wait
	return p, err
}

// Next gives the plan after a firing at now, and is false if that was the last. The next firing
// is always after now, so a schedule that has fallen behind fires once, and goes on from there.
func (p Plan) Next(now int64) (Plan, bool) {
	if p.left == 0 {
		if p.cron == "" {
			return p, false
		}
		at, err := cronTimeAfter(p.cron, now-p.lead)
		p.Due, p.left = at+p.lead, p.repeat
		return p, err == nil
	}
	if p.left > 0 {
		p.left--
	}
	if onTime := p.Due <= now && now < p.Due+p.period; !onTime {
		p.Due = now
	}
	p.Due += p.period
	return p, true
}

// Append encodes the plan for the store.
func (p *Plan) Append(b []byte) []byte {
	for _, n := range [...]int64{p.Due, p.lead, p.period, p.repeat, p.left} {
		b = codec.Int(b, n)
	}
	return codec.Bytes(b, p.cron)
}

// Parse reads what Append wrote.
func Parse(r *codec.Reader) Plan {
	return Plan{Due: r.Int(), lead: r.Int(), period: r.Int(), repeat: r.Int(), left: r.Int(), cron: r.Text()}
}
