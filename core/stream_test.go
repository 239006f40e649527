package core

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/queue"
)

func (r *rig) declareStream(name string, settings ...any) {
	r.t.Helper()
	r.declare(name, tableOf(append(settings, "x-queue-type", "stream")...))
}

// reading gives a consumer of the stream s with those options.
func (r *rig) reading(options ...any) ConsumerSpec {
	r.t.Helper()
	spec := ConsumerSpec{Queue: "s"}
	for name, value := range tableOf(options...).All() {
		r.must(spec.Stream.Set(string(name), value))
	}
	return spec
}

// read checks what such a consumer gets, and leaves without an ack.
func (r *rig) read(spec ConsumerSpec, want ...string) []received {
	r.t.Helper()
	s, got := r.take(spec)
	r.same("the stream's messages", bodies(got), want)
	s.Leave()
	return got
}

func (r *rig) streamStats() *StreamStats {
	r.settleQueues()
	return r.client.vhost.queue("s").streamStats()
}

// checkFolder restarts the broker, with a check of its folder in between.
func (r *rig) checkFolder() {
	r.t.Helper()
	r.close()
	report, err := Folder{Dir: "data", FS: r.disk}.Check()
	if r.must(err); len(report.Problems) > 0 {
		r.t.Fatal(report.Problems)
	}
	r.open()
}

func TestAStreamIsReadFromAnyOffsetAndStaysAsItIs(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declareStream("s")
		r.read(r.reading(StreamOffset, "last"))
		for n := range 300 {
			if r.put(transient("s", strconv.Itoa(n), tableOf(StreamOffset, "forged"))); n%100 == 99 {
				r.pass(hourMS)
			}
		}
		r.losePower()
		for start, from := range map[any]int{
			"first": 0, "last": 299, "next": 300, 17: 17, -5: 0, "offset=250": 250, "90m": 200, "2h": 100, "1D": 0, "1s": 300,
			"timestamp=" + strconv.FormatInt(r.clock.Now()/1000-3600, 10): 200,
		} {
			s, got := r.take(r.reading(StreamOffset, start))
			r.same("from "+strconv.Itoa(from), bodies(got), counting(from, 300, 1))
			for _, d := range got {
				if offset, _ := d.Message.View().Headers.Get(StreamOffset); offset.Type() != props.Int64(0).Type() || offset.String() != string(d.Message.Body) || d.Redelivered {
					r.t.Fatalf("message %s has the offset %v, redelivered %t", d.Message.Body, offset, d.Redelivered)
				}
			}
			r.must(s.Settle(All(), Accepted, "", nil))
			s.Close()
		}
		r.count("the messages", r.stats("s").Ready, 300)
		r.count("the memory in use", r.broker.queues.Used(), 0)
	})
}

func TestReadersFollowTheTailEachByItsOwnSelectorAndCredit(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declareStream("s")
		r.put(persistent("s", "old", nil))
		s := r.client.NewSession()
		inboxes := map[string]*inbox{}
		for name, change := range map[string]func(*ConsumerSpec){
			"all": func(*ConsumerSpec) {}, "odd": func(k *ConsumerSpec) { k.Selector = "odd" }, "one": func(k *ConsumerSpec) { k.Selector = "n = 4000" },
			"slow": func(k *ConsumerSpec) { k.Prefetch = 2 }, "later": func(k *ConsumerSpec) { *k = r.reading(StreamOffset, 4999) },
		} {
			spec := r.reading()
			change(&spec)
			_, inboxes[name] = r.subscribe(s, spec)
		}
		r.fill("s", 5000)
		got := r.quiesce()
		for name, want := range map[string][]string{
			"all": counting(0, 5000, 1), "odd": counting(1, 5000, 2), "one": {"4000"}, "slow": {"0", "1"}, "later": {"4998", "4999"},
		} {
			r.same(name, bodies(slices.DeleteFunc(slices.Clone(got), func(d received) bool { return d.by != inboxes[name] })), want)
		}
		r.must(s.Settle(All(), Failed, "", nil))
		r.same("after a nack, which only gives credit", bodies(r.quiesce()), []string{"2", "3"})
	})
}

