package suite

import (
	"hash/crc32"
	"slices"
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
)

// pair is the protocol that a scenario sends by, and the one it receives by.
type pair struct{ from, to client.Protocol }

func (p pair) String() string { return string(p.from) + "-" + string(p.to) }

// nativePairs are those of AMQP 0-9-1 and STOMP, which have every feature between them.
var nativePairs = []pair{
	{client.AMQP, client.AMQP}, {client.STOMP, client.STOMP}, {client.AMQP, client.STOMP}, {client.STOMP, client.AMQP},
}

// jmsPairs gives the other pairs that are wanted.
func jmsPairs(wanted func(pair) bool) (pairs []pair) {
	for _, from := range client.Protocols {
		for _, to := range client.Protocols {
			if p := (pair{from, to}); (from.IsJMS() || to.IsJMS()) && wanted(p) {
				pairs = append(pairs, p)
			}
		}
	}
	return pairs
}

var (
	everyJMSPair = jmsPairs(func(pair) bool { return true })
	allPairs     = slices.Concat(nativePairs, everyJMSPair)
)

// condition is what a scenario's messages go through.
type condition string

const (
	inMemory        condition = "in-memory"
	onDisk          condition = "on-disk"
	transient       condition = "transient"
	transientOnDisk condition = "transient-on-disk"
	restart         condition = "restart"
	powerCut        condition = "power-cut"
)

// Plan says over which protocols, and on what broker, a scenario runs. Each runs
// with its backlog in memory, with it on disk, and with transient messages.
type Plan struct {
	pairs, jms []pair // see runs
	everyPair  bool
	config     string
	restarts   bool
	private    bool
	embedded   bool
}

// The plans to start from.
var (
	// Pairs is every sending protocol with every receiving one.
	Pairs = Plan{pairs: nativePairs, jms: everyJMSPair}
	// Crossings is Pairs for a scenario about what changes between protocols: no run
	// of the suite leaves a pair out.
	Crossings = Plan{pairs: nativePairs, jms: everyJMSPair, everyPair: true}
	// Each is each protocol by itself.
	Each = Plan{pairs: nativePairs[:2], jms: jmsPairs(func(p pair) bool { return p.from == p.to })}

	AMQP        = Plan{pairs: nativePairs[:1]}  // AMQP 0-9-1 alone
	STOMP       = Plan{pairs: nativePairs[1:2]} // STOMP alone
	FromAMQP    = Plan{pairs: []pair{nativePairs[0], nativePairs[2]}, jms: jmsPairs(func(p pair) bool { return p.from == client.AMQP })}
	FromSTOMP   = Plan{pairs: []pair{nativePairs[1], nativePairs[3]}, jms: jmsPairs(func(p pair) bool { return p.from == client.STOMP })}
	ToSTOMP     = Plan{pairs: nativePairs[1:3], jms: jmsPairs(func(p pair) bool { return p.to == client.STOMP })}
	AMQPToSTOMP = Plan{pairs: nativePairs[2:3]}
	STOMPToAMQP = Plan{pairs: nativePairs[3:]}

	// ToJMS is ToSTOMP, and also to the other protocols that have JMS's subscriptions.
	ToJMS = Plan{pairs: ToSTOMP.pairs, jms: jmsPairs(func(p pair) bool { return p.to != client.AMQP })}
	// EachJMS is each of those by itself.
	EachJMS = Plan{pairs: STOMP.pairs, jms: Each.jms}
)

// WithRestarts adds runs in which World.Interlude is a restart, and a power cut.
func (p Plan) WithRestarts() Plan {
	p.restarts = true
	return p
}

// Private gives the scenario a broker of its own, to stop, stall or measure.
func (p Plan) Private() Plan {
	p.private, p.embedded = true, true
	return p
}

// WithConfig runs the scenario on a broker with this TOML file.
func (p Plan) WithConfig(toml string) Plan {
	p.config, p.embedded = toml, true
	return p
}

// InActiveMQDialect sets that dialect on an embedded broker. Unlike WithConfig
// it lets the scenario run against another broker too.
func (p Plan) InActiveMQDialect() Plan {
	p.config = "[stomp]\ndialect = 'activemq'"
	return p
}

