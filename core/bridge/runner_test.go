package bridge

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const second = time.Second

func (w *world) wantStatus(state State, errorPart string) {
	w.t.Helper()
	if p := w.status.get(); p.State != state || !strings.Contains(p.Error, errorPart) || errorPart == "" && p.Error != "" {
		w.t.Fatalf("want %s with %q: %+v", state, errorPart, p)
	}
}

func TestReconnectDelaysGrowToTheirMaximumAndAreReset(t *testing.T) {
	inWorld(t, func(w *world) {
		w.targetDown = true
		w.start()
		// 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 60 seconds apart.
		w.want(440*second, connectsAt(0, 15, 35, 60, 90, 125, 165, 210, 260, 315, 375, 435)...)
		w.wantStatus(Reconnecting, "target: down")
		w.with(func() { w.targetDown = false })
		w.want(60*second, connectsAt(495)...)
		w.wantStatus(Running, "")
		w.with(func() {
			w.targetDown = true
			w.target.Cancel(errors.New("cut"))
		})
		w.want(40*second, connectsAt(515, 535)...)
	})
}

func TestWithoutAnIntervalABatchIsWhatIsThere(t *testing.T) {
	inWorld(t, func(w *world) {
		w.commitTakes, w.spec.Async = second, false
		w.running()
		w.publish("abcd")
		w.want(5*second, "0s send a,b,c", "1s ack a,b,c", "1s send d", "2s ack d")
	})
}

func TestABatchWaitsToFillForAtMostTheInterval(t *testing.T) {
	inWorld(t, func(w *world) {
		w.spec.BatchInterval = 10 * second
		w.running()
		w.want(100 * second)
		w.publish("a")
		w.want(9 * second)
		w.publish("b")
		w.want(second, "110s send a,b", "110s ack a,b")
		w.publish("cd")
		w.want(second)
		w.publish("ef")
		w.want(time.Minute, "111s send c,d,e", "111s ack c,d,e", "121s send f", "121s ack f")
	})
}

func TestAsyncBatchesOverlap(t *testing.T) {
	inWorld(t, func(w *world) {
		w.commitTakes = 2 * second
		w.running()
		w.publish("abc")
		w.want(second, "0s send a,b,c")
		w.publish("def")
		w.want(5*second, "1s send d,e,f", "2s ack a,b,c", "3s ack d,e,f")
	})
}

func TestTransactionTimeoutSendsAllOpenBatchesAgainInOrder(t *testing.T) {
	inWorld(t, func(w *world) {
		w.commitTakes = time.Hour
		w.running()
		w.publish("abcd")
		w.want(29*second, "0s send a,b,c", "0s send d")
		w.wantStatus(Running, "")
		w.want(second)
		w.wantStatus(Reconnecting, "target: no answer within the transaction-timeout of 30s")
		w.want(15*second, "45s source", "45s target", "45s send a,b,c", "45s send d")
	})
}

func TestAnAckThatTimesOutForgetsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.spec.QoS, w.ackTakes = ExactlyOnce, time.Hour
		w.running()
		w.publish("a")
		w.want(30*second, "0s send a", "0s ack a")
		w.wantStatus(Reconnecting, "source: no answer")
		w.with(func() { w.ackTakes = 2 * second })
		w.want(time.Minute, "45s source", "45s target", "45s send a", "45s ack a", "48s forget a", "48s send", "48s ack")
	})
}

func TestIDsAreForgottenOnlyOnceTheirAcksAreSure(t *testing.T) {
	inWorld(t, func(w *world) {
		w.spec.QoS, w.notDurable = ExactlyOnce, 2
		w.running()
		w.publish("abc")
		w.want(0, "0s send a,b,c", "0s ack a,b,c")
		w.publish("d")
		w.want(0, "0s forget a", "0s send d", "0s ack d")
		w.runner.halt()
		w.want(0, "0s forget b", "0s send")
	})
}

func TestAForgetThatMayBeLostIsRepeated(t *testing.T) {
	inWorld(t, func(w *world) {
		w.spec.QoS = ExactlyOnce
		w.running()
		w.publish("a")
		w.with(func() { w.commitTakes = time.Hour })
		w.want(31*second, "0s send a", "0s ack a", "1s forget a", "1s send")
		w.want(20*second, "46s source", "46s target", "47s forget a", "47s send")
	})
}

