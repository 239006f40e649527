package stomp

import (
	"bufio"
	"strings"
	"testing"
)

// These tests are about what clients have learnt from RabbitMQ and ActiveMQ.

func TestEveryFrameOverTCPEndsWithNULAndANewline(t *testing.T) {
	c := startBroker(t, setup{}).dial()
	in := bufio.NewReader(c.nc)
	expect := func(commands ...string) {
		t.Helper()
		for _, command := range commands {
			frame, err := in.ReadString(0)
			must(t, err)
			c.raw("SEND\ndestination:/topic/nobody\n\n\x00")
			if after, _ := in.Peek(min(1, in.Buffered())); !strings.HasPrefix(frame, command+"\n") || string(after) != "\n" {
				t.Fatalf("got %.40q and then %q, want %s and then a newline", frame, after, command)
			}
			_, _ = in.Discard(1)
		}
	}
	c.raw("CONNECT\n\n\x00")
	expect("CONNECTED")
	c.raw("SEND\ndestination:q\n\nsmall\x00SEND\ndestination:q\n\n" + strings.Repeat("x", inlineBody+1) + "\x00")
	c.raw("SUBSCRIBE\ndestination:q\nbrowser:true\nreceipt:1\n\n\x00")
	expect("RECEIPT", "MESSAGE", "MESSAGE", "MESSAGE")
	c.raw("nonsense\n")
	expect("ERROR")
}

func TestOnlySendHasABody(t *testing.T) {
	b := startBroker(t, setup{})
	c := withThree(b, "ack:client-individual").done("ACK id:$a content-length:5").done("NACK id:$b requeue:false content-length:x")
	c.done("BEGIN transaction:t content-length:4 | body").done("DISCONNECT content-length:5")
	b.holds("q", "c")
}

func TestAStrayNULBetweenFramesIsSkipped(t *testing.T) {
	startBroker(t, setup{}).connect().raw("\x00\n\x00").done("BEGIN transaction:t")
}

func TestAVersion10ClientMayEscapeTheIDThatItAcks(t *testing.T) {
	b := startBroker(t, setup{})
	c := b.connect("accept-version:1.0").run(`
		> SEND destination:/queue/q | a
		> SUBSCRIBE id:s destination:/queue/q ack:client
		< MESSAGE message-id:=id | a`)
	c.done("ACK subscription:s message-id:" + strings.ReplaceAll(c.saved["id"], ":", `\c`)).done("DISCONNECT")
	b.holds("q")
}

func TestConnectedAnswersARequestID(t *testing.T) {
	b := startBroker(t, setup{})
	b.dial().run("> CONNECT request-id:7\n< CONNECTED response-id:7 receipt-id:7")
	b.dial().run("> CONNECT receipt:8\n< CONNECTED response-id:8 receipt-id:8")
	b.dial().run("> CONNECT\n< CONNECTED !response-id !receipt-id")
}

func TestInTheActiveMQDialectOnlyARedeliveryHasRedelivered(t *testing.T) {
	startBroker(t, setup{dialect: DialectActiveMQ}).connect().run(`
		> SEND destination:/queue/q redelivered:true
		> SUBSCRIBE id:s destination:/queue/q ack:client
		< MESSAGE !redelivered ack:=a
		> NACK id:$a requeue:true
		< MESSAGE redelivered:true`)
}

func TestANameInXTypesMayHoldWhatSeparatesNames(t *testing.T) {
	startBroker(t, setup{}).connect().run(`
		> SUBSCRIBE id:s destination:/queue/q selector:a=1~AND~b=1~AND~NOT("a,b"=1)~AND~NOT("c%2Cd"=1)
		> SEND destination:/queue/q a:1 b:1 a,b:1 c%2Cd:1 x-types:a%2Cb=string,c%252Cd=string
		< MESSAGE x-types:a%2Cb=string,c%252Cd=string
		> SUBSCRIBE id:t destination:/queue/spaces
		> SEND destination:/queue/spaces ~e~:1 e:x x-types:%20e%20=long
		< MESSAGE x-types:%20e%20=long`)
}

func TestActiveMQsOtherSpellingsWork(t *testing.T) {
	b := startBroker(t, setup{})
	b.connect().run(`
		> SEND destination:/queue/q n:1 JMSExpiration:1 | expired
		> SEND destination:/queue/q n:2 | passed over
		> SEND destination:/queue/q n:1 JMSExpiration:9999999999999 JMSReplyTo:topic://t | first
		> SEND destination:/queue/q n:1 JMSReplyTo:r AMQ_SCHEDULED_PERIOD:0 AMQ_SCHEDULED_REPEAT:0 AMQ_SCHEDULED_CRON: | second
		> SUBSCRIBE id:s destination:/queue/q activemq.selector:n=1 activemq.browser:true activemq.dispatchAsync:true activemq.retroactive:true
		< MESSAGE expires:9999999999999 reply-to:/topic/t | first
		< MESSAGE reply-to:/queue/r | second
		< MESSAGE browser:end`)
}

func TestWhatAPeerActsOnAndCairnLacksIsRefusedByName(t *testing.T) {
	b := startBroker(t, setup{})
	for frame, name := range map[string]string{
		"SEND destination:/topic/t AMQ_SCHEDULER_ACTION:REMOVEALL":                     "AMQ_SCHEDULER_ACTION",
		"SEND destination:/queue/q transformation:jms-map-xml":                         "jms-map-xml",
		"SEND destination:/queue/q?producer.dispatchAsync=true":                        "producer.dispatchAsync",
		"SUBSCRIBE id:s destination:/topic/t?consumer.retroactive=true":                "consumer.retroactive",
		"SUBSCRIBE id:s destination:/topic/ActiveMQ.Advisory.Queue":                    "advisory",
		"SUBSCRIBE id:s destination:/queue/q transformation:jms-object-xml":            "jms-object-xml",
		"SUBSCRIBE id:s destination:/queue/q x-stream-offset:first":                    "x-stream-offset",
		"SUBSCRIBE id:s destination:/queue/q x-stream-filter:a":                        "x-stream-filter",
		"SUBSCRIBE id:s destination:/queue/q activemq.noLocal:true":                    "activemq.noLocal",
		"SUBSCRIBE id:s destination:/temp-topic/t activemq.noLocal:true":               "activemq.noLocal",
		"SUBSCRIBE id:s destination:/topic/t activemq.retroactive:true":                "activemq.retroactive",
		"SUBSCRIBE id:s destination:/topic/t activemq.maximumPendingMessageLimit:1000": "activemq.maximumPendingMessageLimit",
		"SUBSCRIBE id:s destination:/queue/q activemq.networkSubscription:true":        "activemq.networkSubscription",
	} {
		t.Run(frame, func(t *testing.T) {
			c := b.connect()
			c.t = t
			c.refused(frame, codePrecondition, name)
		})
	}
	b.holds("q")
}

func TestANameThatActiveMQWouldTakeApartIsLiteralOnceItsQueueExists(t *testing.T) {
	b := startBroker(t, setup{dialect: DialectActiveMQ})
	b.connect().refused("SEND destination:/queue/a,b", codePrecondition, "/queue/a,/queue/b")
	b.connect().refused("SEND destination:/queue/a?x=y", codePrecondition, "x=y")
	b.connect().done("SEND destination:/queue/a%2Cb | 1").done("SEND destination:/queue/a.* | 2")
	b.holds("a,b", "1")
	b.holds("a.*", "2")
}
