package conformance_test

import (
	"io"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

// bystander opens a consumer that holds a message, and returns the check that it
// came to no harm.
func bystander(w *world) (q client.Destination, unharmed func()) {
	q = w.Queue("q", nil)
	w.Send(q, "before")
	s := w.Consume(q, options{})
	held := s.Expect("before")
	return q, func() {
		w.Helper()
		s.Ack(held)
		w.NothingMore(s, q)
	}
}

// lastWords sends bytes on a connection that has logged in, and gives the
// refusal that the broker closes it with.
func lastWords(w *world, raw string) error {
	w.Helper()
	if w.From.IsJMS() {
		return w.Sender().LastWords(raw)
	}
	if w.From == client.STOMP {
		conn, err := client.DialSTOMP(w.Endpoint(), nil)
		w.Must(err)
		defer conn.Abandon()
		_, err = io.WriteString(conn.Socket, raw)
		w.Must(err)
		_, refusal := conn.Message("")
		w.Must(conn.AwaitClose())
		return refusal
	}
	conn, err := client.DialAMQP(w.Endpoint())
	w.Must(err)
	defer conn.Abandon()
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	_, err = conn.Socket.Write([]byte(raw))
	w.Must(err)
	return <-closed
}

func TestAMalformedFrameClosesOnlyItsConnection(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q, unharmed := bystander(w)
		switch w.From {
		case client.OpenWire:
			const sessionInfoWithNoFields = "\x00\x00\x00\x01\x04"
			w.Refusal(lastWords(w, sessionInfoWithNoFields), "malformed")
		case client.AMQP10:
			const flowThatIsCutShort = "\x00\x00\x00\x0d\x02\x00\x00\x00\x00\x53\x13\xc0\x09"
			w.Refused(lastWords(w, flowThatIsCutShort), "amqp:decode-error")
		case client.AMQP:
			const heartbeatWithAWrongEnd = "\x08\x00\x00\x00\x00\x00\x00\x00"
			w.Refused(lastWords(w, heartbeatWithAWrongEnd), "501")
		case client.STOMP:
			w.Refused(lastWords(w, "SEND\ndestination:"+string(q)+"\ncontent-length:2\n\nlonger\x00"), "malformed_frame")
		}
		unharmed()
	})
}

func TestAnOversizedFrameClosesOnlyItsConnection(t *testing.T) {
	suite.Each.Run(t, func(w *world) {
		q, unharmed := bystander(w)
		switch w.From {
		case client.OpenWire:
			const startOfATwoGigabyteSessionInfo = "\x7f\xff\xff\xff\x04"
			w.Refusal(lastWords(w, startOfATwoGigabyteSessionInfo+strings.Repeat("\x00", 1<<20)))
		case client.AMQP10:
			const startOfATwoGigabyteFrame = "\x7f\xff\xff\xff\x02\x00\x00\x00"
			w.Refused(lastWords(w, startOfATwoGigabyteFrame), "amqp:connection:framing-error")
		case client.AMQP:
			const startOfATwoGigabyteMethod = "\x01\x00\x00\x7f\xff\xff\xff\x00\x0a\x00\x32"
			w.Refused(lastWords(w, startOfATwoGigabyteMethod), "501")
		case client.STOMP:
			w.Refusal(lastWords(w, "SEND\ndestination:"+string(q)+"\ncontent-length:2000000000\n\nbody"))
		}
		unharmed()
	})
}

func TestAMessagePastTheLimitsIsRefusedAndOthersCarryOn(t *testing.T) {
	suite.Each.WithConfig("[limits]\nmax-body = 1024\nmax-headers = 2048").Run(t, func(w *world) {
		q, unharmed := bystander(w)
		w.Refusal(w.Sender().TryPublish(q, asBytes(strings.Repeat("b", 1025))...), "1024")
		w.Refusal(w.Sender().TryPublish(q, message{Headers: table{"big": strings.Repeat("h", 4096)}}), "2048")
		unharmed()
		fits := w.Queue("fits", nil)
		w.Publish(fits, asBytes(strings.Repeat("b", 1024))...)
		w.Holds(fits, strings.Repeat("b", 1024))
	})
}

func TestAFrameCutShortByALostConnectionIsNotAMessage(t *testing.T) {
	suite.STOMP.Run(t, func(w *world) {
		q, unharmed := bystander(w)
		conn, err := client.DialSTOMP(w.Endpoint(), nil)
		w.Must(err)
		defer conn.Abandon()
		_, err = io.WriteString(conn.Socket, "SEND\ndestination:"+string(q)+"\n\nhalf of a bo")
		w.Must(err)
		w.Must(conn.Socket.CloseWrite())
		w.Must(conn.AwaitClose())
		unharmed()
	})
}
