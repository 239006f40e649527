package wire

import (
	"bytes"
	"testing"
)

func TestAppendHeadGivesTheStoredForm(t *testing.T) {
	messages := 0
	for _, command := range samples() {
		if _, isMessage := command.(*Message); !isMessage {
			continue
		}
		messages++
		frame := Append(nil, command)
		decoded, err := new(Decoder).Decode(frame)
		if err != nil {
			t.Fatal(err)
		}
		m := decoded.(*Message)
		if want, _ := m.Split(frame); !bytes.Equal(m.AppendHead(nil), want) {
			t.Errorf("got %x\nwant %x", m.AppendHead(nil), want)
		}
	}
	if messages == 0 {
		t.Error("no sample is a message")
	}
}
