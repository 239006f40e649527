package conformance_test

import (
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func TestSendsAppearOnlyAtCommit(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		q, sender := w.Queue("q", nil), w.Sender()
		sender.Begin()
		sender.Send(q, "1", "2")
		w.Holds(q)
		sender.Commit()
		w.Holds(q, "1", "2")
	})
}

func TestACommittedSendSurvivesAndAnAbortedOrOpenOneDoesNot(t *testing.T) {
	suite.STOMP.WithRestarts().Run(t, func(w *world) {
		w.Stomp().Run(`
			>  BEGIN transaction:a
			>  BEGIN transaction:b
			>  BEGIN transaction:c
			>  SEND destination:/queue/$jobs transaction:a | aborted
			>  SEND destination:/queue/$jobs transaction:b | kept
			>  SEND destination:/queue/$jobs transaction:c | left open
			>  ABORT transaction:a
			>> COMMIT transaction:b`)
		w.Interlude()
		w.Stomp().Run(`
			> SUBSCRIBE id:s destination:/queue/$jobs
			> SEND destination:/queue/$jobs | end
			< MESSAGE subscription:s | kept
			< MESSAGE subscription:s | end`)
	})
}

// busyTransaction leaves open a transaction with one of each kind of work, and
// returns the check that all of it took effect, or none.
func busyTransaction(w *world) (worker *client.Subscription, check func(applied bool)) {
	work, errors := withErrorQueue(w, nil)
	a, b := w.Queue("a", nil), w.Queue("b", nil)
	w.Send(work, "good", "bad")
	worker = w.Consume(work, options{})
	worker.Begin()
	worker.Ack(worker.Expect("good"))
	var rejected []string
	if bad := worker.Expect("bad"); w.To.Has(client.NackInTransaction) {
		worker.Reject(bad)
		rejected = append(rejected, "bad")
	} else {
		worker.Ack(bad)
	}
	worker.Send(a, "result")
	worker.Publish(b, once("result", "id"))
	return worker, func(applied bool) {
		w.Helper()
		w.Publish(b, once("retry", "id"))
		if applied {
			w.Holds(work)
			w.Holds(errors, rejected...)
			w.Holds(a, "result")
			w.Holds(b, "result")
			return
		}
		w.Holds(work, "good", "bad")
		w.Holds(errors)
		w.Holds(a)
		w.Holds(b, "retry")
	}
}

func TestACommitAppliesSendsAcksMovesAndDuplicateIDsTogether(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		worker, check := busyTransaction(w)
		worker.Commit()
		worker.Die()
		w.Interlude()
		check(true)
	})
}

func TestARollbackAppliesNothing(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		worker, check := busyTransaction(w)
		worker.Rollback()
		worker.Close()
		w.Interlude()
		check(false)
	})
}

func TestALostConnectionRollsBack(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		worker, check := busyTransaction(w)
		worker.Die()
		check(false)
	})
}

func TestAPowerCutBeforeTheCommitAppliesNothing(t *testing.T) {
	suite.Each.Private().Run(t, func(w *world) {
		_, check := busyTransaction(w)
		w.CutPower()
		check(false)
	})
}

func TestAPowerCutDuringTheCommitsSyncAppliesNothing(t *testing.T) {
	suite.Each.Private().Run(t, func(w *world) {
		worker, check := busyTransaction(w)
		w.CutPowerWhileSyncing(worker.TryCommit)
		check(false)
	})
}

func TestAfterAPlainRollbackAckedMessagesStayWithTheirConsumer(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		w.Needs(w.To, client.RollbackKeeps)
		q := w.Queue("q", nil)
		w.Send(q, "acked", "nacked")
		s := w.Consume(q, options{})
		d := s.ExpectAll("acked", "nacked")
		s.Begin()
		s.Ack(d[0])
		s.Requeue(d[1])
		s.Rollback()
		w.NothingMore(s, q)
		s.Ack(d[0])
		s.Close()
		w.Holds(q, "nacked")
	})
}

