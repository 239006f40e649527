package conformance_test

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

// users has an all-powerful guest, to set scenes with, and users who each lack
// one thing. A password is its user's name.
const users = `
[[vhost]]
name = "other"

[[user]]
name = "guest"
password = "guest"
tags = ["administrator"]

[[user]]
name = "no-configure"
password = "no-configure"
permissions = [{ write = ".*", read = ".*" }]

[[user]]
name = "no-write"
password = "no-write"
permissions = [{ configure = ".*", read = ".*" }]

[[user]]
name = "no-read"
password = "no-read"
permissions = [{ configure = ".*", write = ".*" }]

[[user]]
name = "tenant"
password = "tenant"
permissions = [{ configure = "-mine$", write = '-mine$|^amq\.default$', read = "-mine$" }]
`

var withUsers = suite.Each.WithConfig(users)

func as(w *world, user string) *client.Client {
	w.Helper()
	c, err := w.Login(w.From, user, user, "/")
	w.Must(err)
	return c
}

func doesNotExist(w *world, queue string) {
	w.Helper()
	_, err := w.Channel().QueueDeclarePassive(queue, false, false, false, false, nil)
	w.Refused(err, client.NotFound)
}

func TestAWrongPasswordOrUnknownUserIsRefused(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		_, err := w.Login(w.From, "tenant", "wrong", "/")
		w.Refused(err, client.AccessRefused)
		_, err = w.Login(w.From, "nobody", "nobody", "/")
		w.Refused(err, client.AccessRefused)
	})
}

func TestAStompClientThatNeverLogsInIsToldAndClosed(t *testing.T) {
	suite.STOMP.WithConfig("[limits]\nlogin-timeout = '50ms'").Run(t, func(w *world) {
		socket, err := net.Dial("tcp", w.Endpoint().STOMP)
		w.Must(err)
		defer socket.Close()
		w.Must(socket.SetDeadline(time.Now().Add(w.Endpoint().Patience)))
		said, err := io.ReadAll(socket)
		w.Must(err)
		if !strings.HasPrefix(string(said), "ERROR\nmessage:timeout\n") {
			w.Errorf("the broker said %q, want an ERROR for the timeout", said)
		}
	})
}

func TestAVhostAdmitsOnlyUsersWithPermissionsInIt(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		_, err := w.Login(w.From, "tenant", "tenant", "other")
		w.Refusal(err, "vhost")
		as(w, "tenant").RoundTrip()
	})
}

func TestVhostsKeepQueuesOfOneNameApart(t *testing.T) {
	withUsers.WithRestarts().Run(t, func(w *world) {
		other := func() *client.Client {
			c, err := w.Login(w.From, "guest", "guest", "other")
			w.Must(err)
			return c
		}
		q := w.Queue("q", nil)
		w.Send(q, "here")
		w.Must(other().TryDeclare(q.Name(), nil))
		other().Send(q, "there")
		w.Interlude()
		other().Subscribe(q, options{}).Expect("there")
		w.Holds(q, "here")
	})
}

func TestCreatingAQueueNeedsConfigure(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		name := w.Name("new")
		w.Refused(as(w, "no-configure").TryDeclare(name, nil), client.AccessRefused, "configure", name, "no-configure")
		if w.From != client.AMQP {
			w.Refused(as(w, "no-configure").TrySend(client.Queue(name), "m"), client.AccessRefused, "configure", name)
		}
		doesNotExist(w, name)
	})
}

func TestUsingAQueueThatExistsNeedsNoConfigure(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		q, c := w.Queue("q", nil), as(w, "no-configure")
		c.Send(q, "m")
		s := c.Subscribe(q, options{})
		s.Ack(s.Expect("m"))
	})
}

func TestSendingNeedsWrite(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		q, topic := w.Queue("q", nil), client.Topic(w.Name("t"))
		subscriber := w.Consume(topic, options{})
		for _, to := range []client.Destination{q, topic} {
			w.Refused(as(w, "no-write").TrySend(to, "m"), client.AccessRefused, "write", "no-write")
		}
		c := as(w, "no-write")
		c.Begin()
		w.Refused(c.TrySend(q, "in a transaction"), client.AccessRefused, "write")
		w.Holds(q)
		w.NothingMore(subscriber, topic)
	})
}

