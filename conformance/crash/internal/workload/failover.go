package workload

import (
	"context"

	"github.com/cairnmq/cairn/conformance/crash/internal/ledger"
	"github.com/cairnmq/cairn/conformance/internal/client"
)

// failover is a producer that outlives the faults, with the sends that it has had no
// answer to, the oldest first.
type failover struct {
	*client.Failover
	unanswered []*ledger.Op
}

// Failover sends as a Java producer behind failover: does. What a fault has left
// unanswered it sends again in a later load, under the same producer and sequence
// number and with no duplicate id. A load has one at most.
var Failover = Role{name: "failover", protocol: client.OpenWire, prepare: func(a *actor) (func() error, error) {
	if a.w.failover == nil {
		a.w.failover = &failover{Failover: client.NewFailover()}
	}
	f := a.w.failover
	abandon, err := f.Connect(a.endpoint)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(a.ended, abandon)
	repeats := len(f.unanswered)
	return func() error {
		r := pick(a.random, toIn, fanOut)
		var wire []client.Message
		for _, m := range a.plainOnes(1 + a.random.IntN(4)) {
			op := a.w.Request("failover") // one source, whose order lasts through the faults
			m.record(op, r)
			f.unanswered, wire = append(f.unanswered, op), append(wire, m.wire)
		}
		answered, err := f.Send(r.to, wire...)
		for _, op := range f.unanswered[:answered] {
			op.Confirmed()
		}
		a.w.resent.Add(int64(min(repeats, answered)))
		f.unanswered, repeats = f.unanswered[answered:], 0
		return err
	}, nil
}}
