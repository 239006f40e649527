package message

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
)

// pairs stands for a third protocol. Its properties are name=value pairs between
// spaces, and its body is in brackets.
const pairs Encoding = 200

type pairsCodec struct{}

func init() { Register(pairs, pairsCodec{}, persist.Format2) }

func (pairsCodec) View(properties []byte) (View, error) {
	v := View{View: props.View{Flags: props.HasHeaders}}
	for pair := range bytes.FieldsSeq(properties) {
		switch name, value, ok := bytes.Cut(pair, []byte("=")); {
		case !ok:
			return View{}, errors.New("a pair has no value")
		case string(name) == "id":
			v.Flags, v.MessageID, v.SenderAssignsID = v.Flags|props.HasMessageID, value, true
		case string(name) == "correlation":
			v.Flags, v.CorrelationID = v.Flags|props.HasCorrelationID, value
		case string(name) == "ttl":
			v.Flags, v.Expiration = v.Flags|props.HasExpiration, value
		default:
			v.Headers = v.Headers.AppendEntry(name, props.Text(value))
		}
	}
	return v, nil
}

func (pairsCodec) Body(_, body []byte) []byte { return body[1 : len(body)-1] }

var testLimits = Limits{MaxBody: 1 << 20, MaxHeaders: 1 << 20, MaxNesting: 8}

func accept(t *testing.T, format Encoding, properties []byte) *Message {
	t.Helper()
	var a Accepted
	p := Publishing{Exchange: "orders", RoutingKey: "eu", Encoding: format, Props: properties, Body: []byte("[body]")}
	if err := a.Accept(&p, ID{1, 2}, 1_000_000, nil, testLimits); err != nil {
		t.Fatal(err)
	}
	return a.Message
}

// annotated gives a message that has been bridged, dead-lettered and sent on.
func annotated(m *Message) *Message {
	return m.Bridged("secret").Dead("work", Rejected, "Timeout", 2_000_000).Readdressed("dead", "letters")
}

func stored(t *testing.T, m *Message) *Message {
	t.Helper()
	var head Message
	if err := head.ParseHead(m.AppendHead(nil)); err != nil {
		t.Fatal(err)
	}
	return head.WithBody(m.Payload(), persist.BodyRef{})
}

func wantMatches(t *testing.T, m *Message, conditions ...string) {
	t.Helper()
	for _, text := range conditions {
		sel, err := selector.Compile(text, selector.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		if !new(Subject).Matches(sel, m, 0, false) {
			t.Errorf("a message of format %d does not match %s", m.Encoding, text)
		}
	}
}

const sent = "id=sender-1 ttl=500 colour=red secret=x x-delay=20 JMSXGroupID=g"

var afterAnnotation = []string{
	`colour = 'red'`, `secret IS NULL`, `"x-delay" IS NULL`, `"x-original-delay" = '20'`, `"x-first-death-queue" = 'work'`,
	`JMSExpiration = 0`, `JMSDeliveryTime = 1000020`, `JMSDestination = '/exchange/dead/letters'`, `"amqp-message-id" = 'sender-1'`,
}

func TestAnnotationsShowInTheViewAndLeaveTheSendersBytesAlone(t *testing.T) {
	original := accept(t, pairs, []byte(sent))
	m := annotated(original)
	for _, m := range []*Message{m, stored(t, m)} {
		if m.Encoding != pairs || string(m.Props) != sent || string(m.Body) != "[body]" {
			t.Errorf("it has become format %d: %q, %q", m.Encoding, m.Props, m.Body)
		}
		if v := m.View(); v.Has(props.HasExpiration) || m.Group() == 0 || m.FailedIn() != "work" {
			t.Errorf("the message is %+v, with the view %+v", m, v)
		}
		wantMatches(t, m, afterAnnotation...)
		wantMatches(t, m.ReplayedTo("work"), `JMSDestination = '/exchange/orders/eu'`)
	}
	wantMatches(t, original, `secret = 'x'`, `"x-first-death-queue" IS NULL`, `JMSExpiration = 1000500`)
}

func TestAReusedHeadKeepsNothingOfTheMessageBefore(t *testing.T) {
	rich, bare := annotated(accept(t, pairs, []byte(sent))), accept(t, STOMP, new(props.View).AppendTo(nil))
	var head Message
	for _, m := range []*Message{rich, bare, rich} {
		if err := head.ParseHead(m.AppendHead(nil)); err != nil {
			t.Fatal(err)
		}
		if got := head.WithBody(m.Body, persist.BodyRef{}); !reflect.DeepEqual(got, m) {
			t.Errorf("got %+v with %+v, want %+v with %+v", got, got.notes, m, m.notes)
		}
	}
}

func TestAsBlockGivesOtherProtocolsTheViewAndTheBareBody(t *testing.T) {
	long := strings.Repeat("c", props.MaxShortString+1)
	block := annotated(accept(t, pairs, []byte(sent+" correlation="+long))).AsBlock()
	var v props.View
	if err := v.Parse(block.Props); err != nil || block.Encoding != AMQP091 || string(block.Body) != "body" || v.Has(props.HasCorrelationID) {
		t.Fatalf("got %+v with the properties %+v: %v", block, v, err)
	}
	wantMatches(t, block, afterAnnotation...)
	wantMatches(t, block, `JMSCorrelationID = '`+long+`'`, `"x-correlation-id" = JMSCorrelationID`)
	if block.AsBlock() != block {
		t.Error("a block without edits was copied")
	}
}

func TestInFormat1LeavesOutWhatFormat1CannotRead(t *testing.T) {
	needsFormat2 := func(m *Message) bool {
		r := codec.NewReader(m.AppendHead(nil))
		return r.Uint() >= headHasFormat
	}
	m := annotated(accept(t, AMQP091, accept(t, pairs, []byte("id=sender-1 colour=red secret=x")).AsBlock().Props))
	old := stored(t, m.InFormat1())
	if !needsFormat2(m) || needsFormat2(old) {
		t.Errorf("the message needs format 2: %t, and in format 1: %t", needsFormat2(m), needsFormat2(old))
	}
	wantMatches(t, old, `colour = 'red'`, `secret IS NULL`, `"x-first-death-queue" = 'work'`)
}

func TestSelectorsSeeTheSendersID(t *testing.T) {
	own, brokers := `"amqp-message-id" = 'sender-1'`, `JMSMessageID = '`+ID{1, 2}.String()+`'`
	v := props.View{Flags: props.HasMessageID, MessageID: []byte("sender-1")}
	wantMatches(t, accept(t, AMQP091, v.AppendTo(nil)), own, brokers)
	wantMatches(t, accept(t, STOMP, v.AppendTo(nil)), own, brokers)
	wantMatches(t, accept(t, pairs, []byte("id=sender-1")), own, `JMSMessageID = 'sender-1'`, `JMS_CairnID = '`+ID{1, 2}.String()+`'`)
	wantMatches(t, accept(t, pairs, nil), `"amqp-message-id" IS NULL`, brokers)
}

func TestAMessageThatNoCodecReadsIsRefused(t *testing.T) {
	for format, cause := range map[Encoding]string{pairs: "a pair has no value", pairs + 1: "encoding 201 is unknown"} {
		err := new(Accepted).Accept(&Publishing{Encoding: format, Props: []byte("word")}, ID{}, 1, nil, testLimits)
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got the error %v, want one with %q", err, cause)
		}
	}
	head := (&Message{Encoding: pairs + 1}).AppendHead(nil)
	if err := new(Message).ParseHead(head); err == nil {
		t.Error("a stored head of an unknown format was read")
	}
}
