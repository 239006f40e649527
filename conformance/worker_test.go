package conformance_test

import (
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

const workerDelay = 2 * moment

// transactedQueues sets up the transacted one-way policy, with one job waiting.
func transactedQueues(w *world) (work, errors, out client.Destination) {
	w.Helper()
	work, errors = withErrorQueue(w, table{
		"x-transacted": true, "x-max-deliveries": 3, "x-redelivery-delay": workerDelay.Milliseconds(),
	})
	w.Send(work, "job")
	return work, errors, w.Queue("out", nil)
}

func TestAWorkerThatAlwaysRollsBackSeesThreeDeliveriesAndLeavesNoTrace(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		work, errors, out := transactedQueues(w)
		worker := w.Consume(work, options{})
		var failed time.Time
		for count := 1; count <= 3; count++ {
			d := worker.ExpectCount("job", count)
			w.NotBefore(d, failed, workerDelay)
			worker.Begin()
			worker.Send(out, "result")
			worker.Ack(d)
			failed = time.Now()
			worker.Rollback()
		}
		diedOnce(w, w.Holds(errors, "job")[0], work, "delivery_limit")
		w.NothingMore(worker, work)
		w.Holds(out)
	})
}

// The worker's steps are to receive, send, ack and roll back. Here each attempt
// is cut short after each of them in turn before one gets through, and the power
// also fails after each rollback.
func TestAWorkerThatAlwaysRollsBackEndsTheSameWithAPowerCutBetweenAnyTwoSteps(t *testing.T) {
	suite.Each.Private().Run(t, func(w *world) {
		work, errors, out := transactedQueues(w)
		w.CutPower()
		var failed time.Time
		for count := 1; count <= 3; count++ {
			for done := range 4 {
				worker := w.Consume(work, options{JMSHeaders: true})
				d := worker.ExpectCount("job", count)
				w.NotBefore(d, failed, workerDelay)
				steps := []func(){
					func() { worker.Begin(); worker.Send(out, "result") },
					func() { worker.Ack(d) },
					func() { failed = time.Now(); worker.Rollback() },
				}
				for _, step := range steps[:done] {
					step()
				}
				w.CutPower()
			}
		}
		diedOnce(w, w.Holds(errors, "job")[0], work, "delivery_limit")
		w.Holds(work)
		w.Holds(out)
	})
}

func TestAPowerCutDuringTheLastRollbackMovesTheMessageExactlyOnce(t *testing.T) {
	suite.Each.Private().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-transacted": true, "x-max-deliveries": 1})
		w.Send(work, "job")
		attempt := func() *client.Subscription {
			worker := w.Consume(work, options{})
			worker.Begin()
			worker.Ack(worker.ExpectCount("job", 1))
			return worker
		}
		w.CutPowerWhileSyncing(attempt().TryRollback)
		w.Holds(errors)
		worker := attempt()
		worker.Rollback()
		w.Holds(errors, "job")
		w.NothingMore(worker, work)
	})
}

func TestAWorkerThatSucceedsOnARetryLeavesOneResult(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		work, errors, out := transactedQueues(w)
		worker := w.Consume(work, options{})
		for count, finish := range []func(){worker.Rollback, worker.Commit} {
			worker.Begin()
			worker.Ack(worker.ExpectCount("job", count+1))
			worker.Send(out, "result")
			finish()
		}
		worker.Die()
		w.Interlude()
		w.Holds(out, "result")
		w.Holds(work)
		w.Holds(errors)
	})
}

func TestATransactedQueueRefusesAutoAckConsumers(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		w.Needs(w.To, client.SettleOnSend)
		work, _, _ := transactedQueues(w)
		w.Interlude()
		_, err := w.Receiver().TrySubscribe(work, options{Ack: client.Auto})
		w.Refused(err, client.Precondition, work.Name(), "transacted")
		if w.To == client.AMQP {
			_, _, err = w.Channel().Get(work.Name(), true)
			w.Refused(err, client.Precondition, work.Name(), "transacted")
		}
		w.Holds(work, "job")
	})
}

func TestATransactedQueueDelaysRedeliveryUnasked(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		w.Needs(w.To, client.RollbackFails)
		q := w.Queue("q", table{"x-transacted": true})
		w.Send(q, "job")
		worker := w.Consume(q, options{})
		worker.Begin()
		worker.Ack(worker.Expect("job"))
		worker.Rollback()
		w.NothingMore(worker, q)
	})
}
