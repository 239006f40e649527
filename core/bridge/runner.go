package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/cairnmq/cairn/core"
)

const (
	connectTimeout = 30 * time.Second
	// stopGrace is how long a stop waits for the batches on their way.
	stopGrace = 5 * time.Second
)

var (
	errStopped = errors.New("the bridge was stopped")
	errClosed  = errors.New("the connection was closed")
)

// plan is a Spec with what the broker adds to it.
type plan struct {
	spec     Spec
	broker   *core.Broker
	brokerID string
	from, to Connector
	store    documentStore
	rebound  bool // see Subscription.NameOfBinding
}

// subscription has no Inbox yet.
func (p *plan) subscription() *Subscription {
	s := &p.spec
	sub := &Subscription{
		End: s.Source, Bridge: s.Name + "." + Digest(p.brokerID, s.Name),
		Selector: s.Selector, UniqueIDs: s.UniqueIDs, TextAndBytesOnly: s.TextAndBytesOnly, Window: s.window(), rebound: p.rebound,
		AsStored: s.Target.Address.Protocol == Local || s.Target.Address.Protocol == OpenWire, Migration: s.Migration, Poll: s.Poll,
	}
	if s.Durable && !s.Source.Destination.IsQueue() {
		sub.Name = "bridge." + s.Name + "." + Digest(p.brokerID, s.Source.Destination.Exchange)
	}
	return sub
}

func (p *plan) route() *Route {
	s := &p.spec
	return &Route{
		End: s.Target, Bridge: p.nameAtTarget(), ClientID: p.subscription().Bridge + ".target",
		KeepKey: s.KeepKey, NewMessageIDs: s.NewMessageIDs, QoS: s.QoS, migration: s.Migration,
	}
}

// nameAtTarget is the name under which the target keeps the ids. It includes this
// broker's id, since two brokers may each have a bridge of one name, and the
// source, since two queues may each have a message of one id. It includes the
// source's host only with unique-ids: other ids are unique across brokers, and
// the host can then be renamed safely.
func (p *plan) nameAtTarget() string {
	s := &p.spec
	parts := []string{p.brokerID, s.Source.Address.Vhost, s.Source.Destination.Exchange}
	if s.Source.Destination.IsQueue() {
		parts = append(parts, s.Source.Destination.Key)
	}
	if s.UniqueIDs {
		parts = append(parts, s.Source.Address.Host)
	}
	return s.Name + "." + Digest(parts...)
}

// place is a destination in some broker. A message's path lists the tokens of
// the places that bridges have taken it from.
type place struct {
	broker, vhost, exchange string
	token                   string
}

// tokenOf gives the token of another key at the same exchange.
func (p place) tokenOf(key string) string { return Digest(p.broker, p.vhost, p.exchange, key) }

// place identifies a Cairn by its id, so that all bridges agree on the token.
// For another broker only the bridges of this one do.
func (p *plan) place(e End, t Traits) place {
	at := place{broker: cmp.Or(t.CairnID, p.brokerID+e.Address.Host), vhost: e.Address.Vhost, exchange: e.Destination.Exchange}
	at.token = at.tokenOf(e.Destination.Key)
	return at
}

type sourceEnd struct {
	Source
	ctx     ConnContext
	inbox   *Inbox
	started bool
}

type targetEnd struct {
	Target
	ctx         ConnContext
	coordinator *coordinator // nil unless batches are committed by XA
}

// send is Target.Send, with each message's id.
func (t *targetEnd) send(batch []core.Message, ids, forget []string) error {
	if t.coordinator != nil {
		return t.coordinator.commit(batch, ids, forget)
	}
	return t.Send(batch, forget)
}

func (t *targetEnd) await() error {
	if t.coordinator != nil {
		return nil // send has waited
	}
	return t.Await()
}

// canForget is true of a ledger even when the target is away.
func (t *targetEnd) canForget() bool { return t.coordinator != nil || t.ctx.Err() == nil }

