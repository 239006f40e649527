package client

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/cairnmq/cairn/amqp/v10/wire"
)

// amqp10Driver says what Qpid JMS says. For exchanges, queue settings and direct
// reply-to, which JMS lacks, it says what RabbitMQ's clients do.
type amqp10Driver struct {
	conn      *amqp10Conn
	senders   map[Destination]*link
	receivers map[string]*receiver
	idPrefix  string
	messages  int

	coordinator *link  // attached on first use
	txn         []byte // nil outside a transaction
}

func openAMQP10(e Endpoint) (driver, error) {
	conn, err := dialAMQP10(e)
	if err != nil {
		return nil, err
	}
	return &amqp10Driver{conn: conn, senders: map[Destination]*link{}, receivers: map[string]*receiver{}, idPrefix: "ID:" + rand.Text() + ":1:1:1-"}, nil
}

func (a *amqp10Driver) sender(to Destination) (*link, error) {
	if l := a.senders[to]; l != nil && a.conn.links[l.handle] == l {
		return l, nil
	}
	target := &wire.Target{Terminus: terminus(to)}
	if to.isExchange() {
		target.Address = "/exchanges/" + url.PathEscape(to.ExchangeName()) + "/" + url.PathEscape(to.Name())
	}
	l, err := a.conn.attach(&wire.Attach{Role: wire.Sender, Source: &wire.Source{}, Target: target})
	a.senders[to] = l
	return l, err
}

// declare uses the queue by a producer, unless it has settings.
func (a *amqp10Driver) declare(queue string, settings Table) error {
	if len(settings) > 0 {
		return a.manage("PUT", "/queues/"+url.PathEscape(queue), Table{"durable": true, "arguments": settings})
	}
	delete(a.senders, Queue(queue))
	_, err := a.sender(Queue(queue))
	return err
}

var statusCodes = map[string]Code{"400": Precondition, "403": AccessRefused, "404": NotFound, "409": Precondition}

// manage makes one request over a pair of links to /management.
func (a *amqp10Driver) manage(verb, path string, body Table) error {
	var pair []*link
	for _, role := range []wire.Role{wire.Sender, wire.Receiver} {
		node := wire.Terminus{Address: "/management", ExpiryPolicy: wire.ExpireWithLink}
		l, err := a.conn.attach(&wire.Attach{
			Name: "management", Role: role, SenderSettleMode: wire.SendSettled, Source: &wire.Source{Terminus: node}, Target: &wire.Target{Terminus: node},
			Properties: wire.Map(wire.Symbol("paired"), wire.Bool(true)),
		})
		if err != nil {
			return err
		}
		pair = append(pair, l)
	}
	a.conn.write(a.credit(pair[1], 1))
	request := wire.Properties{MessageID: wire.String(a.newID()), To: []byte(path), Subject: []byte(verb), ReplyTo: []byte("$me")}
	if _, err := a.conn.transfer(pair[0], wire.AppendSection(request.Append(nil), wire.DescValue, toAMQP10Value(body)), true, nil); err != nil {
		return err
	}
	reply, err := a.conn.arrivals.take(a.conn.patience, func(got arrival) bool { return pair[1].owns(got) || pair[0].owns(got) })
	if err != nil || reply.ended != nil {
		return errors.Join(err, reply.ended)
	}
	var sections wire.Sections
	var answer wire.Properties
	if err := errors.Join(sections.Parse(reply.message), answer.Parse(sections.Properties), a.conn.detach(pair[0], true), a.conn.detach(pair[1], true)); err != nil {
		return err
	}
	if status := string(answer.Subject); status != "200" && status != "201" {
		return &Refusal{Code: statusCodes[status], Text: wire.Value(sections.Body).Content().Text()}
	}
	return nil
}

func (a *amqp10Driver) newID() string {
	a.messages++
	return a.idPrefix + strconv.Itoa(a.messages)
}

