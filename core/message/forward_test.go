package message

import (
	"slices"
	"testing"

	"github.com/cairnmq/cairn/core/props"
)

func TestARepublishedMessageKeepsItsBytesAndItsEdits(t *testing.T) {
	dead := annotated(accept(t, pairs, []byte(sent+" size=1 gone=1")))
	want := dead.View().View
	want.Headers = want.Headers.Without("gone").With("size", props.Int64(2)).Append(BridgeMessageID, props.String("7"))
	want.Flags, want.DeliveryMode = want.Flags|props.HasDeliveryMode, ModePersistent
	var (
		p Publishing
		a Accepted
	)
	dead.WithDefaults(Defaults{Priority: 7}).EditedTo(&want).Republish(&p)
	if err := a.Accept(&p, ID{1, 3}, 3_000_000, nil, testLimits); err != nil {
		t.Fatal(err)
	}
	m := stored(t, a.Message)
	if m.Encoding != pairs || string(m.Props) != string(dead.Props) || string(m.Body) != "[body]" || a.Due != 0 || a.SourceID != "7" {
		t.Errorf("it has become %+v, accepted as %+v", m, a)
	}
	wantMatches(t, m, `JMSMessageID = 'sender-1'`, `size = 2`, `gone IS NULL`, `secret IS NULL`, `"x-bridge-message-id" IS NULL`,
		`"x-original-delay" = '20'`, `"x-first-death-queue" = 'work'`, `JMSExpiration = 0`, `JMSPriority = 7`, `JMSDeliveryMode = 'PERSISTENT'`)
	var edited []string
	for name := range m.notes.added.All() {
		edited = append(edited, string(name))
	}
	if slices.Contains(edited, "colour") || !slices.Contains(edited, "size") {
		t.Errorf("the edited headers are %q", edited)
	}
}
