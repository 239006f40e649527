package core

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core/props"
)

func TestRatesAreOfTheLastSecondsHoweverSeldomTheyAreRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := Options{Dir: "data", FS: vfs.NewMem(), Definitions: Definitions{Queues: []QueueDefinition{{Name: "q", Durable: true}}}}
		b, err := Open(opts)
		if err != nil {
			t.Fatal(err)
		}
		persistent := props.View{Flags: props.HasDeliveryMode, DeliveryMode: 2}
		publish := func(perSecond, seconds int) {
			err := b.asBroker("", func(c *Client) (err error) {
				for s, i := c.NewSession(), 0; i < perSecond*seconds && err == nil; i++ {
					if _, err = s.Publish(&Publishing{RoutingKey: "q", Props: persistent.AppendTo(nil)}, nil); err == nil {
						err = c.Wait()
					}
					time.Sleep(time.Second / time.Duration(perSecond))
				}
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		expect := func(when string, perSecond float64) {
			got := b.Queues(DefaultVhost, "q")[0].Rates
			if want := (Rates{Published: got.Published, Messages: got.Published, Ready: got.Published}); got != want ||
				got.Published < perSecond*0.95 || got.Published > perSecond*1.05 {
				t.Errorf("%s the rates are %+v, want %v a second", when, got, perSecond)
			}
		}
		time.Sleep(time.Hour + 1234*time.Millisecond)
		publish(20, 11)
		expect("at the first reading", 20)
		publish(5, 11)
		expect("after a change of pace", 5)
		time.Sleep(10 * time.Second)
		expect("at rest", 0)
		if err := b.Close(); err != nil {
			t.Fatal(err)
		}
		if b, err = Open(opts); err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		publish(10, 3)
		expect("just after a start with a backlog", 10)
	})
}
