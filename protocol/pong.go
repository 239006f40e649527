package protocol

import (
	"context"
	"sync/atomic"
)

// pongWriter answers a WebSocket's pings between its messages. The library would
// close the connection if it could not write a pong within five seconds, and a
// large message to a slow reader takes longer than that.
type pongWriter struct {
	upgrade *hijackRecorder
	writing chan struct{} // full while a message or a pong is written
	// next is the pong for the latest ping. RFC 6455 lets it stand for earlier ones
	// that are still unanswered, so a flood of pings costs nothing.
	next atomic.Pointer[[]byte]
}

// onPing reports false, to keep the library from answering too.
func (p *pongWriter) onPing(_ context.Context, payload []byte) bool {
	const finalPong = 0x8a // a control frame's payload has at most 125 bytes, so its length takes one
	frame := append([]byte{finalPong, byte(len(payload))}, payload...)
	if p.next.Swap(&frame) == nil {
		go p.write()
	}
	return false
}

func (p *pongWriter) write() {
	p.writing <- struct{}{}
	defer func() { <-p.writing }()
	_, _ = p.upgrade.socket.Write(*p.next.Swap(nil)) // the next message meets the same error
}
