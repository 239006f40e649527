package jms

import (
	"testing"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
)

func TestAJMSSendersIDAndTimeShowToAllButABridge(t *testing.T) {
	view := message.View{View: props.View{Flags: props.HasMessageID, MessageID: []byte("ID:java:1")}, SenderAssignsID: true}
	var a message.Accepted
	if err := a.Accept(&core.Publishing{Props: view.AppendTo(nil), View: &view, SentAt: 1234}, testID, accepted, nil, message.Limits{MaxHeaders: 100}); err != nil {
		t.Fatal(err)
	}
	d := &core.Delivery{Message: a.Message, Count: 1}
	v := toAMQP(t, d, true)
	wantHeader(t, v, "JMSMessageID", props.String("ID:java:1"))
	wantHeader(t, v, "JMSTimestamp", props.Int64(1234))
	wantStomp(t, d, "message-id:ID:java:1", "timestamp:1234")

	d.ToBridge = true
	v = toAMQP(t, d, true)
	wantHeader(t, v, "JMSMessageID", props.String(d.Message.ID.String()))
	wantHeader(t, v, "JMSTimestamp", props.Int64(accepted))
}
