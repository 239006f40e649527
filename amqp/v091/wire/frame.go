// Package wire encodes and decodes AMQP 0-9-1 frames, for servers and clients
// alike. It keeps no connection state and is not offered as Go API.
//
// Encoders append to the caller's buffer. ParseFrame, ParseHeader and the
// functions for publish, deliver and ack return views into their input and
// allocate nothing; ParseMethod returns a value that owns its memory.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cairnmq/cairn/core/props"
)

// ProtocolHeader is what a client sends first.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// FrameType is a frame's first octet.
type FrameType uint8

// The frame types.
const (
	FrameMethod    FrameType = 1
	FrameHeader    FrameType = 2
	FrameBody      FrameType = 3
	FrameHeartbeat FrameType = 8
)

const (
	// FrameEnd is a frame's last octet.
	FrameEnd = 0xCE
	// FrameOverhead is the size of a frame with no payload.
	FrameOverhead = prefixSize + 1
	// HeaderOverhead is the size of a content header frame without its properties.
	HeaderOverhead = FrameOverhead + headerFixedSize
	// MinFrameMax is the smallest frame limit that peers may agree on.
	MinFrameMax = 4096
	// MaxShortString is the most bytes that a short string holds.
	MaxShortString = 255

	prefixSize      = 7  // type, channel, payload size
	headerFixedSize = 12 // class, weight, body size
)

// Why bytes are refused. The errors that this package returns wrap these.
var (
	ErrFrameType     = errors.New("unknown frame type")
	ErrFrameTooLarge = errors.New("frame too large")
	ErrFrameEnd      = errors.New("invalid frame end marker")
	ErrMalformed     = errors.New("malformed frame payload")
	ErrUnknownMethod = errors.New("unknown method")
)

// Frame is one frame. Payload is a view into the bytes it was parsed from.
type Frame struct {
	Type    FrameType
	Channel uint16
	Payload []byte
}

// ParseFrame reads the frame at the start of buf and says how many bytes it
// takes, which is 0 while it is incomplete. A frame of more than frameMax
// bytes in all is refused as soon as its size is known.
func ParseFrame(buf []byte, frameMax int) (f Frame, n int, err error) {
	if len(buf) < prefixSize {
		return Frame{}, 0, nil
	}
	kind := FrameType(buf[0])
	size := int64(binary.BigEndian.Uint32(buf[3:])) + FrameOverhead
	if (kind < FrameMethod || kind > FrameBody) && kind != FrameHeartbeat {
		return Frame{}, 0, fmt.Errorf("%w %d", ErrFrameType, kind)
	}
	if size > int64(frameMax) {
		return Frame{}, 0, fmt.Errorf("%w: %d bytes, but frame_max is %d", ErrFrameTooLarge, size, frameMax)
	}
	n = int(size)
	if len(buf) < n {
		return Frame{}, 0, nil
	}
	if buf[n-1] != FrameEnd {
		return Frame{}, 0, fmt.Errorf("%w 0x%02x", ErrFrameEnd, buf[n-1])
	}
	return Frame{kind, binary.BigEndian.Uint16(buf[1:]), buf[prefixSize : n-1 : n-1]}, n, nil
}

// AppendPrefix starts a frame. The caller adds size bytes and then FrameEnd.
func AppendPrefix(dst []byte, kind FrameType, channel uint16, size int) []byte {
	return append(dst, byte(kind), byte(channel>>8), byte(channel),
		byte(size>>24), byte(size>>16), byte(size>>8), byte(size))
}

// AppendFrame encodes one frame.
func AppendFrame(dst []byte, kind FrameType, channel uint16, payload []byte) []byte {
	dst = AppendPrefix(dst, kind, channel, len(payload))
	return append(append(dst, payload...), FrameEnd)
}

// AppendHeartbeat encodes a heartbeat frame.
func AppendHeartbeat(dst []byte) []byte { return AppendFrame(dst, FrameHeartbeat, 0, nil) }

// Header is a content header. Props is a view into the frame, and unchecked.
type Header struct {
	Class    uint16
	BodySize uint64
	Props    props.Block
}

// ParseHeader reads the payload of a content header frame.
func ParseHeader(payload []byte) (Header, error) {
	if len(payload) < headerFixedSize+2 {
		return Header{}, fmt.Errorf("%w: a content header of %d bytes", ErrMalformed, len(payload))
	}
	return Header{
		Class:    binary.BigEndian.Uint16(payload),
		BodySize: binary.BigEndian.Uint64(payload[4:]),
		Props:    payload[headerFixedSize:],
	}, nil
}

// AppendHeader encodes a content header frame. An empty block means no properties.
func AppendHeader(dst []byte, channel uint16, bodySize uint64, block props.Block) []byte {
	if len(block) == 0 {
		block = props.Block{0, 0}
	}
	dst = AppendPrefix(dst, FrameHeader, channel, headerFixedSize+len(block))
	dst = append(dst, 0, ClassBasic, 0, 0)
	dst = binary.BigEndian.AppendUint64(dst, bodySize)
	return append(append(dst, block...), FrameEnd)
}

// AppendBody encodes body as frames of at most frameMax bytes. An empty body
// has no frame.
func AppendBody(dst []byte, channel uint16, body []byte, frameMax int) []byte {
	for len(body) > 0 {
		n := min(len(body), frameMax-FrameOverhead)
		dst = AppendFrame(dst, FrameBody, channel, body[:n])
		body = body[n:]
	}
	return dst
}

// AppendContent encodes the header and body frames that follow a publish,
// return, deliver or get-ok.
func AppendContent(dst []byte, channel uint16, block props.Block, body []byte, frameMax int) []byte {
	return AppendBody(AppendHeader(dst, channel, uint64(len(body)), block), channel, body, frameMax)
}
