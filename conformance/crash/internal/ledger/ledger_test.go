package ledger

import (
	"slices"
	"testing"
	"time"
)

var (
	first    = Copy{"in", "first"}
	second   = Copy{"in", "second"}
	left     = Copy{"left", "result"}
	right    = Copy{"right", "result"}
	failed   = Copy{"failed", "first"}
	forwards = map[string]Forward{"in": {Queues: []string{"failed"}}, "wide": {Queues: []string{"left", "right"}}}
	result   = Message{ID: "result"}
	noon     = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
)

// move is a worker's transaction that turns first into left and right.
func move(l *Ledger) *Op {
	l.Delivered(Delivery{Copy: first, Redelivered: true, Count: 1})
	tx := l.Begin("worker")
	tx.Send(result, "left", "right")
	tx.Ack(first)
	return tx
}

func TestAudit(t *testing.T) {
	nothing := func(*Ledger) {}
	rolledBack := func(l *Ledger) { move(l) }
	cutOff := func(l *Ledger) { move(l).Commit() }
	committed := func(l *Ledger) { move(l).Confirmed() }
	unansweredAck := func(l *Ledger) { l.Request("consumer").Ack(first) }
	unansweredSend := func(l *Ledger) { l.Request("other").Send(result, "left", "right") }
	transientSend := func(l *Ledger) {
		op := l.Request("other")
		op.Send(Message{ID: "result", Transient: true}, "left")
		op.Confirmed()
	}
	movedTwice := func(l *Ledger) {
		committed(l)
		tx := l.Begin("another worker")
		tx.Ack(first)
		tx.Confirmed()
	}
	seenAgain := func(l *Ledger) {
		l.Delivered(Delivery{Copy: first, Redelivered: true, Count: 1})
		l.Restarted()
		l.Delivered(Delivery{Copy: first, Redelivered: false, Count: 1})
	}
	freshTwice := func(l *Ledger) {
		l.Delivered(Delivery{Copy: first, Redelivered: false, Count: 1})
		l.Delivered(Delivery{Copy: first, Redelivered: false, Count: 1})
	}
	sent := func(m Message) func(*Ledger) {
		return func(l *Ledger) {
			op := l.Request("other")
			op.Send(m, "left")
			op.Confirmed()
		}
	}
	later := noon.Add(time.Hour)
	expiredBeforeTheClockFell := func(l *Ledger) {
		sent(Message{ID: "result", Expires: later})(l)
		l.ClockReached(later)
	}
	repeated := func(l *Ledger) {
		m := Message{ID: "result", Repeatable: true}
		l.Begin("worker").Send(m, "left")
		sent(m)(l)
	}
	deleted := func(l *Ledger) { l.Delete("owner", "in").Confirmed() }
	unansweredDeletion := func(l *Ledger) { l.Delete("owner", "in") }
	seenFailed := func(l *Ledger) { l.Delivered(Delivery{Copy: failed, Redelivered: false, Count: 1}) }
	seenTwice := func(l *Ledger) { l.Delivered(Delivery{Copy: first, Redelivered: true, Count: 2}) }
	relayed := func(l *Ledger) {
		op := l.Relay("worker")
		op.Send(result, "left")
		op.Ack(first)
	}
	wide := Copy{"wide", "result"}
	sentWide := func(l *Ledger) {
		op := l.Request("other")
		op.Send(result, "wide")
		op.Confirmed()
	}
	identified := func(a, b Delivery) func(*Ledger) {
		return func(l *Ledger) {
			l.Delivered(a)
			l.Delivered(b)
		}
	}
	withID := func(c Copy, id string) Delivery { return Delivery{Copy: c, Redelivered: true, BrokerID: id} }
	task, taskFailed := Copy{"in", "task"}, Copy{"failed", "task"}
	sentTask := func(m Message, then func(*Ledger)) func(*Ledger) {
		return func(l *Ledger) {
			m.ID = task.ID
			l.Request("other").Send(m, task.Queue)
			then(l)
		}
	}
	limited, replayable := Message{MaxDeliveries: 2}, Message{Replayable: true}
	failedOnce := func(l *Ledger) { l.MayHaveFailed(task) }
	failedTwice := func(l *Ledger) {
		failedOnce(l)
		l.ConsumerLost(task.Queue)
	}
	countedTwice := func(l *Ledger) {
		l.Delivered(Delivery{Copy: task, Count: 2})
		l.Request("consumer").Ack(task)
	}
	taskSeenFailed := func(l *Ledger) { l.Delivered(Delivery{Copy: taskFailed, Count: 1}) }
	for name, c := range map[string]struct {
		history func(*Ledger)
		held    []Copy
		want    []Kind
	}{
		"untouched":                  {nothing, []Copy{first, second}, nil},
		"confirmed and gone":         {nothing, []Copy{second}, []Kind{Lost}},
		"there twice":                {nothing, []Copy{first, first, second}, []Kind{Doubled}},
		"swapped":                    {nothing, []Copy{second, first}, []Kind{Reordered}},
		"never sent":                 {nothing, []Copy{first, second, left}, []Kind{Unexpected}},
		"rolled back":                {rolledBack, []Copy{first, second}, nil},
		"rolled back and sent":       {rolledBack, []Copy{first, second, left}, []Kind{Unexpected}},
		"rolled back and acked":      {rolledBack, []Copy{second}, []Kind{Lost}},
		"cut off before":             {cutOff, []Copy{first, second}, nil},
		"cut off after":              {cutOff, []Copy{second, left, right}, nil},
		"only the sends":             {cutOff, []Copy{first, second, left, right}, []Kind{HalfApplied}},
		"only the ack":               {cutOff, []Copy{second}, []Kind{HalfApplied}},
		"only one of the sends":      {cutOff, []Copy{second, left}, []Kind{HalfApplied}},
		"committed":                  {committed, []Copy{second, left, right}, nil},
		"committed without the ack":  {committed, []Copy{first, second, left, right}, []Kind{Doubled}},
		"committed without a send":   {committed, []Copy{second, left}, []Kind{Lost}},
		"consumed twice":             {movedTwice, []Copy{second, left, right}, []Kind{Doubled}},
		"unanswered ack happened":    {unansweredAck, []Copy{second}, nil},
		"unanswered ack did not":     {unansweredAck, []Copy{first, second}, nil},
		"part of an unanswered send": {unansweredSend, []Copy{first, second, left}, nil},
		"transient and gone":         {transientSend, []Copy{first, second}, nil},
		"fresh after a restart":      {seenAgain, []Copy{first, second}, []Kind{Unflagged}},
		"fresh twice":                {freshTwice, []Copy{first, second}, []Kind{Unflagged}},
		"count falls":                {seenTwice, []Copy{first, second}, []Kind{Miscounted}},
		"forwarded":                  {nothing, []Copy{second, failed}, nil},
		"forwarded and kept":         {nothing, []Copy{first, second, failed}, []Kind{Doubled}},
		"forwarded and back":         {seenFailed, []Copy{first, second}, []Kind{Doubled}},
		"due":                        {sent(Message{ID: "result", Due: noon}), []Copy{first, second, left}, nil},
		"not yet due":                {sent(Message{ID: "result", Due: later}), []Copy{first, second, left}, []Kind{Early}},
		"expired":                    {sent(Message{ID: "result", Expires: noon}), []Copy{first, second}, nil},
		"gone before it expired":     {sent(Message{ID: "result", Expires: later}), []Copy{first, second}, []Kind{Lost}},
		"expired, and clock fell":    {expiredBeforeTheClockFell, []Copy{first, second}, nil},
		"repeated":                   {repeated, []Copy{first, second, left}, nil},
		"repeated and there twice":   {repeated, []Copy{first, second, left, left}, []Kind{Doubled}},
		"only its id was kept":       {repeated, []Copy{first, second}, []Kind{Lost}},
		"deleted":                    {deleted, nil, nil},
		"deleted and back":           {deleted, []Copy{second}, []Kind{Unexpected}},
		"unanswered deletion":        {unansweredDeletion, nil, nil},
		"half a deletion":            {unansweredDeletion, []Copy{second}, []Kind{HalfApplied}},
		"relayed":                    {relayed, []Copy{second, left}, nil},
		"not relayed":                {relayed, []Copy{first, second}, nil},
		"relayed without the ack":    {relayed, []Copy{first, second, left}, nil},
		"relayed without the send":   {relayed, []Copy{second}, []Kind{HalfApplied}},
		"not yet fanned out":         {sentWide, []Copy{first, second, wide}, nil},
		"fanned out":                 {sentWide, []Copy{first, second, left, right}, nil},
		"fanned out to some":         {sentWide, []Copy{first, second, left}, []Kind{Lost}},
		"fanned out to one twice":    {sentWide, []Copy{first, second, left, left, right}, []Kind{Doubled}},
		"fanned out and kept":        {sentWide, []Copy{first, second, wide, right}, []Kind{Doubled}},
		"another address":            {sent(Message{ID: "result", Address: "key"}), []Copy{first, second, left}, []Kind{Changed}},
		"other properties":           {sent(Message{ID: "result", Properties: "n=1"}), []Copy{first, second, left}, []Kind{Changed}},
		"id kept":                    {identified(withID(first, "a"), withID(first, "a")), []Copy{first, second}, nil},
		"id changed":                 {identified(withID(first, "a"), withID(first, "b")), []Copy{first, second}, []Kind{Misidentified}},
		"id used again":              {identified(withID(first, "a"), withID(second, "a")), []Copy{first, second}, []Kind{Misidentified}},
		"given up at its limit":      {sentTask(limited, failedTwice), []Copy{first, second, taskFailed}, nil},
		"given up before its limit":  {sentTask(limited, failedOnce), []Copy{first, second, taskFailed}, []Kind{Unprocessed}},
		"counted without a failure":  {sentTask(limited, countedTwice), []Copy{first, second}, []Kind{Miscounted}},
		"replayed":                   {sentTask(replayable, taskSeenFailed), []Copy{first, second, task}, nil},
		"replayed and kept":          {sentTask(replayable, taskSeenFailed), []Copy{first, second, task, taskFailed}, []Kind{Doubled}},
		"lost in a replay":           {sentTask(replayable, taskSeenFailed), []Copy{first, second}, []Kind{Lost}},
	} {
		t.Run(name, func(t *testing.T) {
			l := New(func() time.Time { return noon }, forwards)
			op := l.Request("publisher")
			op.Send(Message{ID: first.ID}, first.Queue)
			op.Send(Message{ID: second.ID}, second.Queue)
			op.Confirmed()
			c.history(l)
			l.Restarted()
			for _, held := range c.held {
				l.Delivered(Delivery{Copy: held, Redelivered: true, Count: 1})
			}
			got := l.Audit(c.held)
			if !slices.EqualFunc(got, c.want, func(v Violation, k Kind) bool { return v.Kind == k }) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}
