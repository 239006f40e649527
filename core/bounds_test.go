package core

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/quota"
)

// user connects a client that limits apply to.
func (r *rig) user() *Client {
	c := r.another()
	c.login = &auth.User{}
	return c
}

func TestLargeHoldersLeaveRoomForSmallOnesAndGiveAllBack(t *testing.T) {
	const mib = 1 << 20
	r := newRig(t, Options{Limits: Limits{MaxInFlightBytes: 20 * mib}})
	r.declare("q", nil)
	large := persistent("q", strings.Repeat("x", 4*mib), nil)
	var clients []*Client
	var open []*Tx
	for range 10 {
		c := r.user()
		tx := r.begin(c.NewSession())
		if _, err := tx.session.Publish(large, tx); err == nil {
			open = append(open, tx)
		} else {
			r.refused(err, fault.Limit, "max-in-flight-bytes")
			_, err = tx.Commit()
			r.refused(err, fault.Limit, "max-in-flight-bytes")
		}
		clients = append(clients, c)
	}
	r.count("the open transactions", int64(len(open)), 4)
	reader := clients[9]
	_, err := reader.HoldInput(2 * mib)
	r.must(err)
	freed, err := reader.HoldInput(8 * mib)
	r.refused(err, fault.Limit, "max-in-flight-bytes")
	_, err = open[0].Commit()
	r.must(err)
	open[1].Rollback("")
	<-freed
	r.must(clients[0].Wait())
	_, err = reader.HoldInput(8 * mib)
	r.must(err)
	for _, c := range clients {
		c.Close()
	}
	r.count("the bytes in flight", r.broker.Stats().InFlightBytes, 0)
}

func (r *rig) limitBytes(limit int64) {
	r.broker.SetQuotas(quota.Set{Vhosts: map[string]quota.Quota{DefaultVhost: {quota.MaxBytes: limit}}})
}

// fillVhost sends until the quota refuses, without waiting for the disk.
func (r *rig) fillVhost(p *Publishing) (accepted int64) {
	r.t.Helper()
	s := r.client.NewSession()
	defer s.Close()
	for ; accepted < 1000; accepted++ {
		if _, err := s.Publish(p, nil); err != nil {
			r.refused(err, fault.Full, "max-bytes")
			break
		}
	}
	r.settleQueues()
	return accepted
}

func TestAVhostsMaxBytesCountsWhateverItHoldsAndIsFreedAgain(t *testing.T) {
	body := strings.Repeat("x", 900)
	for name, test := range map[string]struct {
		settings []any
		message  *Publishing
	}{
		"persistent": {nil, persistent("q", body, nil)}, "transient": {nil, transient("q", body, nil)},
		"delayed": {nil, persistent("q", body, tableOf("x-delay", hourMS))}, "a stream": {[]any{"x-queue-type", "stream"}, persistent("q", body, nil)},
		"headers": {nil, persistent("q", "", tableOf("h", body))},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			r.limitBytes(10_500)
			r.declare("q", tableOf(test.settings...))
			r.count("accepted", r.fillVhost(test.message), 10)
			r.take(ConsumerSpec{Queue: "q"})
			r.count("accepted beside unacked ones", r.fillVhost(test.message), 0)
			if r.losePower(); name != "transient" && name != "headers" {
				r.limitBytes(10_500)
				r.count("accepted after a restart", r.fillVhost(test.message), 0)
			}
			_, err := r.client.DeleteQueue("q", false, false)
			r.must(err)
			r.count("the bytes left", r.broker.VhostBytes(DefaultVhost), 0)
		})
	}
}

func TestAFullVhostStillLetsWorkersAndDeadLettersThrough(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", tableOf("x-error-queue", "errors"))
	r.declare("out", nil)
	r.limitBytes(10_000)
	body := strings.Repeat("x", 900)
	r.fillVhost(persistent("q", body, nil))
	s, got := r.take(ConsumerSpec{Queue: "q"})
	commit := func(d received, sends int) error {
		tx := r.begin(s)
		r.must(s.Settle(One(d.Tag), Accepted, "", tx))
		for range sends {
			r.publishIn(tx, persistent("out", body, nil))
		}
		_, err := tx.Commit()
		return err
	}
	r.refused(commit(got[0], 2), fault.Full, "nothing was sent or acked")
	r.must(commit(got[0], 1))
	r.must(s.Settle(All(), Rejected, "", nil))
	r.count("the dead letters", r.stats("errors").Ready, 9)
	r.drain("out", body)
	_, err := r.client.PurgeQueue("errors")
	r.must(err)
	r.count("the bytes left", r.broker.VhostBytes(DefaultVhost), 0)

	r.prepare(r.client.NewSession(), "x", persistent("q", strings.Repeat(body, 10), nil))
	r.losePower()
	r.limitBytes(10_000)
	r.count("accepted beside a prepared transaction", r.fillVhost(persistent("q", body, nil)), 0)
	r.must(r.client.Resolve("x", false))
	r.count("the bytes left", r.broker.VhostBytes(DefaultVhost), 0)
}

func TestRollbacksOfUnknownXidsAreBoundedAndNoneIsForgottenForThat(t *testing.T) {
	r := newRig(t, Options{})
	r.must(r.client.Resolve("first", false))
	r.client.vhost.unknownRollbacks.byUser[""] = maxUnknownRollbacks - 1
	r.must(r.client.Resolve("last", false))
	r.refused(r.client.Resolve("more", false), fault.Limit, fmt.Sprint(maxUnknownRollbacks))
	r.must(r.client.Resolve("first", false))
	r.prepare(r.client.NewSession(), "known")
	r.must(r.client.Resolve("known", false))
	r.pass(day.Milliseconds())
	r.must(r.client.Resolve("more", false))
}

func TestIdsThatABridgeLeavesBehindAreForgottenInTime(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	s := r.bridgeSession("b")
	r.must(r.carry(s, "q", "left"))
	known := func(after int64) bool {
		has, err := r.broker.store.Knows(s.bridge.prefix+"left", r.clock.Now()+after)
		r.must(err)
		return has
	}
	lifetime := bridgedIDLifetime.Milliseconds()
	if r.broker.expireBridgedIDs(); !known(lifetime-1) || known(lifetime) {
		t.Errorf("known within its lifetime: %t, and after it: %t", known(lifetime-1), known(lifetime))
	}
	r.must(r.carry(s, "q", "left", "new"))
	r.wantCarried("left", "new")
}
