package conformance_test

import (
	"encoding/json"
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

// xid gives this run's xid for a label. It is plain text unless OpenWire must spell it.
func xid(w *world, label string) string {
	if w.From == client.OpenWire || w.To == client.OpenWire {
		return client.XID(w.Name(label))
	}
	return w.Name(label)
}

// xa commits or rolls back in the protocol's way, or sends the verb that prepares.
func xa(w *world, c *client.Client, verb, label string) error {
	if verb == "prepare" {
		return c.TryVerb("xa.prepare", xid(w, label))
	}
	return c.TryResolve(xid(w, label), verb == "commit")
}

// beginBranch opens a transaction that TryPrepare ends.
func beginBranch(w *world, c *client.Client, label string) {
	w.Helper()
	w.Must(c.TryBeginBranch(xid(w, label)))
}

// tryPrepareSends tries to prepare a transaction that only sends.
func tryPrepareSends(w *world, label string, to client.Destination, messages ...message) error {
	w.Helper()
	c := w.Sender()
	if err := c.TryBeginBranch(xid(w, label)); err != nil {
		return err // OpenWire names the xid here already
	}
	c.Publish(to, messages...)
	return c.TryPrepare()
}

// prepareSends prepares a transaction that only sends.
func prepareSends(w *world, label string, to client.Destination, messages ...message) {
	w.Helper()
	w.Must(tryPrepareSends(w, label, to, messages...))
}

// prepareJob prepares, as "x", a transaction that takes "job" from in and sends
// "result" to out. Its worker then dies.
func prepareJob(w *world, in, out client.Destination) {
	w.Helper()
	s := beginJob(w, in, out)
	w.Must(s.TryPrepare())
	s.Die()
}

func beginJob(w *world, in, out client.Destination) *client.Subscription {
	w.Helper()
	w.Send(in, "job")
	s := w.Consume(in, options{})
	d := s.Expect("job")
	beginBranch(w, s.Client, "x")
	s.Send(out, "result")
	s.Ack(d)
	return s
}

// firstPhase gives the step that has beginJob's transaction synced as prepared.
func firstPhase(w *world, s *client.Subscription) func() error {
	w.Helper()
	if !w.To.Has(client.ControlVerbs) {
		return s.TryPrepare
	}
	w.Must(xa(w, s.Client, "prepare", "x"))
	return s.TryCommit
}

// preparedXids asks by xa.recover, or as the protocol does without it.
func preparedXids(w *world, c *client.Client) []string {
	w.Helper()
	if !c.Protocol().Has(client.ControlVerbs) {
		xids, err := c.TryRecoverBranches()
		w.Must(err)
		return xids
	}
	answers := w.Name("answers")
	w.Must(c.TryDeclare(answers, nil))
	c.Publish(client.Exchange("cairn.control", "xa.recover"), message{ReplyTo: client.Queue(answers), CorrelationID: "asked"})
	s := c.Subscribe(client.Queue(answers), options{})
	d := s.Next()
	s.Ack(d)
	s.Cancel()
	w.Equal("the answer's correlation id", d.CorrelationID, "asked")
	w.Equal("its content type", d.ContentType, "application/json")
	var xids []string
	w.Must(json.Unmarshal([]byte(d.Body), &xids))
	return xids
}

func TestAPreparedTransactionShowsNothingUntilItCommits(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		in, out := w.Queue("in", nil), w.Queue("out", nil)
		prepareJob(w, in, out)
		w.Interlude()
		w.Holds(in)
		w.Holds(out)
		w.Must(xa(w, w.Sender(), "commit", "x"))
		w.Interlude()
		w.Holds(in)
		w.Holds(out, "result")
	})
}

func TestRollingBackAPreparedTransactionFailsItsDeliveriesAndDropsItsSends(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		in, out := w.Queue("in", nil), w.Queue("out", nil)
		prepareJob(w, in, out)
		w.Send(in, "later")
		w.Interlude()
		w.Must(xa(w, w.Sender(), "rollback", "x"))
		w.Interlude()
		w.Equal("the delivery count", w.Holds(in, "job", "later")[0].Count, 2)
		w.Holds(out)
	})
}

