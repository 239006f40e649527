package stomp

import (
	"testing"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
)

func TestEverySpellingOfAQueueReachesIt(t *testing.T) {
	c := startBroker(t, setup{}).connect().done("SUBSCRIBE id:s destination:/queue/a%2Fb")
	for _, destination := range []string{"/queue/a/b", "a/b", "/amq/queue/a%2Fb", "/reply-queue/a/b"} {
		c.run("> SEND destination:" + destination + "\n< MESSAGE subscription:s destination:/queue/a%2Fb")
	}
}

// Core drops line breaks from a new queue's name, so a message sent to that
// name would be confirmed and reach no queue.
func TestAQueueNameWithALineBreakIsRefused(t *testing.T) {
	b := startBroker(t, setup{})
	for _, destination := range []string{`/queue/a\nb`, `a\rb`, `/topic/t,/queue/a\nb`} {
		b.connect().raw("SEND\nreceipt:r\ndestination:" + destination + "\n\n\x00").run("< ERROR message:precondition_failed | line break")
	}
}

func TestOnlyAQueueDestinationCreatesAQueue(t *testing.T) {
	b := startBroker(t, setup{})
	b.connect().done("SEND destination:/amq/queue/q").done("SEND destination:/reply-queue/q")
	b.holds("q")
}

func TestOnlyTheCreatingFrameShapesAQueue(t *testing.T) {
	b := startBroker(t, setup{})
	b.connect().done("SEND destination:/queue/q x-max-length:2 persistent:false | dropped").done("DISCONNECT")
	b.connect().done("SEND destination:/queue/q x-max-length:9 | low").done("SEND destination:/queue/q | later").run(`
		> SUBSCRIBE id:s destination:/queue/q
		< MESSAGE | low
		< MESSAGE | later`)
	b.connect().done("SEND destination:/queue/p priority:3 | 3").done("SEND destination:/queue/p | 4").done("SEND destination:/queue/p priority:200 | 9")
	b.holds("p", "9", "4", "3")
}

func TestASendRecreatesADeletedQueue(t *testing.T) {
	b := startBroker(t, setup{})
	b.connect().run(`
		> SUBSCRIBE id:s destination:/queue/q auto-delete:true ack:client
		> SEND destination:/queue/q | gone with the queue
		< MESSAGE
		> BEGIN transaction:t
		> SEND destination:/queue/q transaction:t
		> ABORT transaction:t
		> UNSUBSCRIBE id:s
		> BEGIN transaction:t
		> SEND destination:/queue/q transaction:t | kept`).done("COMMIT transaction:t")
	b.holds("q", "kept")
}

func TestTopicsAndExchangesMatchByPattern(t *testing.T) {
	b := startBroker(t, setup{})
	sender := b.connect()
	subscribe := func(headers string) *client { return b.connect().done("SUBSCRIBE id:s destination:" + headers) }
	star, hash, arrow := subscribe("/topic/a.*"), subscribe("/exchange/amq.topic/a.#"), subscribe("/topic/a.>")
	chosen, fanout := subscribe("/topic/# selector:n~>~5"), subscribe("/exchange/amq.fanout")
	sender.done("SEND destination:/topic/a.b.c n:3").done("SEND destination:/topic/a.b n:7").done("SEND destination:/exchange/amq.fanout/k")
	star.expect("MESSAGE destination:/topic/a.b")
	hash.expect("MESSAGE destination:/topic/a.b.c")
	arrow.expect("MESSAGE destination:/topic/a.b.c")
	chosen.expect("MESSAGE n:7")
	fanout.expect("MESSAGE destination:/exchange/amq.fanout/k")
}

func TestATopicSubscriptionLeavesNoQueueBehind(t *testing.T) {
	b := startBroker(t, setup{})
	b.connect().done("SUBSCRIBE id:s destination:/topic/t durable:true").done("SEND destination:/temp-queue/t").done("DISCONNECT")
	b.connect().done("SUBSCRIBE id:s destination:/topic/t").done("UNSUBSCRIBE id:s")
	b.connect().refused("SUBSCRIBE id:s destination:/exchange/missing durable:true auto-delete:false", codeNotFound, "missing")
	if queues := b.core.Stats().Queues; len(queues) != 0 {
		t.Errorf("left %+v", queues)
	}
}

func TestAVirtualTopicFeedsItsConsumerQueues(t *testing.T) {
	b := startBroker(t, setup{})
	b.holds("Consumer.A.VirtualTopic.t")
	b.connect().done("SEND destination:/topic/VirtualTopic.t | copy")
	b.holds("Consumer.A.VirtualTopic.t", "copy")
}

func TestACompositeSendGoesToAllOrNone(t *testing.T) {
	b := startBroker(t, setup{})
	topic := b.connect().done("SUBSCRIBE id:s destination:/topic/t")
	b.connect().done("SEND destination:/queue/full x-max-length:1 x-overflow:reject-publish").
		done("SEND destination:/queue/a,~/topic/t,/queue/a | all").
		refused("SEND destination:/queue/a,/queue/full | none", codePrecondition, "full")
	b.connect().refused("SEND destination:/queue/a,/exchange/missing | none", codeNotFound, "missing")
	b.connect().refused("SEND destination:/queue/a,/exchange/cairn.control/recover", codePrecondition, "control verb")
	topic.expect("MESSAGE destination:/topic/t | all")
	b.holds("a", "all")
}

