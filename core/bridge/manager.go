package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/persist"
)

// maxTurnWait is how long a bridge waits for those of a lower deployment order.
const maxTurnWait = 10 * time.Second

// Options configure a Manager.
type Options struct {
	Broker     *core.Broker
	Log        *slog.Logger
	Connectors map[Protocol]Connector // for other brokers
	// Parse reads the JSON that defines a bridge at run time.
	Parse func(name string, definition []byte) (Spec, error)
}

// Status describes a bridge. Spec.Started says what it is now.
type Status struct {
	Spec       Spec
	Configured bool // it comes from the configuration
	// Backlog counts the messages in its durable subscription, which a delete
	// destroys. It is nil if there is none, or that is in another broker.
	Backlog *int64
	// Subscription is the start of that subscription's name, or "".
	Subscription string
	Shovel       *Shovel // nil unless it was made as one
	// Definition is what Put was given, passwords included. It is nil for a configured one.
	Definition json.RawMessage
	Progress
}

// record is what the store holds of a bridge.
type record struct {
	Definition json.RawMessage `json:"definition,omitempty"` // if it was made at run time
	// Started is set by a start or stop at run time, and overrides the bridge's key
	// "started". It is cleared once that key is changed to agree with it.
	Started *bool `json:"started,omitempty"`
	// FirstBinding is a digest of the topic and selector with which its durable
	// subscription in a STOMP or OpenWire broker was made. See Subscription.NameOfBinding.
	FirstBinding string `json:"first_binding,omitempty"`
	// Shovel is what Definition was translated from, if it was.
	Shovel *Shovel `json:"shovel,omitempty"`
}

type entry struct {
	spec   Spec
	record record
	status *status
	runner *runner // nil while it is stopped
}

func (e *entry) configured() bool { return e.record.Definition == nil }

func (e *entry) started() bool { return *cmp.Or(e.record.Started, &e.spec.Started) }

// Manager keeps a broker's bridges. It is safe for concurrent use.
type Manager struct {
	Options

	changing        sync.Mutex // locked throughout a change, which may wait for a bridge to stop
	running, closed bool

	mu      sync.Mutex // needed too, to write to the map or an entry
	entries map[string]*entry
}

// Open loads the stored bridges beside the configured ones. None connects
// until Start.
func Open(opts Options, configured []Spec) (*Manager, error) {
	m := &Manager{Options: opts, entries: map[string]*entry{}}
	stored, err := m.Broker.Documents(core.DocumentBridge)
	if err != nil {
		return nil, err
	}
	for name, document := range stored {
		e := m.entry(name)
		if err = json.Unmarshal(document, &e.record); err == nil && !e.configured() {
			e.spec, err = m.Parse(name, e.record.Definition)
		}
		if err != nil {
			return nil, fmt.Errorf("the stored bridge %q: %w", name, err)
		}
	}
	if err := m.Configure(configured); err != nil {
		return m, err
	}
	return m, m.warnOfBranches()
}

// entry finds a bridge, or adds a blank one.
func (m *Manager) entry(name string) *entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries[name] == nil {
		m.entries[name] = &entry{spec: Spec{Name: name}, status: &status{now: Progress{State: Stopped}}}
	}
	return m.entries[name]
}

// Start lets the bridges connect.
func (m *Manager) Start() {
	_ = m.change(func() error {
		m.running = true
		return nil
	})
}

// Close stops all bridges, and leaves what is stored about them.
func (m *Manager) Close() {
	m.changing.Lock()
	defer m.changing.Unlock()
	m.closed = true
	var halting sync.WaitGroup
	for _, e := range m.entries {
		halting.Go(e.halt)
	}
	halting.Wait()
}

// change runs an edit, and then starts the bridges that should run and do not.
func (m *Manager) change(edit func() error) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	if m.closed {
		return fault.New(fault.Internal, "the broker is stopping")
	}
	defer m.launch()
	return edit()
}