func TestStreamFiltersAreExact(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	value := func(text string) *Publishing { return persistent("s", text, tableOf("x-stream-filter-value", text)) }
	r.put(value("a"), value("it's"), persistent("s", "none", nil), value("b"))
	r.read(r.reading(StreamOffset, "first", StreamFilter, "it's"), "it's")
	spec := r.reading(StreamOffset, "first", StreamMatchUnfiltered, true)
	r.must(spec.Stream.Set(StreamFilter, props.Array(props.String("a"), props.String("b"))))
	r.read(spec, "a", "none", "b")
	spec.Selector = `"x-stream-offset" > 0 OR FALSE`
	r.read(spec, "none", "b")
}

func TestANamedReaderResumesWithJustWhatItHasNotAcked(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declareStream("s")
		r.fill("s", 10)
		named := r.reading(StreamOffset, 2, StreamConsumer, "worker")
		s, got := r.take(named)
		for _, i := range []int{0, 1, 3, 6} {
			r.must(s.Settle(One(got[i].Tag), Accepted, "", nil))
		}
		r.must(s.Settle(One(got[7].Tag), Rejected, "", nil))
		r.must(s.Settle(One(got[2].Tag), Failed, "", nil))
		again := r.quiesce()
		r.same("the redelivery", bodies(again), []string{"4"})
		r.count("its delivery count", int64(again[0].Count), 2)
		r.count("the lag", r.streamStats().Readers[0].Lag, 3)
		for _, stop := range []func(){r.losePower, r.restart} {
			stop()
			r.count("the lag", r.streamStats().Readers[0].Lag, 3)
			if got = r.read(named, "4", "6", "7"); slices.ContainsFunc(got, func(d received) bool { return !d.Redelivered }) {
				r.t.Fatal("a message that was seen is not marked as redelivered")
			}
		}
		r.read(r.reading(StreamConsumer, "new"))
		r.put(persistent("s", "10", nil))
		r.losePower()
		r.read(r.reading(StreamConsumer, "new"), "10")
	})
}

func TestAReaderThatLeavesInGoodOrderHasItsMessagesMarkedThroughARestart(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	r.fill("s", 3)
	named := r.reading(StreamOffset, "first", StreamConsumer, "worker")
	named.Prefetch = 2
	r.read(named, "0", "1")
	r.restart()
	named.Prefetch = 0
	if got := r.read(named, "0", "1", "2"); !got[1].Redelivered || got[2].Redelivered {
		t.Errorf("redelivered: %t and %t", got[1].Redelivered, got[2].Redelivered)
	}
}

func TestOneReaderOfANameIsActiveAtATime(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	r.fill("s", 3)
	named := r.reading(StreamOffset, "first", StreamConsumer, "worker")
	first, got := r.take(named)
	second, none := r.take(named)
	r.same("the second's messages", bodies(none), nil)
	r.must(first.Settle(One(got[0].Tag), Accepted, "", nil))
	r.refused(r.client.DeleteStreamReader("s", "worker"), fault.InUse, "has a consumer")
	first.Close()
	r.same("the second's messages", bodies(r.quiesce()), []string{"1", "2"})
	second.Close()
	r.must(r.client.DeleteStreamReader("s", "worker"))
	r.losePower()
	r.refused(r.client.DeleteStreamReader("s", "worker"), fault.NotFound, "no reader")
	r.read(named, "0", "1", "2")
}

func TestANamedReadersSelectorLeavesNoLag(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	named := r.reading(StreamConsumer, "worker")
	named.Selector = "n = 3 OR n = 5"
	s, _ := r.take(named)
	r.fill("s", 100)
	r.must(s.Settle(One(r.quiesce()[1].Tag), Accepted, "", nil))
	r.pass(10_000)
	r.restart()
	r.count("the lag", r.streamStats().Readers[0].Lag, 1)
	r.read(r.reading(StreamConsumer, "worker"), "3")
}

