package openwire

import (
	"errors"
	"time"
)

// replayTime is longer than a client pauses in the middle of its replay.
const replayTime = 5 * time.Second

var errReplayed = errors.New("the connection was lost during the transaction, and its acks with it")

// replay follows what failover: repeats on a new connection: its consumers, its producers,
// and its open transactions with their sends, but not their acks. An XA branch that had
// ended, or a local transaction that had acked and not yet asked to commit, would so commit
// its output while its input is delivered again.
//
// On a connection with consumers, a branch is doubtful if core knows it from an earlier
// connection. But a client does not wait for its start, which may have been lost too, and
// nothing marks the end of a replay. So a branch or a local transaction is also doubtful if it starts
// soon after the login, before any command that a replay never has. If it was in fact new, that costs a retry.
type replay struct {
	reconnected bool
	until       time.Time
}

func (r *replay) begin(reconnected bool) {
	if r.reconnected = reconnected; reconnected {
		r.until = time.Now().Add(replayTime)
	}
}

func (r *replay) end() { r.until = time.Time{} }

// mayBeUnderWay is asked at each transaction's start.
func (r *replay) mayBeUnderWay() bool { return time.Now().Before(r.until) }

// checkReplay is for the end of a session's work. If an ack has come, that work had not
// ended before the reconnection, and the client sees to its earlier messages.
func (t *transaction) checkReplay() {
	if t.doubtful && !t.hasAcks {
		t.tx.SetRollbackOnly(errReplayed)
	}
}
