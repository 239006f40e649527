package perf

import (
	"testing"
	"testing/synctest"
)

func TestPublishersWaitOnceTheyHaveTheFullLead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newThrottle(unlimited, maxLead)
		if n := g.take(2 * maxLead); n != maxLead {
			t.Fatalf("granted %d at first, want %d", n, maxLead)
		}
		grants := make(chan uint64, 2)
		go func() {
			grants <- g.take(100)
			grants <- g.take(100)
		}()
		synctest.Wait()
		if len(grants) > 0 {
			t.Fatal("granted more than the lead")
		}
		g.arrive(7)
		if n := <-grants; n != 7 {
			t.Errorf("granted %d after 7 arrivals", n)
		}
		g.shut()
		if n := <-grants; n != 0 {
			t.Errorf("granted %d after the end", n)
		}
	})
}