// Configure replaces the configured bridges. Those that have not changed go on
// running, and one of them replaces a run-time bridge of its name.
func (m *Manager) Configure(specs []Spec) error {
	return m.change(func() error {
		for name, e := range m.entries {
			if e.configured() && !slices.ContainsFunc(specs, func(s Spec) bool { return s.Name == name }) {
				if err := m.remove(e); err != nil {
					return err
				}
				m.warnOfSubscription(e.spec, Spec{})
			}
		}
		for _, spec := range specs {
			e, r := m.entry(spec.Name), record{}
			if !e.configured() {
				m.Log.Warn("the configuration replaces a bridge that was made at run time", "bridge", spec.Name)
			} else if e.record.Started != nil && *e.record.Started != spec.Started {
				r.Started = e.record.Started
			}
			if err := m.update(e, spec, r); err != nil {
				return err
			}
		}
		return nil
	})
}

// Put makes or replaces a run-time bridge.
func (m *Manager) Put(name string, definition []byte) (created bool, err error) {
	spec, err := m.Parse(name, definition)
	if err != nil {
		return false, fault.New(fault.Invalid, "%v", err)
	}
	err = m.change(func() error {
		old := m.entries[name]
		if created = old == nil; !created && old.configured() {
			return errConfigured(name)
		}
		if err := m.checkFormat(spec, old); err != nil {
			return err
		}
		e := m.entry(name)
		e.haltIfFailed()
		return m.update(e, spec, record{Definition: definition})
	})
	return created, err
}

// checkFormat refuses to store what a node of format 1 would get wrong as the
// leader: it cannot load a bridge with a key that it does not know, and it would
// use the first subscription's name for a changed one. Old is nil for a new bridge.
func (m *Manager) checkFormat(spec Spec, old *entry) error {
	switch {
	case spec.Source.Address.Protocol == OpenWire || spec.Target.Address.Protocol == OpenWire:
		return m.Broker.RequireFormat(persist.Format2, "a bridge with a tcp:// or ssl:// end")
	case spec.Migration:
		return m.Broker.RequireFormat(persist.Format2, "a migration")
	case spec.Poll:
		return m.Broker.RequireFormat(persist.Format2, "source.poll")
	case spec.KeepKey:
		return m.Broker.RequireFormat(persist.Format2, "target.keep-key")
	case spec.TextAndBytesOnly:
		return m.Broker.RequireFormat(persist.Format2, "source.text-and-bytes-only")
	case old != nil && spec.remoteBinding() != "" && cmp.Or(old.record.FirstBinding, old.spec.remoteBinding(), spec.remoteBinding()) != spec.remoteBinding():
		return m.Broker.RequireFormat(persist.Format2, "another topic or selector for a bridge's subscription over STOMP")
	}
	return nil
}

// Delete removes a run-time bridge, with its durable subscription.
func (m *Manager) Delete(name string) error {
	return m.changeOne(name, func(e *entry) error {
		if e.configured() {
			return errConfigured(name)
		}
		if err := m.remove(e); err != nil {
			return err
		}
		m.unsubscribe(e)
		return m.deleteBookmarks(&e.spec)
	})
}

// SetStarted starts or stops a bridge, durably. A start retries one that has
// failed. A stop returns once the batches on their way have finished.
func (m *Manager) SetStarted(name string, started bool) error {
	return m.changeOne(name, func(e *entry) error {
		r := record{Definition: e.record.Definition, Shovel: e.record.Shovel}
		if started != e.spec.Started {
			r.Started = &started
		}
		e.haltIfFailed()
		return m.update(e, e.spec, r)
	})
}

func (m *Manager) changeOne(name string, edit func(*entry) error) error {
	return m.change(func() error {
		if e := m.entries[name]; e != nil {
			return edit(e)
		}
		return errNoBridge(name)
	})
}

func errNoBridge(name string) error { return fault.New(fault.NotFound, "no bridge %q", name) }

func errConfigured(name string) error {
	return fault.New(fault.Conflict, "bridge %q is in the configuration file: change it there, and reload", name)
}

