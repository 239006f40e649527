package core

import (
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
)

// every gives a schedule for a queue.
func every(queueName, body string, period, repeat int, more ...any) *Publishing {
	return persistent(queueName, body, tableOf(append(more, "AMQ_SCHEDULED_PERIOD", period, "AMQ_SCHEDULED_REPEAT", repeat)...))
}

func (r *rig) browse(queueName, selectorText string) []Browsed {
	r.t.Helper()
	page, _, err := r.client.Browse(queueName, selectorText, "", 100)
	r.must(err)
	return page
}

func (r *rig) deliverNow(queueName, selectorText string, want int64) {
	r.t.Helper()
	due, err := r.client.DeliverNow(queueName, selectorText)
	r.must(err)
	r.count("made due", due, want)
}

func TestEachFiringIsANewMessageThroughPowerCuts(t *testing.T) {
	for _, body := range []string{"small", strings.Repeat("large", 20_000)} {
		r := newRig(t, Options{})
		r.declare("q", nil)
		r.put(every("q", body, 1000, 3, "x-dedup-id", "once"), every("q", "a duplicate", 1000, 3, "x-dedup-id", "once"))
		job := r.browse("q", "")[0].Message.ID
		seen := map[MessageID]bool{job: true}
		r.pass(1)
		for range 4 {
			r.pass(998)
			r.losePower()
			r.drain("q")
			r.pass(2)
			r.losePower()
			m := r.drain("q", body)[0].Message
			headers := m.View().Headers
			id, _ := headers.Get(message.JobID)
			_, acts := headers.Get("AMQ_SCHEDULED_REPEAT")
			_, renamed := headers.Get("x-original-AMQ_SCHEDULED_REPEAT")
			if seen[m.ID] || id.String() != job.String() || acts || !renamed || m.IsSchedule() {
				t.Fatalf("a firing has the id %v and the headers %q", m.ID, headers)
			}
			seen[m.ID] = true
		}
		r.count("delayed", r.stats("q").Delayed, 0)
	}
}

func TestMissedFiringsDoNotPileUp(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.put(every("q", "counted", 1000, 1), every("q", "endless", 2000, -1), persistent("q", "cron", tableOf("AMQ_SCHEDULED_CRON", "* * * * *")))
	r.close()
	r.clock.advance(100 * hourMS)
	r.open()
	r.drain("q", "counted", "endless", "cron")
	r.pass(2000)
	r.drain("q", "counted", "endless")
}

func TestATimeToLiveRunsFromEachFiring(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", tableOf("x-default-ttl", 300))
	own := every("q", "own", 1000, 1)
	own.Expires = r.clock.Now() + 500
	r.put(own, every("q", "default", 1000, 1))
	for range 2 {
		r.pass(1001)
		got := r.drain("q", "own", "default")
		r.count("its own lifetime", got[0].Message.Expires-r.clock.Now(), 500)
		r.count("the queue's", got[1].Message.Expires-r.clock.Now(), 300)
	}
	r.count("published", int64(r.stats("q").Published), 4)
}

func TestAFiringWaitsForRoomAndForAnAlarmToEnd(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", tableOf("x-max-length", 1, "x-overflow", "reject-publish"))
	r.put(every("q", "m", 100, 2))
	for range 5 {
		r.pass(longestFiringRetry)
		r.count("ready", r.stats("q").Ready, 1)
	}
	r.broker.alarm.set(diskAlarm)
	r.drain("q", "m")
	r.pass(longestFiringRetry)
	r.drain("q")
	r.broker.alarm.set("")
	for range 2 {
		r.pass(longestFiringRetry)
		r.drain("q", "m")
	}
	if s := r.stats("q"); s.Delayed != 0 || s.Dropped[queue.DropQueueFull] != 0 {
		t.Errorf("the queue ends as %+v", s)
	}
}

func TestFiringsWaitInAVhostThatIsFull(t *testing.T) {
	for _, to := range []Publishing{{RoutingKey: "Consumer.a.VirtualTopic.t"}, {Exchange: message.TopicExchange, RoutingKey: "VirtualTopic.t"}} {
		r := newRig(t, Options{})
		r.declare("Consumer.a.VirtualTopic.t", nil)
		r.limitBytes(35_000)
		body := strings.Repeat("x", 10_000)
		schedule := every(to.RoutingKey, body, 100, -1)
		schedule.Exchange = to.Exchange
		r.put(schedule)
		for range 2 {
			for range 5 {
				r.pass(longestFiringRetry)
			}
			r.drain("Consumer.a.VirtualTopic.t", body, body)
		}
	}
}

func TestASchedulesFiringsEnterAStreamOrReplaceALastValue(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("s", tableOf("x-queue-type", "stream"))
	r.declare("last", tableOf("x-last-value-key", "k", "x-max-length", 1, "x-overflow", "reject-publish"))
	r.put(every("s", "m", 1000, 3), every("last", "m", 1000, 2, "k", "a"))
	r.pass(1001)
	r.deliverNow("s", "", 1)
	r.restart()
	r.pass(1000)
	r.pass(1000)
	r.count("in the stream", int64(len(r.browse("s", ""))), 4)
	r.count("delayed", r.stats("s").Delayed+r.stats("last").Delayed, 0)
	r.drain("last", "m")
}

