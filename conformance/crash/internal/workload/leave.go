package workload

import (
	"context"

	"github.com/cairnmq/cairn/conformance/internal/client"
)

const (
	// taskDeliveries is the limit of "tasks". It is less than a leaver's prefetch,
	// so a broker that counted each leaving as a failure would give tasks up.
	taskDeliveries = 3
	leaverPrefetch = 6
	// goodbyes is how many times a leaver may leave by closing a connection. They
	// are opened ahead, because a dial cannot be abandoned.
	goodbyes = 2
)

// leaver subscribes, takes one task of several that it is sent, and leaves in
// good order. A load has one at most, and nobody else fails a task.
var leaver = Role{name: "leaver", prepare: func(a *actor) (func() error, error) {
	var spares []*client.Client
	for range goodbyes {
		c, err := client.Dial(a.w.t, a.protocol, a.endpoint)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(a.ended, c.Abandon)
		spares = append(spares, c)
	}
	return func() error {
		c := a.Client
		if len(spares) > 0 && a.oneIn(3) {
			c, spares = spares[0], spares[1:]
		}
		if err := a.takeOneAndLeave(c); err != nil {
			a.w.ConsumerLost("tasks")
			return err
		}
		a.w.leavings.Add(1)
		return a.publishTasks(1)
	}, a.publishTasks(leaverPrefetch)
}}

func (a *actor) publishTasks(n int) error {
	tasks := a.plainOnes(n)
	for i := range tasks {
		tasks[i].traits.MaxDeliveries = taskDeliveries
	}
	return a.publish(toTasks, tasks...)
}

func (a *actor) takeOneAndLeave(c *client.Client) error {
	from, err := a.subscribeOn(c, "tasks", client.Options{Prefetch: leaverPrefetch})
	if err != nil {
		return err
	}
	if a.oneIn(5) {
		// A consumer that has settled nothing may fail its oldest delivery.
		_, oldest, err := from.receive()
		if err != nil {
			return err
		}
		a.w.MayHaveFailed(oldest)
	} else if err := from.take(a.w.Request(a.name)); err != nil {
		return err
	}
	if c != a.Client {
		return c.TryClose()
	}
	return from.TryLeave()
}