func TestARollbackOfAPreparedTransactionCanUseUpTheLastDelivery(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, table{"x-max-deliveries": 1})
		prepareJob(w, work, w.Queue("out", nil))
		w.Interlude()
		w.Must(xa(w, w.Sender(), "rollback", "x"))
		diedOnce(w, w.Holds(errors, "job")[0], work, "delivery_limit")
		w.Holds(work)
	})
}

func TestEachPhaseIsAnsweredOnlyOnceItIsSynced(t *testing.T) {
	suite.Each.Private().Run(t, func(w *world) {
		in, out := w.Queue("in", nil), w.Queue("out", nil)
		s := beginJob(w, in, out)
		results, c := w.Consume(out, options{}), w.Sender()
		w.WhileSyncing(firstPhase(w, s), results.ExpectSilence)
		w.WhileSyncing(func() error { return xa(w, c, "rollback", "unknown") }, results.ExpectSilence)
		w.WhileSyncing(func() error { return xa(w, c, "commit", "x") }, results.ExpectSilence)
		results.Expect("result")
	})
}

func TestAPowerCutInEitherPhaseUndoesThatPhaseWhole(t *testing.T) {
	suite.Each.Private().Run(t, func(w *world) {
		in, out := w.Queue("in", nil), w.Queue("out", nil)
		s := beginJob(w, in, out)
		w.CutPowerWhileSyncing(firstPhase(w, s))
		w.Equal("prepared", preparedXids(w, w.Sender()), []string{})
		w.Holds(in, "job")

		prepareJob(w, in, out)
		for _, verb := range []string{"commit", "rollback"} {
			c := w.Sender()
			w.CutPowerWhileSyncing(func() error { return xa(w, c, verb, "x") })
			w.Equal("prepared", preparedXids(w, w.Sender()), []string{xid(w, "x")})
			w.Holds(in)
			w.Holds(out)
		}
		w.Must(xa(w, w.Sender(), "commit", "x"))
		w.Holds(in)
		w.Holds(out, "result")
	})
}

func TestAnOutcomeIsRememberedAndCannotBeTurnedRound(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		out := w.Queue("out", nil)
		prepareSends(w, "done", out, message{Body: "once"})
		prepareSends(w, "undone", out, message{Body: "never"})
		w.Must(xa(w, w.Sender(), "commit", "done"))
		w.Must(xa(w, w.Sender(), "rollback", "undone"))
		w.Must(xa(w, w.Sender(), "rollback", "unknown"))
		w.Interlude()
		for _, c := range []struct{ label, same, opposite, outcome string }{
			{"done", "commit", "rollback", "has been committed"},
			{"undone", "rollback", "commit", "has been rolled back"},
			{"unknown", "rollback", "commit", "has been rolled back"},
		} {
			w.Refused(xa(w, w.Sender(), c.opposite, c.label), client.Precondition, c.outcome)
			w.Must(xa(w, w.Sender(), c.same, c.label))
			w.Refused(tryPrepareSends(w, c.label, out, message{Body: "late"}), client.Precondition, c.outcome)
		}
		w.Holds(out, "once")
	})
}

func TestARollbackThatOvertakesThePrepareLeavesTheJobToAnotherWorker(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		in, out := w.Queue("in", nil), w.Queue("out", nil)
		s := beginJob(w, in, out)
		w.Must(xa(w, s.Client, "prepare", "x"))
		w.Must(xa(w, w.Sender(), "rollback", "x"))
		w.Refused(s.TryCommit(), client.Precondition, "nothing was sent or acked")
		w.Holds(in, "job")
		w.Holds(out)
	})
}