func TestAScheduleForATopicFindsTheSubscribersOfEachMoment(t *testing.T) {
	r := newRig(t, Options{})
	tick := every("t", "tick", 1000, -1)
	tick.Exchange = message.TopicExchange
	r.put(tick)
	r.pass(1001)
	r.restart()
	for _, name := range []string{"a", "b"} {
		_, err := r.client.EnsureSubscription(SubscriptionSpec{Queue: QueueSpec{Name: name, Durable: true}, Exchange: message.TopicExchange, Key: "t"})
		r.must(err)
		r.pass(1000)
	}
	r.drain("a", "tick", "tick")
	r.drain("b", "tick")
	r.drain(SchedulesQueue)
	purged, err := r.client.PurgeMatching(SchedulesQueue, "JMSDestination = '/topic/t'")
	r.must(err)
	r.count("cancelled", purged, 1)
	r.pass(1000)
	r.drain("a")
}

func TestAScheduleThatIsCommittedLateStillFiresEachTime(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	tx := r.begin(r.client.NewSession())
	r.publishIn(tx, every("q", "rolled back", 1000, 1))
	tx.Rollback("")
	r.publishIn(tx, every("q", "m", 1000, 1))
	tx.xid = "x"
	_, err := tx.Commit()
	r.must(err)
	r.pass(hourMS)
	r.losePower()
	r.drain("q")
	r.must(r.client.Resolve("x", true))
	r.drain("q", "m")
	r.pass(1000)
	r.drain("q", "m")
	r.count("delayed", r.stats("q").Delayed, 0)
}

func TestDeliverNowFiresEachScheduleOnce(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	const count = shelfStepMessages + 100
	var schedules []*Publishing
	for range count {
		schedules = append(schedules, every("q", "m", hourMS, -1))
	}
	r.put(schedules...)
	r.pass(10)
	r.deliverNow("q", "", count)
	r.restart()
	r.deliverNow("q", "", count)
	s := r.stats("q")
	r.count("ready", s.Ready, 2*count)
	r.count("delayed", s.Delayed, count)
}

func TestEachKindOfDelayedMessageShowsItsTimeAndCanBeMadeDue(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", tableOf("x-redelivery-delay", 5000))
		r.put(persistent("q", "failed", nil), transient("q", "transient", nil))
		s, _ := r.take(ConsumerSpec{Queue: "q"})
		s.Close()
		now := r.clock.Now()
		expiring := persistent("q", "expiring", tableOf("x-delay", 8000))
		expiring.Expires = now + 7500
		r.put(persistent("q", "ready", nil), persistent("q", "timed", tableOf("AMQ_SCHEDULED_TIME", int(now)+6000)), every("q", "schedule", 7000, 1), expiring,
			persistent("q", "stays", tableOf("x-delay", hourMS, "stays", true)))
		want := map[string]int64{"ready": 0, "failed": now + 5001, "transient": now + 5001, "timed": now + 6000, "schedule": now + 7000, "expiring": now + 8000}
		page := r.browse("q", "stays IS NULL")
		r.count("browsed", int64(len(page)), 6)
		for _, b := range page {
			r.count("due_at of "+string(b.Message.Body), b.DueAt, want[string(b.Message.Body)])
		}
		r.pass(4000)
		r.deliverNow("q", "stays IS NULL", 5)
		s, got := r.take(ConsumerSpec{Queue: "q"})
		r.same("the messages", bodies(got), []string{"failed", "transient", "ready", "timed", "schedule", "expiring"})
		r.must(s.Settle(Between(2, 6), Accepted, "", nil))
		r.must(s.Settle(One(1), Failed, "", nil))
		r.same("what comes at the end of its first wait", bodies(r.pass(2000)), nil)
		s.Close()
		r.deliverNow("q", "JMSRedelivered", 1)
		r.losePower()
		r.drain("q", "failed")
	})
}

func TestABadScheduleIsRefusedByItsHeader(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	for header, value := range map[string]any{
		"AMQ_SCHEDULED_CRON": "every day", "AMQ_SCHEDULED_PERIOD": 1 << 62, "AMQ_SCHEDULED_REPEAT": "often", "AMQ_SCHEDULED_TIME": "noon", "AMQ_SCHEDULER_ACTION": "BROWSE",
	} {
		_, err := r.client.NewSession().Publish(persistent("q", "m", tableOf(header, value)), nil)
		r.refused(err, fault.InvalidMessage, header)
	}
	r.put(persistent("q", "a count alone", tableOf("AMQ_SCHEDULED_REPEAT", 2)), persistent("q", "a period alone", tableOf("AMQ_SCHEDULED_PERIOD", 100)))
	r.drain("q", "a count alone")
	r.pass(101)
	r.drain("q", "a period alone")
	r.count("delayed", r.stats("q").Delayed, 0)
}
