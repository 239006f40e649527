package conformance_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func TestAMessageKeepsItsIDThroughRedeliveryAndRestart(t *testing.T) {
	suite.Crossings.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", retrying(w, nil))
		m := message{Body: "job"}
		if w.From.Has(client.SenderID) && w.To.Has(client.SenderID) {
			m.SenderID = "mine"
		}
		w.Publish(q, m)
		s := w.Consume(q, options{JMSHeaders: true})
		first := s.Expect("job")
		if !strings.HasPrefix(first.ID, "ID:") {
			w.Fatalf("the message id is %q, want one that starts with ID:", first.ID)
		}
		if m.SenderID != "" {
			w.Equal("the sender's id", first.SenderID, "mine")
		}
		s.Requeue(first)
		w.Equal("the id on redelivery", s.Expect("job").ID, first.ID)
		s.Close()
		w.Interlude()
		w.Equal("the id by the other protocol", w.Sender().Subscribe(q, options{JMSHeaders: true}).Expect("job").ID, first.ID)
	})
}

func TestMessageIDsAreNeverReused(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q, ids := w.Queue("q", nil), map[string]bool{}
		w.Needs(w.From, client.SenderID)
		drain := func() {
			m := message{Body: "same", Mode: client.Transient, SenderID: "same"}
			w.Publish(q, m, m, m)
			for _, d := range w.Holds(q, "same", "same", "same") {
				ids[d.ID] = true
			}
		}
		drain()
		w.Interlude()
		drain()
		w.Equal("distinct ids", len(ids), 6)
	})
}

func between(w *world, what string, got, from, to time.Time) {
	w.Helper()
	if got.UnixMilli() < from.UnixMilli() || got.After(to) {
		w.Errorf("%s is %v, want from %v to %v", what, got, from, to)
	}
}

func millis(w *world, header string) time.Time {
	w.Helper()
	ms, err := strconv.ParseInt(header, 10, 64)
	w.Must(err)
	return time.UnixMilli(ms)
}

func TestTimestampIsTheSendersAndJMSTimestampTheBrokers(t *testing.T) {
	suite.Pairs.WithRestarts().Run(t, func(w *world) {
		q, stated, start := w.Queue("q", nil), time.Unix(1_700_000_000, 0), time.Now()
		w.Publish(q, message{Body: "stated", Timestamp: stated, Headers: table{"JMSTimestamp": 5}}, message{Body: "unstated"})
		end := time.Now()
		w.Interlude()
		d := w.Holds(q, "stated", "unstated")
		w.Equal("the sender's timestamp", d[0].Timestamp.UnixMilli(), stated.UnixMilli())
		switch {
		case w.To != client.AMQP:
			between(w, "the timestamp that the broker gave", d[1].Timestamp, start, end)
			return
		case w.From == client.AMQP:
			w.Equal("no timestamp property was added", d[1].Timestamp.IsZero(), true)
		default:
			between(w, "the timestamp that the broker gave", d[1].Timestamp, start.Truncate(time.Second), end)
		}
		if !w.From.Has(client.BrokerTimestamp) { // a JMS client assigns it
			start, end = stated, stated
		}
		between(w, "JMSTimestamp", millis(w, d[0].Headers["JMSTimestamp"]), start, end)
	})
}

func TestTheDestinationIsWhereTheMessageWasSent(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		header := map[client.Protocol]string{client.AMQP: "JMSDestination", client.STOMP: "destination"}[w.To]
		for _, c := range []struct {
			to       client.Destination
			exchange string
		}{
			{w.Queue("q", nil), ""},
			{client.Topic(w.Name("t")), "amq.topic"},
			{client.Exchange("amq.direct", w.Name("k")), "amq.direct"},
		} {
			if c.exchange == "amq.direct" && !w.To.Has(client.ExchangeSources) {
				continue
			}
			s := w.Consume(c.to, options{JMSHeaders: true})
			w.Send(c.to, "m")
			d := s.Expect("m")
			if !w.To.IsJMS() {
				w.HasHeaders(d, headers{header: string(c.to)})
			}
			w.Equal("exchange and key", []string{d.Exchange, d.RoutingKey}, []string{c.exchange, c.to.Name()})
		}
	})
}