// runner is a bridge from its start to its stop.
type runner struct {
	plan
	log    *slog.Logger
	status *status

	stop  context.Context // ends when it is to finish its batches and stop
	life  context.Context // ends when it is to stop at once
	halt  func()          // ends it, and waits for that
	tried chan struct{}   // closed once it has run or failed to

	source      *sourceEnd // nil while there is no connection
	sourcePlace place
	ackedIDs    ackedIDs
	ackedUnsent []Message // acked at at-most-once, and not yet sent
	oneByOne    int       // how many messages are to go one to a batch
	looped      bool      // the source queue holds messages that must stay there
	refused     bool      // the last attempt ended in a Refusal
	delay       time.Duration
}

// startRunner connects once its turn has come.
func startRunner(p plan, log *slog.Logger, s *status, awaitTurn func(context.Context)) *runner {
	stop, askStop := context.WithCancel(context.Background())
	life, kill := context.WithCancel(context.Background())
	r := &runner{plan: p, log: log, status: s, stop: stop, life: life, tried: make(chan struct{})}
	r.ackedIDs.grown = newSignal()
	done := make(chan struct{})
	r.halt = func() {
		askStop()
		defer time.AfterFunc(stopGrace, kill).Stop()
		<-done
	}
	s.change(func(p *Progress) {
		p.State, p.QoS, p.Degraded, p.Warning, p.Error, p.NextOffset = Reconnecting, 0, "", "", "", nil
	})
	go func() {
		defer close(done)
		defer kill()
		awaitTurn(stop)
		r.run()
	}()
	return r
}

func (r *runner) run() {
	defer r.noteTried()
	defer func() {
		if r.closeSource(); len(r.ackedUnsent) > 0 {
			r.log.Warn("at-most-once: messages that the target had not taken are dropped", "messages", len(r.ackedUnsent))
		}
	}()
	for r.stop.Err() == nil {
		err := r.attempt()
		if r.stop.Err() != nil {
			return
		}
		if errors.Is(err, errLooped) {
			if err = r.leaveLooped(); err == nil {
				continue
			}
		}
		if _, final := errors.AsType[*permanentError](err); final {
			r.closeSource()
			r.status.trouble(Failed, err)
			r.log.Error("the bridge has failed", "error", err)
			return
		}
		r.retryAfter(err)
	}
}

func (r *runner) retryAfter(err error) {
	_, r.refused = errors.AsType[*Refusal](err)
	if r.source != nil && !r.keepsSource() {
		r.closeSource()
	}
	r.delay = r.spec.Reconnect.after(r.delay)
	r.status.trouble(Reconnecting, err)
	r.log.Warn("the bridge will try again", "error", err, "delay", r.delay)
	r.noteTried()
	select {
	case <-time.After(r.delay):
	case <-r.stop.Done():
	}
}

// keepsSource says whether the source stays connected while the target is away.
// Another broker would count a delivery against each message that it got back,
// and a subscription that is not durable would be gone.
func (r *runner) keepsSource() bool {
	nonDurable := !r.spec.Durable && !r.spec.Source.Destination.IsQueue()
	return r.source.ctx.Err() == nil && (r.source.Traits().CairnID == "" || nonDurable)
}

// leaveLooped has the source queue keep the messages that came round a loop, by
// reconnecting with a selector that excludes them. A selector is slower, so it is
// added only once such a message has been seen.
func (r *runner) leaveLooped() error {
	if r.source.Traits().CairnID == "" || r.looped {
		return failf("source: a message has come back to the queue that this bridge took it from, and stays there: " +
			"break the loop of bridges, and remove the message or its header " + pathHeader)
	}
	r.log.Warn("messages that come back to the source queue stay there: the bridges form a loop")
	r.looped = true
	r.closeSource()
	return nil
}

func (r *runner) noteTried() {
	select {
	case <-r.tried:
	default:
		close(r.tried)
	}
}