// update stores a bridge's new form, and stops it unless it can go on as it is.
func (m *Manager) update(e *entry, spec Spec, r record) error {
	r.FirstBinding = cmp.Or(e.record.FirstBinding, e.spec.remoteBinding(), spec.remoteBinding())
	if err := m.save(e, r); err != nil {
		return err
	}
	old := e.spec
	m.mu.Lock()
	e.spec, e.record = spec, r
	m.mu.Unlock()
	if old.Started, old.Order, old.Notes = spec.Started, spec.Order, spec.Notes; old != spec || !e.started() {
		e.halt()
	}
	if was, now := old.Target.Address, spec.Target.Address; was.Protocol != now.Protocol || was.resourceManager() != now.resourceManager() {
		m.leaveTarget(old)
	}
	m.warnOfSubscription(old, spec)
	return nil
}

func (m *Manager) remove(e *entry) error {
	if err := m.save(e, record{}); err != nil {
		return err
	}
	e.halt()
	m.leaveTarget(e.spec)
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, e.spec.Name)
	return nil
}

func (m *Manager) save(e *entry, r record) error {
	was, err := e.record.encode()
	if err != nil {
		return err
	}
	document, err := r.encode()
	if err != nil || slices.Equal(was, document) {
		return err
	}
	return m.Broker.SaveDocument(core.DocumentBridge, e.spec.Name, document)
}

// encode gives nil if there is nothing to store.
func (r record) encode() ([]byte, error) {
	if r.Definition == nil && r.Started == nil && r.FirstBinding == "" {
		return nil, nil
	}
	return json.Marshal(r)
}

func (e *entry) halt() {
	if e.runner != nil {
		e.runner.halt()
		e.runner = nil
		e.status.change(func(p *Progress) { p.State, p.Error = Stopped, "" })
	}
}

func (e *entry) haltIfFailed() {
	if e.status.get().State == Failed {
		e.halt()
	}
}

// launch starts bridges by their deployment order.
func (m *Manager) launch() {
	var launched []*runner
	for _, e := range m.inOrder() {
		if e.runner != nil || !e.started() {
			continue
		}
		m.subscribeNow(m.plan(e.spec, e.record))
		if m.running {
			earlier := slices.DeleteFunc(slices.Clone(launched), func(r *runner) bool { return r.spec.Order == e.spec.Order })
			e.runner = startRunner(m.plan(e.spec, e.record), m.Log.With("bridge", e.spec.Name), e.status,
				func(stop context.Context) { awaitTurn(stop, earlier) })
			launched = append(launched, e.runner)
		}
	}
}

func awaitTurn(stop context.Context, earlier []*runner) {
	ctx, cancel := context.WithTimeout(stop, maxTurnWait)
	defer cancel()
	for _, r := range earlier {
		select {
		case <-r.tried:
		case <-ctx.Done():
		}
	}
}

func (m *Manager) inOrder() []*entry {
	return slices.SortedFunc(maps.Values(m.entries), func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.spec.Order, b.spec.Order), cmp.Compare(a.spec.Name, b.spec.Name))
	})
}

func (m *Manager) plan(spec Spec, r record) plan {
	connector := func(e End) Connector {
		if e.Address.Protocol == Local {
			return local{m.Broker}
		}
		return m.Connectors[e.Address.Protocol]
	}
	return plan{
		spec: spec, broker: m.Broker, brokerID: m.Broker.ID(), from: connector(spec.Source), to: connector(spec.Target), store: m.Broker,
		rebound: r.FirstBinding != "" && r.FirstBinding != spec.remoteBinding(),
	}
}

// List gives the bridges in their deployment order.
func (m *Manager) List() []Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	var all []Status
	for _, e := range m.inOrder() {
		all = append(all, m.describe(e))
	}
	return all
}

// Get describes one bridge.
func (m *Manager) Get(name string) (Status, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.entries[name]; e != nil {
		return m.describe(e), nil
	}
	return Status{}, errNoBridge(name)
}

func (m *Manager) describe(e *entry) Status {
	s := Status{Spec: e.spec, Configured: e.configured(), Shovel: e.record.Shovel, Definition: e.record.Definition, Progress: e.status.get()}
	s.Spec.Started = e.started()
	p := m.plan(e.spec, e.record)
	s.Subscription, s.Backlog = p.subscription().Name, m.backlog(p.subscription())
	return s
}
