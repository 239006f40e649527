package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/message"
	openwire "github.com/cairnmq/cairn/openwire/bridge"
	"github.com/cairnmq/cairn/protocol/admin/api"
	"github.com/cairnmq/cairn/protocol/jms"
)

const deadLetterQueue = "ActiveMQ.DLQ"

// activeMQ is an ActiveMQ Classic, as far as OpenWire shows it. Each question has a
// connection of its own.
type activeMQ struct {
	url     string // with the login
	address bridge.Address
}

func openActiveMQ(from From) (Source, error) {
	if from.AMQP != "" || from.UniqueIDs {
		return nil, exit.Usage.Errorf("--from-amqp and --unique-ids are for RabbitMQ: leave them out")
	}
	u, err := parseURL("--from", from.URL, "tcp://user:password@host:61616")
	if err != nil {
		return nil, err
	}
	a := &activeMQ{url: u.String()}
	if a.address, err = bridge.ParseAddress(a.url); err != nil {
		return nil, exit.Usage.Errorf("--from: %v", err)
	}
	return a, nil
}

func (*activeMQ) Close() {}

func (a *activeMQ) inspect(ctx context.Context, ask func(*openwire.Inspector) error) error {
	limited, cancel := context.WithTimeoutCause(ctx, answerTime, fmt.Errorf("no answer within %v", answerTime))
	defer cancel()
	i, err := openwire.Inspect(limited, a.address)
	if err == nil {
		defer i.Close()
		if i.IsCairn() {
			return exit.Usage.Errorf("--from names a Cairn: give its management address, as in http://user:password@host:15672")
		}
		err = ask(i)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, openwire.ErrNoAdvisories):
		return fmt.Errorf("ActiveMQ at %s does not tell which queues it has: set advisorySupport=\"true\" on its broker, and restart it", a.address.Host)
	case openwire.IsRefusal(err):
		return exit.Refused.Errorf("ActiveMQ at %s refuses: %v", a.address.Host, err)
	}
	return exit.Unreachable.Errorf("ActiveMQ at %s: %v", a.address.Host, err)
}

func (a *activeMQ) queueNames(ctx context.Context) (names []string, err error) {
	err = a.inspect(ctx, func(i *openwire.Inspector) (err error) {
		names, err = i.Queues()
		return err
	})
	return names, err
}

// isPattern is true of the queue that ActiveMQ makes for a producer with a wildcard.
func isPattern(name string) bool { return core.HasWildcard(name) }

// whyNoTwin is "" if a Cairn's queue can have this name, and a bridge can spell it.
func whyNoTwin(name string) string {
	if len(name) > message.MaxName || strings.HasPrefix(name, "amq.") || strings.ContainsAny(name, "\r\n") {
		return fmt.Sprintf("in Cairn a queue's name has at most %d bytes and no line break, and does not begin with amq", message.MaxName)
	}
	if err := openwire.CheckName(name); err != nil {
		return err.Error()
	}
	return ""
}

func (a *activeMQ) Survey(ctx context.Context) (*Survey, error) {
	names, err := a.queueNames(ctx)
	if err != nil {
		return nil, err
	}
	s := &Survey{Product: "ActiveMQ", Address: a.address.Host, Findings: []Finding{
		{Text: "OpenWire does not show activemq.xml. Its users, permissions and policies, and its composite destinations, are not copied."},
		{Text: "Each backlog keeps the order in which ActiveMQ delivers it. For prioritizedMessages, give the queue the policy jms-priorities."},
		{Text: "Messages that were not persistent become so, and delivery counts start again."},
	}}
	if !slices.Contains(names, deadLetterQueue) { // ActiveMQ makes it when a message expires, which may be during the move
		names = append(names, deadLetterQueue)
	}
	var file struct {
		Queues []api.QueueSpec `json:"queues"`
	}
	for _, name := range names {
		if isPattern(name) {
			s.Findings = append(s.Findings, Finding{Subject: name, Text: "Its name is a wildcard, so no queue is made for it. Messages that were sent to it cannot be moved, and are counted at the end."})
		} else if whyNoTwin(name) == "" {
			file.Queues = append(file.Queues, api.QueueSpec{Name: name, Vhost: core.DefaultVhost, Durable: true, Arguments: api.Table{}})
		}
	}
	s.Definitions, err = json.Marshal(file)
	return s, err
}

