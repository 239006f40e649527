package admin

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestARateIsOfTheTimeSinceAnEarlierRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r readings
		connected := time.Now()
		for i, step := range []struct {
			after time.Duration
			count int64
			want  float64
		}{{100 * time.Second, 1000, 10}, {10 * time.Second, 3000, 200}, {0, 3000, 200}, {time.Minute, 3000, 0}} {
			time.Sleep(step.after)
			if got := r.counterRate(figure{"recv_oct", "gone"}, connected, step.count).Rate; got != step.want {
				t.Errorf("reading %d gives %v, want %v", i, got, step.want)
			}
		}
		for range 2 {
			time.Sleep(readingLifetime + time.Second)
			r.gaugeRate("mem_used", 1)
		}
		if _, kept := r.older[figure{"recv_oct", "gone"}]; kept || len(r.recent) != 1 {
			t.Errorf("it keeps %v and %v", r.recent, r.older)
		}
	})
}
