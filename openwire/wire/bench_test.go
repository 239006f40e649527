package wire

import "testing"

// BenchmarkSmallMessage does what a broker does with each: it reads, stores and dispatches it.
func BenchmarkSmallMessage(b *testing.B) {
	producer := ProducerID{Connection: Text("ID:host-41234-1700000000000-1:1"), Session: 1, Value: 1}
	frame := Append(nil, &Message{
		Kind: TypeBytesMessage, Producer: producer, Destination: Destination{TypeQueue, Text("orders")},
		ID: MessageID{Producer: producer, Sequence: 1}, Content: make([]byte, 16),
	})
	var (
		decoder  Decoder
		dispatch MessageDispatch
		out      []byte
	)
	for b.Loop() {
		command, err := decoder.Decode(frame)
		if err == nil {
			err = dispatch.Message.Join(command.(*Message).Split(frame))
		}
		if err != nil {
			b.Fatal(err)
		}
		out, _ = dispatch.AppendAround(out[:0])
	}
}