func TestAPositionMovesWithItsTransactionOrNotAtAll(t *testing.T) {
	for name, test := range map[string]struct {
		end        func(*rig, *Session)
		sent, left []string
	}{
		"committed": {func(r *rig, s *Session) {
			_, err := r.ackAndSend(s).Commit()
			r.must(err)
		}, []string{"result"}, []string{"2"}},
		"open":        {func(r *rig, s *Session) { r.ackAndSend(s) }, nil, []string{"0", "1", "2"}},
		"rolled back": {func(r *rig, s *Session) { r.ackAndSend(s).Rollback("") }, nil, []string{"0", "1", "2"}},
		"prepared":    {func(r *rig, s *Session) { r.must(prepareAs(r.ackAndSend(s), "x")) }, nil, []string{"2"}},
		"prepared and committed": {func(r *rig, s *Session) {
			r.must(prepareAs(r.ackAndSend(s), "x"))
			r.losePower()
			r.refused(r.client.DeleteStreamReader("s", "worker"), fault.InUse, "unacked")
			r.must(r.client.Resolve("x", true))
		}, []string{"result"}, []string{"2"}},
		"prepared and rolled back": {func(r *rig, s *Session) {
			r.must(prepareAs(r.ackAndSend(s), "x"))
			r.losePower()
			r.take(r.reading(StreamConsumer, "worker"))
			r.must(r.client.Resolve("x", false))
			r.same("what comes back", bodies(r.quiesce()), []string{"0", "1"})
		}, nil, []string{"0", "1", "2"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			r.declareStream("s")
			r.declare("out", nil)
			r.fill("s", 3)
			named := r.reading(StreamOffset, "first", StreamConsumer, "worker")
			s, _ := r.take(named)
			test.end(r, s)
			r.settleQueues()
			r.losePower()
			r.read(named, test.left...)
			r.drain("out", test.sent...)
		})
	}
}

func TestAReaderWithoutANameGetsAgainWhatAPreparedTransactionRollsBack(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	r.declare("out", nil)
	r.fill("s", 3)
	s, _ := r.take(r.reading(StreamOffset, "first"))
	r.must(prepareAs(r.ackAndSend(s), "x"))
	r.must(r.client.Resolve("x", false))
	r.same("what comes back", bodies(r.quiesce()), []string{"0", "1"})
}

// ackAndSend gives a transaction that acks a session's first two deliveries, and sends to out.
func (r *rig) ackAndSend(s *Session) *Tx {
	tx := r.begin(s)
	r.must(s.Settle(UpTo(2), Accepted, "", tx))
	r.publishIn(tx, persistent("out", "result", nil))
	return tx
}

func TestAnAckDoesNotStoreAnEarlierOneWhoseTransactionIsNotStoredYet(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	r.declare("out", nil)
	r.fill("s", 3)
	named := r.reading(StreamOffset, "first", StreamConsumer, "worker")
	s, _ := r.take(named)
	_, err := r.ackAndSend(s).Commit()
	r.must(err)
	overtaken := r.client.unit
	overtaken.applySettlements()
	r.client.unit = nil
	r.must(s.Settle(One(3), Accepted, "", nil))
	r.settleQueues()
	r.losePower()
	r.read(named, "0", "1")
}

func TestRetentionRemovesTheOldestMessagesExactly(t *testing.T) {
	for name, size := range map[string]int{"small chunks": 8, "summarized chunks": 1000, "packs": 70_000} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			r.declareStream("s", "x-max-age", "1h", "x-max-length-bytes", 70*size)
			body := func(n int) string { return strconv.Itoa(1000+n) + strings.Repeat(".", size-4) }
			var all []string
			send := func(count int) {
				var batch []*Publishing
				for range count {
					all = append(all, body(len(all)))
					batch = append(batch, persistent("s", all[len(all)-1], nil))
				}
				r.put(batch...)
			}
			want := func(first int) {
				t.Helper()
				r.count("the first offset", int64(r.streamStats().First), int64(first))
				r.count("the bytes", r.stats("s").ReadyBytes, int64((len(all)-first)*size))
				r.read(r.reading(StreamOffset, "first"), all[first:]...)
				r.checkFolder()
				r.count("the first offset after a restart", int64(r.streamStats().First), int64(first))
			}
			r.read(r.reading(StreamConsumer, "behind"))
			for range 5 {
				send(20)
			}
			want(0) // a burst is spared at first
			r.pass(2000)
			r.count("overflowed", int64(r.stats("s").Dropped[queue.DropOverflow]), 30)
			want(30)
			r.pass(hourMS / 2)
			send(20)
			r.pass(hourMS / 2)
			want(100)
			r.count("the lag", r.streamStats().Readers[0].Lag, 20)
			r.read(r.reading(StreamConsumer, "behind"), all[100:]...)
			r.pass(hourMS)
			r.count("expired", int64(r.stats("s").Dropped[queue.DropExpired]), 20)
			want(120)
			send(1)
			r.read(r.reading(StreamOffset, 120), all[120])
		})
	}
}

