package content

import (
	"reflect"
	"slices"
	"testing"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
)

func TestFiltersSeeWhatAReceiverGets(t *testing.T) {
	headers := props.Table(nil).Append("text", props.String("7")).Append("time", props.Timestamp(60)).Append("list", props.Array(props.Int8(1))).
		Append("x-note", props.Int8(1)).Append("void", props.Void()).Append("CC", props.Array(props.String("k"))).
		Append(headerGroupID, props.String("g")).Append(headerGroupSeq, props.Int32(2)).Append("x-jms-body", props.String("object"))
	full := props.View{
		Flags:   props.HasHeaders | props.HasMessageID | props.HasType | props.HasReplyTo | props.HasAppID | props.HasTimestamp | props.HasUserID,
		Headers: headers, MessageID: []byte("m"), Type: []byte("t"), ReplyTo: []byte("r"), AppID: []byte("app"), Timestamp: 5, UserID: []byte("u"),
	}
	p := wire.Properties{MessageID: wire.Ulong(1 << 63), Subject: []byte{}, AbsoluteExpiryTime: wire.Some[int64](9), ReplyToGroupID: []byte("rg")}
	own, err := accept(wire.AppendSection(p.Append(nil), wire.DescApplicationProperties, wire.Map(wire.String("x-delay"), wire.Int(1), wire.String("text"), wire.Char('c'))))
	if err != nil {
		t.Fatal(err)
	}
	messages := []*core.Message{
		own, own.Dead("q", message.Expired, "", 20),
		{Props: full.AppendTo(nil), RoutingKey: "q", Timestamp: 1, Expires: 9, Priority: 200, HasPriority: true},
		{Props: full.AppendTo(nil), Encoding: message.STOMP, Exchange: message.TopicExchange, RoutingKey: "t"},
		{Props: new(props.View).AppendTo(nil), RoutingKey: "q"},
	}
	names := map[selector.Section][]string{
		selector.Header: {"priority"},
		selector.Properties: {
			"message_id", "user_id", "to", "subject", "reply_to", "correlation_id", "content_type", "content_encoding",
			"absolute_expiry_time", "creation_time", "group_id", "group_sequence", "reply_to_group_id",
		},
		selector.ApplicationProperties: {"text", "time", "list", "x-note", "void", "CC", headerGroupID, headerGroupSeq, headerAppID, "x-delay", "x-original-delay"},
	}
	for i, m := range messages {
		var stored, received fields
		stored.Show(m, m.View())
		for _, dialect := range []Dialect{Plain, JMS, RabbitMQ} {
			head, body := new(Encoder).Encode(&core.Delivery{Message: m, Count: 1}, dialect)
			got := &core.Message{Encoding: message.AMQP10, Props: slices.Concat(head, body)}
			view := got.View()
			got.Priority, got.HasPriority = view.Priority, view.Has(props.HasPriority)
			received.Show(got, view)
			for section := range names {
				for _, name := range names[section] {
					field := selector.Field{Dialect: dialect, Section: section, Name: name}
					if a, b := stored.Lookup(field), received.Lookup(field); !reflect.DeepEqual(a, b) {
						t.Errorf("message %d, %+v: a filter sees %v, and a receiver %v", i, field, a, b)
					}
				}
			}
		}
	}
}