func TestDeliveryModeDefaultsToPersistentOnlyInStomp(t *testing.T) {
	suite.Pairs.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Publish(q, message{Body: "p", Mode: client.Persistent}, message{Body: "t", Mode: client.Transient}, message{Body: "u", Mode: client.Unstated})
		d := w.Holds(q, "p", "t", "u")
		w.Equal("persistent", []bool{d[0].Persistent, d[1].Persistent, d[2].Persistent}, []bool{true, false, w.From == client.STOMP})
	})
}

func TestAStompMessageWithNoDeliveryModeSurvivesAPowerCut(t *testing.T) {
	suite.STOMP.WithRestarts().Run(t, func(w *world) {
		w.Stomp().Run(`>> SEND destination:/queue/$q | kept`)
		w.Interlude()
		w.Holds(client.Queue(w.Name("q")), "kept")
	})
}

func TestStandardHeadersCrossProtocols(t *testing.T) {
	suite.Crossings.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Publish(q, message{
			Body: "m", Priority: 7, CorrelationID: "c:1", Type: "order", ContentType: "text/plain",
			Headers: table{"note": "a:b\nc\\d é"},
		})
		w.Interlude()
		d := w.Holds(q, "m")[0]
		w.Equal("priority", d.Priority, 7)
		w.Equal("correlation id", d.CorrelationID, "c:1")
		w.Equal("type", d.Type, "order")
		w.Equal("content type", d.ContentType, "text/plain")
		w.HasHeaders(d, headers{"note": "a:b\nc\\d é", "receipt": ""})
	})
}

func TestAValueTooLongForAnAMQPPropertyMovesToAHeader(t *testing.T) {
	long := strings.Repeat("c", 300)
	suite.STOMPToAMQP.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		sent, overAMQP, overSTOMP := table{"amqp-message-id": long}, headers{"x-message-id": long}, headers{"amqp-message-id": long}
		for _, name := range []string{"correlation-id", "type", "reply-to", "content-type", "content-encoding", "app-id"} {
			sent[name], overAMQP["x-"+name], overSTOMP[name] = long, long, long
		}
		w.Publish(q, message{Body: "long", Headers: sent}, message{Body: "fits", CorrelationID: long[:255]})
		s := w.Consume(q, options{})
		d := s.Expect("long")
		w.HasHeaders(d, overAMQP)
		w.Equal("the properties", d.SenderID+d.CorrelationID+d.Type+string(d.ReplyTo)+d.ContentType+d.AMQP.ContentEncoding+d.AMQP.AppId, "")
		w.Equal("the longest correlation id", s.Expect("fits").CorrelationID, long[:255])
		s.Close()
		w.HasHeaders(w.Sender().Subscribe(q, options{}).Expect("long"), overSTOMP)
	})
}

func TestAMessageFrameAlwaysHasTheJMSHeaders(t *testing.T) {
	suite.AMQPToSTOMP.Run(t, func(w *world) {
		w.Publish(w.Queue("q", nil), message{Mode: client.Unstated})
		w.Stomp().Run(`
			>> SUBSCRIBE id:s destination:/queue/$q
			<  MESSAGE content-length:0 priority:4 timestamp:?t expires:0 persistent:false redelivered:false JMSXDeliveryCount:1
			>> SEND destination:/queue/$q | text
			<  MESSAGE content-length:4 priority:4 timestamp:?t expires:0 persistent:true redelivered:false JMSXDeliveryCount:1`)
	})
}

func TestTheDeliveryCountRisesAndSurvivesARestart(t *testing.T) {
	suite.Each.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", retrying(w, nil))
		w.Send(q, "job")
		s := w.Consume(q, options{})
		s.Requeue(s.ExpectCount("job", 1))
		s.ExpectCount("job", 2)
		s.Die()
		w.Interlude()
		d := w.Consume(q, options{}).ExpectCount("job", 3)
		if w.To == client.AMQP {
			w.Equal("x-delivery-count", d.AMQP.Headers["x-delivery-count"], int64(2))
		}
	})
}