func TestATransactedRollbackFailsWhatWasAckedInIt(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		w.Needs(w.To, client.RollbackFails)
		q := w.Queue("q", nil)
		w.Send(q, "1", "2", "3")
		s := w.Consume(q, options{Transacted: true})
		d := s.ExpectAll("1", "2", "3")
		s.Begin()
		s.Ack(d[1], d[2])
		s.Rollback()
		s.ExpectCount("2", 2)
		s.ExpectCount("3", 2)
		w.NothingMore(s, q)
	})
}

func TestATransactedRollbackWithNoAckFailsTheOldestDelivery(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		w.Needs(w.To, client.RollbackFailsOldest)
		q := w.Queue("q", nil)
		w.Send(q, "1", "2")
		s := w.Consume(q, options{Transacted: true})
		s.ExpectAll("1", "2")
		s.Begin()
		s.Rollback()
		s.ExpectCount("1", 2)
		w.NothingMore(s, q)
	})
}

func TestARollbackMayNameTheErrorThatStopsRedelivery(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, retrying(w, table{"x-stop-on": "Invalid"}))
		out := w.Queue("out", nil)
		w.Send(work, "bad", "next")
		s := w.Consume(work, options{Transacted: true})
		d := s.ExpectAll("bad", "next")
		s.Begin()
		s.Send(out, "half done")
		s.RollbackWith(d[0], "Invalid")
		w.NothingMore(s, work) // "next" did not fail too
		s.Close()
		w.Interlude()
		w.HasHeaders(w.Holds(errors, "bad")[0], headers{"x-error": "Invalid"})
		w.Holds(out)
	})
}

func TestACommitThatHoldsALateAckFailsWhole(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-consumer-timeout": momentMS, "x-max-deliveries": 1})
		out := w.Queue("out", nil)
		w.Send(work, "slow")
		s := w.Consume(work, options{})
		d := s.Expect("slow")
		w.Holds(errors, "slow") // it has been withdrawn
		s.Begin()
		s.Send(out, "result")
		s.Ack(d)
		w.Refused(s.TryCommit(), client.Precondition)
		w.Holds(out)
	})
}

func TestACommitFailsWholeIfItsDeliveryTimedOutAfterTheAck(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-consumer-timeout": 3 * momentMS, "x-max-deliveries": 1})
		out := w.Queue("out", nil)
		s := w.Consume(work, options{})
		s.Begin()
		s.Send(out, "result")
		w.Send(work, "slow")
		s.Ack(s.Expect("slow"))
		w.Holds(errors, "slow")
		w.Refused(s.TryCommit(), client.Precondition)
		w.Holds(out)
	})
}

func TestUnsubscribeLeavesWhatAnOpenTransactionAcked(t *testing.T) {
	suite.EachJMS.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "acked", "unacked")
		s := w.Consume(q, options{})
		s.Begin()
		s.Ack(s.ExpectAll("acked", "unacked")[0])
		s.Cancel()
		w.Holds(q, "unacked")
		s.Commit()
		s.Close()
		w.Holds(q)
	})
}

func TestAnUncommittedStompAckFreesItsPrefetchSlot(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, numbered(1, 4)...)
		s := w.Consume(q, options{Prefetch: 1})
		s.Begin()
		s.Ack(s.Expect("1"))
		s.Ack(s.Expect("2"))
		s.Commit()
		s.Expect("3")
		w.Holds(q, "4")
	})
}

func TestATransactionPastItsSizeLimitFailsWithTheReason(t *testing.T) {
	suite.Each.WithConfig("[limits]\nmax-transaction-size = 4096").Run(t, func(w *world) {
		q, sender := w.Queue("q", nil), w.Sender()
		sender.Begin()
		sender.Send(q, "fits")
		err := sender.TrySend(q, strings.Repeat("a", 3000), strings.Repeat("b", 3000))
		if err == nil {
			err = sender.TryCommit()
		}
		w.Refused(err, client.Precondition, "transaction", "4096")
		w.Holds(q)
	})
}

func TestATransactionPastItsAgeLimitFailsWithTheReason(t *testing.T) {
	suite.Each.WithConfig("[limits]\nmax-transaction-age = '1s'").Run(t, func(w *world) {
		q, sender := w.Queue("q", nil), w.Sender()
		sender.Begin()
		sender.Send(q, "stale")
		elapse(w, time.Second)
		w.Refused(sender.TryCommit(), client.Precondition, "transaction", "1s")
		w.Holds(q)
	})
}
