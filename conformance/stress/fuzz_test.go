package stress

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/amqp/v091"
	amqpwire "github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/stomp"
	stompwire "github.com/cairnmq/cairn/stomp/wire"
)

// The bits of a fuzzed session's manner.
const (
	atOnce    = 1 << iota // the input comes in one piece, not a frame at a time
	paged                 // no message stays in memory
	stranger              // no login goes before the input
	inDialect             // STOMP speaks ActiveMQ's dialect
)

// session is one connection's whole life, on a broker of its own.
type session struct {
	manner  uint8
	pieces  [][]byte
	handler func(*core.Broker) protocol.Handler
}

func FuzzAMQPSession(f *testing.F) {
	for _, script := range amqpScripts() {
		f.Add(script, uint8(0))
		f.Add(script, uint8(atOnce|paged))
	}
	f.Add([]byte(amqpLogin()), uint8(stranger))
	f.Fuzz(func(t *testing.T, input []byte, manner uint8) {
		s := session{manner: manner, handler: func(b *core.Broker) protocol.Handler { return protocol.NewPort(b, v091.Protocol(v091.Options{})) }}
		s.split(amqpLogin(), input, func(rest []byte) int {
			_, n, _ := amqpwire.ParseFrame(rest, mib)
			return n
		})
		output := bytes.TrimPrefix(s.run(t), []byte(amqpwire.ProtocolHeader))
		for len(output) > 0 {
			frame, n, err := amqpwire.ParseFrame(output, 2*mib)
			if n == 0 || err != nil {
				t.Fatalf("the broker wrote %.80q: %v", output, err)
			}
			if output = output[n:]; frame.Type != amqpwire.FrameMethod {
				continue
			}
			m, err := amqpwire.ParseMethod(frame.Payload)
			if end, ok := m.(*amqpwire.ConnectionClose); err != nil || ok && end.ReplyCode == amqpwire.InternalError {
				t.Fatalf("the broker wrote %q: %v", frame.Payload, err)
			}
		}
	})
}

func FuzzSTOMPSession(f *testing.F) {
	for _, script := range stompScripts {
		f.Add(stompFrames(script), uint8(0))
		f.Add(stompFrames(script), uint8(atOnce|paged|inDialect))
	}
	f.Add([]byte("CONNECT\nheart-beat:100,100\nclient-id:c\n\n\x00SUBSCRIBE\ndestination:q\n\n\x00SEND\ndestination:q\n\n\x00"), uint8(stranger))
	f.Fuzz(func(t *testing.T, input []byte, manner uint8) {
		var options stomp.Options
		if manner&inDialect != 0 {
			options.Dialect = stomp.DialectActiveMQ
		}
		s := session{manner: manner, handler: func(b *core.Broker) protocol.Handler { return protocol.NewPort(b, stomp.Protocol(options)) }}
		s.split([]byte(stompLogin), input, func(rest []byte) int { return bytes.IndexByte(rest, 0) + 1 })
		frames := stompwire.NewReader(bytes.NewReader(s.run(t)))
		for {
			frame, err := frames.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil || frame.Command == stompwire.Error && frame.Text("message") == "internal_error" {
				t.Fatalf("the broker wrote %+v: %v", frame, err)
			}
		}
	})
}

// split cuts the input where frameSize says, or nowhere if it says 0.
func (s *session) split(login, input []byte, frameSize func([]byte) int) {
	if s.manner&stranger == 0 {
		s.pieces = append(s.pieces, login)
	}
	for len(input) > 0 {
		n := frameSize(input)
		if n == 0 || s.manner&atOnce != 0 {
			n = len(input)
		}
		s.pieces, input = append(s.pieces, input[:n]), input[n:]
	}
}

// run gives what the broker wrote. The broker must log no error, keep nothing
// of the client, and start again on what the session stored. Time is simulated,
// so each piece meets a broker that has done all it can with the one before.
func (s *session) run(t *testing.T) []byte {
	var output bytes.Buffer
	synctest.Test(t, func(t *testing.T) {
		must := target{T: t}.must
		log := slog.New(slog.NewTextHandler(failOnWrite{t}, &slog.HandlerOptions{Level: slog.LevelError}))
		options := core.Options{Dir: "data", FS: vfs.NewMem(), Log: log, Auth: auth.NewRegistry(log)}
		if s.manner&paged != 0 {
			options.MemoryBudget = 1
		}
		must(options.Auth.Replace([]auth.UserSpec{auth.Guest()}))
		broker, err := core.Open(options)
		must(err)

		near, far := net.Pipe()
		var running sync.WaitGroup
		running.Go(func() {
			protocol.NewServer(protocol.Options{Log: log}).ServeConn(far, protocol.Peer{Loopback: true}, s.handler(broker))
		})
		running.Go(func() { _, _ = io.Copy(&output, near) })
		for _, piece := range s.pieces {
			if _, err := near.Write(piece); err != nil {
				break
			}
			time.Sleep(time.Millisecond)
		}
		time.Sleep(50 * time.Millisecond)
		must(near.Close())
		running.Wait()
		synctest.Wait()

		stats := broker.Stats()
		for _, q := range stats.Queues {
			if q.Unacked != 0 && stats.Prepared == 0 || min(q.Ready, q.Unacked, q.Delayed, q.Stuck, q.ReadyBytes, q.Memory) < 0 {
				t.Errorf("the session left %+v", q)
			}
		}
		if stats.Connections != 0 || stats.Consumers != 0 {
			t.Errorf("the session left %d connections and %d consumers", stats.Connections, stats.Consumers)
		}
		must(broker.Close())
		broker, err = core.Open(options)
		must(err)
		must(broker.Close())
	})
	return output.Bytes()
}

// failOnWrite fails the test on a logged error, such as a recovered panic.
type failOnWrite struct{ t *testing.T }

func (w failOnWrite) Write(line []byte) (int, error) {
	w.t.Errorf("the broker logged %s", line)
	return len(line), nil
}