func TestMisusedXAVerbsAreRefusedWithTheReason(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		w.Needs(w.From, client.ControlVerbs)
		control := func(verb string, m message) error {
			return w.Sender().TryPublish(client.Exchange("cairn.control", verb), m)
		}
		w.Refused(xa(w, w.Sender(), "commit", "unknown"), client.NotFound, w.Name("unknown"))
		w.Refused(xa(w, w.Sender(), "prepare", "x"), client.Precondition, "inside the transaction")
		w.Refused(control("xa.commit", message{}), client.Precondition, "'xid'")
		w.Refused(control("xa.rollback", message{Headers: table{"xid": ""}}), client.Precondition, "'xid'")
		w.Refused(control("xa.recover", message{}), client.Precondition, "reply-to")
		w.Refused(control("xa.recover", message{ReplyTo: client.Queue(w.Name("absent"))}), client.NotFound, w.Name("absent"))

		twice := w.Sender()
		twice.Begin()
		w.Must(xa(w, twice, "prepare", "one"))
		w.Refused(xa(w, twice, "prepare", "another"), client.Precondition, w.Name("one"))

		out := w.Queue("out", nil)
		prepareSends(w, "x", out, message{Body: "first"})
		w.Refused(tryPrepareSends(w, "x", out, message{Body: "second"}), client.Precondition, "already prepared")
		w.Must(xa(w, w.Sender(), "commit", "x"))
		w.Holds(out, "first")
	})
}

func TestOnlyXAPrepareIsPartOfTheTransactionThatItIsSentIn(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		out := w.Queue("out", nil)
		prepareSends(w, "earlier", out, message{Body: "earlier"})
		c := w.Sender()
		c.Begin()
		c.Send(out, "dropped")
		w.Must(xa(w, c, "prepare", "x"))
		w.Must(xa(w, c, "commit", "earlier"))
		c.Rollback()
		c.Begin()
		c.Send(out, "in one phase")
		c.Commit()
		w.Holds(out, "earlier", "in one phase")
		w.Refused(xa(w, w.Sender(), "commit", "x"), client.NotFound)
	})
}

func TestAWorkerGoesOnWhileItsEarlierTransactionsArePrepared(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		in, out := w.Queue("in", nil), w.Queue("out", nil)
		w.Send(in, "1", "2")
		s := w.Consume(in, options{Prefetch: 1, Transacted: true})
		for _, body := range numbered(1, 2) {
			d := s.Expect(body)
			beginBranch(w, s.Client, body)
			s.Send(out, body)
			s.Ack(d)
			w.Must(s.TryPrepare())
		}
		s.Close()
		w.Must(xa(w, w.Sender(), "commit", "2"))
		w.Must(xa(w, w.Sender(), "commit", "1"))
		w.Holds(out, "2", "1")
		w.Holds(in)
	})
}

func TestXARecoverListsWhatIsPreparedAndNotResolved(t *testing.T) {
	suite.Each.Private().WithRestarts().Run(t, func(w *world) {
		out := w.Queue("out", nil)
		w.Equal("prepared at first", preparedXids(w, w.Sender()), []string{})
		labels := []string{"a", "b", `c "é" <&>`}
		for _, label := range labels {
			prepareSends(w, label, out, message{Body: label})
		}
		w.Must(xa(w, w.Sender(), "rollback", "b"))
		w.Interlude()
		w.Equal("prepared", preparedXids(w, w.Receiver()), []string{xid(w, labels[0]), xid(w, labels[2])})
	})
}

func TestXARecoverAnswersATemporaryQueue(t *testing.T) {
	suite.STOMP.Private().Run(t, func(w *world) {
		w.Stomp().Run(`
			>  SEND destination:/exchange/cairn.control/xa.recover reply-to:/temp-queue/xids
			<  MESSAGE subscription:/temp-queue/xids | []`)
	})
}

