package bridge

import (
	"bytes"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/cairnmq/cairn/core"
	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

var errNoBody = errors.New("over STOMP, ActiveMQ gives a Map, Object or Stream message without its body, and it then looks like an empty text message. " +
	"Use a tcp:// URL, or set source.text-and-bytes-only if no producer sends those kinds")

// convert reads a MESSAGE.
func (s *source) convert(f *wire.Frame) (*core.Message, error) {
	body := f.Body
	if _, isBytes := f.Get("content-length"); s.product == activeMQ && !isBytes {
		if len(body) == 0 && !s.sub.TextAndBytesOnly {
			return nil, errNoBody
		}
		body = fromJavaText(body)
	}
	s.addHeaders(f)
	var (
		p core.Publishing
		v props.View
	)
	if err := s.inbound.Build(&p, body); err != nil {
		return nil, err
	}
	_ = v.Parse(p.Props) // Build has just encoded them
	m := &core.Message{
		Timestamp: time.Now().UnixMilli(), Expires: p.Expires, SentAt: p.SentAt, Props: p.Props, Body: p.Body, Encoding: message.STOMP, Strict: p.Strict,
		Priority: v.Priority, HasPriority: v.Has(props.HasPriority), Persistent: f.Text("persistent") == "true",
	}
	m.Exchange, m.RoutingKey = s.origin(f.Text("destination"))
	if m.Expires == 0 && v.Has(props.HasExpiration) {
		ttl, err := strconv.ParseInt(string(v.Expiration), 10, 64)
		if err != nil {
			return nil, errors.New("its header expiration is not a number of milliseconds")
		}
		m.Expires = m.Timestamp + min(ttl, settings.MaxDuration)
	}
	return m, nil
}

// addHeaders gives s.inbound the headers that belong to the message, and not to
// this delivery of it. Of two with one name, the first counts there.
func (s *source) addHeaders(f *wire.Frame) {
	if f.Text("persistent") != "true" { // RabbitMQ may say 1, and the others nothing
		s.inbound.Add([]byte("persistent"), []byte("false"))
	}
	for _, h := range f.Headers {
		name, value := h.Name, h.Value
		switch string(name) {
		case "destination", "subscription", "ack", "redelivered":
			continue
		case "message-id":
			if s.product != activeMQ { // where it is the id that the sender knows
				continue
			}
			if _, hasOwn := f.Get("amqp-message-id"); hasOwn {
				continue
			}
		case "expires", "expiration":
			if !s.isLifetime(f, string(name)) {
				name = append([]byte(corebridge.SenderPrefix), name...)
			}
		case "timestamp":
			// RabbitMQ shows the number as it was sent: seconds from AMQP, and by
			// custom milliseconds from STOMP, which have had 12 digits since 1973.
			if s.product == rabbitMQ && len(value) < 12 {
				value = append(bytes.Clone(value), "000"...)
			}
		}
		s.inbound.Add(name, value)
	}
}

// isLifetime says whether the source has acted on a header "expires" or
// "expiration". Where it is only the sender's data, it must not end the message
// at the target.
func (s *source) isLifetime(f *wire.Frame, name string) bool {
	switch {
	case s.product == activeMQ:
		return name == "expires"
	case s.product == rabbitMQ:
		return name == "expiration"
	case s.cairnID != "":
		return name == "expires" || f.Text("expires") != "0"
	}
	return true
}

// origin reads a MESSAGE's destination as an exchange and a routing key.
func (s *source) origin(destination string) (exchange, key string) {
	if key, ok := strings.CutPrefix(destination, "/topic/"); ok {
		if s.product == rabbitMQ {
			key = unescape(key)
		}
		return jms.TopicExchange, key
	}
	if rest, ok := strings.CutPrefix(destination, "/exchange/"); ok {
		exchange, key, _ := strings.Cut(rest, "/")
		return unescape(exchange), unescape(key)
	}
	return "", s.sub.Destination.Key
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// fromJavaText turns a Java sender's text, which ActiveMQ passes on in Java's
// modified UTF-8, into UTF-8. The two differ in NUL, which is C0 80, and in
// characters such as emoji, which are two UTF-16 surrogates of three bytes each.
// UTF-8 has neither sequence, so another sender's text is left as it is.
func fromJavaText(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	surrogate := func(b []byte) rune { return rune(b[0]&0x0F)<<12 | rune(b[1]&0x3F)<<6 | rune(b[2]&0x3F) }
	plain := make([]byte, 0, len(text))
	for len(text) > 0 {
		switch {
		case bytes.HasPrefix(text, []byte{0xC0, 0x80}):
			plain, text = append(plain, 0), text[2:]
		case len(text) >= 6 && text[0] == 0xED && text[1]&0xF0 == 0xA0 && text[3] == 0xED && text[4]&0xF0 == 0xB0:
			plain, text = utf8.AppendRune(plain, utf16.DecodeRune(surrogate(text), surrogate(text[3:]))), text[6:]
		default:
			plain, text = append(plain, text[0]), text[1:]
		}
	}
	return plain
}