func TestACompositeSendNeedsWriteOnEveryPart(t *testing.T) {
	suite.STOMP.WithConfig(users).Run(t, func(w *world) {
		mine := w.Queue("mine", nil)
		w.Refused(as(w, "tenant").TrySend(mine+","+client.Topic("t"), "m"), client.AccessRefused, "amq.topic")
		w.Holds(mine)
	})
}

func TestConsumingAndBrowsingNeedRead(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "secret")
		for _, o := range []options{{}, {Ack: client.Auto, Browse: w.From.Has(client.JMSSubscriptions)}} {
			_, err := as(w, "no-read").TrySubscribe(q, o)
			w.Refused(err, client.AccessRefused, "read", q.Name(), "no-read")
		}
		w.Equal("redelivered", w.Holds(q, "secret")[0].Redelivered, false)
	})
}

func TestSubscribingToATopicNeedsAllThreePermissions(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		for _, permission := range []string{"configure", "write", "read"} {
			_, err := as(w, "no-"+permission).TrySubscribe(client.Topic(w.Name("t")), options{})
			w.Refused(err, client.AccessRefused, permission+" access")
		}
	})
}

func TestAQueueNameGivesNoAccessToAVirtualTopic(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		// The tenant may configure and read this name, but may not read amq.topic.
		name := "Consumer.spy.VirtualTopic." + w.Name("mine")
		w.Refused(as(w, "tenant").TryDeclare(name, nil), client.AccessRefused, "amq.topic")
		doesNotExist(w, name)
	})
}

func TestPermissionsAreCheckedNameByName(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		mine, theirs, c := client.Queue(w.Name("mine")), w.Queue("theirs", nil), as(w, "tenant")
		w.Must(c.TryDeclare(mine.Name(), nil))
		c.Send(mine, "m")
		c.Subscribe(mine, options{}).Expect("m")
		_, err := c.TrySubscribe(theirs, options{})
		w.Refused(err, client.AccessRefused, theirs.Name())
	})
}

func TestEachAMQPMethodNeedsItsPermission(t *testing.T) {
	suite.AMQP.WithConfig(users).Run(t, func(w *world) {
		x := exchange(w, "x", "direct", nil)
		bound := boundQueue(w, "q", x, "k", nil)
		q := bound.Name()
		type method = func(*amqp.Channel) error
		bindings := []method{
			func(ch *amqp.Channel) error { return ch.QueueBind(q, "more", x, false, nil) },
			func(ch *amqp.Channel) error { return ch.QueueUnbind(q, "k", x, nil) },
			func(ch *amqp.Channel) error { return ch.ExchangeBind(x, w.Name("k"), "amq.direct", false, nil) },
		}
		withAlternate := func(ch *amqp.Channel) error {
			return ch.ExchangeDeclare(x+"2", "direct", false, false, false, false, table{"alternate-exchange": x})
		}
		w.Send(client.Exchange(x, "k"), "before")
		for permission, methods := range map[string][]method{
			"configure": {
				func(ch *amqp.Channel) error { _, err := ch.QueueDelete(q, false, false, false); return err },
				func(ch *amqp.Channel) error { return ch.ExchangeDelete(x, false, false) },
				func(ch *amqp.Channel) error {
					return ch.ExchangeDeclare(x+"2", "direct", false, false, false, false, nil)
				},
			},
			"write": append([]method{withAlternate}, bindings...),
			"read": append([]method{
				withAlternate,
				func(ch *amqp.Channel) error { _, _, err := ch.Get(q, true); return err },
				func(ch *amqp.Channel) error { _, err := ch.QueuePurge(q, false); return err },
			}, bindings...),
		} {
			for _, call := range methods {
				w.Refused(call(w.ChannelAs("no-"+permission, "no-"+permission)), client.AccessRefused, permission+" access")
			}
		}
		w.Send(client.Exchange(x, "k"), "after")
		w.Holds(bound, "before", "after")
	})
}