func TestAFirstAMQPDeliveryCarriesOnlyWhatThePublisherSent(t *testing.T) {
	sent := amqp.Publishing{
		DeliveryMode: amqp.Persistent, ContentEncoding: "gzip", AppId: "app", Expiration: "3600000",
		Headers: table{
			"bool": true, "int8": int8(-1), "uint8": byte(200), "int16": int16(128), "uint16": uint16(65535),
			"int32": int32(-5), "uint32": uint32(1 << 31), "int64": int64(1 << 40), "float": float32(1.5), "double": 2.5,
			"decimal": amqp.Decimal{Scale: 2, Value: 314}, "string": "s", "bytes": []byte{0, 255}, "void": nil,
			"time": time.Unix(1_700_000_000, 0), "array": []any{int32(1), []any{"nested"}}, "table": table{"k": "v"},
		},
	}
	suite.AMQP.WithRestarts().Run(t, func(w *world) {
		q, ch := w.Queue("q", nil), w.Channel()
		w.Must(ch.Tx())
		w.Must(ch.Publish("", q.Name(), false, false, sent))
		w.Must(ch.TxCommit())
		w.Interlude()
		d := w.Consume(q, options{}).Next().AMQP
		if d.Redelivered { // after a crash it may be, and then has the counts
			delete(d.Headers, "JMSXDeliveryCount")
			delete(d.Headers, "x-delivery-count")
		}
		w.Equal("the properties", amqp.Publishing{
			Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode,
			Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration,
			MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId,
		}, sent)
	})
}

func TestAnAMQPConsumerThatAsksGetsTheCountsAtOnce(t *testing.T) {
	suite.AMQP.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Send(q, "m")
		d := w.Consume(q, options{JMSHeaders: true}).Expect("m")
		w.HasHeaders(d, headers{"JMSXDeliveryCount": "1", "x-delivery-count": "0"})
	})
}

func TestAStompSenderCannotSetReadOnlyFields(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		w.Stomp().Run(`
			>> SEND destination:/queue/$q message-id:mine redelivered:true JMSXDeliveryCount:9 | 1
			>> SEND destination:/queue/$q subscription:other ack:forged | 2`)
		d := w.Holds(client.Queue(w.Name("q")), "1", "2")
		w.Equal("the id is the broker's", strings.HasPrefix(d[0].ID, "ID:"), true)
		w.HasHeaders(d[0], headers{
			"amqp-message-id": "mine", "redelivered": "false", "x-sender-redelivered": "true",
			"JMSXDeliveryCount": "1", "x-sender-JMSXDeliveryCount": "9",
		})
		w.HasHeaders(d[1], headers{"x-sender-subscription": "other", "x-sender-ack": "forged"})
	})
}

func TestAnAMQPSenderCannotSetReadOnlyFields(t *testing.T) {
	suite.AMQPToSTOMP.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Publish(q, message{Body: "m", Headers: table{
			"destination": "/queue/elsewhere", "redelivered": true, "JMSXDeliveryCount": 9,
			"JMSMessageID": "ID:forged", "JMSDestination": "/queue/elsewhere",
		}})
		s := w.Consume(q, options{})
		overSTOMP := s.Expect("m")
		w.HasHeaders(overSTOMP, headers{
			"destination": string(q), "x-sender-destination": "/queue/elsewhere", "redelivered": "false",
			"x-sender-redelivered": "true", "JMSXDeliveryCount": "1", "x-sender-JMSXDeliveryCount": "9",
		})
		s.Close()
		overAMQP := w.Sender().Subscribe(q, options{JMSHeaders: true}).ExpectCount("m", 2)
		w.HasHeaders(overAMQP, headers{"JMSMessageID": overSTOMP.ID, "JMSDestination": string(q)})
	})
}

func TestPropertiesKeepTheirTypesAcrossProtocols(t *testing.T) {
	typed := table{"amount": int64(1200), "rate": 0.25, "vip": true}
	suite.Crossings.WithRestarts().Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Publish(q, message{Body: "m", Typed: typed})
		w.Interlude()
		d := w.Holds(q, "m")[0]
		w.HasHeaders(d, headers{"amount": "1200", "rate": "0.25", "vip": "true"})
		if w.To == client.STOMP {
			types := slices.Sorted(strings.SplitSeq(d.Headers["x-types"], ","))
			w.Equal("x-types", types, []string{"amount=long", "rate=double", "vip=boolean"})
			return
		}
		for name, want := range typed {
			w.Equal(name, d.Typed[name], want)
		}
	})
}

