package core

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The model test leaves out prepared transactions and the operator's tools. This
// one mixes them with the rest, and checks less: that each message which nobody
// has acked or purged is in one of two queues, once.
func TestNoMixOfOperationsLosesOrDoublesAMessage(t *testing.T) {
	for seed := range uint64(max(1, *modelSeeds/20)) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			l := &ledger{
				rig: newRig(t, Options{MemoryBudget: pick[int64](random, 1, 8<<10, 0)}), random: random,
				live: map[string]bool{}, pending: map[string]pendingWork{},
			}
			l.declare("errors", tableOf("x-max-length", 8, "x-overflow", "reject-publish"))
			l.declare("q", tableOf("x-error-queue", "errors", "x-max-deliveries", 3,
				"x-redelivery-delay", pick(random, 0, 700), "x-message-ttl", pick(random, 9000, hourMS)))
			l.settleQueues()
			for range 100 {
				pick(random, l.send, l.send, l.work, l.work, l.resolve, l.operate, l.disturb)()
				l.check()
			}
		})
	}
}

type ledger struct {
	*rig
	random  *rand.Rand
	serial  int
	live    map[string]bool
	pending map[string]pendingWork // by xid
}

type pendingWork struct {
	acked []string
	sent  string
}

func (l *ledger) message() *Publishing {
	l.serial++
	headers := tableOf("n", l.serial, "k", l.serial%4, "JMSXGroupID", pick(l.random, "", "", "a", "b"), "x-delay", pick(l.random, 0, 0, 0, 1500))
	p := persistent("q", strconv.Itoa(l.serial), headers)
	p.Expires = pick(l.random, 0, 0, 0, l.clock.Now()+3000)
	return p
}

func (l *ledger) selector() string { return pick(l.random, "", "k = 0", "k > 1") }

func (l *ledger) send() {
	var messages []*Publishing
	for range l.random.IntN(8) {
		messages = append(messages, l.message())
		l.live[strconv.Itoa(l.serial)] = true
	}
	l.put(messages...)
}

// work settles some deliveries in a transaction that it prepares, and loses the
// others.
func (l *ledger) work() {
	from := pick(l.random, "q", "q", "errors")
	s, got := l.take(ConsumerSpec{Queue: from, Selector: l.selector(), Prefetch: 1 + l.random.IntN(6)})
	s.stopConsumers()
	tx, result := l.begin(s), l.message()
	done := pendingWork{sent: string(result.Body)}
	for _, d := range got {
		switch choice := l.random.IntN(4); choice {
		case 0:
			l.must(s.Settle(One(d.Tag), Accepted, "", tx))
			done.acked = append(done.acked, string(d.Message.Body))
		case 1, 2:
			// What is rejected from the error queue has nowhere to go.
			l.must(s.Settle(One(d.Tag), FailedOrRejected(choice == 1 || from == "errors"), "", tx))
		}
	}
	l.publishIn(tx, result)
	l.must(prepareAs(tx, done.sent))
	l.pending[done.sent] = done
	s.Close()
}

func (l *ledger) resolve() {
	for _, xid := range slices.Sorted(maps.Keys(l.pending)) {
		choice := l.random.IntN(3)
		if choice == 0 {
			continue
		}
		if l.must(l.client.Resolve(xid, choice == 1)); choice == 1 {
			for _, body := range l.pending[xid].acked {
				delete(l.live, body)
			}
			l.live[l.pending[xid].sent] = true
		}
		delete(l.pending, xid)
	}
}

func (l *ledger) operate() {
	selector := l.selector()
	if l.random.IntN(3) > 0 {
		_, err := l.client.Replay("errors", selector, "")
		l.must(err)
		return
	}
	var purged int64
	for _, shown := range l.browseAll("q", selector, 100) {
		if body, state, _ := strings.Cut(shown, " "); state != "unacked" {
			delete(l.live, body)
			purged++
		}
	}
	l.purge("q", selector, purged)
}

func (l *ledger) disturb() {
	pick(l.random, l.restart, l.losePower, l.client.vhost.queue("q").shed)()
	l.pass(pick[int64](l.random, 0, 1000, 2500))
}

func (l *ledger) check() {
	var found []string
	for _, name := range []string{"q", "errors"} {
		l.settleQueues()
		states := map[string]int64{}
		for _, shown := range l.browseAll(name, "", 1+l.random.IntN(60)) {
			body, state, _ := strings.Cut(shown, " ")
			found = append(found, body)
			states[state]++
		}
		s := l.stats(name)
		l.count(name+"'s unacked", s.Unacked, states["unacked"])
		l.count(name+"'s stuck", s.Stuck, states["stuck"])
		l.count(name+"'s ready and delayed", s.Ready+s.Delayed, states["ready"]+states["delayed"])
	}
	slices.Sort(found)
	l.same("the messages", found, slices.Sorted(maps.Keys(l.live)))
}
