package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/pattern"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/core/topology"
	"github.com/cairnmq/cairn/persist"
)

// Policy gives settings to the queues or exchanges whose names match Pattern.
// Of several that match, only the one of the highest Priority applies.
type Policy struct {
	Vhost, Name, Pattern string
	ApplyTo              string // "queues", "classic_queues", "quorum_queues", "streams", "exchanges", or "all" if empty
	Priority             int
	Definition           props.Table
	// Author is the user who made it, unless that was an administrator. The
	// policy then reaches only what that user could have declared so.
	Author string `json:",omitempty"`
	// Operator makes it an operator policy. A queue has one of those beside its policy,
	// which can tighten the operator's limits and cannot loosen them.
	Operator bool `json:",omitempty"`
}

// Validate says what is wrong with a policy, apart from its vhost.
func (p Policy) Validate() error {
	_, err := compilePolicy(p)
	return err
}

// definition is empty for no policy.
func (p *Policy) definition() props.Table {
	if p == nil {
		return nil
	}
	return p.Definition
}

type policyTarget uint8

const (
	policyClassic policyTarget = 1 << iota
	policyQuorum
	policyStreams
	policyExchanges
	policyQueues = policyClassic | policyQuorum | policyStreams
)

// policySubject is a queue or an exchange, as much of it as decides its policy.
type policySubject struct {
	name   string
	target policyTarget
	layers settings.Layers // of a queue, without a policy
	// operator asks for its operator policy, in place of its policy.
	operator bool
}

func (s policySubject) forOperator() policySubject {
	s.operator = true
	return s
}

// policySubject takes the type from the declaration alone, since a policy may
// set one.
func (v *vhost) policySubject(def *queueDefinition) policySubject {
	s := policySubject{name: def.Name, target: policyClassic, layers: v.layers(def, nil)}
	if settings.DeclaresQuorum(def.Args) {
		s.target = policyQuorum
	} else if settings.DeclaresStream(def.Args) {
		s.target = policyStreams
	}
	return s
}

func exchangeSubject(x *exchange) policySubject {
	return policySubject{name: x.Name, target: policyExchanges}
}

type policy struct {
	Policy
	pattern *pattern.Pattern
	targets policyTarget
	author  *auth.Access // nil if it has none
	// matched holds the pattern's answers for the names that existed when the
	// policy was set, worked out before the vhost was locked.
	matched map[string]match
}

type match struct {
	found bool
	err   error
}

func compilePolicy(p Policy) (policy, error) {
	targets, ok := map[string]policyTarget{
		"": policyQueues | policyExchanges, "all": policyQueues | policyExchanges,
		"queues": policyQueues, "classic_queues": policyClassic, "quorum_queues": policyQuorum, "streams": policyStreams, "exchanges": policyExchanges,
	}[p.ApplyTo]
	if !ok {
		return policy{}, fmt.Errorf("apply-to is %q, and must be queues, classic_queues, quorum_queues, streams, exchanges or all", p.ApplyTo)
	}
	suited, validate := settings.TunedFor, settings.ValidatePolicy
	if p.Operator {
		suited, validate = settings.OnRabbitMQ, settings.ValidateOperatorPolicy
	}
	if targets&policyQueues == policyQueues || p.Operator {
		switch suited(p.Definition) {
		case settings.ClassicQueues:
			targets &^= policyQuorum
		case settings.QuorumQueues:
			targets &^= policyClassic
		}
	}
	suitsQueues, suitsStreams := settings.Suits(p.Definition)
	if !suitsQueues {
		targets &^= policyClassic | policyQuorum
	}
	if !suitsStreams {
		targets &^= policyStreams
	}
	if targets == 0 && (!suitsQueues || p.ApplyTo == "streams") {
		return policy{}, cmp.Or(validate(p.Definition), fmt.Errorf("apply-to is %s, and those do not have all of its settings", p.ApplyTo))
	}
	compiled, err := pattern.Compile(p.Pattern)
	if err != nil {
		return policy{}, fmt.Errorf("pattern: %w", err)
	}
	return policy{Policy: p, pattern: compiled, targets: targets}, validate(p.Definition)
}

