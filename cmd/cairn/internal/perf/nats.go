package perf

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
)

// The ids of a client's subscriptions, which tell its messages apart.
const (
	natsAnswers    = '1'
	natsConfirms   = '2'
	natsDeliveries = '3'
)

// natsClient speaks the text protocol of NATS. Its use of JetStream's API is in jetstream.go.
type natsClient struct {
	socket
	config  *Config
	replyTo string // the beginning of the subjects on which it is answered
	waiting bool   // for a PONG, or the answer to a request
	answer  []byte

	ackEvery, unacked int
	ackSubject        []byte // of the last delivery
}

func dialNATS(ctx context.Context, e endpoint, c *Config) (*natsClient, error) {
	s, err := dialSocket(ctx, e)
	if err != nil {
		return nil, err
	}
	l := &natsClient{socket: s, config: c, replyTo: "_INBOX." + rand.Text()[:8]}
	l.out = fmt.Appendf(l.out, `CONNECT {"verbose":false,"headers":true,"no_responders":true,"user":%s,"pass":%s}`+"\r\n", jsonText(e.user), jsonText(e.password))
	if err := l.roundTrip(); err != nil {
		return nil, fmt.Errorf("cannot use %s over NATS: %w", e.addr, err)
	}
	return l, nil
}

func jsonText(s string) []byte {
	text, _ := json.Marshal(s) // any string can be encoded
	return text
}

// roundTrip returns once the server has read all that came before.
func (l *natsClient) roundTrip() error {
	l.out = append(l.out, "PING\r\n"...)
	return l.await()
}

func (l *natsClient) await() error {
	l.waiting = true
	err := l.flush()
	for err == nil && l.waiting {
		err = l.poll()
	}
	return err
}

// request returns the answer, which lasts until the next request.
func (l *natsClient) request(subject string, body []byte) ([]byte, error) {
	l.out = fmt.Appendf(l.out, "SUB %s.a %c\r\n", l.replyTo, natsAnswers) // a repeat changes nothing
	l.out = fmt.Appendf(l.out, "PUB %s %s.a %d\r\n%s\r\n", subject, l.replyTo, len(body), body)
	err := l.await()
	return l.answer, err
}

func (l *natsClient) startPublishing([]string) error {
	l.out = fmt.Appendf(l.out, "SUB %s.c %c\r\n", l.replyTo, natsConfirms)
	return l.roundTrip()
}

func (l *natsClient) appendMessage(dst []byte, target string, _ uint8, body []byte) (frames []byte, bodyAt int) {
	if l.config.InFlight > 0 {
		target += " " + l.replyTo + ".c"
	}
	if len(l.config.Headers) == 0 {
		dst = fmt.Appendf(dst, "PUB %s %d\r\n", target, len(body))
	} else {
		headers := "NATS/1.0\r\n"
		for _, h := range l.config.Headers {
			headers += h.Name + ": " + withSlots(h.Text) + "\r\n"
		}
		headers += "\r\n"
		dst = fmt.Appendf(dst, "HPUB %s %d %d\r\n%s", target, len(headers), len(headers)+len(body), headers)
	}
	return append(append(dst, body...), "\r\n"...), len(dst)
}

func (l *natsClient) subscribe(queue string) error {
	if l.ackEvery = 1; l.config.natsAcksAll() {
		l.ackEvery = ackInterval(l.config.natsPrefetch())
	}
	l.out = fmt.Appendf(l.out, "SUB %s %s %c\r\n", deliverySubject(queue), l.config.natsGroup(), natsDeliveries)
	return l.roundTrip()
}

func (l *natsClient) poll() error {
	if err := l.fill(); err != nil {
		return err
	}
	for {
		f, n, err := nextNATSFrame(l.in[l.start:])
		if l.start += n; n == 0 {
			return cmp.Or(err, l.flush())
		}
		if err := l.onFrame(&f); err != nil {
			return err
		}
	}
}

func (l *natsClient) onFrame(f *natsFrame) error {
	switch string(f.verb) {
	case "MSG", "HMSG":
		return l.onMessage(f)
	case "PING":
		l.out = append(l.out, "PONG\r\n"...)
	case "PONG":
		l.waiting = false
	case "INFO":
		return l.onInfo(f.line[len(f.verb):])
	case "+OK":
	case "-ERR":
		return fmt.Errorf("the broker sent %.300q", f.line)
	default:
		return errNotNATS
	}
	return nil
}

// onInfo checks the size beforehand: the server hangs up on a message that is too large.
func (l *natsClient) onInfo(text []byte) error {
	var info struct {
		MaxPayload int `json:"max_payload"`
	}
	if json.Unmarshal(text, &info) != nil {
		return errNotNATS
	}
	if info.MaxPayload > 0 && l.config.Size > info.MaxPayload {
		return fmt.Errorf("the size is %d, but the broker's max_payload is %d", l.config.Size, info.MaxPayload)
	}
	return nil
}

func (l *natsClient) onMessage(f *natsFrame) error {
	switch {
	case f.subscription == natsDeliveries:
		l.deliver(f.body, len(f.body) == l.config.Size)
		l.ackSubject = append(l.ackSubject[:0], f.replyTo...)
		if l.unacked++; l.unacked == l.ackEvery {
			l.ack()
		}
	case len(f.body) == 0: // a status, in place of JetStream's answer
		status, _, _ := bytes.Cut(f.headers, []byte("\r\n"))
		return fmt.Errorf("the broker sent the status %.100q; 503 means that JetStream is off, or that the stream is gone", status)
	case f.subscription == natsAnswers:
		l.answer, l.waiting = append(l.answer[:0], f.body...), false
	case bytes.Contains(f.body, []byte(`"error":`)):
		return fmt.Errorf("the broker refused a message: %.300s", f.body)
	default:
		l.confirmed++
	}
	return nil
}

// ack sends the shortest ack there is: no body, and no request for an answer.
func (l *natsClient) ack() {
	l.out = append(append(append(l.out, "PUB "...), l.ackSubject...), " 0\r\n\r\n"...)
	l.unacked = 0
}

func (l *natsClient) goodbye() error {
	l.resume()
	if l.unacked > 0 {
		l.ack()
	}
	l.ackEvery = 0
	err := l.roundTrip()
	_ = l.conn.Close() // the broker has answered, or err says why not
	return err
}
