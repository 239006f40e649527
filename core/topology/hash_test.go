package topology

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
)

const hashedKeys = 20_000

// hashGraph has the consistent-hash exchange "x".
type hashGraph struct {
	*testing.T
	graph *Graph[named]
}

func newHashGraph(t *testing.T, bindings ...string) hashGraph {
	g := hashGraph{t, New("/", func(name string) named { return named(name) })}
	x, err := g.graph.NewExchange(ExchangeSpec{Name: "x", Type: "x-consistent-hash"})
	if err != nil {
		t.Fatal(err)
	}
	g.graph.AddExchange(&persist.Batch{}, x)
	g.toggle(bindings...)
	return g
}

// toggle binds each "queue=weight", or unbinds it if it is bound.
func (g hashGraph) toggle(bindings ...string) {
	for _, text := range bindings {
		queue, weight, _ := strings.Cut(text, "=")
		b, err := g.graph.NewBinding(BindingSpec{Source: "x", Destination: queue, Key: weight})
		if err == nil && b.Existing() != nil {
			g.graph.Unbind(&persist.Batch{}, b.Existing())
		} else if err != nil || g.graph.Bind(&persist.Batch{}, b, nil, selector.Limits{}) != nil {
			g.Fatalf("%s is refused", text)
		}
	}
}

// routes gives the queue of each of the keys "0", "1" and so on.
func (g hashGraph) routes() (queues []named) {
	var r Router[named]
	for key := range hashedKeys {
		if r.Route(g.graph, &message.Message{Exchange: "x", RoutingKey: strconv.Itoa(key)}, nil, From{}); len(r.Destinations()) != 1 {
			g.Fatalf("key %d goes to %v", key, r.Destinations())
		}
		queues = append(queues, r.Destinations()[0])
	}
	return queues
}

func TestAQueuesShareOfTheKeysIsItsWeight(t *testing.T) {
	huge := strings.Repeat("0", 250)
	for bindings, want := range map[string]map[named]float64{
		"a=1 b=1 c=1 d=1":             {"a": .25, "b": .25, "c": .25, "d": .25},
		"a=1 b=+2 c=007":              {"a": .1, "b": .2, "c": .7},
		"a=1 a=3 a=2 b=1":             {"a": .75, "b": .25},
		"a=1" + huge + " b=4" + huge:  {"a": .2, "b": .8},
		"a=1 b=999999999999999999999": {"b": 1},
	} {
		shares := map[named]float64{}
		for _, q := range newHashGraph(t, strings.Fields(bindings)...).routes() {
			shares[q] += 1.0 / hashedKeys
		}
		for q, share := range want {
			if math.Abs(shares[q]-share) > .015 {
				t.Errorf("with %.40s, %s gets %.3f of the keys, want %.3f", bindings, q, shares[q], share)
			}
		}
	}
}

func TestOnlyTheKeysOfAQueueThatJoinsOrLeavesMove(t *testing.T) {
	g := newHashGraph(t, "a=1", "b=2", "c=3", "d=1")
	for _, change := range []string{"e=2", "b=2", "a=5", "a=1", "b=2", "a=5"} {
		before := g.routes()
		g.toggle(change)
		for key, now := range g.routes() {
			if changed := named(change[:1]); now != before[key] && now != changed && before[key] != changed {
				t.Fatalf("%s has moved key %d from %s to %s", change, key, before[key], now)
			}
		}
	}
	if !slices.Equal(g.routes(), newHashGraph(t, "e=2", "d=1", "b=2", "c=3").routes()) {
		t.Error("the routes depend on the order in which the bindings were made")
	}
}

func TestKeysGoWhereEarlierReleasesSentThem(t *testing.T) {
	var got string
	for _, q := range newHashGraph(t, "a=1", "b=2", "c=3").routes()[:40] {
		got += string(q)
	}
	if want := "acbcbbbccbacaabbbabbbaabcbcacbcbaaabaccc"; got != want {
		t.Errorf("the first keys go to %s, want %s", got, want)
	}
}