func (p *policy) match(name string) (m match) {
	m, known := p.matched[name]
	if !known {
		m.found, m.err = p.pattern.Match(name)
	}
	return m
}

// isFor says whether the policy would apply to s if its pattern matched.
func (p *policy) isFor(s *policySubject) bool {
	switch {
	case p.targets&s.target == 0, p.Operator != s.operator:
		return false
	case p.author == nil:
		return true
	case s.target == policyExchanges:
		name := cmp.Or(s.name, defaultExchangeAlias)
		return p.author.Check(auth.Configure, "exchange", name) == nil && (p.alternate() == "" ||
			p.author.Check(auth.Read, "exchange", name) == nil && checkForwarding(p.author, p.alternate()) == nil)
	case p.author.Check(auth.Configure, "queue", s.name) != nil:
		return false
	}
	added := p.addedDestinations(s.name, s.layers)
	return !added.HasDeadLetter && added.ErrorQueue == "" ||
		p.author.Check(auth.Read, "queue", s.name) == nil && checkDestinationRights(p.author, &added) == nil
}

func (p *Policy) alternate() string {
	value, _ := p.definition().Get("x-" + topology.ArgAlternate)
	name, _ := value.Str()
	return name
}

// addedDestinations gives a queue's settings under the policy, without the
// dead-letter route and the error queue that it would have anyway. A policy
// that has only a routing key changes the route of a queue that has an exchange.
func (p *Policy) addedDestinations(queue string, layers settings.Layers) settings.Queue {
	without := settings.Resolve(queue, layers)
	layers.Policy = p.Definition
	with := settings.Resolve(queue, layers)
	if with.HasDeadLetter == without.HasDeadLetter && with.DeadLetterExchange == without.DeadLetterExchange &&
		with.HasDeadLetterKey == without.HasDeadLetterKey && with.DeadLetterKey == without.DeadLetterKey {
		with.HasDeadLetter = false
	}
	if with.ErrorQueue == without.ErrorQueue {
		with.ErrorQueue = ""
	}
	return with
}

// choosePolicy gives the policy that applies, or nil. With an error it gives the
// one whose pattern ran out of time.
func choosePolicy(policies []policy, s policySubject) (*Policy, error) {
	for i := range policies {
		if p := &policies[i]; p.isFor(&s) {
			if m := p.match(s.name); m.err != nil {
				return &p.Policy, fault.New(fault.Invalid, "the pattern of policy '%s' cannot be tried on '%s': %v", p.Name, s.name, m.err)
			} else if m.found {
				return &p.Policy, nil
			}
		}
	}
	return nil, nil
}

// checkPatterns refuses a new queue on whose name a pattern runs out of time. The
// caller holds mu.
func (v *vhost) checkPatterns(s policySubject) error {
	_, err := choosePolicy(v.policies, s)
	_, operatorErr := choosePolicy(v.policies, s.forOperator())
	return cmp.Or(err, operatorErr)
}

// policyFor is choosePolicy where nothing can be refused. A pattern that runs
// out of time is refused with its policy, or with the declaration of the name.
// If one does so only later, the policy's dead-letter route and error queue
// apply and its limits do not, so that neither answer loses a message. The
// caller holds mu.
func (v *vhost) policyFor(s policySubject) *Policy {
	p, err := choosePolicy(v.policies, s)
	if err == nil {
		return p
	}
	v.broker.log.Error("a policy applies without its limits", "vhost", v.name, "error", err)
	harmless := *p
	harmless.Definition = settings.WithoutLimits(p.Definition)
	return &harmless
}

