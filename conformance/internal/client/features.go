package client

import "fmt"

// Feature is something that a scenario may rely on, and that some protocol lacks or
// gives another meaning. A Client that is asked for one that it lacks answers with
// Unsupported, and a scenario that only relies on one says so with World.Needs.
type Feature string

// The features.
const (
	// Of destinations and consumers
	ExchangeSources   Feature = "subscriptions to exchanges"
	ControlVerbs      Feature = "control verbs"
	QueueSettings     Feature = "queue settings"
	ConsumerArguments Feature = "consumer arguments"
	JMSSubscriptions  Feature = "browsers, noLocal and named subscriptions"
	DirectReplyTo     Feature = "direct reply-to"
	PrefetchLimit     Feature = "a prefetch that the broker keeps"
	ErrorCodes        Feature = "a code for each kind of refusal"

	// Of settling
	SettleOnSend        Feature = "settling on send"
	StrictAcks          Feature = "an error for an unknown ack"
	Requeue             Feature = "requeue without a delivery limit"
	RejectEarly         Feature = "rejection within a delivery limit"
	Discards            Feature = "undeliverable messages with no place to go"
	NamedFailure        Feature = "failures that name their error"
	Recover             Feature = "recover"
	NackInTransaction   Feature = "nacks in a transaction"
	RollbackKeeps       Feature = "a rollback that keeps deliveries"
	RollbackFails       Feature = "a rollback that fails deliveries"
	RollbackFailsOldest Feature = "a rollback that fails a delivery it has not settled"
	CountAfterRestart   Feature = "a count that a restart does not raise"
	CountAfterLeaving   Feature = "a count that an orderly leave does not raise"

	// Of messages
	SenderID         Feature = "a sender's id beside the broker's"
	BrokerTimestamp  Feature = "a JMSTimestamp of the broker's"
	UnstatedMode     Feature = "a message with no delivery mode"
	UnstatedPriority Feature = "a message with no priority"
	UserID           Feature = "user id"
	EditedProperties Feature = "properties that the broker renames"
)

// lacks says, for each protocol, what it has in place of a feature.
var lacks = map[Protocol]map[Feature]string{
	AMQP:  {JMSSubscriptions: "a client declares and binds queues of its own"},
	STOMP: {DirectReplyTo: "a temporary queue serves"},
	OpenWire: {
		ExchangeSources:   "a consumer names a queue or a topic",
		ControlVerbs:      "it has XA of its own",
		QueueSettings:     "a queue gets them from a policy, or from another protocol",
		ConsumerArguments: "a consumer has only JMS's options",
		DirectReplyTo:     "a temporary queue serves",
		ErrorCodes:        "JMS's exceptions do not tell a locked queue from a missing one, and XA has codes of its own",

		SettleOnSend:        "the client acks in every mode",
		StrictAcks:          "such acks are normal after a failover",
		Requeue:             "the client retries by itself, and its poison ack then makes the message undeliverable",
		RejectEarly:         "a poison ack is a failed delivery there",
		Discards:            "they go to ActiveMQ.DLQ",
		Recover:             "the client replays what it holds",
		NackInTransaction:   "a poison ack is no part of one",
		RollbackFails:       "the client keeps the messages, and sends a poison ack when it gives up",
		RollbackFailsOldest: "the client keeps the messages",
		CountAfterRestart:   "the count is JMS's only redelivered flag",
		CountAfterLeaving:   "the count is JMS's only redelivered flag",

		SenderID:         "the client numbers its messages, and that is their id",
		BrokerTimestamp:  "it is the sender's",
		UnstatedMode:     "the client always sends one",
		UnstatedPriority: "the client sends 4",
		UserID:           "a sender states none",
	},
	AMQP10: {
		ConsumerArguments: "a link has only filters and modes",
		PrefetchLimit:     "the client gives credit, and a withdrawn delivery gives none back",

		StrictAcks:          "a disposition covers whichever deliveries of its range are unsettled",
		NamedFailure:        "only a rejection has an error",
		Recover:             "the client replays what it holds",
		RollbackKeeps:       "every rollback fails its deliveries",
		RollbackFailsOldest: "a JMS client settles each message in the transaction as it receives it",
		CountAfterRestart:   "the count is JMS's only redelivered flag",

		SenderID:         "the sender's id is the message's",
		BrokerTimestamp:  "it is the sender's",
		UnstatedMode:     "a message that is not durable is transient",
		EditedProperties: "only annotations may change on the way",
	},
}

// Has says whether the protocol has a feature.
func (p Protocol) Has(f Feature) bool { return lacks[p][f] == "" }

// Check gives Unsupported for the first of these features that the protocol lacks.
func (p Protocol) Check(features ...Feature) error {
	for _, f := range features {
		if !p.Has(f) {
			return &Unsupported{p, f}
		}
	}
	return nil
}

// Unsupported says that a protocol cannot express what was asked. Nothing was sent.
type Unsupported struct {
	Protocol Protocol
	Feature  Feature
}

func (u *Unsupported) Error() string {
	return fmt.Sprintf("%s lacks %s: %s", u.Protocol, u.Feature, lacks[u.Protocol][u.Feature])
}

// CanSend checks that the protocol can express a send.
func (p Protocol) CanSend(to Destination, m Message) error {
	for _, need := range []struct {
		feature Feature
		used    bool
	}{
		{ControlVerbs, to.ExchangeName() == controlExchange},
		{UnstatedMode, m.Mode == Unstated},
		{UserID, m.UserID != ""},
		{SenderID, m.SenderID != ""},
	} {
		if need.used && !p.Has(need.feature) {
			return &Unsupported{p, need.feature}
		}
	}
	return nil
}

func (p Protocol) canSubscribe(from Destination, o Options) error {
	switch {
	case from.isExchange() && !p.Has(ExchangeSources):
		return &Unsupported{p, ExchangeSources}
	case (len(o.Extra) > 0 || o.Ack == DupsOK) && !p.Has(ConsumerArguments):
		return &Unsupported{p, ConsumerArguments}
	case o.Browse || o.NoLocal || o.Durable != "":
		return p.Check(JMSSubscriptions)
	}
	return nil
}

// HasDeliveryLimit says whether a queue with these settings has one.
func HasDeliveryLimit(settings Table) bool {
	has := func(name string) bool { return settings[name] != nil }
	return has("x-max-deliveries") || has("x-delivery-limit") ||
		settings["x-queue-type"] == "quorum" && (has("x-dead-letter-exchange") || has("x-error-queue"))
}