func (a *activeMQ) Queues(ctx context.Context) (queues []Queue, err error) {
	names, err := a.queueNames(ctx)
	if err != nil {
		return nil, err
	}
	var patterns []Queue
	for _, name := range names {
		if isPattern(name) {
			patterns = append(patterns, a.describe(name))
		} else {
			queues = append(queues, a.describe(name))
		}
	}
	if err := a.count(ctx, queues); err != nil {
		return nil, err
	}
	// A pattern's count includes the queues that it matches. Once those are empty, it shows
	// what was sent to the pattern itself.
	if !slices.ContainsFunc(queues, func(q Queue) bool { return q.Ready > 0 && q.Unreachable == "" }) {
		if err := a.count(ctx, patterns); err != nil {
			return nil, err
		}
		queues = append(queues, slices.DeleteFunc(patterns, func(q Queue) bool { return !q.leavesMessages() })...)
	}
	others, err := a.unreachable(ctx)
	return append(queues, others...), err
}

func (a *activeMQ) describe(name string) Queue {
	q := Queue{
		Vhost: core.DefaultVhost, Name: name, Type: "queue", ExactlyOnce: true, Unreachable: whyNoTwin(name),
		Source: BridgeSource{URL: a.url, Destination: strings.TrimPrefix(jms.ExistingQueueDestination(name), "/amq")},
	}
	if name == deadLetterQueue {
		q.Stage = 1 // the others' messages may expire into it
	}
	return q
}

func (a *activeMQ) count(ctx context.Context, queues []Queue) error {
	const perConnection = 50 // so that answerTime is enough
	for some := range slices.Chunk(queues, perConnection) {
		err := a.inspect(ctx, func(i *openwire.Inspector) error {
			for n := range some {
				q := &some[n]
				count, meanSize, err := i.Count(q.Name)
				if openwire.IsRefusal(err) {
					q.Unreachable, q.Uncounted = "ActiveMQ refuses to show it: "+err.Error(), true
				} else if err != nil {
					return err
				}
				q.Ready, q.MeanSize, q.AtLeast = count, meanSize, count == openwire.MaxCount
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *activeMQ) Recount(ctx context.Context, q *Queue) error {
	one := []Queue{*q}
	err := a.count(ctx, one)
	*q = one[0]
	return err
}

// unreachable gives what holds messages and is no queue.
func (a *activeMQ) unreachable(ctx context.Context) (all []Queue, err error) {
	add := func(kind, name, why string, count int64) {
		all = append(all, Queue{Vhost: core.DefaultVhost, Name: name, Type: kind, Unreachable: why, Held: count, Uncounted: count == 0})
	}
	err = a.inspect(ctx, func(i *openwire.Inspector) error {
		prepared, err := i.Recover()
		if err != nil {
			return err
		}
		for _, xid := range prepared {
			add("transaction", xid.Name(), "it is a prepared XA branch, which its transaction manager must finish in ActiveMQ", 0)
		}
		switch jobs, err := i.Scheduled(); {
		case openwire.IsRefusal(err):
			add("scheduler", "scheduled messages", "ActiveMQ refuses to show them: "+err.Error(), 0)
		case err != nil:
			return err
		case jobs > 0:
			add("scheduler", "scheduled messages", "ActiveMQ gives them out only when they are due: wait for that, or remove them", jobs)
		}
		subscriptions, listed, err := i.DurableSubscriptions()
		if err != nil && !openwire.IsRefusal(err) {
			return err
		}
		if !listed {
			add("subscription", "durable subscriptions", "this ActiveMQ does not list them: see in its console that none has a backlog", 0)
		}
		for _, s := range subscriptions {
			add("subscription", fmt.Sprintf("%s of client %s on topic %s", s.Name, s.ClientID, s.Topic),
				"only its own client can read a durable subscription: let that empty it, and then remove it from ActiveMQ", 0)
		}
		return nil
	})
	slices.SortFunc(all, func(a, b Queue) int { return strings.Compare(a.Type+a.Name, b.Type+b.Name) })
	return all, err
}
