package v10

import (
	"testing"

	"github.com/cairnmq/cairn/amqp/v10/wire"
)

// BenchmarkSendAndDeliver moves settled 16-byte transient messages through a queue, on one connection.
func BenchmarkSendAndDeliver(b *testing.B) {
	const batch = 1000
	c := startBroker(b).connect()
	sender, receiver := c.link(presettled(sending("q"))), c.link(presettled(receiving("q")))
	c.credit(receiver, 1<<30)
	message := append((&wire.Header{}).Append(nil), data("sixteen bytes...")...)
	var frames []byte
	for range batch {
		frames = append(frames, c.transfer(sender, message, nil)...)
	}
	input, filled := make([]byte, 1<<20), 0
	b.ReportAllocs()
	b.ResetTimer()
	for sent := 0; sent < b.N; sent += batch {
		must(c.conn.Write(frames))
		for received := 0; received < batch; {
			rest := input[:filled+must(c.conn.Read(input[filled:]))]
			for f, n, _ := wire.ParseFrame(rest, len(input)); n > 0; f, n, _ = wire.ParseFrame(rest, len(input)) {
				if rest = rest[n:]; f.Descriptor() == wire.DescTransfer {
					received++
				}
			}
			filled = copy(input, rest)
		}
	}
}
