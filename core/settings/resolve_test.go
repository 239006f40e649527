package settings

import (
	"math"
	"reflect"
	"testing"

	"github.com/cairnmq/cairn/core/props"
)

// table makes a Table of names, which gain "x-", and values.
func table(pairs ...any) props.Table {
	t := props.Table{}
	for i := 0; i < len(pairs); i += 2 {
		var v props.Value
		switch given := pairs[i+1].(type) {
		case int:
			v = props.Int32(int32(given))
		case int64:
			v = props.Int64(given)
		case float64:
			v = props.Float64(given)
		case bool:
			v = props.Bool(given)
		case string:
			v = props.String(given)
		default:
			v = given.(props.Value)
		}
		t = t.Append("x-"+pairs[i].(string), v)
	}
	return t
}

func defaults() Queue {
	return Queue{
		MessageTTL: None, Expires: None, MaxLength: None, MaxLengthBytes: None, DefaultTTL: None, DefaultPriority: None,
		Overflow: DropHead, RejectOnDiscard: true, RedeliveryMultiplier: 1, DedupWindow: 600_000,
	}
}

func TestEverySettingHasItsEffectFromEveryLayer(t *testing.T) {
	texts := map[string]string{
		"x-message-ttl": "1s", "x-expires": "2 min", "x-max-length": "3", "x-max-length-bytes": " 4 ",
		"x-overflow": "reject-publish-dlx", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "k",
		"x-max-priority": "5", "x-single-active-consumer": "TRUE", "x-queue-type": "quorum", "x-delivery-limit": "5",
		"x-jms-priorities": "false", "x-max-deliveries": "7", "x-redelivery-delay": "1.5s", "x-redelivery-multiplier": "2.5",
		"x-redelivery-max-delay": "1h30m", "x-redelivery-jitter": "0.2", "x-stop-on": "B, A,,B", "x-error-queue": "True",
		"x-transacted": "true", "x-reject-on-discard": "false", "x-dedup-window": "2d", "x-default-priority": "0",
		"x-default-ttl": "250ms", "x-default-persistent": "false", "x-consumer-timeout": "9",
		"x-group-rebalance": "true", "x-trace-window": "1h", "x-last-value-key": " symbol ",
	}
	want := Queue{
		MessageTTL: 1000, Expires: 120_000, MaxLength: 3, MaxLengthBytes: 4, Overflow: RejectPublishDLX,
		HasDeadLetter: true, HasDeadLetterKey: true, DeadLetterKey: "k", MaxPriority: 5, SingleActive: true, Quorum: true,
		MaxDeliveries: 6, RedeliveryDelay: 1500, RedeliveryMultiplier: 2.5, RedeliveryMaxDelay: 5_400_000, RedeliveryJitter: 0.2,
		StopOn: []string{"A", "B"}, ErrorQueue: "JMSAtLeastOnce_ErrorQueue", Transacted: true, DedupWindow: 172_800_000,
		DefaultTTL: 250, HasDefaultPersistent: true, ConsumerTimeout: 9, GroupRebalance: true, TraceWindow: 3_600_000, LastValueKey: "symbol",
	}
	var typed, text props.Table
	for _, name := range Names() {
		if !byName[name].suits(false) {
			continue
		}
		v, err := FromText(name, texts[name])
		if err != nil {
			t.Fatal(err)
		}
		typed, text = typed.Append(name, v), text.Append(name, props.String(texts[name]))
	}
	for _, err := range []error{Validate("q", "/", typed), ValidateConfigured("q", "/", text), ValidatePolicy(text)} {
		if err != nil {
			t.Error(err)
		}
	}
	for i, l := range []Layers{{Args: typed}, {Configured: text}, {Policy: text}, {Defaults: typed}} {
		if got := Resolve("q", l); !reflect.DeepEqual(got, want) {
			t.Errorf("layer %d:\n got %+v\nwant %+v", i, got, want)
		}
	}
}

