package protocol

import (
	"context"
	"strings"

	"github.com/cairnmq/cairn/core"
)

// Greeting is some bytes that a protocol's clients send near the start.
type Greeting struct {
	Offset int // of Text, from the first byte
	Text   string
}

// match says whether first agrees with g as far as it goes, and whether it
// holds all of g.
func (g Greeting) match(first []byte) (agrees, whole bool) {
	seen := first[min(len(first), g.Offset):min(len(first), g.Offset+len(g.Text))]
	return strings.HasPrefix(g.Text, string(seen)), len(seen) == len(g.Text)
}

// Port is the Handler of a listener that takes one protocol or several.
type Port struct {
	broker    *core.Broker
	protocols []Protocol
}

// NewPort serves clients from b. The first protocol gets every client that does
// not begin with a greeting of one of the others, and so words the refusal of
// those that speak none.
func NewPort(b *core.Broker, protocols ...Protocol) *Port {
	return &Port{broker: b, protocols: protocols}
}

// detect gives the protocol of a client that began with first, and whether more
// bytes could change that.
func (p *Port) detect(first []byte) (found *Protocol, undecided bool) {
	for i := 1; i < len(p.protocols); i++ {
		for _, g := range p.protocols[i].Greetings {
			agrees, whole := g.match(first)
			if agrees && whole {
				return &p.protocols[i], false
			}
			undecided = undecided || agrees
		}
	}
	return &p.protocols[0], undecided
}

// Serve implements Handler.
func (p *Port) Serve(ctx context.Context, c *Conn) {
	found, undecided := p.detect(c.Buffered())
	// If Fill fails, the handshake meets the same error, and reports it.
	for undecided && c.Fill() == nil {
		found, undecided = p.detect(c.Buffered())
	}
	drive(ctx, p.broker, c, found)
}

// Refusal implements Refuser.
func (p *Port) Refusal(first []byte, reason error) []byte {
	found, _ := p.detect(first)
	return found.Refusal(reason)
}

// Subprotocols gives the names by which a WebSocket client may ask for one of
// the port's protocols.
func (p *Port) Subprotocols() (names []string) {
	for _, protocol := range p.protocols {
		names = append(names, protocol.Subprotocols...)
	}
	return names
}
