package v091

import (
	"bytes"
	"testing"

	"github.com/cairnmq/cairn/amqp/v091/wire"
)

// BenchmarkPublishAndDeliver moves 16-byte transient messages to a no-ack
// consumer on the same connection.
func BenchmarkPublishAndDeliver(b *testing.B) {
	const batch, framesPerMessage = 1000, 3
	c := startBroker(b).connect()
	c.declare("q")
	c.consume(wire.BasicConsume{Queue: "q", NoAck: true})
	frames := bytes.Repeat(to("q", "sixteen bytes..."), batch)
	b.ReportAllocs()
	b.ResetTimer()
	for sent := 0; sent < b.N; sent += batch {
		must(c.conn.Write(frames))
		for range batch * framesPerMessage {
			must(c.frames.Next())
		}
	}
}
