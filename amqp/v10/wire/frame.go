package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Each end begins with one of these protocol headers, and after SASL begins again.
const (
	HeaderAMQP = "AMQP\x00\x01\x00\x00"
	HeaderSASL = "AMQP\x03\x01\x00\x00"
)

const (
	// FrameOverhead is the bytes before a frame's body.
	FrameOverhead = 8
	// MinFrameSize is the frame that every peer must take.
	MinFrameSize = 512
	// EmptyFrame keeps an idle connection open.
	EmptyFrame = "\x00\x00\x00\x08\x02\x00\x00\x00"
)

// ErrFraming is wrapped by the errors after which no further frame can be found.
var ErrFraming = errors.New("bad AMQP 1.0 frame")

// FrameType is the layer that a frame belongs to.
type FrameType uint8

// The layers.
const (
	FrameAMQP FrameType = iota
	FrameSASL
)

// Frame borrows from its input.
type Frame struct {
	// Body is a performative, and after a transfer a part of its message. It is empty
	// in an EmptyFrame.
	Body    []byte
	Channel uint16
	Type    FrameType
}

// ParseFrame reads the frame that b begins with, and gives its size. That is 0 if b does
// not hold all of it yet.
func ParseFrame(b []byte, maxSize int) (f Frame, n int, err error) {
	if len(b) < FrameOverhead {
		return f, 0, nil
	}
	size, offset := int64(binary.BigEndian.Uint32(b)), 4*int64(b[4])
	switch {
	case size > int64(maxSize):
		return f, 0, fmt.Errorf("%w: it has %d bytes, and max-frame-size is %d", ErrFraming, size, maxSize)
	case offset < FrameOverhead || offset > size:
		return f, 0, fmt.Errorf("%w: it has %d bytes, and says that its body begins after %d", ErrFraming, size, offset)
	case FrameType(b[5]) > FrameSASL:
		return f, 0, fmt.Errorf("%w: the frame type %d does not exist", ErrFraming, b[5])
	case size > int64(len(b)):
		return f, 0, nil
	}
	return Frame{Body: b[offset:size:size], Channel: binary.BigEndian.Uint16(b[6:]), Type: FrameType(b[5])}, int(size), nil
}

// Descriptor says which performative the frame has. Where speed counts, switch on it,
// and call the Parse method of a Transfer, a Disposition or a Flow.
func (f Frame) Descriptor() Descriptor {
	d, _ := Value(f.Body).Descriptor()
	return d
}

// Performative is what a frame says: a pointer to one of the types in ParsePerformative.
type Performative interface {
	composite
	// isPerformative leaves out the composites that cannot be a frame's body.
	isPerformative()
}

// performative is embedded in each of them.
type performative struct{}

func (performative) isPerformative() {}

var performatives = map[Descriptor]func() Performative{
	DescOpen:           func() Performative { return new(Open) },
	DescBegin:          func() Performative { return new(Begin) },
	DescAttach:         func() Performative { return new(Attach) },
	DescFlow:           func() Performative { return new(Flow) },
	DescTransfer:       func() Performative { return new(Transfer) },
	DescDisposition:    func() Performative { return new(Disposition) },
	DescDetach:         func() Performative { return new(Detach) },
	DescEnd:            func() Performative { return new(End) },
	DescClose:          func() Performative { return new(Close) },
	DescSASLMechanisms: func() Performative { return new(SASLMechanisms) },
	DescSASLInit:       func() Performative { return new(SASLInit) },
	DescSASLChallenge:  func() Performative { return new(SASLChallenge) },
	DescSASLResponse:   func() Performative { return new(SASLResponse) },
	DescSASLOutcome:    func() Performative { return new(SASLOutcome) },
}

// ParsePerformative reads any frame's body, and gives the bytes after the performative too.
func ParsePerformative(body []byte) (p Performative, payload []byte, err error) {
	v, payload, ok := Cut(body)
	if !ok {
		return nil, nil, errCutShort
	}
	d, _ := v.Descriptor()
	create, known := performatives[d]
	if !known {
		return nil, nil, malformed("a frame holds %s, which is no performative", d)
	}
	p = create()
	return p, payload, parseComposite(v, p)
}

// AppendFrame appends a frame that holds p, and no payload.
func AppendFrame(dst []byte, channel uint16, p Performative) []byte {
	start, layer := len(dst), FrameAMQP
	if p.descriptor() >= DescSASLMechanisms {
		layer = FrameSASL
	}
	return endFrame(appendComposite(beginFrame(dst, layer, channel), p), start, 0)
}

func beginFrame(dst []byte, layer FrameType, channel uint16) []byte {
	return append(dst, 0, 0, 0, 0, FrameOverhead/4, byte(layer), byte(channel>>8), byte(channel))
}

// endFrame fills in the size of the frame at start, with that of a payload to come.
func endFrame(dst []byte, start, payload int) []byte {
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start+payload))
	return dst
}