func TestNamingAnErrorQueueNeedsPermissionOnIt(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		mine, theirs := w.Name("mine"), w.Name("theirs")
		w.Refused(as(w, "tenant").TryDeclare(mine, table{"x-error-queue": theirs}), client.AccessRefused, theirs)
		doesNotExist(w, mine)
		doesNotExist(w, theirs)
		w.Must(as(w, "tenant").TryDeclare(mine, table{"x-error-queue": w.Name("errors-mine")}))
	})
}

func TestAnErrorQueueOrDeadLetterExchangeIsNoWayRoundWrite(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		target := w.Queue("target", nil)
		for _, settings := range []table{{"x-error-queue": target.Name()}, {"x-dead-letter-exchange": "amq.topic"}} {
			w.Refused(as(w, "no-write").TryDeclare(w.Name("q"), settings), client.AccessRefused, "write access")
		}
		doesNotExist(w, w.Name("q"))
	})
}

func TestAnErrorQueueThatExistsStillNeedsConfigureAndItsSourceNeedsRead(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		theirs := w.Queue("theirs", nil)
		w.Refused(as(w, "tenant").TryDeclare(w.Name("mine"), table{"x-error-queue": theirs.Name()}), client.AccessRefused, "configure access", theirs.Name())
		w.Refused(as(w, "no-read").TryDeclare(w.Name("mine"), table{"x-error-queue": theirs.Name()}), client.AccessRefused, "read access")
		if w.From == client.STOMP {
			m := message{Headers: table{"x-error-queue": true}}
			w.Refused(as(w, "tenant").TryPublish(client.Queue(w.Name("mine")), m), client.AccessRefused, "JMSAtLeastOnce_ErrorQueue")
		}
		doesNotExist(w, w.Name("mine"))
	})
}

func TestTheOperatorsErrorQueueNeedsNoPermissionUntilItIsRead(t *testing.T) {
	const policy = "[[policy]]\nname = 'p'\npattern = '-mine$'\ndefinition = { error-queue = 'operators' }\n"
	suite.Each.WithConfig(users+policy).Run(t, func(w *world) {
		mine, c := client.Queue(w.Name("mine")), as(w, "tenant")
		w.Must(c.TryDeclare(mine.Name(), nil))
		c.Publish(mine, message{Body: "job", Type: w.Name("own")})
		s := c.Subscribe(mine, options{})
		s.Reject(s.Expect("job"))
		ownIn(w, "operators").Expect("job")
		_, err := c.TrySubscribe(client.Queue("operators"), options{})
		w.Refused(err, client.AccessRefused, "read access", "operators")
	})
}

func TestTheActiveMQDialectsDLQNeedsNoPermission(t *testing.T) {
	suite.STOMP.WithConfig(users+"[stomp]\ndialect = 'activemq'").Run(t, func(w *world) {
		mine := w.Queue("mine", nil)
		w.Publish(mine, message{Body: "job", Type: w.Name("own")})
		s := as(w, "tenant").Subscribe(mine, options{})
		s.Reject(s.Expect("job"))
		ownIn(w, "ActiveMQ.DLQ").Expect("job")
	})
}

func TestAReplyAddressGivesNoRightToWriteThere(t *testing.T) {
	suite.FromSTOMP.WithConfig(users).Run(t, func(w *world) {
		requests := w.Queue("mine", nil)
		w.Publish(requests, message{Body: "ping", ReplyTo: client.Topic(w.Name("t"))})
		w.Refused(replyAs(w, "tenant", "tenant", requests), client.AccessRefused, "write access", "amq.topic")
	})
}

func TestAControlVerbNeedsWriteOnTheControlExchange(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		verb := func(user string) error {
			q := w.Queue(user+"-mine", nil)
			w.Send(q, "job")
			s := as(w, user).Subscribe(q, options{})
			return useVerb(w, s, s.Expect("job"))
		}
		w.Refused(verb("tenant"), client.AccessRefused, "write access", "cairn.control")
		w.Must(verb("no-configure"))
	})
}