func TestAPolicyReachesAStreamOnlyIfAllOfItSuitsOne(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	r.declare("q", nil)
	r.fill("s", 2)
	r.must(r.broker.SetPolicies([]Policy{
		{Name: "queues", Priority: 2, Definition: tableOf("x-message-ttl", 5)}, {Name: "streams", Priority: 1, Definition: tableOf("x-max-age", "1m")},
	}))
	r.pass(30_000)
	r.count("the messages", r.stats("s").Ready, 2)
	r.pass(31_000)
	r.count("the messages", r.stats("s").Ready, 0)
	for _, p := range []Policy{
		{Definition: tableOf("x-max-age", "1h", "x-message-ttl", 5)}, {Definition: tableOf("x-queue-type", "stream")},
		{ApplyTo: "streams", Definition: tableOf("x-max-length", 5)}, {ApplyTo: "quorum_queues", Definition: tableOf("x-max-age", "1h")},
	} {
		if p.Validate() == nil {
			t.Errorf("accepted: %+v", p)
		}
	}
}

func TestWhatAStreamCannotDoIsRefusedByName(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	r.declare("q", nil)
	r.fill("s", 1)
	declare := func(spec QueueSpec, settings ...any) error {
		spec.Name, spec.Args = "new", tableOf(settings...)
		_, err := r.client.DeclareQueue(spec)
		return err
	}
	durable := QueueSpec{Durable: true}
	r.refused(declare(QueueSpec{}, "x-queue-type", "stream"), fault.Invalid, "non-durable")
	r.refused(declare(QueueSpec{Durable: true, AutoDelete: true}, "x-queue-type", "stream"), fault.Invalid, "auto-delete")
	r.refused(declare(durable, "x-queue-type", "stream", "x-message-ttl", 1), fault.Invalid, "x-message-ttl")
	r.refused(declare(durable, "x-queue-type", "stream", "x-max-age", "3600"), fault.Invalid, "with a unit")
	r.refused(declare(durable, "x-queue-type", "stream", "x-max-age", 3600), fault.Invalid, "with a unit")
	r.refused(declare(durable, "x-max-age", "1h"), fault.Invalid, "for streams")
	s := r.client.NewSession()
	_, err := s.Get("s", false, &inbox{})
	r.refused(err, fault.NotImplemented, "basic.get")
	_, err = r.client.PurgeQueue("s")
	r.refused(err, fault.NotImplemented, "purge")
	_, err = r.client.PurgeMatching("s", "n = 0")
	r.refused(err, fault.NotImplemented, "purge")
	_, err = r.client.Replay("s", "", "q")
	r.refused(err, fault.NotImplemented, "replay")
	_, err = r.client.DeleteQueue("s", false, true)
	r.refused(err, fault.InUse, "not empty")
	spec := r.reading(StreamOffset, "first")
	spec.Queue = "q"
	_, err = s.Subscribe(spec)
	r.refused(err, fault.Invalid, StreamOffset)
}

func TestAStreamTakesDelayedMessagesDeadLettersAndNoDuplicates(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	r.declare("q", tableOf("x-error-queue", "s"))
	once := tableOf("x-dedup-id", "a")
	r.put(persistent("s", "delayed", tableOf("x-delay", 5000)), persistent("s", "once", once), persistent("s", "twice", once), persistent("q", "dead", nil))
	r.rejectAll("q")
	r.losePower()
	r.pass(6000)
	r.read(r.reading(StreamOffset, "first"), "once", "dead", "delayed")
	browser := r.reading()
	browser.Browse, browser.Prefetch = true, 3
	if got := r.read(browser, "once", "dead", "delayed"); !got[0].by.ended {
		t.Error("the browser has not ended")
	}
}

