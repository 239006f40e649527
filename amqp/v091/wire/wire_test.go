package wire

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/cairnmq/cairn/core/props"
)

// samples gives every method, with a different value in each field.
func samples() []Method {
	var all []Method
	for _, id := range slices.Sorted(maps.Keys(methods)) {
		m := methods[id].create()
		v := reflect.ValueOf(m).Elem()
		for i := range v.NumField() {
			switch field, name := v.Field(i), v.Type().Field(i).Name; field.Kind() {
			case reflect.Bool:
				field.SetBool(true)
			case reflect.String:
				field.SetString(name)
			case reflect.Slice:
				field.SetBytes(props.Table(nil).Append(name, props.Int32(7)))
			default:
				field.SetUint((0x0102030405060708 + uint64(i)) & (1<<field.Type().Bits() - 1))
			}
		}
		all = append(all, m)
	}
	return all
}

func payloadOf(t testing.TB, frame []byte) []byte {
	t.Helper()
	f, n, err := ParseFrame(frame, len(frame))
	if err != nil || n != len(frame) {
		t.Fatalf("ParseFrame(%q) took %d bytes: %v", frame, n, err)
	}
	return f.Payload
}

func TestEveryMethodSurvivesARoundTripAndOwnsItsMemory(t *testing.T) {
	for _, m := range samples() {
		payload := payloadOf(t, AppendMethod(nil, 3, m))
		got, err := ParseMethod(payload)
		clear(payload)
		if err != nil || !reflect.DeepEqual(got, m) {
			t.Errorf("%s: got %+v, %v; want %+v", m.ID(), got, err, m)
		}
	}
}

func TestAMethodOfTheWrongLengthIsMalformed(t *testing.T) {
	for _, m := range samples() {
		payload := payloadOf(t, AppendMethod(nil, 3, m))
		for n := range payload {
			if _, err := ParseMethod(payload[:n]); !errors.Is(err, ErrMalformed) {
				t.Errorf("%s cut to %d bytes: %v", m.ID(), n, err)
			}
		}
		if _, err := ParseMethod(append(payload, 0)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s with a byte too many: %v", m.ID(), err)
		}
	}
	if _, err := ParseMethod([]byte{0, 60, 0, 99}); !errors.Is(err, ErrUnknownMethod) {
		t.Errorf("method 60.99: %v", err)
	}
}

func TestMethodsHaveTheSpecifiedLayout(t *testing.T) {
	for want, m := range map[string]Method{
		"\x00\x32\x00\x0a\x00\x00\x01q\x0a\x00\x00\x00\x00":    &QueueDeclare{Queue: "q", Durable: true, AutoDelete: true},
		"\x00\x14\x00\x28\x01\x94\x02no\x00\x3c\x00\x46":       &ChannelClose{ReplyCode: NotFound, ReplyText: "no", Cause: IDBasicGet},
		"\x00\x3c\x00\x78\x00\x00\x00\x00\x00\x00\x01\x02\x02": &BasicNack{DeliveryTag: 258, Requeue: true},
		"\x00\x0a\x00\x28\x01/\x00\x00":                        &ConnectionOpen{VirtualHost: "/"},
		"\x00\x28\x00\x33":                                     &ExchangeUnbindOk{},
	} {
		if got := payloadOf(t, AppendMethod(nil, 1, m)); string(got) != want {
			t.Errorf("%s: got %q, want %q", m.ID(), got, want)
		}
	}
}

func TestALongShortStringIsCut(t *testing.T) {
	m := &BasicDeliver{RoutingKey: strings.Repeat("k", 300)}
	for _, frame := range [][]byte{AppendMethod(nil, 1, m), AppendDeliver(nil, 1, m)} {
		var got DeliverView
		if err := got.Parse(payloadOf(t, frame)); err != nil || len(got.RoutingKey) != MaxShortString {
			t.Errorf("a key of %d bytes, %v", len(got.RoutingKey), err)
		}
	}
}

func TestParseFrameRefusesWhatItCanTellIsWrong(t *testing.T) {
	for input, want := range map[string]error{
		"\x09\x00\x00\x00\x00\x00\x00":     ErrFrameType,
		"\x01\x00\x00\xff\xff\xff\xff":     ErrFrameTooLarge,
		"\x03\x00\x01\x00\x00\x0f\xf9":     ErrFrameTooLarge,
		"\x03\x00\x01\x00\x00\x0f\xf8":     nil,
		"\x08\x00\x00\x00\x00\x00\x00\x00": ErrFrameEnd,
		"\x08\x00\x00":                     nil,
	} {
		if _, n, err := ParseFrame([]byte(input), MinFrameMax); n != 0 || !errors.Is(err, want) {
			t.Errorf("%q: took %d bytes, %v; want %v", input, n, err, want)
		}
	}
}

