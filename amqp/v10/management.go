package v10

import (
	"errors"
	"strconv"

	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/management"
	"github.com/cairnmq/cairn/amqp/v10/wire"
)

// RabbitMQ's management node takes requests on one link, and answers on another of the
// same name.
const (
	managementAddress = "/management"
	// maxUnreadResponses bounds those of a connection that wait for credit, and those that
	// wait for a window.
	maxUnreadResponses = 256
)

var (
	pairedProperties   = wire.Map(wire.Symbol("paired"), wire.Bool(true))
	responseProperties = wire.Map(wire.String("http:response"), wire.String("1.1"))
	errUnreadResponses = errors.New("the client does not read the answers to its management requests")
)

// manager is the node for requests.
type manager struct {
	session *session
	name    string
}

func (*manager) leave() {}

func (m *manager) take(request *content.Incoming, a *arrival) (outcome wire.State, err error) {
	c, r, p := m.session.c, m.session.responders[m.name], &request.Properties
	switch {
	case a.txnID != nil:
		return outcome, refuse(wire.NotAllowed, "a management request cannot be part of a transaction")
	case request.Size() > c.limits.MaxHeaders: // its answer repeats a part of it, and may have to wait
		return outcome, refuse(wire.ResourceLimitExceeded, "a management request has at most %d bytes (max-headers)", c.limits.MaxHeaders)
	case r == nil:
		return outcome, refuse(wire.PreconditionFailed, "attach a receiver to %s first, on this session and with this link's name", managementAddress)
	case c.waitingResponses >= maxUnreadResponses:
		return outcome, refuse(wire.ResourceLimitExceeded, "%v", errUnreadResponses)
	}
	node := management.Node{Broker: c.driver.Broker(), Client: c.client, Name: c.options.Node}
	status, body := node.Serve(string(p.Subject), string(p.To), wire.Value(request.Sections.Body).Content())
	response := (&wire.Properties{Subject: strconv.AppendInt(nil, int64(status), 10), CorrelationID: p.MessageID}).Append(nil)
	response = wire.AppendSection(response, wire.DescApplicationProperties, responseProperties)
	r.waiting = append(r.waiting, wire.AppendSection(response, wire.DescValue, body))
	c.waitingResponses++
	r.send()
	return wire.State{Kind: wire.Accepted}, nil
}

// responder is the link for answers.
type responder struct {
	session *session
	name    string
	out     *linkOutput
	used    int64    // of its credit, in all
	waiting [][]byte // for credit
}

func (s *session) newResponder(a, answer *wire.Attach) (link, error) {
	if s.responders[a.Name] != nil {
		return nil, refuse(wire.ResourceLocked, "this session has a receiver from %s named %q already", managementAddress, a.Name)
	}
	if s.responders == nil {
		s.responders = map[string]*responder{}
	}
	r := &responder{session: s, name: a.Name, out: s.newLinkOutput(a)}
	s.responders[a.Name], answer.Source, answer.Properties = r, a.Source, pairedProperties
	return r, nil
}

func (r *responder) send() {
	for ; len(r.waiting) > 0 && r.used < r.out.creditEnd.Load(); r.used++ {
		r.session.c.client.Reply(&responseReply{r.out, r.waiting[0]})
		r.waiting[0], r.waiting = nil, r.waiting[1:]
		r.session.c.waitingResponses--
	}
}

func (r *responder) flow(f *wire.Flow) {
	if f.LinkCredit.Set {
		r.out.setCredit(f)
	}
	r.send()
	state := &stateReply{link: r.out}
	if f.Drain {
		state.unused = max(r.out.creditEnd.Load()-r.used, 0)
		r.used += state.unused
	}
	if f.Drain || f.Echo {
		r.session.c.client.Reply(state)
	}
}

func (r *responder) leave(bool) error {
	delete(r.session.responders, r.name)
	r.session.c.waitingResponses -= len(r.waiting)
	r.session.c.client.Reply(&dropReply{out: r.session.out, link: r.out})
	return nil
}
