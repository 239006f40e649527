package stress

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/amqp/v091"
	amqpwire "github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/internal/fuzzrig"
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

// rigs has one for each state of the bit paged.
type rigs map[uint8]*fuzzrig.Rig

func newRigs(f *testing.F) rigs {
	return rigs{0: fuzzrig.New(f, core.Options{}), paged: fuzzrig.New(f, core.Options{MemoryBudget: 1})}
}

// play cuts the input where frameSize says, or nowhere if it says 0.
func (r rigs) play(t *testing.T, s fuzzrig.Session, manner uint8, input []byte, frameSize func([]byte) int) []byte {
	if manner&stranger != 0 {
		s.Login = nil
	}
	for len(input) > 0 {
		n := frameSize(input)
		if n == 0 || manner&atOnce != 0 {
			n = len(input)
		}
		s.Pieces, input = append(s.Pieces, input[:n]), input[n:]
	}
	return r[manner&paged].Play(t, s)
}

func FuzzAMQPSession(f *testing.F) {
	for _, script := range amqpScripts() {
		f.Add(script, uint8(0))
		f.Add(script, uint8(atOnce|paged))
	}
	f.Add([]byte(amqpLogin()), uint8(stranger))
	rigs := newRigs(f)
	f.Fuzz(func(t *testing.T, input []byte, manner uint8) {
		s := fuzzrig.Session{Protocol: v091.Protocol(v091.Options{}), Login: func(vhost string) []byte { return amqpLoginTo(vhost, frameMax) }}
		output := bytes.TrimPrefix(rigs.play(t, s, manner, input, func(rest []byte) int {
			_, n, _ := amqpwire.ParseFrame(rest, mib)
			return n
		}), []byte(amqpwire.ProtocolHeader))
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
	rigs := newRigs(f)
	f.Fuzz(func(t *testing.T, input []byte, manner uint8) {
		var options stomp.Options
		if manner&inDialect != 0 {
			options.Dialect = stomp.DialectActiveMQ
		}
		s := fuzzrig.Session{Protocol: stomp.Protocol(options), Login: func(vhost string) []byte {
			return []byte(strings.Replace(stompLogin, "host:/", "host:"+vhost, 1))
		}}
		output := rigs.play(t, s, manner, input, func(rest []byte) int { return bytes.IndexByte(rest, 0) + 1 })
		frames := stompwire.NewReader(bytes.NewReader(output))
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