func TestDefaultsAndPrecedence(t *testing.T) {
	dropping := table("message-ttl", 1, "expires", 1, "max-length", 1, "max-length-bytes", 1, "default-ttl", 1,
		"max-deliveries", 1, "delivery-limit", 1, "stop-on", "E", "error-queue", "errors", "redelivery-delay", 5)
	for name, c := range map[string]struct {
		layers Layers
		want   func(*Queue)
	}{
		"nothing given": {Layers{}, func(*Queue) {}},
		"the stronger layer wins": {Layers{
			Args:       table("redelivery-delay", 9),
			Configured: table("redelivery-delay", 2, "dedup-window", 8),
			Policy:     table("dedup-window", 3, "jms-priorities", false),
			Defaults:   table("jms-priorities", true),
		}, func(q *Queue) { q.RedeliveryDelay, q.DedupWindow = 9, 8 }},
		"the lower length or TTL wins": {Layers{
			Args:       table("message-ttl", 9, "max-length", 0, "expires", 9, "default-ttl", 0),
			Configured: table("message-ttl", 5, "max-length-bytes", 9),
			Policy:     table("message-ttl", 7, "max-length", 5, "max-length-bytes", 2, "expires", 3, "default-ttl", 4),
		}, func(q *Queue) { q.MessageTTL, q.MaxLength, q.MaxLengthBytes, q.Expires, q.DefaultTTL = 5, 0, 2, 3, 4 }},
		"an adapter's default is no limit on the user": {
			Layers{Policy: table("max-length", 9), Defaults: table("max-length", 1)}, func(q *Queue) { q.MaxLength = 9 }},
		"a default TTL of 0 is never": {Layers{Args: table("default-ttl", 0)}, func(*Queue) {}},
		"transacted delays and rejects": {Layers{Policy: table("transacted", true)},
			func(q *Queue) { q.Transacted, q.RedeliveryDelay, q.Overflow = true, 15_000, RejectPublish }},
		"what transacted implies loses to any layer": {
			Layers{Args: table("transacted", true), Policy: table("redelivery-delay", 0, "overflow", "drop-head")},
			func(q *Queue) { q.Transacted = true }},
		"a topic subscription discards the new message silently": {Layers{Defaults: table("reject-on-discard", false)},
			func(q *Queue) { q.RejectOnDiscard, q.Overflow = false, RejectPublish }},
		"the delivery limit of the stronger layer wins": {
			Layers{Args: table("delivery-limit", 8), Policy: table("max-deliveries", 2)}, func(q *Queue) { q.MaxDeliveries = 9 }},
		"no limit beats a policy's": {Layers{Args: table("max-deliveries", 0), Policy: table("delivery-limit", 2)}, func(*Queue) {}},
		"within a layer the lower limit wins": {
			Layers{Args: table("delivery-limit", -1, "max-deliveries", 2)}, func(q *Queue) { q.MaxDeliveries = 2 }},
		"a delivery limit of 0 is one delivery": {Layers{Args: table("delivery-limit", 0)}, func(q *Queue) { q.MaxDeliveries = 1 }},
		"quorum alone discards nothing":         {Layers{Args: table("queue-type", "quorum")}, func(q *Queue) { q.Quorum = true }},
		"quorum with an error queue has a limit": {Layers{Args: table("queue-type", "quorum"), Policy: table("error-queue", "e")},
			func(q *Queue) { q.Quorum, q.ErrorQueue, q.MaxDeliveries = true, "e", 21 }},
		"quorum with a dead-letter exchange has a limit": {Layers{Args: table("queue-type", "quorum", "dead-letter-exchange", "")},
			func(q *Queue) { q.Quorum, q.HasDeadLetter, q.MaxDeliveries = true, true, 21 }},
		"quorum's limit can be lifted": {Layers{Args: table("queue-type", "quorum", "error-queue", "e", "delivery-limit", -1)},
			func(q *Queue) { q.Quorum, q.ErrorQueue = true, "e" }},
		"false turns off a policy's error queue": {
			Layers{Args: table("error-queue", false), Policy: table("error-queue", true)}, func(*Queue) {}},
		"a dead-letter key needs an exchange": {Layers{Policy: table("dead-letter-routing-key", "k")}, func(*Queue) {}},
		"max-priority replaces implied JMS priorities": {
			Layers{Args: table("max-priority", 3), Defaults: table("jms-priorities", true)}, func(q *Queue) { q.MaxPriority = 3 }},
		"max-priority leaves chosen JMS priorities": {Layers{Args: table("max-priority", 3, "jms-priorities", true)},
			func(q *Queue) { q.MaxPriority, q.JMSPriorities = 3, true }},
		"no policy makes an error queue drop": {Layers{Policy: dropping, IsErrorQueue: true}, func(q *Queue) { q.RedeliveryDelay = 5 }},
		"nor through quorum's default": {Layers{Policy: table("queue-type", "quorum", "dead-letter-exchange", ""), IsErrorQueue: true},
			func(q *Queue) { q.Quorum, q.HasDeadLetter = true, true }},
		"nor the policy that names it": {Layers{Policy: table("error-queue", "q", "max-deliveries", 3)}, func(*Queue) {}},
		"an error queue keeps its own limits": {Layers{Configured: table("message-ttl", 9), Policy: dropping, IsErrorQueue: true},
			func(q *Queue) { q.MessageTTL, q.RedeliveryDelay = 9, 5 }},
		"no queue is its own error queue": {Layers{Args: table("error-queue", "q")}, func(*Queue) {}},
	} {
		want := defaults()
		c.want(&want)
		if got := Resolve("q", c.layers); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestBackoff(t *testing.T) {
	doubling := table("redelivery-delay", 100, "redelivery-multiplier", 2)
	capped := doubling.With("x-redelivery-max-delay", props.String("1s"))
	jittered := capped.With("x-redelivery-jitter", props.Float32(0.1))
	for i, c := range []struct {
		args     props.Table
		failures uint32
		random   float64
		want     int64
	}{
		{table("redelivery-multiplier", 2), math.MaxUint32, 0, 0},
		{table("redelivery-delay", 100), 9, 0, 100},
		{doubling, 1, 0, 100},
		{doubling, 3, 0.9, 400},
		{doubling, math.MaxUint32, 0, MaxDuration},
		{capped, 5, 0, 1000},
		{jittered, 1, 0, 90},
		{jittered, 1, 0.9999, 110},
		{jittered, 50, 0, 900},
		{jittered, 50, 0.9999, 1000},
	} {
		q := Resolve("q", Layers{Args: c.args})
		if got := q.Backoff(c.failures, c.random); got != c.want {
			t.Errorf("case %d: got %d ms, want %d", i, got, c.want)
		}
	}
}

func TestStopsOnlyOnTheExactNames(t *testing.T) {
	q := Resolve("q", Layers{Args: table("stop-on", props.Array(props.String("Bad, Input"), props.String("")))})
	for name, want := range map[string]bool{"Bad, Input": true, "Bad": false, "bad, input": false, "": false} {
		if q.StopsOn(name) != want {
			t.Errorf("%q: want %t", name, want)
		}
	}
}
