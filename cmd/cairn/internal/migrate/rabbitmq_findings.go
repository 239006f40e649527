package migrate

import (
	"slices"
	"strings"
	"time"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

const (
	// briefExpiry is an x-expires that could pass before the applications have been moved.
	briefExpiry = time.Minute
	// lowDeliveryLimit is below RabbitMQ's default, which a few crashes do not reach.
	lowDeliveryLimit = 5
)

// brokerFindings covers what the definitions' import cannot see.
func (r *rabbitMQ) brokerFindings() (findings []Finding) {
	for _, l := range r.overview.Listeners {
		f := Finding{Subject: l.Protocol + " (listeners)", Text: "Cairn does not speak this protocol: its clients must change to AMQP or STOMP."}
		if (strings.Contains(l.Protocol, "mqtt") || strings.HasPrefix(l.Protocol, "stream")) && !slices.Contains(findings, f) {
			findings = append(findings, f)
		}
	}
	if r.overview.isCairn() {
		return findings
	}
	if slices.ContainsFunc(r.defined.Queues, func(q api.QueueSpec) bool { return string(q.Arguments["x-queue-type"]) == `"quorum"` }) {
		findings = append(findings, Finding{Text: "A quorum queue becomes an ordinary one whose messages are all persistent. It is replicated if Cairn is a cluster."})
	}
	return append(findings, Finding{Text: "RabbitMQ does not tell how long a message has waited, so its TTL starts again in Cairn. " +
		"A message's own expiration goes on from the header timestamp_in_ms, if RabbitMQ has set that."})
}

func (r *rabbitMQ) queueFindings(q *Queue, l *listedQueue) (findings []Finding) {
	add := func(blocks bool, text string) { findings = append(findings, Finding{Text: text, Blocks: blocks}) }
	if l.Consumers > 0 && !q.Stream {
		add(false, "It has consumers, which will take some of the backlog, and so split its order. Stop them first.")
	}
	if l.Consumers > 0 && l.AutoDelete {
		add(false, "It is auto-delete, and its twin in Cairn will collect messages until a consumer has come and gone. Stop its consumers first, if it is only theirs.")
	}
	if q.Messages() == 0 {
		return findings
	}
	if !l.Durable {
		add(false, "It is transient, so it is moved last. A restart of Cairn loses its messages, as one of the old broker would.")
	}
	if limit, limited := l.limit("max-length"); limited && q.Messages() > limit {
		add(false, "It holds more than its max-length. What does not fit in Cairn stays: run the command again once consumers have made room.")
	}
	if expiry, expires := l.limit("expires"); expires && expiry < briefExpiry.Milliseconds() {
		add(true, "It is deleted with its messages after less than a minute without use, which may be before its consumers reach Cairn. Let them empty it first.")
	} else if expires {
		add(false, "It is deleted with its messages if it stays unused for its x-expires after the move.")
	}
	if limit, limited := l.limit("delivery-limit"); limited && !r.overview.isCairn() && !l.has("dead-letter-exchange") {
		if limit == 0 {
			add(true, "Its delivery limit is 0, so RabbitMQ would drop the message that is on its way if Cairn crashed. Give it a dead-letter exchange by a policy.")
		} else if limit < lowDeliveryLimit {
			add(false, "Its delivery limit is low. A crash of Cairn, or its refusal of a message, uses up a delivery of the messages on their way, and RabbitMQ drops those that have none left.")
		}
	}
	if q.Stream {
		add(false, "A stream is copied in order, with new offsets and arrival times. Each message has its old offset in the header x-original-stream-offset.")
	}
	if q.Stream && l.has("max-length-bytes") && !r.overview.isCairn() {
		add(false, "Cairn keeps a stream within its max-length-bytes exactly, and RabbitMQ by whole segments: raise the limit to keep the oldest messages.")
	}
	return findings
}