func TestAnIdleBridgeChecksBothEnds(t *testing.T) {
	inWorld(t, func(w *world) {
		w.spec.IdleMaximum = time.Minute
		w.running()
		w.want(50 * second)
		w.publish("a")
		w.want(59*second, "50s send a", "50s ack a")
		w.want(second, "110s send", "110s ack")
		w.with(func() { w.commitTakes = time.Hour })
		w.want(90*second, "170s send")
		w.wantStatus(Reconnecting, "target: no answer")
	})
}

func TestAtMostOnceAcksFirstAndNeverSendsTwice(t *testing.T) {
	inWorld(t, func(w *world) {
		w.spec.QoS, w.commitTakes = AtMostOnce, time.Hour
		w.running()
		w.publish("abcd")
		w.want(30*second, "0s ack a,b,c", "0s send a,b,c", "0s ack d")
		w.want(15*second, "45s source", "45s target", "45s ack", "45s send d")
	})
}

func TestAForeignSourceStaysConnectedWhileTheTargetIsAway(t *testing.T) {
	inWorld(t, func(w *world) {
		w.foreignSource, w.commitTakes = true, time.Hour
		w.running()
		w.publish("a")
		w.with(func() { w.commitTakes = 0 })
		w.want(time.Minute, "0s send a", "45s target", "45s send a", "45s ack a")
	})
}

func TestAStopWaitsForTheLastCommitAndItsAck(t *testing.T) {
	inWorld(t, func(w *world) {
		w.commitTakes, w.spec.BatchInterval = 2*second, time.Minute
		w.running()
		w.publish("abcd")
		w.runner.halt()
		w.want(0, "0s send a,b,c", "2s ack a,b,c")
	})
}

func TestAStopGivesUpOnASilentTarget(t *testing.T) {
	inWorld(t, func(w *world) {
		w.commitTakes = time.Hour
		w.running()
		w.publish("a")
		w.runner.halt()
		if w.want(0, "0s send a"); time.Since(w.began) != stopGrace {
			t.Errorf("it took %v", time.Since(w.began))
		}
	})
}

func TestABridgeWaitsItsTurnButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		earlier, began := &runner{tried: make(chan struct{})}, time.Now()
		if awaitTurn(context.Background(), []*runner{earlier}); time.Since(began) != maxTurnWait {
			t.Errorf("it waited %v for a bridge that hangs", time.Since(began))
		}
		time.AfterFunc(second, earlier.noteTried)
		if awaitTurn(context.Background(), []*runner{earlier}); time.Since(began) != maxTurnWait+second {
			t.Errorf("it went on at %v", time.Since(began))
		}
	})
}

func TestNegotiate(t *testing.T) {
	for _, c := range []struct {
		asked, source, target, want QoS
		why                         string
	}{
		{ExactlyOnce, ExactlyOnce, ExactlyOnce, ExactlyOnce, ""},
		{AtMostOnce, ExactlyOnce, DuplicateOkay, AtMostOnce, ""},
		{ExactlyOnce, DuplicateOkay, ExactlyOnce, DuplicateOkay, "source"},
		{ExactlyOnce, DuplicateOkay, AtMostOnce, AtMostOnce, "source; target"},
		{DuplicateOkay, DuplicateOkay, AtMostOnce, AtMostOnce, "target"},
	} {
		source, target := Traits{Best: c.source, Why: "source"}, Traits{Best: c.target, Why: "target"}
		if qos, why, err := negotiate(&Spec{QoS: c.asked, MayDegrade: true}, source, target); qos != c.want || why != c.why || err != nil {
			t.Errorf("%+v: %s, %q, %v", c, qos, why, err)
		}
		if _, _, err := negotiate(&Spec{QoS: c.asked}, source, target); (err != nil) != (c.why != "") {
			t.Errorf("%+v, without degradation: %v", c, err)
		}
	}
}

// An older Cairn gives two copies of a message in one queue the same identity.
func TestASecondMessageWithAnIDWaitsUntilTheTargetHasForgottenIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.spec.QoS = ExactlyOnce
		w.running()
		w.publish("abac")
		w.want(0, "0s send a,b", "0s ack a,b", "0s forget a,b", "0s send", "0s send a,c", "0s ack a,c")
	})
}