func TestAPreparedTransactionKeepsItsRoomInAQueue(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		out := w.Queue("out", table{"x-max-length": 2, "x-overflow": "reject-publish"})
		prepareSends(w, "kept", out, message{Body: "kept"})
		prepareSends(w, "dropped", out, message{Body: "dropped"})
		w.Interlude()
		w.Refusal(w.Sender().TrySend(out, "no room"))
		w.Refused(tryPrepareSends(w, "refused", out, message{Body: "no room"}), client.Precondition, out.Name())

		w.Must(xa(w, w.Sender(), "rollback", "dropped"))
		w.Send(out, "room again")
		w.Must(xa(w, w.Sender(), "commit", "kept"))
		w.Refusal(w.Sender().TrySend(out, "no room"))
		w.Holds(out, "room again", "kept")
		w.Send(out, "1", "2")
	})
}

func TestTheQueuesOfAPreparedTransactionCannotBeDeleted(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		in, out := w.Queue("in", nil), w.Queue("out", nil)
		prepareJob(w, in, out)
		w.Interlude()
		for _, q := range []client.Destination{in, out} {
			_, err := w.Channel().QueueDelete(q.Name(), false, false, false)
			w.Refused(err, client.Precondition, "prepared transaction")
		}
		w.Must(xa(w, w.Sender(), "commit", "x"))
		for _, q := range []client.Destination{in, out} {
			_, err := w.Channel().QueueDelete(q.Name(), false, false, false)
			w.Must(err)
		}
	})
}

func TestAPurgeLeavesWhatAPreparedTransactionHolds(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		in, out := w.Queue("in", nil), w.Queue("out", nil)
		prepareJob(w, in, out)
		w.Send(in, "purged")
		w.Interlude()
		purged, err := w.Channel().QueuePurge(in.Name(), false)
		w.Must(err)
		w.Equal("purged", purged, 1)
		w.Must(xa(w, w.Sender(), "rollback", "x"))
		w.Holds(in, "job")
	})
}

func TestNacksInAPreparedTransactionActWhenItCommits(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		work, errors := withErrorQueue(w, nil)
		w.Send(work, "rejected", "requeued", "acked")
		s := w.Consume(work, options{})
		d := s.ExpectAll("rejected", "requeued", "acked")
		beginBranch(w, s.Client, "x")
		s.Reject(d[0])
		s.Requeue(d[1])
		s.Ack(d[2])
		w.Must(s.TryPrepare())
		s.Die()
		w.Interlude()
		w.Holds(work)
		w.Holds(errors)
		w.Must(xa(w, w.Sender(), "commit", "x"))
		w.Interlude()
		w.Equal("the delivery count", w.Holds(work, "requeued")[0].Count, 2)
		diedOnce(w, w.Holds(errors, "rejected")[0], work, "rejected")
	})
}

func TestAPreparedRejectStillReachesActiveMQsDeadLetterQueue(t *testing.T) {
	suite.STOMP.Private().WithConfig("[stomp]\ndialect = \"activemq\"").WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "job")
		s := w.Consume(q, options{})
		d := s.Expect("job")
		beginBranch(w, s.Client, "x")
		s.Reject(d)
		w.Must(s.TryPrepare())
		w.Interlude()
		w.Must(xa(w, w.Sender(), "commit", "x"))
		w.Holds(client.Queue("ActiveMQ.DLQ"), "job")
	})
}

func TestPreparedSendsKeepTheirHeadersDelaysAndDuplicateIDs(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		out := w.Queue("out", nil)
		withID := func(body, id string) message { return message{Body: body, Headers: table{"x-dedup-id": id}} }
		prepareSends(w, "x", out,
			message{Body: "delayed", Headers: table{"x-delay": ageMS}},
			message{Body: "plain", CorrelationID: "c", Headers: table{"colour": "red"}},
			withID("overtaken", "a"), withID("first", "b"))
		prepareSends(w, "undone", out, withID("undone", "c"))
		w.Publish(out, withID("overtaking", "a"))
		w.Interlude()
		w.Must(xa(w, w.Sender(), "commit", "x"))
		w.Must(xa(w, w.Sender(), "rollback", "undone"))
		w.Publish(out, withID("repeat", "b"), withID("sent again", "c"))
		plain := w.Holds(out, "overtaking", "plain", "first", "sent again")[1]
		w.Equal("the correlation id", plain.CorrelationID, "c")
		w.HasHeaders(plain, headers{"colour": "red"})
	})
}

