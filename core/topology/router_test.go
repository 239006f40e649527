package topology

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
)

// named is a Destination that exists under every name.
type named string

func (n named) Name() string { return string(n) }
func (named) Durable() bool  { return true }

// Bindings that differ only in destination or selector share a rule, so each must
// still come and go alone.
func TestRoutingAgreesWithTheListOfBindings(t *testing.T) {
	type listed struct {
		*Binding[named]
		key, to string
		n       int // that its selector wants, or -1
	}
	random, batch := rand.New(rand.NewPCG(1, 1)), &persist.Batch{}
	for _, exchange := range []string{"amq.direct", "amq.topic", "amq.fanout"} {
		g, r := New("/", func(name string) named { return named(name) }), Router[named]{}
		var list []listed
		for range 3000 {
			next := listed{key: strconv.Itoa(random.IntN(2)), to: fmt.Sprint("q", random.IntN(40)), n: random.IntN(4) - 1}
			spec := BindingSpec{Source: exchange, Destination: next.to, Key: next.key}
			if next.n >= 0 {
				text := fmt.Sprintf([]string{"n = %d", "n + 0 = %d"}[next.n%2], next.n)
				spec.Args = spec.Args.Append(selector.Argument, props.String(text))
			}
			var err error
			if next.Binding, err = g.NewBinding(spec); err != nil {
				t.Fatal(err)
			}
			if old := next.Existing(); old != nil {
				g.Unbind(batch, old)
				list = slices.DeleteFunc(list, func(l listed) bool { return l.Binding == old })
			} else if list = append(list, next); g.Bind(batch, next.Binding, spec.Args, selector.Limits{MaxLength: 99, MaxDepth: 9}) != nil {
				t.Fatalf("%+v is refused", spec)
			}

			n := random.IntN(3)
			view := props.View{Flags: props.HasHeaders, Headers: props.Table(nil).Append("n", props.Int64(int64(n)))}
			r.Route(g, &message.Message{Exchange: exchange, RoutingKey: "0", Props: view.AppendTo(nil)}, view.Headers, From{})
			var want []named
			for _, l := range list {
				if (l.key == "0" || exchange == "amq.fanout") && (l.n < 0 || l.n == n) {
					want = append(want, named(l.to))
				}
			}
			slices.Sort(want)
			if got := slices.Sorted(slices.Values(r.Destinations())); !slices.Equal(got, slices.Compact(want)) {
				t.Fatalf("%s routes n = %d to %v, want %v", exchange, n, got, want)
			}
		}
		for _, l := range list {
			g.Unbind(batch, l.Binding)
		}
		if _, bindings := g.Size(); bindings+len(g.inbound)+len(g.Exchange(exchange).rules) != 0 {
			t.Errorf("%s keeps something of its bindings", exchange)
		}
	}
}