// conditions gives the runs of the i-th pair. Four pairs share the conditions
// out, so that each protocol still sends and receives under most of them.
func (p Plan) conditions(i int) []condition {
	list := []condition{inMemory}
	if external() {
		return list
	}
	all := len(p.pairs) < len(nativePairs)
	if all || i >= 2 {
		list = append(list, onDisk)
		if p.restarts {
			list = append(list, restart)
		}
	}
	if all || i < 2 {
		if !p.private {
			list = append(list, []condition{transient, transientOnDisk}[i])
		}
		if p.restarts {
			list = append(list, powerCut)
		}
	}
	return list
}

// everyCondition gives all that the scenario can run under, the hardest last.
func (p Plan) everyCondition() []condition {
	list := []condition{inMemory}
	if external() {
		return list
	}
	if list = append(list, onDisk); !p.private {
		list = append(list, transient, transientOnDisk)
	}
	if p.restarts {
		list = append(list, restart, powerCut)
	}
	return list
}

// trial is one run of a scenario.
type trial struct {
	pair
	condition
}

// crossingsEach is how many pairs of a JMS protocol with another a scenario tries.
const crossingsEach = 2

// runs keeps the suite short, unless -exhaustive is given. OpenWire and AMQP 1.0 each
// run by themselves once, through a power cut if the scenario has one. Of their pairs
// with other protocols a few run. The scenario's name picks those, and the conditions.
func (p Plan) runs(scenario string) (list []trial) {
	every := p.everyCondition()
	if *exhaustive {
		for _, protocols := range slices.Concat(p.pairs, p.jms) {
			for _, c := range every {
				list = append(list, trial{protocols, c})
			}
		}
		return list
	}
	for i, protocols := range p.pairs {
		for _, c := range p.conditions(i) {
			list = append(list, trial{protocols, c})
		}
	}
	unbroken := slices.DeleteFunc(slices.Clone(every), func(c condition) bool { return c == restart || c == powerCut })
	turn := int(crc32.ChecksumIEEE([]byte(scenario)) >> 1)
	var crossings []pair
	for i, protocols := range p.jms {
		switch {
		case protocols.from != protocols.to:
			crossings = append(crossings, protocols)
		case slices.Contains(every, powerCut):
			list = append(list, trial{protocols, powerCut})
		default:
			list = append(list, trial{protocols, unbroken[(turn+i)%len(unbroken)]})
		}
	}
	for i, protocols := range crossings {
		if p.everyPair || external() || (turn+i)%len(crossings) < crossingsEach {
			list = append(list, trial{protocols, unbroken[(turn+i)%len(unbroken)]})
		}
	}
	return list
}

// Run runs the scenario as parallel subtests of t.
func (p Plan) Run(t *testing.T, scenario func(*World)) {
	t.Helper()
	t.Parallel()
	row := t.Name()
	for _, r := range p.runs(row) {
		if !spoken(r.from) || !spoken(r.to) {
			continue
		}
		t.Run(r.String()+"/"+string(r.condition), func(t *testing.T) {
			t.Parallel()
			t.Cleanup(func() { run.results.record(row, r.pair, outcomeOf(t)) })
			scenario(newWorld(t, r.pair, r.condition, p.config, p.broker(t, r.condition)))
		})
	}
}

// broker gives nil for a broker that the suite did not start.
func (p Plan) broker(t *testing.T, c condition) Broker {
	if external() {
		if p.embedded {
			t.Skip("needs a broker that the suite can configure and stop")
		}
		return nil
	}
	setup := Setup{Config: p.config, OnDisk: c == onDisk || c == transientOnDisk}
	private := p.private || c == restart || c == powerCut
	launch := sharedBroker
	if private {
		launch = run.launch
	}
	b, err := launch(setup)
	if err != nil {
		t.Fatalf("starting the broker: %v", err)
	}
	if private {
		t.Cleanup(func() {
			if err := b.Close(); err != nil {
				t.Errorf("stopping the broker: %v", err)
			}
		})
	}
	return b
}
