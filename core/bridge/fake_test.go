package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

// world is a runner between two fake brokers, on a fake clock. It notes what the
// bridge asks of them as "TIME what".
type world struct {
	t      *testing.T
	spec   Spec
	runner *runner
	status status
	began  time.Time

	mu     sync.Mutex
	events []string
	queue  []string // the source's messages, unacked ones first
	given  int      // how many of them the current connection has
	sub    *Subscription
	target ConnContext
	knobs
}

type knobs struct {
	targetDown    bool
	commitTakes   time.Duration
	ackTakes      time.Duration
	notDurable    int
	foreignSource bool
}

func inWorld(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, began: time.Now(), spec: Spec{
			Name: "b", QoS: DuplicateOkay, Async: true, Durable: true, BatchSize: 3, TransactionTimeout: 30 * time.Second, IdleMaximum: time.Hour,
			Reconnect: Backoff{15 * time.Second, 5 * time.Second, time.Minute},
		}}
		defer func() { w.runner.halt() }()
		test(w)
	})
}

func (w *world) start() {
	w.runner = startRunner(plan{spec: w.spec, from: w, to: w, store: noDocuments{}}, slog.New(slog.DiscardHandler), &w.status, func(context.Context) {})
	synctest.Wait()
}

// running starts the bridge, and leaves its connecting out of the events.
func (w *world) running() {
	w.start()
	w.want(0, "0s source", "0s target")
}

func (w *world) with(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) note(what string, items ...string) {
	w.events = append(w.events, strings.TrimSpace(fmt.Sprintf("%gs %s %s", time.Since(w.began).Seconds(), what, strings.Join(items, ","))))
}

// want lets time pass, and checks the events since the last call.
func (w *world) want(after time.Duration, events ...string) {
	w.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	var got []string
	w.with(func() { got, w.events = w.events, nil })
	if !slices.Equal(got, events) {
		w.t.Fatalf("events:\n got %q\nwant %q", got, events)
	}
}

// publish adds a message for each letter, all at once.
func (w *world) publish(letters string) {
	w.with(func() {
		w.queue = append(w.queue, strings.Split(letters, "")...)
		w.deliver()
	})
	synctest.Wait()
}

func (w *world) deliver() {
	if w.sub == nil {
		return
	}
	in := w.sub.Inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	for ; w.given < min(len(w.queue), w.sub.Window); w.given++ {
		m := Message{Message: &core.Message{Props: props.Block{0, 0}, Body: []byte(w.queue[w.given])}, Identity: w.queue[w.given]}
		in.messages, in.bytes = append(in.messages, m), in.bytes+m.size()
		in.filled.raise()
	}
}

func waitUntil(ctx ConnContext, at time.Time) error {
	select {
	case <-time.After(time.Until(at)):
		return nil
	case <-ctx.Done():
		return ctx.Cause()
	}
}

type fakeSource struct {
	*world
	ctx  ConnContext
	mine *Subscription
}

func (w *world) Source(ctx ConnContext, sub *Subscription) (Source, error) {
	w.with(func() { w.note("source") })
	return &fakeSource{w, ctx, sub}, nil
}

func (*world) Unsubscribe(ConnContext, *Subscription) error { return errors.ErrUnsupported }

func (s *fakeSource) Traits() (t Traits) {
	s.with(func() {
		if t.Best = ExactlyOnce; !s.foreignSource {
			t.CairnID = "source"
		}
	})
	return t
}

func (s *fakeSource) Start() error {
	s.with(func() {
		s.sub, s.given = s.mine, 0
		s.deliver()
	})
	return nil
}

func (s *fakeSource) Ack(messages []Message) (notDurable int, err error) {
	var done time.Time
	s.with(func() {
		s.note("ack", s.queue[:len(messages)]...)
		done, notDurable = time.Now().Add(s.ackTakes), s.notDurable
	})
	if err := waitUntil(s.ctx, done); err != nil {
		return 0, err
	}
	s.with(func() {
		s.queue, s.given = s.queue[len(messages):], s.given-len(messages)
		s.deliver()
	})
	return notDurable, nil
}

func (s *fakeSource) Close() { s.with(func() { s.sub = nil }) }

type fakeTarget struct {
	*world
	ctx     ConnContext
	commits chan time.Time
}

func (w *world) Target(ctx ConnContext, _ *Route) (t Target, err error) {
	w.with(func() {
		w.note("target")
		if w.target = ctx; w.targetDown {
			err = errors.New("down")
		}
	})
	return &fakeTarget{w, ctx, make(chan time.Time, MaxOverlap)}, err
}

func (*fakeTarget) Traits() Traits { return Traits{CairnID: "target", Best: ExactlyOnce} }

func (t *fakeTarget) Send(batch []core.Message, forget []string) error {
	var bodies []string
	for i := range batch {
		bodies = append(bodies, string(batch[i].Body))
	}
	t.with(func() {
		if len(forget) > 0 {
			t.note("forget", forget...)
		}
		t.note("send", bodies...)
		t.commits <- time.Now().Add(t.commitTakes)
	})
	return nil
}

func (t *fakeTarget) Await() error { return waitUntil(t.ctx, <-t.commits) }

func (*fakeTarget) Check(*core.Message) error { return nil }

func (*fakeTarget) Close() {}

// noDocuments is the store of a bridge that uses no XA.
type noDocuments struct{}

func (noDocuments) Documents(core.DocumentKind) (map[string][]byte, error) { return nil, nil }

func (noDocuments) SaveDocuments(core.DocumentKind, map[string][]byte) error {
	return errors.ErrUnsupported
}

func connectsAt(seconds ...int) (events []string) {
	for _, s := range seconds {
		events = append(events, strconv.Itoa(s)+"s source", strconv.Itoa(s)+"s target")
	}
	return events
}