func TestContentIsSplitAtFrameMaxAndReadBack(t *testing.T) {
	const frameMax, room = 10_000, 10_000 - FrameOverhead
	for size, wantFrames := range map[int]int{0: 0, 1: 1, room: 1, room + 1: 2, 3 * room: 3} {
		body := bytes.Repeat([]byte("abcdefg"), size)[:size]
		r := NewReader(iotest.HalfReader(bytes.NewReader(AppendContent(nil, 2, nil, body, frameMax))), frameMax)
		f, err := r.Next()
		if err != nil {
			t.Fatal(err)
		}
		if h, err := ParseHeader(f.Payload); err != nil || h.BodySize != uint64(size) || h.Class != ClassBasic {
			t.Fatalf("header %+v, %v", h, err)
		}
		var got []byte
		frames := 0
		for f, err = r.Next(); err == nil; f, err = r.Next() {
			got, frames = append(got, f.Payload...), frames+1
		}
		if !errors.Is(err, io.EOF) || frames != wantFrames || !bytes.Equal(got, body) {
			t.Errorf("%d bytes came back as %d in %d frames, then %v", size, len(got), frames, err)
		}
	}
}

func TestReaderReportsAStreamThatEndsInsideAFrame(t *testing.T) {
	_, err := NewReader(bytes.NewReader(AppendHeartbeat(nil)[:5]), MinFrameMax).Next()
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatal(err)
	}
}

func FuzzCodec(f *testing.F) {
	for _, m := range samples() {
		payload := payloadOf(f, AppendMethod(nil, 1, m))
		f.Add(payload)
		if id := m.ID(); id == IDBasicPublish || id == IDBasicDeliver || id == IDBasicAck {
			for n := range payload {
				f.Add(payload[:n])
			}
		}
	}
	f.Add(AppendHeartbeat(nil))
	f.Add(AppendContent(nil, 1, nil, []byte("body"), MinFrameMax))
	f.Fuzz(func(t *testing.T, input []byte) {
		checkMethod(t, input)
		checkFrame(t, input)
	})
}

// checkMethod checks that whatever decodes encodes to the same meaning, and that
// the in-place functions agree with the general ones.
func checkMethod(t *testing.T, payload []byte) {
	m, err := ParseMethod(payload)
	if fast, frame, fastErr := inPlace(payload); fast != nil {
		if (err == nil) != (fastErr == nil) {
			t.Fatalf("in general: %v; in place: %v", err, fastErr)
		}
		if err == nil && (!reflect.DeepEqual(fast, m) || !bytes.Equal(frame, AppendMethod(nil, 1, m))) {
			t.Fatalf("in general: %+v; in place: %+v, encoded as %q", m, fast, frame)
		}
	}
	if err != nil {
		return
	}
	again, err := ParseMethod(payloadOf(t, AppendMethod(nil, 1, m)))
	if err != nil || !reflect.DeepEqual(again, m) {
		t.Fatalf("%+v came back as %+v, %v", m, again, err)
	}
}

// inPlace decodes and encodes payload by the per-message functions, if it has any.
func inPlace(payload []byte) (Method, []byte, error) {
	switch MethodOf(payload) {
	case IDBasicPublish:
		var v PublishView
		err := v.Parse(payload)
		m := &BasicPublish{string(v.Exchange), string(v.RoutingKey), v.Mandatory, v.Immediate}
		return m, AppendMethod(nil, 1, m), err
	case IDBasicDeliver:
		var v DeliverView
		err := v.Parse(payload)
		m := &BasicDeliver{string(v.ConsumerTag), v.DeliveryTag, v.Redelivered, string(v.Exchange), string(v.RoutingKey)}
		return m, AppendDeliver(nil, 1, m), err
	case IDBasicAck:
		m, err := ParseAck(payload)
		return &m, AppendAck(nil, 1, m.DeliveryTag, m.Multiple), err
	default:
		return nil, nil, nil
	}
}

// checkFrame checks that a parsed frame is exactly the bytes that it took.
func checkFrame(t *testing.T, input []byte) {
	frame, n, err := ParseFrame(input, MinFrameMax)
	if err != nil || n == 0 {
		return
	}
	if again := AppendFrame(nil, frame.Type, frame.Channel, frame.Payload); !bytes.Equal(again, input[:n]) {
		t.Fatalf("%q came back as %q", input[:n], again)
	}
	if h, err := ParseHeader(frame.Payload); err == nil && len(h.Props) < 2 {
		t.Fatalf("a header without property flags: %q", frame.Payload)
	}
}