func TestTypesSurviveARoundTripThroughAStompClient(t *testing.T) {
	typed := table{"small": int16(-3), "count": int32(7), "big": int64(1 << 40), "ratio": float32(1.5), "ok": false, "code": "007"}
	suite.AMQP.Run(t, func(w *world) {
		in, out := w.Queue("in", nil), w.Queue("out", nil)
		w.Publish(in, message{Body: "m", Typed: typed})
		relay := w.Connect(client.STOMP)
		got, forwarded := relay.Subscribe(in, options{}).Expect("m").Headers, table{}
		for name := range typed {
			forwarded[name] = got[name]
		}
		forwarded["x-types"] = got["x-types"]
		relay.Publish(out, message{Body: "m", Headers: forwarded})
		w.Equal("the headers", w.Consume(out, options{}).Expect("m").AMQP.Headers, typed)
	})
}

func TestTablesAndArraysReachStompAsJSON(t *testing.T) {
	suite.AMQPToSTOMP.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Publish(q, message{Body: "m", Headers: table{
			"list": []any{int32(1), "two", true}, "map": table{"inner": table{"k": "a\"b"}}, "tiny": int8(-1),
		}})
		w.HasHeaders(w.Holds(q, "m")[0], headers{"list": `[1,"two",true]`, "map": `{"inner":{"k":"a\"b"}}`, "tiny": "-1"})
	})
}

func TestTheJMSBodyKindCrossesProtocols(t *testing.T) {
	kinds := []string{"text", "bytes", "map", "stream", "object"}
	bodies := []string{"hello", "\x00\x01", `{"k":1}`, `[1,"a"]`, "\xac\xed\x00\x05"}
	suite.Crossings.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		for i, kind := range kinds {
			w.Publish(q, message{Body: bodies[i], Headers: table{"x-jms-body": kind}})
		}
		for i, d := range w.Holds(q, bodies...) {
			w.HasHeaders(d, headers{"x-jms-body": kinds[i]})
		}
	})
}

func TestActiveMQsHeadersSetTheBodyKind(t *testing.T) {
	suite.STOMPToAMQP.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		w.Publish(q,
			message{Body: `{"k":"v"}`, Headers: table{"transformation": "jms-map-json"}},
			message{Body: "b", Headers: table{"amq-msg-type": "bytes"}},
			message{Body: "t", Headers: table{"amq-msg-type": "text"}})
		for i, d := range w.Holds(q, `{"k":"v"}`, "b", "t") {
			w.HasHeaders(d, headers{"x-jms-body": []string{"map", "bytes", "text"}[i]})
		}
	})
}

func TestABadHeaderIsRefusedWithItsNameAndTheReason(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q := w.Queue("q", nil)
		bad := table{"x-delay": "soon", "AMQ_SCHEDULED_DELAY": "1.5x", "x-deliver-at": "noon"}
		if w.From == client.STOMP {
			bad["priority"], bad["expires"], bad["expiration"], bad["timestamp"] = "high", "never", "-1", "today"
			bad["persistent"], bad["x-types"], bad["x-jms-body"] = "perhaps", "n=quaternion", "poem"
		}
		mode := client.Unstated // which leaves "persistent" to the bad header
		if !w.From.Has(client.UnstatedMode) {
			mode = client.Usual
		}
		for name, value := range bad {
			err := w.Sender().TryPublish(q, message{Mode: mode, Headers: table{name: value, "n": "1"}})
			w.Refused(err, client.Precondition, name, fmt.Sprint(value), " is ")
		}
		if !w.From.IsJMS() { // which have no negative time to live
			w.Refused(w.Sender().TryPublish(q, message{TTL: -time.Second}), client.Precondition, "expiration", "-1000")
		}
		w.Holds(q)
	})
}

func TestAValueThatIsNotOfItsDeclaredTypeIsRefusedByName(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		w.Stomp().Run(`
			> SEND destination:/queue/$q x-types:amount=long amount:lots receipt:1 | m
			< ERROR receipt-id:1 ~ amount
			< CLOSED`)
		w.Holds(client.Queue(w.Name("q")))
	})
}
