package core

import (
	"fmt"
	"testing"
	"time"
)

// A queue remembers a long search for the next consumer with that selector, unless it reads the clock.
func TestANewConsumerTriesAFilterWithUTCAgain(t *testing.T) {
	const backlog = 1100
	r := newRig(t, Options{MemoryBudget: 1})
	r.declare("q", nil)
	r.fill("q", backlog)
	due := time.Now().Add(300 * time.Millisecond)
	spec := ConsumerSpec{Queue: "q", Ack: AckAuto, Selector: fmt.Sprintf("amqp{UTC() >= %d}", due.UnixMilli())}
	s, early := r.take(spec)
	s.Close()
	time.Sleep(time.Until(due)) // UTC() is the real time, and not the rig's
	_, late := r.take(spec)
	r.count("delivered", int64(len(early)+len(late)), backlog)
}