func TestATemporaryQueueNeedsConfigure(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		if w.From != client.STOMP {
			_, err := as(w, "no-configure").TryTemporary()
			w.Refused(err, client.AccessRefused, "configure")
			return
		}
		q := w.Queue("q", nil)
		for _, temp := range []client.Destination{"/temp-queue/t", "/temp-topic/t"} {
			w.Refused(as(w, "no-configure").TryPublish(q, message{ReplyTo: temp}), client.AccessRefused, "configure")
			_, err := as(w, "no-configure").TrySubscribe(temp, options{})
			w.Refused(err, client.AccessRefused, "configure")
		}
		w.Holds(q)
	})
}

func TestATemporaryQueueNeedsReadOfItsOwnerAndWriteOfItsResponder(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		requests := w.Queue("requests", nil)
		request := message{Body: "ping", ReplyTo: "/temp-queue/t"}
		if w.From == client.STOMP {
			w.Refused(as(w, "no-read").TryPublish(requests, request), client.AccessRefused, "read access", "amq.gen-")
		} else {
			ch := w.ChannelAs("no-read", "no-read")
			temporary, err := ch.QueueDeclare("", false, true, true, false, nil)
			w.Must(err)
			_, err = ch.Consume(temporary.Name, "", true, false, false, false, nil)
			w.Refused(err, client.AccessRefused, "read access", "amq.gen-")
			request.ReplyTo = client.Queue(temporary.Name)
		}
		w.Publish(requests, request)
		w.Refused(replyAs(w, "no-write", "no-write", requests), client.AccessRefused, "write access", "amq.default")
	})
}

func TestJoiningASharedSubscriptionNeedsReadAndDeletingItConfigure(t *testing.T) {
	suite.STOMP.WithConfig(users).Run(t, func(w *world) {
		const subscription = ` id:s destination:/topic/$t durable:true auto-delete:false x-queue-name:$shared`
		login := func(user string) headers { return headers{"login": user, "passcode": user} }
		w.Stomp().Run(">> SUBSCRIBE" + subscription + "\n>> DISCONNECT")
		w.Send(client.Topic(w.Name("t")), "kept")
		w.StompWith(login("no-read")).Run("> SUBSCRIBE" + subscription + "\n< ERROR message:access_refused ~ read access")
		w.StompWith(login("no-write")).Run(">> SUBSCRIBE ack:client" + subscription + "\n< MESSAGE | kept\n>> DISCONNECT")
		w.StompWith(login("no-configure")).Run(`
			>> SUBSCRIBE ack:client` + subscription + `
			<  MESSAGE | kept
			>  UNSUBSCRIBE` + subscription + `
			<  ERROR message:access_refused ~ configure access`)
		w.Holds(client.Queue(w.Name("shared")), "kept")
	})
}

func TestARevokedPermissionEndsARunningConsumerAndASendersNextSend(t *testing.T) {
	withUsers.Private().Run(t, func(w *world) {
		q, sender := w.Queue("mine", nil), as(w, "tenant")
		sender.Send(q, "held")
		s := as(w, "tenant").Subscribe(q, options{})
		s.Expect("held")
		w.Reload(strings.Replace(users, `write = '-mine$|^amq\.default$', read = "-mine$"`, "write = '^$'", 1))
		_, err := s.TryNext()
		w.Refusal(err, "read access", q.Name())
		w.Refused(sender.TrySend(q, "too late"), client.AccessRefused, "write access")
		w.Holds(q, "held")
	})
}

func TestASenderCannotClaimAnotherUsersID(t *testing.T) {
	withUsers.Run(t, func(w *world) {
		q := w.Queue("mine", nil)
		code := client.Precondition
		if w.From == client.AMQP10 {
			code = client.AccessRefused
		}
		w.Refused(as(w, "tenant").TryPublish(q, message{Body: "forged", UserID: "guest"}), code, "guest", "tenant")
		as(w, "tenant").Publish(q, message{Body: "signed", UserID: "tenant"})
		w.Holds(q, "signed")
	})
}
