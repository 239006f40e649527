//go:build unix

package crash

import (
	"flag"
	"testing"
)

var scheduleFailovers = flag.Int("schedule-failovers", 0, "how many times to kill a cluster's leader while schedules fire")

func TestFailoversSkipNoFiringAndRepeatNone(t *testing.T) {
	if *scheduleFailovers == 0 {
		t.Skip("it needs -schedule-failovers")
	}
	c := startProcesses(newTrial(t, 0))
	running := c.startSchedules(c.endpointOf(c.settle()), 20**scheduleFailovers, 100)
	for range *scheduleFailovers {
		leader := c.settle()
		c.must(c.brokers[leader].Kill())
		c.restart(leader)
	}
	running.audit(c.endpointOf(c.settle()))
}