// subjectsOf gives the queues and exchanges on which a policy's pattern is to be
// tried with no lock held: none if it is one that cannot be slow.
func (v *vhost) subjectsOf(p *policy) (subjects []policySubject) {
	if !p.pattern.Backtracks() {
		return nil
	}
	v.mu.RLock()
	for _, q := range v.queues {
		subjects = append(subjects, v.policySubject(&q.def))
	}
	for x := range v.graph.Exchanges() {
		subjects = append(subjects, exchangeSubject(x))
	}
	v.mu.RUnlock()
	return slices.DeleteFunc(subjects, func(s policySubject) bool {
		s.operator = p.Operator
		return !p.isFor(&s)
	})
}

// preparePolicy compiles p, and finds its author's permissions.
func (b *Broker) preparePolicy(p Policy) (policy, error) {
	compiled, err := compilePolicy(p)
	err = cmp.Or(err, b.checkSettingsFormat(p.Definition))
	if p.Author != "" {
		compiled.author = b.auth.AccessOf(p.Author, cmp.Or(p.Vhost, DefaultVhost))
	}
	return compiled, err
}

// CheckPolicy refuses a policy that is not valid, or whose pattern runs out of
// time on an existing name that it is for.
func (b *Broker) CheckPolicy(p Policy) error {
	compiled, err := b.preparePolicy(p)
	if err != nil {
		return fault.New(fault.Invalid, "policy %q: %v", p.Name, err)
	}
	if v := b.vhost(p.Vhost); v != nil {
		for _, s := range v.subjectsOf(&compiled) {
			if m := compiled.match(s.name); m.err != nil {
				return fault.New(fault.Invalid, "policy %q: its pattern cannot be tried on %q: %v", p.Name, s.name, m.err)
			}
		}
	}
	return nil
}

// CheckPolicyAuthor refuses a policy that names a destination where its author
// may not send messages.
func (b *Broker) CheckPolicyAuthor(p Policy) error {
	if p.Author == "" {
		return nil
	}
	author := b.auth.AccessOf(p.Author, p.Vhost)
	if name := p.alternate(); name != "" {
		if err := checkForwarding(author, name); err != nil {
			return err
		}
	}
	return checkDestinationRights(author, new(p.addedDestinations("", settings.Layers{})))
}

// SetPolicies replaces all policies, and applies them to the queues and
// exchanges that exist. After an error nothing has changed. Call it again when
// the permissions of an author have changed.
func (b *Broker) SetPolicies(policies []Policy) error {
	byVhost := map[*vhost][]policy{}
	for _, p := range policies {
		v, err := b.definedVhost(p.Vhost)
		var compiled policy
		if err == nil {
			compiled, err = b.preparePolicy(p)
		}
		if err != nil {
			return fmt.Errorf("policy %q: %w", p.Name, err)
		}
		byVhost[v] = append(byVhost[v], compiled)
	}
	for _, v := range b.allVhosts() {
		v.setPolicies(byVhost[v])
	}
	for _, q := range b.allQueues() {
		q.weighDelayed()
	}
	return b.store.Commit(&persist.Batch{})
}

// sortPolicies puts the strongest first.
func sortPolicies(policies []policy) {
	slices.SortStableFunc(policies, func(a, b policy) int { return cmp.Compare(b.Priority, a.Priority) })
}

func (v *vhost) setPolicies(policies []policy) {
	sortPolicies(policies)
	for i := range policies {
		p := &policies[i]
		p.matched = map[string]match{}
		for _, s := range v.subjectsOf(p) {
			p.matched[s.name] = p.match(s.name)
		}
	}
	_ = v.change(func(batch *persist.Batch) error {
		v.policies = policies
		for x := range v.graph.Exchanges() {
			v.resolveExchange(x)
		}
		// Error queues first, before a policy that matches them can drop anything.
		queues := slices.Collect(maps.Values(v.queues))
		for _, q := range queues {
			layers := v.layers(&q.def, v.policyFor(v.policySubject(&q.def)))
			if name := settings.Resolve(q.name, layers).ErrorQueue; name != "" {
				_, _ = v.ensureErrorQueue(batch, name) // tried again at each move
			}
		}
		for _, q := range queues {
			v.resolve(q)
		}
		for i := range policies {
			policies[i].matched = nil
		}
		return nil
	})
}
