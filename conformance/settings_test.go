package conformance_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func TestQueueDefaultsApplyOnlyWhereTheMessageSetsNone(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		q := w.Queue("q", deadLetterTo(dead, table{
			"x-jms-priorities": true, "x-default-priority": 8, "x-default-ttl": momentMS, "x-default-persistent": true,
		}))
		start := time.Now()
		w.Publish(q,
			message{Body: "own priority", Priority: 6, TTL: age},
			message{Body: "default priority and mode", Mode: client.Unstated, TTL: age},
			message{Body: "default ttl"})
		w.Interlude()
		w.NotBefore(w.Holds(dead, "default ttl")[0], start, moment)
		d := w.Consume(q, options{}).ExpectAll("default priority and mode", "own priority")[0]
		if w.To == client.STOMP {
			w.HasHeaders(d, headers{"priority": "8", "persistent": "true"})
		}
	})
}

func TestTheDeliveryModeThatCountsIsTheMessagesThenTheQueuesDefault(t *testing.T) {
	suite.Each.Private().Run(t, func(w *world) {
		queues := map[client.Destination][]string{
			w.Queue("persistent", table{"x-default-persistent": true}): {"persistent", "unstated"},
			w.Queue("transient", table{"x-default-persistent": false}): {"persistent"},
			w.Queue("quorum", table{"x-queue-type": "quorum"}):         {"persistent", "transient", "unstated"},
		}
		for q := range queues {
			w.Publish(q, message{Body: "persistent"},
				message{Body: "transient", Mode: client.Transient}, message{Body: "unstated", Mode: client.Unstated})
		}
		w.CutPower()
		for q, survivors := range queues {
			w.Holds(q, survivors...)
		}
	})
}

func TestABadSettingIsRefusedWithItsNameAndTheReasonAndCreatesNothing(t *testing.T) {
	bad := table{
		"x-error-queue": "amq.errors", "x-stop-on": strings.Repeat("e,", 300), "x-dead-letter-exchange": strings.Repeat("x", 256),
		"x-message-ttl": -1, "x-expires": 0, "x-max-length": "many", "x-max-length-bytes": -5, "x-overflow": "spill",
		"x-dead-letter-routing-key": "with no exchange", "x-max-priority": 256, "x-single-active-consumer": "perhaps",
		"x-delivery-limit": "few", "x-queue-type": "river", "x-jms-priorities": "perhaps", "x-max-deliveries": -1,
		"x-redelivery-delay": "soon", "x-redelivery-multiplier": 0, "x-redelivery-max-delay": -1, "x-redelivery-jitter": 7,
		"x-transacted": "perhaps", "x-reject-on-discard": "perhaps", "x-dedup-window": -1, "x-default-priority": -1,
		"x-default-ttl": "long", "x-default-persistent": "perhaps", "x-consumer-timeout": -1,
		"x-group-rebalance": "perhaps",
	}
	reason := regexp.MustCompile(`use |limit is|value_negative|value_zero|expected integer|no_dlx`)
	suite.Each.Run(t, func(w *world) {
		for name, value := range bad {
			err := w.Sender().TryDeclare(w.Name("q"), table{name: value})
			w.Refused(err, client.Precondition, name)
			if !reason.MatchString(err.Error()) {
				w.Errorf("the refusal %q gives no reason", err)
			}
		}
		_, err := w.Channel().QueueDeclarePassive(w.Name("q"), false, false, false, false, nil)
		w.Refused(err, client.NotFound)
	})
}

func TestASendShapesTheQueueThatItCreatesAndNoOther(t *testing.T) {
	suite.STOMP.WithRestarts().Run(t, func(w *world) {
		w.Stomp().Run(`>> SEND destination:/queue/$q x-max-length:2 x-redelivery-delay:15s | 1`)
		w.Interlude()
		w.Stomp().Run(`
			>> SEND destination:/queue/$q x-max-length:100 | 2
			>> SEND destination:/queue/$q | 3`)
		w.Holds(client.Queue(w.Name("q")), "2", "3")
	})
}

func TestARedeclareComparesRabbitMQsArgumentsAndWhatItNames(t *testing.T) {
	suite.FromAMQP.WithRestarts().Run(t, func(w *world) {
		name := w.Name("q")
		w.Must(w.Receiver().TryDeclare(name, table{"x-expires": int32(ageMS), "x-max-deliveries": 3}))
		w.Interlude()
		redeclare := func(args table) error { return w.Sender().TryDeclare(name, args) }
		w.Must(redeclare(table{"x-expires": int64(ageMS)}))
		w.Must(redeclare(table{"x-expires": ageMS, "x-queue-type": "classic", "x-max-deliveries": int8(3), "x-unknown": 1}))
		w.Refused(redeclare(nil), client.Precondition, "inequivalent arg 'x-expires'")
		declaredAs := map[client.Protocol]string{client.AMQP: "'signedint'", client.STOMP: "'long'"}[w.To]
		w.Refused(redeclare(table{"x-expires": "3600000"}), client.Precondition, "x-expires", "'longstr'", declaredAs)
		w.Refused(redeclare(table{"x-expires": ageMS, "x-max-deliveries": 4}), client.Precondition, "x-max-deliveries")
	})
}

func TestEverySettingWorksWithEveryOther(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		dead := w.Queue("dead", nil)
		work, errors := withErrorQueue(w, deadLetterTo(dead, table{
			"x-queue-type": "quorum", "x-jms-priorities": true, "x-single-active-consumer": true, "x-transacted": true,
			"x-max-length": 10, "x-message-ttl": ageMS, "x-expires": ageMS, "x-consumer-timeout": ageMS,
			"x-max-deliveries": 2, "x-redelivery-delay": 10, "x-redelivery-multiplier": 2, "x-stop-on": "Invalid",
		}))
		job := func(body string, priority, delay int) message {
			return message{Body: body, Mode: client.Transient, Priority: priority, Headers: table{
				"JMSXGroupID": "g", "x-dedup-id": body, "x-delay": delay, "region": "eu",
			}}
		}
		w.Publish(work, job("low", 2, 0), job("high", 8, 0), job("high", 8, 0), job("late", 9, ageMS),
			message{Body: "unselected"}, message{Body: "expired", TTL: time.Millisecond})
		w.Interlude()
		w.Holds(dead, "expired")
		worker := w.Consume(work, options{Selector: "region = 'eu'"})
		for count := 1; count <= 2; count++ {
			worker.Begin()
			worker.Ack(worker.ExpectCount("high", count))
			worker.Rollback()
		}
		worker.Begin()
		worker.Ack(worker.Expect("low"))
		worker.Commit()
		worker.Close()
		w.Interlude()
		w.Holds(errors, "high")
		w.Holds(work, "unselected")
	})
}
