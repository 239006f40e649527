package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// vhosts gives the vhosts whose things a list shows.
func (c *call) vhosts() []string { return keep(c.broker.Vhosts(), c.inScope) }

// ageOf gives the time since a moment in epoch milliseconds, or 0 for 0.
func ageOf(at int64) time.Duration {
	if at == 0 {
		return 0
	}
	return max(0, time.Since(time.UnixMilli(at)))
}

func queueSpec(q *core.QueueInfo) api.QueueSpec {
	return api.QueueSpec{Name: q.Name, Vhost: q.Vhost, Durable: q.Durable, AutoDelete: q.AutoDelete, Arguments: tableJSON(q.Args)}
}

func deliveryLimit(maxDeliveries uint32) json.RawMessage {
	if maxDeliveries == 0 {
		return json.RawMessage(`"unlimited"`)
	}
	return fmt.Append(nil, maxDeliveries-1)
}

var noPolicy = &core.Policy{}

func (s *service) queueJSON(q *core.QueueInfo, holdsFailures bool) api.Queue {
	out := api.Queue{
		QueueSpec: queueSpec(q), QueueTotals: queueTotals(&q.QueueStats), Exclusive: q.Exclusive,
		Type: "classic", State: "running", Node: s.node, Consumers: q.Consumers,
		OldestAge: ageOf(q.OldestAt).Milliseconds(), ReadyBytes: q.ReadyBytes, Memory: q.Memory,
		ErrorQueue: q.Settings.ErrorQueue, IsErrorQueue: holdsFailures, Retrying: q.Retrying, FailuresSinceAck: q.FailuresSinceAck,
		MessageStats: messageStats(&q.QueueStats),
	}
	if q.Settings.Quorum {
		out.Type, out.DeliveryLimit = "quorum", deliveryLimit(q.Settings.MaxDeliveries)
	} else if out.Stream = streamJSON(q.Stream); out.Stream != nil {
		out.Type = "stream"
	}
	policy, operator := cmp.Or(q.Policy, noPolicy), cmp.Or(q.OperatorPolicy, noPolicy)
	out.Policy, out.OperatorPolicy = policy.Name, operator.Name
	out.PolicyDefinition = settingsJSON(settings.Merged(policy.Definition, operator.Definition))
	if q.Owner != "" {
		out.Owner = new(connectionDetails(q.Owner))
	}
	return out
}

// onlyDelays is true of a queue that nobody reads, and whose messages wait to expire.
func onlyDelays(q *core.QueueInfo) bool {
	return q.Consumers == 0 && q.Delivered == 0 && (q.Settings.MessageTTL != settings.None || q.Dropped[queue.DropExpired] > 0)
}

// errorQueues says in which of a vhost's queues failed messages end. A queue
// that gets dead letters and passes its own on is a step of a retry loop.
func (s *service) errorQueues(vhost string, all []core.QueueInfo) func(*core.QueueInfo) bool {
	exchanges, fed := map[string]bool{}, map[string]bool{}
	for i := range all {
		if onlyDelays(&all[i]) {
			continue
		}
		if set := all[i].Settings; set.HasDeadLetter && set.DeadLetterExchange != "" {
			exchanges[set.DeadLetterExchange] = true
		} else if set.HasDeadLetterKey {
			fed[set.DeadLetterKey] = true
		}
	}
	if len(exchanges) > 0 {
		for _, b := range s.broker.Bindings(vhost) {
			if exchanges[b.Source] && !b.ToExchange {
				fed[b.Destination] = true
			}
		}
	}
	return func(q *core.QueueInfo) bool {
		return q.IsErrorQueue && q.Name != core.SchedulesQueue || q.Name == core.UndeliveredQueue || fed[q.Name] && !q.Settings.HasDeadLetter
	}
}

func (c *call) listQueues() error {
	onlyErrors, err := c.flag("error_queues")
	onlyStreams, streamsErr := c.flag("streams")
	if err := cmp.Or(err, streamsErr); err != nil {
		return err
	}
	var list []api.Queue
	for _, vhost := range c.vhosts() {
		all := c.broker.Queues(vhost, "")
		holdsFailures := c.errorQueues(vhost, all)
		list = slices.Grow(list, len(all))
		for i := range all {
			if failures := holdsFailures(&all[i]); (failures || !onlyErrors) && (all[i].Stream != nil || !onlyStreams) {
				list = append(list, c.queueJSON(&all[i], failures))
			}
		}
	}
	return answerList(c, list, func(q *api.Queue) (string, string) { return q.Vhost, q.Name })
}

// listDetailedQueues is listQueues, which has the details anyway. A vhost may be named
// "detailed" too, and then the path means that.
func (c *call) listDetailedQueues() error {
	if name := "detailed"; c.broker.HasVhost(name) {
		c.r.SetPathValue("vhost", name)
		if err := c.checkVhost(name); err != nil {
			return err
		}
	}
	return c.listQueues()
}

func (c *call) findQueue(name string) (*core.QueueInfo, error) {
	if found := c.broker.Queues(c.path("vhost"), name); len(found) == 1 {
		return &found[0], nil
	}
	return nil, notFound("there is no queue %q in vhost %q", name, c.path("vhost"))
}

func (c *call) getQueue() error {
	q, err := c.findQueue(c.path("queue"))
	if err != nil {
		return err
	}
	out := c.queueJSON(q, c.errorQueues(q.Vhost, c.broker.Queues(q.Vhost, ""))(q))
	out.Settings, out.ConsumerDetails = settingsJSON(q.Settings.Table()), c.consumersOf(q.Vhost, q.Name)
	return c.answer(c.columnsOf(out))
}

func (s *service) declareQueue(client *core.Client, spec api.QueueSpec) error {
	if spec.Name == "" {
		return badRequest("a queue needs a name")
	}
	args, err := s.table("arguments", spec.Arguments)
	if err != nil {
		return err
	}
	_, err = client.DeclareQueue(core.QueueSpec{Name: spec.Name, Durable: spec.Durable, AutoDelete: spec.AutoDelete, Args: args})
	return err
}

func (c *call) putQueue() error {
	spec := api.QueueSpec{Durable: true}
	if err := c.read(&spec); err != nil {
		return err
	}
	spec.Name = c.path("queue")
	_, missing := c.findQueue(spec.Name)
	return c.change(missing != nil, func(client *core.Client) error { return c.declareQueue(client, spec) })
}

func (c *call) deleteQueue() error {
	_, missing := c.findQueue(c.path("queue"))
	ifUnused, unusedErr := c.flag("if-unused")
	ifEmpty, emptyErr := c.flag("if-empty")
	if err := cmp.Or(missing, c.onlyParameters("if-empty", "if-unused"), unusedErr, emptyErr); err != nil {
		return err
	}
	return c.change(false, func(client *core.Client) error {
		_, err := client.DeleteQueue(c.path("queue"), ifUnused, ifEmpty)
		return err
	})
}
