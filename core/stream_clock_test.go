package core

import "testing"

// As after a failover to a node whose clock is behind.
func TestASeekByTimeSkipsNothingWhenTheClockIsSetBackAcrossARestart(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	r.put(persistent("s", "early", nil))
	r.pass(5000)
	from := r.clock.Now()
	r.put(persistent("s", "a", nil))
	r.pass(-3000)
	r.restart()
	r.put(persistent("s", "b", nil), persistent("s", "c", nil))
	spec := r.reading()
	spec.Stream.StartAt(from)
	r.read(spec, "a", "b", "c")
}

func TestAStreamKeepsToItsBytesAfterItsClockWasFarAhead(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s", "x-max-length-bytes", 2)
	r.put(persistent("s", "a", nil))
	r.pass(-24 * hourMS)
	r.put(persistent("s", "b", nil), persistent("s", "c", nil), persistent("s", "d", nil))
	r.pass(2000)
	r.read(r.reading(StreamOffset, "first"), "c", "d")

	r.pass(48 * hourMS) // and so again, when a cut has been made at the wrong time
	r.put(persistent("s", "e", nil))
	r.pass(2000)
	r.pass(-24 * hourMS)
	r.put(persistent("s", "f", nil))
	r.pass(2000)
	r.read(r.reading(StreamOffset, "first"), "e", "f")
}
