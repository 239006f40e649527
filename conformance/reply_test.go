package conformance_test

import (
	"cmp"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

// answer serves one request, replying in the receiving protocol's usual way.
func answer(w *world, requests client.Destination) (replyTo client.Destination) {
	w.Helper()
	server := w.Consume(requests, options{})
	d := server.Expect("ping")
	server.Publish(d.ReplyTo, message{Body: "pong", CorrelationID: d.CorrelationID})
	server.Ack(d)
	server.Close()
	return d.ReplyTo
}

// replyAs is answer by a given user. Over AMQP it takes reply-to for a routing
// key whatever it looks like, as an application that knows no STOMP does.
func replyAs(w *world, user, password string, requests client.Destination) error {
	w.Helper()
	server, err := w.Login(w.To, user, password, w.Endpoint().Vhost)
	w.Must(err)
	replyTo := server.Subscribe(requests, options{Ack: client.Auto}).Expect("ping").ReplyTo
	if w.To == client.AMQP {
		replyTo = client.Queue(string(replyTo))
	}
	return server.TrySend(replyTo, "pong")
}

func TestAReplyArrivesWhicheverProtocolAsked(t *testing.T) {
	suite.Crossings.WithRestarts().Run(t, func(w *world) {
		requests, replies := w.Queue("requests", nil), w.Queue("replies", nil)
		w.Publish(requests, message{Body: "ping", ReplyTo: replies, CorrelationID: "7"})
		w.Interlude()
		replyTo := answer(w, requests)
		w.Equal("correlation id", w.Sender().Subscribe(replies, options{}).Expect("pong").CorrelationID, "7")
		switch {
		case w.To == client.AMQP:
			w.Equal("reply-to", string(replyTo), replies.Name())
		case w.From == client.AMQP && w.To == client.STOMP:
			w.Equal("reply-to", string(replyTo), "/reply-queue/"+replies.Name())
		}
	})
}

func TestAReplyCarriesTheIDOfItsRequest(t *testing.T) {
	for way, subscribe := range map[string]func(*world) (*client.Subscription, error){
		"a temporary queue": func(w *world) (*client.Subscription, error) { return w.Sender().TryTemporary() },
		"direct reply-to":   func(w *world) (*client.Subscription, error) { return w.Sender().TryDirectReplies() },
		"a named queue": func(w *world) (*client.Subscription, error) {
			return w.Sender().TrySubscribe(w.Queue("replies", nil), options{})
		},
	} {
		t.Run(way, func(t *testing.T) {
			suite.Crossings.Run(t, func(w *world) {
				requests := w.Queue("requests", nil)
				server := w.Consume(requests, options{})
				asker, err := subscribe(w)
				w.Must(err)
				ids := map[string]string{"1": asker.Ask(requests, "1"), "2": asker.Ask(requests, "2")}
				for _, d := range slices.Backward(server.ExpectAll("1", "2")) {
					server.Publish(d.ReplyTo, message{Body: d.Body, CorrelationID: cmp.Or(d.SenderID, d.ID)})
				}
				for _, d := range asker.ExpectAll("2", "1") {
					w.Equal("the correlation id of reply "+d.Body, d.CorrelationID, ids[d.Body])
				}
			})
		})
	}
}

func TestAReplyArrivesOnATopic(t *testing.T) {
	suite.FromSTOMP.Run(t, func(w *world) {
		requests := w.Queue("requests", nil)
		asker := w.Stomp().Run(`
			>> SUBSCRIBE id:s destination:/topic/$replies
			>> SEND destination:/queue/$requests reply-to:/topic/$replies | ping`)
		w.Must(replyAs(w, w.Endpoint().User, w.Endpoint().Password, requests))
		asker.Run(`< MESSAGE | pong`)
	})
}

func TestAReplyToATempQueueArrivesWithNoSubscribe(t *testing.T) {
	suite.FromSTOMP.Run(t, func(w *world) {
		requests := w.Queue("requests", nil)
		asker := w.Stomp().Run(`>> SEND destination:/queue/$requests reply-to:/temp-queue/t correlation-id:7 | ping`)
		answer(w, requests)
		asker.Run(`< MESSAGE subscription:/temp-queue/t correlation-id:7 | pong`)
	})
}

func TestAReplyToATempDestinationArrivesOnTheClientsOwnSubscription(t *testing.T) {
	suite.FromSTOMP.Run(t, func(w *world) {
		requests := w.Queue("requests", nil)
		for _, temp := range []string{"/temp-queue/t", "/temp-topic/t"} {
			w.SetVar("temp", temp)
			asker := w.Stomp().Run(`
				>> SUBSCRIBE id:mine destination:$temp
				>> SEND destination:/queue/$requests reply-to:$temp | ping`)
			answer(w, requests)
			asker.Run(`< MESSAGE subscription:mine | pong`)
		}
	})
}

func TestTempQueuesOfOneNameArePrivateToEachConnection(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		first := w.Stomp().Run(`>> SUBSCRIBE id:s destination:/temp-queue/t`)
		w.Stomp().Run(`
			>> SUBSCRIBE id:s destination:/temp-queue/t
			>> SEND destination:/temp-queue/t | second's
			<  MESSAGE | second's`)
		first.Run(`
			>> SEND destination:/temp-queue/t | first's
			<  MESSAGE | first's`)
	})
}

func TestATempQueueIsLockedToItsConnectionAndGoesWithIt(t *testing.T) {
	suite.FromSTOMP.Run(t, func(w *world) {
		requests := w.Queue("requests", nil)
		asker := w.Stomp().Run(`>> SEND destination:/queue/$requests reply-to:/temp-queue/t | ping`)
		replyTo := answer(w, requests)
		_, err := w.Receiver().TrySubscribe(replyTo, options{})
		if code := w.Refusal(err, "locked"); w.To.Has(client.ErrorCodes) {
			w.Equal("the code", code, client.Locked)
		}
		asker.Run(`>> DISCONNECT`)
		_, err = w.Receiver().TrySubscribe(replyTo, options{})
		w.Refused(err, client.NotFound)
	})
}

func TestDirectReplyToIsAnsweredByEitherProtocol(t *testing.T) {
	suite.FromAMQP.Run(t, func(w *world) {
		const direct = "amq.rabbitmq.reply-to"
		requests, ch := w.Queue("requests", nil), w.Channel()
		replies, err := ch.Consume(direct, "", true, false, false, false, nil)
		w.Must(err)
		w.Must(ch.Publish("", requests.Name(), false, false, amqp.Publishing{ReplyTo: direct, Body: []byte("ping")}))
		answer(w, requests)
		w.Equal("the reply", string((<-replies).Body), "pong")
	})
}