func TestAStreamIsBrowsedInPagesAndSurvivesABackup(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	r.fill("s", 6000)
	r.read(r.reading(StreamOffset, 5999, StreamConsumer, "worker"), "5999")
	var backup bytes.Buffer
	r.must(r.broker.Backup(&backup))
	r.close()
	r.must(r.disk.RemoveAll("data"))
	r.must(Folder{Dir: "data", FS: r.disk}.Restore(&backup))
	r.open()
	var got []string
	for after := ""; ; {
		page, next, err := r.client.Browse("s", "odd", after, 700)
		r.must(err)
		for _, b := range page {
			got = append(got, string(b.Message.Body))
		}
		if after = next; next == "" {
			break
		}
	}
	r.same("the browsed messages", got, counting(1, 6000, 2))
	r.read(r.reading(StreamConsumer, "worker"), "5999")
}

func TestADeletedStreamEndsItsReadersAndLeavesNothing(t *testing.T) {
	r := newRig(t, Options{})
	r.declareStream("s")
	r.fill("s", 50)
	named := r.reading(StreamOffset, "first", StreamConsumer, "worker")
	named.Prefetch = 5
	s, got := r.take(named)
	deleted, err := r.client.DeleteQueue("s", false, false)
	r.must(err)
	r.count("the deleted messages", deleted, 50)
	r.must(s.Settle(All(), Failed, "", nil))
	if r.quiesce(); !got[0].by.ended {
		t.Error("the reader has not ended")
	}
	r.count("the memory in use", r.broker.queues.Used(), 0)
	r.declareStream("s")
	r.checkFolder()
	r.count("the readers", int64(len(r.streamStats().Readers)), 0)
}

func TestAConfiguredStreamStaysOneWithoutItsEntry(t *testing.T) {
	entry := func(kind string) Definitions {
		return Definitions{Queues: []QueueDefinition{{Name: "s", Durable: true, Settings: tableOf("x-queue-type", kind)}}}
	}
	r := newRig(t, Options{Definitions: entry("stream")})
	r.fill("s", 1)
	r.close()
	r.opts.Definitions = entry("quorum")
	if _, err := Open(r.opts); err == nil || !strings.Contains(err.Error(), "another queue-type") {
		t.Fatalf("got %v", err)
	}
	r.opts.Definitions = Definitions{}
	r.open()
	r.read(r.reading(StreamOffset, "first"), "0")
}

func TestAPreparedAckOutlastsTheRetentionOfItsMessage(t *testing.T) {
	for commit, sent := range map[bool][]string{true: {"result"}, false: nil} {
		r := newRig(t, Options{})
		r.declareStream("s", "x-max-age", "1m", "x-trace-window", "1h")
		r.declare("out", nil)
		r.fill("s", 3)
		named := r.reading(StreamOffset, "first", StreamConsumer, "worker")
		s, _ := r.take(named)
		r.must(prepareAs(r.ackAndSend(s), "x"))
		r.pass(120_000)
		r.put(persistent("s", "new", nil))
		r.losePower()
		r.read(named, "new")
		r.must(r.client.Resolve("x", commit))
		r.read(named, "new")
		r.count("the lag", r.streamStats().Readers[0].Lag, 1)
		r.drain("out", sent...)
		r.checkFolder()
	}
}

func TestAStreamIsDeletedWhileItIsReadAndCut(t *testing.T) {
	r := newRig(t, Options{})
	for round := range 20 {
		r.declareStream("s", "x-max-length-bytes", 100_000)
		for n := range 10 {
			r.put(persistent("s", strings.Repeat(".", []int{5000, 70_000}[n*round%2]), nil))
		}
		s := r.client.NewSession()
		r.subscribe(s, r.reading(StreamOffset, "first", StreamConsumer, "worker"))
		r.clock.advance(30_000)
		_, err := r.client.DeleteQueue("s", false, false)
		r.must(err)
		r.quiesce()
		s.Close()
	}
	r.count("the memory in use", r.broker.queues.Used(), 0)
	r.count("the vhost's bytes", r.broker.VhostBytes(DefaultVhost), 0)
	r.checkFolder()
}
