package wire

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"slices"
	"testing"
)

func TestTextIsJavasModifiedUTF8(t *testing.T) {
	for text, encoded := range map[string]string{"aé€": "61c3a9e282ac", "\x00": "c080", "😀": "eda0bdedb880", "": ""} {
		if got := NewText(text); got == nil || hex.EncodeToString(got) != encoded || got.String() != text {
			t.Errorf("%q is %x, and reads back as %q", text, []byte(got), got)
		}
	}
	if got := Text("\xed\xa0\xbdx\xff").String(); got != "\uFFFDx\uFFFD" {
		t.Errorf("half a pair and a stray byte read as %q", got)
	}
	if got := NewText("a€").Cut(3); string(got) != "a" {
		t.Errorf("it is cut to %q", got)
	}
}

func samples() []Command {
	id, queue := Text("ID:c"), Destination{TypeQueue, Text("q")}
	producer, consumer := ProducerID{id, 1, 2}, ConsumerID{id, 3, 4}
	xid := TransactionID{Kind: TypeXATransaction, FormatID: 5, Global: []byte("g"), Branch: []byte{}}
	list := Stream(nil).Append(Bool(true)).Append(Value{Tag: TagLongString, Data: Text("long")}).Append(Value{})
	m := Message{
		Kind: TypeMapMessage, Producer: producer, Destination: queue, Transaction: xid, ID: MessageID{nil, producer, 6, 7}, Group: Text("g"),
		Content: Map(nil).Append(Text("l"), Value{Tag: TagList, Data: list}), Properties: Map(nil).Append(Text("n"), Int64(-1)),
		Data: &DestinationInfo{Destination: queue, Remove: true},
	}
	usual := &Message{
		Header: Header{1, true}, Kind: TypeTextMessage, Producer: producer, Destination: queue, ID: m.ID, Group: Text("g"), GroupSequence: 8,
		CorrelationID: Text("c"), Persistent: true, Expiration: 9, Priority: 10, ReplyTo: Destination{TypeTopic, Text("t")}, Timestamp: 11,
		JMSType: Text{}, Content: []byte("text"), Properties: m.Properties, Compressed: true, RedeliveryCounter: 12, BrokerIn: 13, BrokerOut: 14, FirstInGroup: true,
	}
	return []Command{
		usual, &Message{Kind: TypePlainMessage, Producer: producer, ID: m.ID},
		LooseFormat(12, 1, 2), &BrokerInfo{BrokerID: id}, &ConnectionInfo{ConnectionID: id, Reconnect: true}, &SessionInfo{Session: SessionID{id, 1}},
		&ConsumerInfo{Consumer: consumer, Destination: queue, Selector: Text{}}, &ProducerInfo{Producer: producer}, &ProducerAck{Producer: producer},
		&RemoveInfo{Object: TypeProducerID, Connection: id, Session: 1, Value: 2}, &MessagePull{Consumer: consumer}, &ConsumerControl{Consumer: consumer},
		&MessageAck{Consumer: consumer, Last: m.ID, Cause: Exception{Text("c"), nil}}, &TransactionInfo{Transaction: xid}, &ConnectionControl{},
		&Response{Kind: TypeDataArrayResponse, Transactions: []TransactionID{xid}}, &MessageDispatch{Consumer: consumer, Message: m}, &m,
		&MessageDispatch{Header{1, true}, consumer, queue, *usual, 15},
	}
}

func TestEveryCommandReadsBackAndNoPartOfOneDoes(t *testing.T) {
	for _, command := range samples() {
		frame := Append(nil, command)
		got, err := new(Decoder).Decode(frame)
		if err != nil || FrameSize(frame) != int64(len(frame)) || !bytes.Equal(Append(nil, got), frame) {
			t.Fatalf("%+v reads back as %+v: %v", command, got, err)
		}
		for n := range min(len(frame), 300) {
			if _, err := new(Decoder).Decode(frame[:n]); err == nil {
				t.Fatalf("%d bytes of a %T are read", n, command)
			}
		}
	}
}

// Stored messages are in this form.
func TestAMessagesHeadNeverChanges(t *testing.T) {
	const stored = "1c" + "0000000000" + "00" + "016401000171" + "00000000" + "00" + "00000000" + "0001" + "0000000000000000" + "04" + "00" +
		"0000000000000000" + "00" + "01" + "00000000" + "00000000" + "00" + "0000000000000000" + "00000000" + "00000000000000000000000000000000" + "00"
	frame := Append(nil, &Message{Kind: TypeTextMessage, Destination: Destination{TypeQueue, Text("q")}, Persistent: true, Priority: 4, Content: []byte("text")})
	command, _ := new(Decoder).Decode(frame)
	if head, content := command.(*Message).Split(frame); hex.EncodeToString(head) != stored || string(content) != "text" {
		t.Errorf("it is split into %x and %q", head, content)
	}
}