func TestRepliesReachATemporaryDestination(t *testing.T) {
	for _, temp := range []string{"/temp-queue/t", "/temp-topic/t"} {
		b := startBroker(t, setup{})
		requester := b.connect().done("SEND destination:/queue/work reply-to:" + temp)
		stranger := b.connect().done("SUBSCRIBE id:s destination:" + temp)
		responder := b.connect().run("> SUBSCRIBE id:s destination:/queue/work\n< MESSAGE reply-to:=to")

		responder.done("SEND destination:$to | implied")
		requester.expect("MESSAGE !ack subscription:" + temp + " destination:" + temp + " | implied")
		requester.done("SUBSCRIBE id:own ack:client destination:" + temp)
		responder.done("SEND destination:$to | own")
		requester.run("< MESSAGE ack:=a subscription:own destination:" + temp + " | own").done("ACK id:$a").done("UNSUBSCRIBE id:own")

		requester.done("SEND destination:/queue/work reply-to:" + temp)
		responder.run("< MESSAGE reply-to:$to").done("SEND destination:$to | again")
		requester.expect("MESSAGE subscription:" + temp + " | again")

		stranger.refused("SUBSCRIBE id:theirs destination:"+responder.saved["to"], codeLocked, "exclusive")
		requester.done("DISCONNECT")
		responder.done("SEND destination:$to | too late")
	}
}

func TestEachSubscriptionToATemporaryTopicGetsACopy(t *testing.T) {
	startBroker(t, setup{}).connect().done("SUBSCRIBE id:a destination:/temp-topic/t").done("SUBSCRIBE id:b destination:/temp-topic/t").run(`
		> SEND destination:/temp-topic/t | both
		< MESSAGE subscription:a | both
		< MESSAGE subscription:b | both
		> UNSUBSCRIBE id:a
		> SEND destination:/temp-topic/t | one
		< MESSAGE subscription:b | one`).refused("SUBSCRIBE id:c destination:/temp-topic/t ack:client", codePrecondition, "ack:auto")
}

var durableForms = []string{
	"durable:true auto-delete:false",
	"durable:true auto-delete:false x-queue-name:named",
	"activemq.subscriptionName:n",
	"durable-subscription-name:n",
}

func TestADurableSubscriptionKeepsMessagesUntilItIsDeleted(t *testing.T) {
	for _, form := range durableForms {
		b := startBroker(t, setup{})
		headers := " id:s destination:/topic/t " + form
		sender := b.connect()
		b.connect("client-id:c").done("SUBSCRIBE" + headers).done("UNSUBSCRIBE id:s").done("DISCONNECT")
		sender.done("SEND destination:/topic/t | kept")
		c := b.connect("client-id:c").done("SUBSCRIBE" + headers).run("< MESSAGE | kept").done("UNSUBSCRIBE" + headers)

		sender.done("SEND destination:/topic/t | lost")
		c.done("SUBSCRIBE" + headers).run("> SEND destination:/topic/t | new\n< MESSAGE | new").done("DISCONNECT")
		b.connect("client-id:c").done("UNSUBSCRIBE"+headers).refused("UNSUBSCRIBE"+headers, codeNotFound, "no durable subscription")
	}
}

func TestDurableSubscriptionsDifferByTheirKeys(t *testing.T) {
	b := startBroker(t, setup{})
	b.connect("client-id:a").done("SUBSCRIBE id:1 destination:/topic/t activemq.subscriptionName:bc").
		done("SUBSCRIBE id:2 destination:/topic/t durable:true auto-delete:false")
	b.connect("client-id:ab").done("SUBSCRIBE id:1 destination:/topic/t activemq.subscriptionName:c").
		done("SUBSCRIBE id:2 destination:/topic/u durable:true auto-delete:false")
	b.connect("client-id:a").done("SUBSCRIBE id:other destination:/topic/t durable-subscription-name:bc")
	if queues := b.core.Stats().Queues; len(queues) != 4 {
		t.Errorf("got %+v", queues)
	}
	if got := core.NamedSubscription("a", "bc"); got != "stomp-subscription-kJ6ToXE1sflcX12mXNWrdg" {
		t.Errorf("stored subscriptions would not be found under %s", got)
	}
}

func TestADurableSubscriptionTakesItsNewSelector(t *testing.T) {
	b := startBroker(t, setup{})
	b.connect("client-id:c").done("SUBSCRIBE id:s destination:/topic/t activemq.subscriptionName:n selector:n=1").done("UNSUBSCRIBE id:s").
		done("SUBSCRIBE id:s destination:/topic/t activemq.subscriptionName:n selector:n=2").run(`
		> SEND destination:/topic/t n:1
		> SEND destination:/topic/t n:2
		< MESSAGE n:2`)
}

func TestJoiningASharedSubscriptionNeedsReadAndDeletingItNeedsConfigure(t *testing.T) {
	reader := auth.UserSpec{Name: "reader", Password: "p", Grants: []auth.Grant{{Vhost: core.DefaultVhost, Read: ".*"}}}
	for _, form := range durableForms {
		b := startBroker(t, setup{users: []auth.UserSpec{reader}})
		headers := " id:s destination:/topic/t ack:client prefetch-count:1 " + form
		first := b.connect("client-id:c").done("SUBSCRIBE" + headers)
		second := b.connect("client-id:c login:reader passcode:p").done("SUBSCRIBE" + headers)
		b.connect().done("SEND destination:/topic/t").done("SEND destination:/topic/t")
		first.expect("MESSAGE")
		second.run("< MESSAGE").refused("UNSUBSCRIBE"+headers, codeAccessRefused, "reader")

		b.connect("client-id:c").done("UNSUBSCRIBE" + headers)
		first.run("< ERROR message:not_found | was deleted\n< closed")
	}
}

func TestUnsubscribeNeverDeletesAPlainQueue(t *testing.T) {
	b := startBroker(t, setup{})
	withThree(b, "ack:client durable:true auto-delete:false").done("UNSUBSCRIBE id:s destination:/queue/q durable:true auto-delete:false")
	b.holds("q", "a", "b", "c")
}
