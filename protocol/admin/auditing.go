package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// auditing says how a route gets into the audit trail, or why it does not.
type auditing struct {
	action audit.Action
	class  audit.Class
	when   moment
	whyNot string
}

// moment is when the router records a call.
type moment uint8

const (
	notByRouter moment = iota
	beforeAnswer
	beforeHandler
)

// recorded is for a change that only the API can make. Its handler may add to call.event.
func recorded(a audit.Action) auditing {
	return auditing{action: a, class: audit.Administration, when: beforeAnswer}
}

// recordedAhead is for what cannot be recorded afterwards: data has left, or the store is another node's.
func recordedAhead(a audit.Action) auditing {
	return auditing{action: a, class: audit.Administration, when: beforeHandler}
}

// recordedRead is for a read that shows secrets, and that tools poll.
func recordedRead(a audit.Action) auditing {
	return auditing{action: a, class: audit.Reading, when: beforeAnswer}
}

// inCore is for what a core.Client does, and records, for every protocol.
func inCore(a audit.Action) auditing { return auditing{action: a} }

// inHandler is for a route that has several outcomes, and records them itself.
func inHandler(a audit.Action) auditing { return auditing{action: a} }

// Why a route leaves no entry. Its refusals do all the same.
var (
	noSecrets      = auditing{whyNot: "it changes nothing, and shows no message and no secret"}
	changesNothing = auditing{whyNot: "it is answered for the sake of RabbitMQ's tools, and changes nothing"}
	onlyPreviews   = auditing{whyNot: "it says what another route would do, and changes nothing"}
	onlyAdds       = auditing{whyNot: "it adds a message, as clients do all day"}
	ownLogin       = auditing{whyNot: "it begins or ends the user's own login"}
)

// audited is a call's part in the trail.
type audited struct {
	event           audit.Event
	intent          *audit.Intent // while the event is still to be recorded
	refusalRecorded bool          // by core
}

func originOf(r *http.Request) auth.Origin {
	from := peerOf(r).Origin()
	from.Protocol = "HTTP"
	return from
}

func actorOf(user string, r *http.Request) audit.Actor {
	from := originOf(r)
	return audit.Actor{User: user, From: from.Addr, Protocol: from.Protocol}
}

// requestLine leaves out the query and the body, which may hold secrets.
func (c *call) requestLine() string { return c.r.Method + " " + escapedPath(c.r.URL) }

// subject is the first name in the path that is not that of a vhost or a kind of parameter.
func (c *call) subject(route *route) string {
	for _, s := range route.segments {
		if isWildcard(s) && s != "{vhost}" && s != "{component}" {
			return c.path(s[1 : len(s)-1])
		}
	}
	return c.path("vhost")
}

// handleAudited runs a route's handler, and records it as the route says.
func (c *call) handleAudited(route *route) error {
	how, trail := route.auditing, c.broker.Audit()
	if how.when == notByRouter {
		return route.handle(c)
	}
	c.event = audit.Event{
		Actor: actorOf(c.user.Name(), c.r), Class: how.class, Action: how.action, Vhost: c.path("vhost"), Name: c.subject(route), Detail: c.requestLine(),
	}
	if how.when == beforeHandler {
		trail.Record(c.event)
		if err := trail.Wait(); err != nil {
			return err
		}
		return route.handle(c)
	}
	c.intent = new(trail.Begin(c.event))
	err := route.handle(c)
	if err != nil && (c.event.Count > 0 || refusalOf(err).status >= http.StatusInternalServerError) {
		c.event.Unfinished = true
		c.finishEntry()
	}
	c.cancelEntry()
	return err
}

// finishEntry comes before a good answer.
func (c *call) finishEntry() {
	if c.intent == nil {
		return
	}
	c.intent.Finish(c.event)
	c.intent = nil
	_ = c.broker.Audit().Wait() // if the store fails now, it has the unfinished entry wherever it has the change
}

// cancelEntry is for a call that has changed nothing.
func (c *call) cancelEntry() {
	if c.intent != nil {
		c.intent.Cancel()
		c.intent = nil
	}
}

// recordPart gives one of the many things that a call acts on an entry of its own.
func (c *call) recordPart(name string) {
	part := c.event
	part.Name, part.Count = name, 0
	c.broker.Audit().Record(part)
	c.event.Count++
}

func (c *call) recordRefusal(err error) {
	if err != nil && !c.refusalRecorded && refusalOf(err).status == http.StatusForbidden {
		c.broker.Audit().Record(audit.Event{
			Actor: actorOf(c.user.Name(), c.r), Class: audit.Refusal, Action: audit.AccessRefused, Vhost: c.path("vhost"),
			Detail: c.requestLine() + ": " + err.Error(),
		})
	}
}

func (c *call) recordGet(ackMode string, messages int) {
	if messages > 0 {
		c.broker.Audit().Record(audit.Event{
			Actor: actorOf(c.user.Name(), c.r), Class: audit.Destruction, Action: audit.QueueGet, Vhost: c.path("vhost"), Name: c.path("queue"),
			Detail: ackMode, Count: int64(messages),
		})
		_ = c.broker.Audit().Wait() // transient messages give the get nothing else to wait for; its Sync reports a failed store
	}
}

func describeUserEdit(u *api.UserSpec) string {
	var changes []string
	if u.Password != "" || u.PasswordHash != nil || u.CairnPasswordHash != "" {
		changes = append(changes, "password set")
	}
	if u.Tags != nil {
		changes = append(changes, "tags "+cmp.Or(strings.Join(u.Tags, " "), "removed"))
	}
	if u.LoopbackOnly != nil {
		changes = append(changes, fmt.Sprint("loopback-only ", *u.LoopbackOnly))
	}
	return strings.Join(changes, ", ")
}

func (c *call) describePolicy(p *api.Policy) {
	definition, _ := json.Marshal(p.Definition) // it was read from JSON
	c.event.Detail += fmt.Sprintf(": pattern '%s', definition %s", p.Pattern, definition)
}

// describeBridge says where messages go. An address shows no password.
func (c *call) describeBridge(name string) {
	if b, err := c.opts.Bridges.Get(name); err == nil {
		end := func(e bridge.End) string { return strings.TrimSpace(e.Address.String() + " " + e.Destination.Text) }
		c.event.Detail = "from " + end(b.Spec.Source) + " to " + end(b.Spec.Target)
	}
}

func (c *call) describeImport(report *api.Imported) {
	var sections []string
	for _, section := range slices.Sorted(maps.Keys(report.Imported)) {
		sections = append(sections, fmt.Sprint(section, " ", report.Imported[section]))
		c.event.Count += int64(report.Imported[section])
	}
	c.event.Detail = strings.Join(sections, ", ")
}