// checkForwarding holds a Forwarder's dispatch equal to an encoded one, and says whether it makes one.
func checkForwarding(t *testing.T, m *Message, frame []byte) bool {
	t.Helper()
	set := BrokerFields{21, 22, 23, 24, 25, !m.Persistent, !m.FirstInGroup}
	want := MessageDispatch{Consumer: ConsumerID{Text("ID:k"), 1, 2}, Destination: Destination{TypeQueue, Text("q")}, Message: *m}
	w := &want.Message
	w.Header, w.Transaction, w.Destination, w.RedeliveryCounter = Header{}, TransactionID{}, want.Destination, 0
	w.ID.BrokerSequence, w.Expiration, w.BrokerIn, w.BrokerOut = set.BrokerSequence, set.Expiration, set.BrokerIn, set.BrokerOut
	w.Priority, w.Persistent, w.FirstInGroup = set.Priority, set.Persistent, set.FirstInGroup

	const earlier = "earlier"
	f := NewForwarder(want.Consumer, want.Destination)
	head, content := m.Split(frame)
	buf, ok := f.Append([]byte(earlier), head, content, &set)
	forwarded, kept := bytes.CutPrefix(buf, []byte(earlier))
	if !kept || ok != (len(forwarded) > 0) {
		t.Fatalf("the buffer has become %q", buf)
	}
	if !ok {
		return false
	}
	got, err := new(Decoder).Decode(forwarded)
	if err != nil || FrameSize(forwarded) != int64(len(forwarded)) || !bytes.Equal(Append(nil, got), Append(nil, &want)) {
		t.Fatalf("%+v is forwarded as %+v: %v", m, got, err)
	}
	return true
}

func TestAUsualMessageIsForwarded(t *testing.T) {
	frame := Append(nil, samples()[0])
	if m, _ := new(Decoder).Decode(frame); !checkForwarding(t, m.(*Message), frame) {
		t.Error("it is not")
	}
}

func TestAnIDFormatterFollowsItsProducer(t *testing.T) {
	var f IDFormatter
	a, b := Text("ID:a"), Text("ID:b")
	for _, id := range []MessageID{
		{}, {nil, ProducerID{a, 1, 10}, 1, 0}, {nil, ProducerID{a, 1, 10}, 20, 0}, {nil, ProducerID{a, 1, 2}, 3, 0},
		{nil, ProducerID{a, 2, 2}, 4, 0}, {nil, ProducerID{b, 2, 2}, 5, 0}, {Text("own"), ProducerID{b, 2, 2}, 6, 0},
	} {
		if got, want := f.Append(nil, &id), id.AppendJMS(nil); !bytes.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// FuzzDecode checks that what is read is written so that it reads the same, also by way of
// the store.
func FuzzDecode(f *testing.F) {
	for _, command := range samples() {
		f.Add(Append(nil, command))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		command, err := new(Decoder).Decode(frame)
		if err != nil {
			return
		}
		written := Append(nil, command)
		if again, err := new(Decoder).Decode(written); err != nil || !bytes.Equal(Append(nil, again), written) {
			t.Fatalf("%+v reads back as %+v: %v", command, again, err)
		}
		if d, ok := command.(*MessageDispatch); ok && d.Message.Data == nil {
			byFields, in := new(MessageDispatch), codec{buf: frame[PrefixSize+1:], reads: true, byFields: true}
			if byFields.fields(&in); in.finish() != nil || !reflect.DeepEqual(byFields, d) {
				t.Fatalf("field by field, %+v reads as %+v", d, byFields)
			}
		}
		m, ok := command.(*Message)
		if !ok {
			return
		}
		checkForwarding(t, m, frame)
		byFields, in, out := &Message{Kind: m.Kind}, codec{buf: frame[PrefixSize+1:], reads: true, byFields: true}, codec{byFields: true}
		byFields.fields(&in)
		if m.fields(&out); in.finish() != nil || !reflect.DeepEqual(byFields, m) || !bytes.Equal(out.buf, written[PrefixSize+1:]) {
			t.Fatalf("field by field, %+v reads as %+v, or is written otherwise", m, byFields)
		}
		var d MessageDispatch
		if err := d.Message.Join(m.Split(frame)); err != nil || !bytes.Equal(Append(nil, &d.Message), written) {
			t.Fatalf("%+v is stored as %+v: %v", m, d.Message, err)
		}
		if buf, gap := d.AppendAround(nil); !bytes.Equal(slices.Insert(buf, gap, m.Content...), Append(nil, &d)) {
			t.Fatal("the two ways to write a dispatch differ")
		}
		if m.Properties.Validate(MaxDepth) == nil {
			for name, v := range m.Properties.All() {
				if got, _ := Map(nil).Append(name, v).Get(string(name)); got.Bits != v.Bits || !bytes.Equal(got.Data, v.Data) {
					t.Fatalf("%+v reads back as %+v", v, got)
				}
			}
		}
	})
}
