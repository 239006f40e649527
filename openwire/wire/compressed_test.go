package wire

import (
	"bytes"
	"compress/zlib"
	"errors"
	"testing"
)

func TestCompressedBytesEndAtTheirLength(t *testing.T) {
	content := bytes.NewBufferString("\x00\x00\x00\x04")
	w := zlib.NewWriter(content)
	_, _ = w.Write([]byte("body, and the rest of the client's buffer"))
	_ = w.Close()
	m := Message{Kind: TypeBytesMessage, Compressed: true, Content: content.Bytes()}

	if got, err := m.Uncompressed(4); err != nil || string(got) != "body" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := m.Uncompressed(3); !errors.Is(err, ErrTooLarge) {
		t.Errorf("over the limit, got %v", err)
	}
}