// attempt connects what is not connected, and forwards until something fails.
func (r *runner) attempt() error {
	if err := r.openSource(); err != nil {
		return fmt.Errorf("source: %w", err)
	}
	target := &targetEnd{ctx: NewConnContext(r.life)}
	defer target.ctx.Cancel(errClosed)
	err := r.connect(target.ctx, func() (err error) {
		target.Target, err = r.to.Target(target.ctx, r.route())
		return err
	})
	if err != nil {
		return fmt.Errorf("target: %w", err)
	}
	defer target.Close()
	qos, degraded, err := negotiate(&r.spec, r.source.Traits(), target.Traits())
	if err != nil {
		return err
	}
	if err := r.settleBranches(target, qos); err != nil {
		return err
	}
	if !r.source.started {
		if err := r.connect(r.source.ctx, r.source.Start); err != nil {
			return fmt.Errorf("source: %w", err)
		}
		r.source.started = true
	}
	r.warn(r.source.Traits().Warning, target.Traits().Warning)
	r.noteRunning(qos, degraded)
	for err = errIDInUse; errors.Is(err, errIDInUse); {
		err = r.newPipeline(target, qos).run()
	}
	if err != nil {
		return err
	}
	if err := target.ctx.Cause(); err != nil {
		return fmt.Errorf("target: %w", err)
	}
	return fmt.Errorf("source: %w", r.source.ctx.Cause())
}

// warn shows the warnings of the two ends, and logs them when they are new.
func (r *runner) warn(source, target string) {
	warning := strings.Trim(source+"; "+target, "; ")
	if warning != "" && warning != r.status.get().Warning {
		r.log.Warn("the bridge may not carry every message whole", "reason", warning)
	}
	r.status.change(func(p *Progress) { p.Warning = warning })
}

func (r *runner) noteRunning(qos QoS, degraded string) {
	r.delay = 0
	r.status.change(func(p *Progress) {
		// A refusal stays on show until a batch has got through.
		if p.State, p.QoS, p.Degraded = Running, qos, degraded; !r.refused {
			p.Error = ""
		}
	})
	if degraded != "" {
		r.log.Warn("the bridge is running at a lower level than was asked", "qos", qos.String(), "reason", degraded)
	} else {
		r.log.Info("the bridge is running", "qos", qos.String())
	}
	r.noteTried()
}

// negotiate gives the level to run at, and the reason if that is too low.
func negotiate(spec *Spec, source, target Traits) (qos QoS, degraded string, err error) {
	var reasons []string
	for _, end := range []Traits{source, target} {
		if end.Best < spec.QoS {
			reasons = append(reasons, end.Why)
		}
	}
	qos, degraded = min(spec.QoS, source.Best, target.Best), strings.Join(reasons, "; ")
	if qos < spec.QoS && !spec.MayDegrade {
		return 0, "", failf("%s is not possible: %s. Ask for qos %s, or set qos-degradation-allowed", spec.QoS, degraded, qos)
	}
	return qos, degraded, nil
}

// connect runs a step of connecting, and gives it up when the bridge is stopped
// or connectTimeout has passed.
func (r *runner) connect(ctx ConnContext, step func() error) error {
	defer context.AfterFunc(r.stop, func() { ctx.Cancel(errStopped) })()
	return within(ctx, step)
}

func within(ctx ConnContext, step func() error) error {
	defer time.AfterFunc(connectTimeout, func() { ctx.Cancel(fmt.Errorf("no answer within %v", connectTimeout)) }).Stop()
	if err := step(); err != nil {
		ctx.Cancel(err)
		return ctx.Cause()
	}
	return nil
}

func (r *runner) openSource() error {
	if r.source != nil && r.source.ctx.Err() == nil {
		return nil
	}
	r.closeSource()
	source, sub := &sourceEnd{ctx: NewConnContext(r.life), inbox: newInbox()}, r.subscription()
	sub.Stream = r.newStreamReader()
	if sub.Inbox = source.inbox; r.looped {
		sub.Selector = excludeLooped(sub.Selector, r.sourcePlace.token)
	}
	source.inbox.putBack(r.ackedUnsent)
	r.status.watch(source.inbox)
	err := r.connect(source.ctx, func() (err error) {
		source.Source, err = r.from.Source(source.ctx, sub)
		return err
	})
	if err == nil {
		r.source, r.ackedUnsent, r.sourcePlace = source, nil, r.place(r.spec.Source, source.Traits())
	}
	return err
}

func (r *runner) closeSource() {
	if r.source == nil {
		return
	}
	r.source.Close()
	r.source.ctx.Cancel(errClosed)
	r.ackedUnsent, r.source = r.source.inbox.alreadyAcked(), nil
	r.ackedIDs.sourceLost()
	r.status.watch(nil)
}