func (a *amqp10Driver) send(to Destination, messages []Message) error {
	l, err := a.sender(to)
	if err != nil || len(messages) == 0 {
		return err
	}
	first, last := a.conn.delivered, uint32(0)
	for _, m := range messages {
		if last, err = a.conn.transfer(l, toAMQP10(to, m, a.newID()), false, a.txn); err != nil {
			return err
		}
	}
	states, err := a.conn.outcomes(l, first, last)
	for _, s := range states {
		if unroutable := s.Kind == wire.Released && to.isExchange(); s.Kind != wire.Accepted && !unroutable {
			return fmt.Errorf("a message to %s was answered with %s", to, s.Kind)
		}
	}
	return err
}

func (a *amqp10Driver) sendUnanswered(to Destination, m Message) error {
	l, err := a.sender(to)
	if err == nil {
		_, err = a.conn.transfer(l, toAMQP10(to, m, a.newID()), true, nil)
	}
	return err
}

func (a *amqp10Driver) ask(to Destination, m Message) (string, error) {
	err := a.send(to, []Message{m})
	return a.idPrefix + strconv.Itoa(a.messages), err
}

// command sends the coordinator a declare or a discharge, and gives its answer.
func (a *amqp10Driver) command(body wire.Value, want wire.StateKind) (state wire.State, err error) {
	if a.coordinator == nil || a.conn.links[a.coordinator.handle] != a.coordinator {
		if a.coordinator, err = a.conn.attach(&wire.Attach{
			Role: wire.Sender, SenderSettleMode: wire.SendUnsettled, Source: &wire.Source{Outcomes: everyOutcome},
			Coordinator: &wire.Coordinator{Capabilities: []string{wire.LocalTransactions}},
		}); err != nil {
			return state, err
		}
	}
	id, err := a.conn.transfer(a.coordinator, wire.AppendSection(nil, wire.DescValue, body), false, nil)
	if err != nil {
		return state, err
	}
	states, err := a.conn.outcomes(a.coordinator, id, id)
	if err != nil {
		return state, err
	}
	if states[0].Kind != want {
		return state, fmt.Errorf("the coordinator answered with %s, want %s", states[0].Kind, want)
	}
	return states[0], nil
}

func (a *amqp10Driver) begin() error {
	declared, err := a.command(new(wire.Declare).Value(), wire.Declared)
	a.txn = declared.TxnID
	return err
}

func (a *amqp10Driver) discharge(fail bool) error {
	discharge := wire.Discharge{TxnID: a.txn, Fail: fail}
	a.txn = nil
	_, err := a.command(discharge.Value(), wire.Accepted)
	a.replenish()
	return err
}

func (a *amqp10Driver) commit() error { return a.discharge(false) }

// rollback first gives back what is prefetched, so that it comes again in order.
func (a *amqp10Driver) rollback() error {
	if err := a.stopAll(); err != nil {
		return err
	}
	return a.discharge(true)
}

func (*amqp10Driver) rollbackWith(Delivery, string) error { return &Unsupported{AMQP10, NamedFailure} }
func (*amqp10Driver) fail(Delivery, string) error         { return &Unsupported{AMQP10, NamedFailure} }
func (*amqp10Driver) recover(string) error                { return &Unsupported{AMQP10, Recover} }

// roundTrip attaches an anonymous producer, and closes it.
func (a *amqp10Driver) roundTrip() error {
	l, err := a.conn.attach(&wire.Attach{Role: wire.Sender, Source: &wire.Source{}, Target: &wire.Target{}})
	if err != nil {
		return err
	}
	return a.conn.detach(l, true)
}

func (a *amqp10Driver) disconnect() error {
	defer a.abandon()
	if err := a.stopAll(); err != nil {
		return err
	}
	a.conn.write(&wire.Close{})
	_, err := await[*wire.Close](a.conn, nil)
	return err
}

func (a *amqp10Driver) hangUp() error {
	if err := a.conn.socket.CloseWrite(); err != nil {
		return err
	}
	return a.conn.answers.awaitClose(a.conn.patience)
}

func (a *amqp10Driver) abandon() { a.conn.abandon() }
