//go:build differential

package differential

import (
	"math/rand/v2"

	"github.com/cairnmq/cairn/amqp/v091/wire"
)

const (
	setupSteps = 8
	totalSteps = 60
)

var (
	queueNames    = []string{"q1", "q2", "q3"}
	exchangeNames = []string{"x1", "x2", "x3"}
	routingKeys   = []string{"a", "a", "b", "a.b", "", "q1", "q2"}
	bindingKeys   = []string{"a", "a", "b", "a.b", "", "#", "*", "a.*", "#.b", "a.#"}
	consumerTags  = []string{"c1", "c2", "c3", "c4"}
)

// generator makes up steps that mostly suit the state.
type generator struct {
	*rand.Rand
	*state
	at       place
	ch       *channel // never nil: an empty one stands for a closed one
	mistakes int      // in a hundred choices
	serial   int      // of the last message
}

type move struct {
	weight int
	make   func(*generator) step
}

var setupMoves = []move{{3, (*generator).declareQueue}, {2, (*generator).declareExchange}, {2, (*generator).bindQueue}}

var moves = []move{
	{5, (*generator).declareQueue}, {3, (*generator).declareExchange}, {2, (*generator).inspect},
	{6, (*generator).bindQueue}, {2, (*generator).bindExchange}, {2, (*generator).unbind}, {3, (*generator).remove},
	{36, (*generator).publish}, {9, (*generator).get}, {6, (*generator).consume}, {2, (*generator).cancel},
	{3, (*generator).qos}, {16, (*generator).settle}, {2, (*generator).recoverAll},
	{2, (*generator).selectMode}, {6, (*generator).endTx}, {1, (*generator).closeChannel}, {1, (*generator).misuse},
}

// improvise makes up a seed's steps while it plays them.
func improvise(t target, seed uint64, total *tally) ([]step, transcript, error) {
	r := newRun(t)
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), state: &r.state}
	g.mistakes = pick(g, 0, 2, 5, 20)
	steps := make([]step, totalSteps)
	for i := range steps {
		if i < setupSteps {
			steps[i] = g.next(setupMoves)
		} else {
			steps[i] = g.next(moves)
		}
		r.play(steps[i])
	}
	heard, err := r.finish()
	total.unsent.Add(int64(r.unsent))
	return steps, heard, err
}

// next tries moves until one has something to do.
func (g *generator) next(moves []move) step {
	total := 0
	for _, m := range moves {
		total += m.weight
	}
	for {
		g.at = pick(g, place{0, 1}, place{0, 1}, place{0, 1}, place{0, 2}, place{1, 1}, place{1, 1}, place{1, 2})
		if g.ch = g.channels[g.at]; g.ch == nil {
			g.ch = &channel{}
		}
		n, i := g.IntN(total), 0
		for ; n >= moves[i].weight; i++ {
			n -= moves[i].weight
		}
		if s := moves[i].make(g); s.method != nil {
			return s
		}
	}
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }
func (g *generator) errs() bool              { return g.chance(g.mistakes) }
func (g *generator) noWait() bool            { return g.chance(8) }
func (g *generator) step(m wire.Method) step { return step{place: g.at, method: m} }

// queueName names a queue that exists, unless it errs. One that the broker
// named can only be reached as the last one declared.
func (g *generator) queueName() string {
	if len(g.queues) == 0 || g.errs() {
		return pick(g, "q1", "q2", "q3", "", "missing")
	}
	return pick(g, g.queues...).declared.Queue
}

func (g *generator) exchangeName() string {
	switch {
	case g.errs():
		return pick(g, "x1", "x2", "x3", "", "missing", "amq.missing")
	case len(g.exchanges) == 0 || g.chance(10):
		return pick(g, "amq.direct", "amq.fanout", "amq.topic", "amq.headers")
	}
	return pick(g, g.exchanges...).Exchange
}

func (g *generator) closeChannel() step {
	if g.chance(25) {
		return step{place: place{g.at.conn, 0}, method: &wire.ConnectionClose{ReplyCode: wire.ReplySuccess}}
	}
	return g.step(&wire.ChannelClose{ReplyCode: wire.ReplySuccess})
}

// misuse mostly costs the connection.
func (g *generator) misuse() step {
	if !g.chance(5 * g.mistakes) {
		return step{}
	}
	switch g.IntN(6) {
	case 0:
		return step{place: place{g.at.conn, strayChannel}, method: &wire.BasicQos{}}
	case 1:
		s := g.publish()
		s.method.(*wire.BasicPublish).Immediate = true
		return s
	}
	return g.step(pick[wire.Method](g, &wire.ChannelOpen{}, &wire.ChannelFlow{}, &wire.ChannelFlow{Active: true},
		&wire.BasicQos{PrefetchSize: 1}, &wire.BasicRecover{}))
}
