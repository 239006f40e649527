package wire

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A message's content, once it is uncompressed, is a Map, a Stream, a length and a Text,
// or else opaque bytes. A compressed one is zlib's format, after the original length if
// it is a bytes message.

// ErrTooLarge says that a compressed content is larger than allowed.
var ErrTooLarge = errors.New("it is too large once it is uncompressed")

// Uncompressed gives the content, and fails if it has to make more than limit bytes.
func (m *Message) Uncompressed(limit int64) ([]byte, error) {
	compressed := m.Content
	if !m.Compressed || len(compressed) == 0 {
		return compressed, nil
	}
	most := limit + 1
	if m.Kind == TypeBytesMessage {
		if len(compressed) < 4 {
			return nil, errors.New("it cannot be uncompressed: its length is missing")
		}
		// The Java client compresses all of its buffer, the unused end included.
		most, compressed = min(most, int64(binary.BigEndian.Uint32(compressed))), compressed[4:]
	}
	var content []byte
	r, err := zlib.NewReader(bytes.NewReader(compressed))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(r, most))
	}
	if err != nil {
		return nil, fmt.Errorf("it cannot be uncompressed: %w", err)
	}
	if int64(len(content)) > limit {
		return nil, ErrTooLarge
	}
	return content, nil
}

// AppendTextContent appends the content of a text message.
func AppendTextContent(dst []byte, text Text) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(text))), text...)
}

// TextContent reads the uncompressed content of a text message.
func TextContent(content []byte) (text Text, err error) {
	if len(content) == 0 || string(content) == "\xff\xff\xff\xff" { // null
		return nil, nil
	}
	c := codec{buf: content, reads: true}
	c.bareBytes((*[]byte)(&text))
	return text, c.finish()
}
