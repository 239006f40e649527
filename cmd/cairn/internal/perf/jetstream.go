package perf

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// On NATS a queue is a JetStream stream with one durable consumer, which pushes to its subscribers.
const (
	natsConsumer = "c"
	// natsDefaultPrefetch stands in for auto-ack, which a work queue does not allow. It is NATS's default.
	natsDefaultPrefetch = 1000
	// natsAckWait keeps the tail of a slow run, which waits for its cumulative ack, from being sent again.
	natsAckWait = 24 * time.Hour
	// natsNoSuchStream is one of the API's error codes.
	natsNoSuchStream = 10059
)

func streamName(queue string) string      { return strings.ReplaceAll(queue, ".", "_") }
func deliverySubject(queue string) string { return "to." + queue }

func (c *Config) natsPrefetch() int { return cmp.Or(c.Prefetch, natsDefaultPrefetch) }

// natsAcksAll says whether an ack covers the deliveries before it. A work queue does
// not allow that, and among several subscribers it would cover the others' messages.
func (c *Config) natsAcksAll() bool {
	return c.Consumers == 1 && slices.Contains(c.QueueArgs, Field{"retention", "interest"})
}

// natsGroup is the group in which several subscribers share a queue, or "" for one.
func (c *Config) natsGroup() string {
	if c.Consumers > 1 {
		return natsConsumer
	}
	return ""
}

// validateNATS is for a run with NATS at either end.
func (c *Config) validateNATS(publishTo, consumeAt endpoint) error {
	switch {
	case publishTo.protocol != consumeAt.protocol:
		return errors.New("a nats:// URL cannot be paired with one of another protocol")
	case c.Selector != "" || c.Priorities > 0:
		return errors.New("NATS has no selectors, and its messages have no priorities")
	}
	return nil
}

type consumerSettings struct {
	Name          string        `json:"durable_name"`
	Subject       string        `json:"deliver_subject"`
	Group         string        `json:"deliver_group,omitempty"`
	AckPolicy     string        `json:"ack_policy"`
	AckWait       time.Duration `json:"ack_wait"`
	MaxAckPending int           `json:"max_ack_pending"`
}

// declare makes the consumer too, since a stream with interest retention drops what has none.
func (l *natsClient) declare(_, queue string) error {
	c, name := l.config, streamName(queue)
	stream := map[string]any{"name": name, "subjects": []string{queue}, "retention": "workqueue", "storage": "file"}
	if !c.Persistent {
		stream["storage"] = "memory"
	}
	for _, f := range c.QueueArgs {
		if stream[f.Name] = f.Text; json.Valid([]byte(f.Text)) {
			stream[f.Name] = json.RawMessage(f.Text)
		}
	}
	if err := l.callAPI("STREAM.CREATE."+name, stream); err != nil {
		return err
	}
	consumer := consumerSettings{natsConsumer, deliverySubject(queue), c.natsGroup(), "explicit", natsAckWait, c.natsPrefetch() * c.Consumers}
	if c.natsAcksAll() {
		consumer.AckPolicy = "all"
	}
	return l.callAPI("CONSUMER.CREATE."+name+"."+natsConsumer, struct {
		Stream   string           `json:"stream_name"`
		Consumer consumerSettings `json:"config"`
	}{name, consumer})
}

func (l *natsClient) remove(_ string, queues []string) error {
	for _, q := range queues {
		err := l.callAPI("STREAM.DELETE."+streamName(q), nil)
		if refusal, ok := errors.AsType[*jetStreamError](err); err != nil && (!ok || refusal.Code != natsNoSuchStream) {
			return err
		}
	}
	return nil
}

type jetStreamError struct {
	Code        int    `json:"err_code"`
	Description string `json:"description"`
}

func (e *jetStreamError) Error() string { return e.Description }

// callAPI sends a request as JSON, or an empty one for nil.
func (l *natsClient) callAPI(operation string, request any) (err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	if body, err = l.request("$JS.API."+operation, body); err != nil {
		return err
	}
	var answer struct{ Error *jetStreamError }
	if err := json.Unmarshal(body, &answer); err != nil {
		return fmt.Errorf("cannot read JetStream's answer to %s: %w", operation, err)
	}
	if answer.Error != nil {
		return fmt.Errorf("JetStream refused %s: %w", operation, answer.Error)
	}
	return nil
}
