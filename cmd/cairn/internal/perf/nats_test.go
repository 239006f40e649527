package perf

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// script is a broker that says its text one byte at a time, and keeps what it is sent.
type script struct {
	net.Conn
	text io.Reader
	sent bytes.Buffer
}

func (s *script) Read(p []byte) (int, error)  { return s.text.Read(p) }
func (s *script) Write(p []byte) (int, error) { return s.sent.Write(p) }

// hear has a client read until the text ends, or it fails.
func hear(text string) (l *natsClient, sent string, err error) {
	server := &script{text: iotest.OneByteReader(strings.NewReader(text))}
	l = &natsClient{socket: socket{conn: server, in: make([]byte, 0, minReadSize)}, config: &Config{Workload: Workload{Size: 8}}, ackEvery: 2}
	for err == nil {
		err = l.poll()
	}
	return l, server.sent.String(), err
}

func TestNATSMessagesAreCountedAndAckedHoweverTheyAreSplit(t *testing.T) {
	const zeros = "\x00\x00\x00\x00\x00\x00\x00"
	l, sent, _ := hear("INFO {}\r\n" +
		"MSG inbox 2 9\r\n{\"seq\":1}\r\n" +
		"MSG q 3 ack.1 8\r\n" + zeros + "\n\r\n" +
		"PING\r\n" +
		"HMSG q 3 ack.2 12 20\r\nNATS/1.0\r\n\r\n" + zeros + "\x0b\r\n" +
		"MSG q 3 ack.3 2\r\nno\r\n")
	if l.confirmed != 1 || !slices.Equal(l.stamps, []stamp{10, 11, damaged}) || sent != "PONG\r\nPUB ack.2 0\r\n\r\n" {
		t.Errorf("confirmed %d, got %v and sent %q", l.confirmed, l.stamps, sent)
	}
}

func TestANATSRefusalIsNoConfirm(t *testing.T) {
	for text, want := range map[string]string{
		"MSG inbox 2 16\r\n{\"error\":\"full\"}\r\n":     "refused a message",
		"HMSG inbox 2 16 16\r\nNATS/1.0 503\r\n\r\n\r\n": "NATS/1.0 503",
		"-ERR 'Authorization Violation'\r\n":             "Authorization Violation",
		"INFO {\"max_payload\":7}\r\n":                   "max_payload is 7",
		"MSG inbox 2 many\r\n":                           "not NATS",
		"HTTP/1.1 400 Bad Request\r\n":                   "not NATS",
	} {
		if l, _, err := hear(text); l.confirmed != 0 || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: confirmed %d with the error %v, want %q", text, l.confirmed, err, want)
		}
	}
}