func TestAnAlarmDoesNotBlockXAVerbs(t *testing.T) {
	suite.Each.Private().Run(t, func(w *world) {
		in, out := w.Queue("in", nil), w.Queue("out", nil)
		prepareJob(w, in, out)
		w.Send(in, "acked")
		w.Reconfigure(`disk-free-limit = "2000GiB"`) // more than the disk has
		w.Equal("the alarm", w.Metric("cairn_alarm"), 1.0)
		s := w.Consume(in, options{})
		d := s.Expect("acked")
		beginBranch(w, s.Client, "y")
		s.Ack(d)
		w.Must(s.TryPrepare())
		w.Equal("prepared", preparedXids(w, w.Sender()), []string{xid(w, "x"), xid(w, "y")})
		w.Must(xa(w, w.Sender(), "commit", "x"))
		w.Must(xa(w, w.Sender(), "rollback", "y"))
		s.ExpectCount("acked", 2)
		w.Consume(out, options{}).Expect("result")
	})
}

func TestResolvingNeedsTheRightsToHaveDoneTheWork(t *testing.T) {
	const controller = `
[[user]]
name = "controller"
password = "controller"
permissions = [{ configure = ".*", write = '^cairn\.control$', read = ".*" }]
`
	suite.Each.Private().WithConfig(users+controller).WithRestarts().Run(t, func(w *world) {
		in, out := w.Queue("in", nil), w.Queue("out", nil)
		prepareJob(w, in, out)
		w.Interlude()
		for user, lacks := range map[string]string{"no-write": "cairn.control", "no-read": in.Name(), "controller": "amq.default"} {
			if lacks == "cairn.control" && !w.From.Has(client.ControlVerbs) {
				lacks = "amq.default"
			}
			for _, verb := range []string{"commit", "rollback"} {
				if code := w.Refusal(xa(w, as(w, user), verb, "x"), lacks); w.From.Has(client.ErrorCodes) {
					w.Equal("the code", code, client.AccessRefused)
				}
			}
		}
		if w.From.Has(client.ControlVerbs) {
			answers := w.Queue("unread", nil)
			as(w, "no-read").Publish(client.Exchange("cairn.control", "xa.recover"), message{ReplyTo: answers})
			w.Holds(answers, "[]")
		} else {
			w.Equal("what that user may recover", preparedXids(w, as(w, "no-read")), []string{})
		}
		w.Must(xa(w, as(w, "no-configure"), "commit", "x"))
		w.Holds(out, "result")
	})
}

func TestEachVhostHasItsOwnXids(t *testing.T) {
	withUsers.Private().WithRestarts().Run(t, func(w *world) {
		other := func() *client.Client {
			c, err := w.Login(w.From, "guest", "guest", "other")
			w.Must(err)
			return c
		}
		out := w.Queue("out", nil)
		prepareSends(w, "x", out, message{Body: "here"})
		w.Equal("prepared in the other vhost", preparedXids(w, other()), []string{})
		w.Refused(xa(w, other(), "commit", "x"), client.NotFound)
		there := other()
		beginBranch(w, there, "x")
		if !w.From.Has(client.ControlVerbs) { // an empty branch would be over with its first phase
			there.Send(out, "there")
		}
		w.Must(there.TryPrepare())
		w.Interlude()
		w.Must(xa(w, other(), "rollback", "x"))
		w.Must(xa(w, w.Sender(), "commit", "x"))
		w.Refused(xa(w, other(), "commit", "x"), client.Precondition, "rolled back")
		w.Holds(out, "here")
	})
}
