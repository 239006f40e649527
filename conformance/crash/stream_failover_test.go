//go:build unix

package crash

import (
	"flag"
	"testing"
)

var streamFailovers = flag.Int("stream-failovers", 1, "how many times to take the leader from a stream's workers")

func TestAStreamIsProcessedExactlyOnceThroughFailovers(t *testing.T) {
	t.Parallel()
	c := startProcesses(newTrial(t, 0))
	p := &pipeline{trial: c.trial, endpoint: c.Endpoint}
	c.settle()
	p.declare()
	for i := range *streamFailovers {
		leader, f := c.settle(), faults[i%len(faults)]
		stop := p.start(true)
		c.letWork()
		mend := f.strike(c, leader)
		if f.silences {
			c.awaitNewLeader(leader)
		}
		stop()
		mend()
	}
	c.settle()
	p.audit()
}
