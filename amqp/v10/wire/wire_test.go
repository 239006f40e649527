package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestValuesHaveTheEncodingsOfTheSpecification(t *testing.T) {
	for _, c := range []struct {
		value Value
		typ   Type
		want  string
	}{
		{Null(), TypeNull, "40"}, {Bool(true), TypeBool, "41"}, {Ubyte(7), TypeUbyte, "5007"}, {Ushort(258), TypeUshort, "600102"},
		{Uint(0), TypeUint, "43"}, {Uint(255), TypeUint, "52ff"}, {Uint(256), TypeUint, "7000000100"},
		{Ulong(0), TypeUlong, "44"}, {Ulong(1), TypeUlong, "5301"}, {Ulong(256), TypeUlong, "800000000000000100"},
		{Byte(-1), TypeByte, "51ff"}, {Short(-2), TypeShort, "61fffe"}, {Int(-128), TypeInt, "5480"}, {Int(128), TypeInt, "7100000080"},
		{Long(127), TypeLong, "557f"}, {Long(-129), TypeLong, "81ffffffffffffff7f"},
		{Float(1), TypeFloat, "723f800000"}, {Double(1), TypeDouble, "823ff0000000000000"},
		{Decimal32([4]byte{1}), TypeDecimal32, "7401000000"}, {Decimal64([8]byte{1}), TypeDecimal64, "840100000000000000"},
		{Decimal128([16]byte{}), TypeDecimal128, "94" + strings.Repeat("00", 16)}, {UUID([16]byte{}), TypeUUID, "98" + strings.Repeat("00", 16)},
		{Char('é'), TypeChar, "73000000e9"}, {Timestamp(1311704463521), TypeTimestamp, "830000013167adb8a1"},
		{Binary([]byte{1}), TypeBinary, "a00101"}, {String("hi"), TypeString, "a1026869"}, {Symbol("a"), TypeSymbol, "a30161"},
		{String(strings.Repeat("a", 256)), TypeString, "b100000100" + strings.Repeat("61", 256)},
		{List(), TypeList, "45"}, {List(nil, Bool(false)), TypeList, "c003024042"}, {Map(), TypeMap, "c10100"},
		{List(make([]Value, 255)...), TypeList, "d000000103000000ff" + strings.Repeat("40", 255)},
		{Map(Symbol("a"), Uint(0)), TypeMap, "c10502a3016143"}, {Symbols("a", "b"), TypeArray, "e00602a301610162"},
		{Maps(Map(Uint(0), nil)), TypeArray, "e00c01d1 00000006 00000002 4340"},
		{Described(DescAccepted, List()), TypeDescribed, "00532445"},
	} {
		if !bytes.Equal(c.value, unhex(t, c.want)) || c.value.Type() != c.typ {
			t.Errorf("got the %s %x, want the %s %s", c.value.Type(), c.value, c.typ, c.want)
		}
		if err := c.value.Validate(2); err != nil {
			t.Errorf("%s: %v", c.want, err)
		}
	}
}

func TestIntegersOfEveryWidthAreRead(t *testing.T) {
	for want, v := range map[int64]Value{
		-1: Byte(-1), -300: Short(-300), -5: Int(-5), math.MinInt32: Int(math.MinInt32), -7: Long(-7), math.MinInt64: Long(math.MinInt64),
		0: Uint(0), 255: Ubyte(255), math.MaxUint32: Uint(math.MaxUint32), math.MaxInt64: Ulong(math.MaxInt64),
	} {
		if got, ok := v.Int(); !ok || got != want {
			t.Errorf("%x is %d, %t; want %d", v, got, ok, want)
		}
	}
	if n, ok := Ulong(math.MaxUint64).Int(); ok {
		t.Errorf("the largest ulong was read as %d", n)
	}
}

func TestBadEncodingsAreRefused(t *testing.T) {
	for name, text := range map[string]string{
		"no such code":            "ff",
		"a short number":          "7000",
		"a size beyond the input": "b0ffffffff00",
		"a count beyond the size": "d000000005ffffffff40",
		"a list without a count":  "c000",
		"bytes after the items":   "c003014040",
		"an odd map":              "c1020140",
		"billions of nulls":       "f000000005ffffffff40",
		"a short array":           "e003025001",
		"a lone descriptor":       "005324",
		"two values":              "4040",
	} {
		if err := Value(unhex(t, text)).Validate(10); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	v := List()
	for range 9 {
		v = List(v)
	}
	if at, past := v.Validate(10), v.Validate(9); at != nil || !errors.Is(past, ErrTooDeep) {
		t.Errorf("ten levels gave %v at a limit of ten, and %v at nine", at, past)
	}
	if err := Value(make([]byte, 1<<22)).Validate(math.MaxInt); !errors.Is(err, ErrTooDeep) {
		t.Errorf("millions of descriptors gave %v", err)
	}
}

func everyPerformative() []Performative {
	fields, names := Map(Symbol("k"), String("v")), []string{"a", "b"}
	failure := &Error{Condition: NotFound, Description: "gone", Info: fields}
	terminus := Terminus{Address: "q", Durable: DurableUnsettledState, ExpiryPolicy: ExpireNever, Timeout: 3, Dynamic: true, DynamicNodeProperties: fields, Capabilities: names}
	return []Performative{
		&Open{}, &Open{
			ContainerID: "c", Hostname: "h", MaxFrameSize: Some[uint32](512), ChannelMax: Some[uint16](0), IdleTimeout: 9,
			OutgoingLocales: names, IncomingLocales: names, OfferedCapabilities: names, DesiredCapabilities: names, Properties: fields,
		},
		&Begin{RemoteChannel: Some[uint16](0), NextOutgoingID: 1, IncomingWindow: 2, OutgoingWindow: 3, HandleMax: Some[uint32](4), Properties: fields},
		&Attach{Name: "n", Handle: 1, SenderSettleMode: SendSettled, Coordinator: &Coordinator{names}, InitialDeliveryCount: 5},
		&Attach{
			Name: "n", Role: Receiver, SenderSettleMode: SendUnsettled, ReceiverSettleMode: SettleSecond, Target: &Target{terminus}, MaxMessageSize: 1 << 40,
			Source: &Source{terminus, DistributeCopy, fields, State{Kind: Modified, DeliveryFailed: true}, names}, Unsettled: fields, Properties: fields,
		},
		&Flow{}, &Flow{NextIncomingID: Some[uint32](0), IncomingWindow: 1 << 31, Handle: Some[uint32](0), LinkCredit: Some[uint32](7), Drain: true, Echo: true},
		&Transfer{Handle: 300, DeliveryID: Some[uint32](0), DeliveryTag: []byte{}, MessageFormat: Some[uint32](0), More: true},
		&Transfer{State: State{TxnID: []byte{1}}}, &Transfer{Aborted: true},
		&Disposition{Role: Receiver, First: 4, Last: 4, Settled: true, State: State{Kind: Accepted}},
		&Disposition{First: math.MaxUint32, Last: 0, State: State{Kind: Rejected, Error: failure, TxnID: []byte{2}}},
		&Disposition{State: State{Kind: Declared, TxnID: []byte{3}}}, &Disposition{State: State{Kind: Received, SectionOffset: 9}},
		&Disposition{State: State{Kind: Modified, UndeliverableHere: true, Annotations: fields}},
		&Detach{Handle: 2, Closed: true, Error: failure}, &End{}, &Close{Error: failure},
		&SASLMechanisms{Mechanisms: names}, &SASLInit{Mechanism: "PLAIN", Response: []byte{0}}, &SASLChallenge{Challenge: []byte{}},
		&SASLResponse{Response: []byte{1}}, &SASLOutcome{Code: SASLOK},
	}
}

func TestPerformativesComeBackAsTheyWereWritten(t *testing.T) {
	for _, want := range everyPerformative() {
		encoded := AppendFrame([]byte("before"), 513, want)[len("before"):]
		if _, n, err := ParseFrame(encoded[:len(encoded)-1], MinFrameSize); n != 0 || err != nil {
			t.Errorf("a part of %T gave %d, %v", want, n, err)
		}
		frame, n, err := ParseFrame(encoded, MinFrameSize)
		if err != nil || n != len(encoded) || frame.Channel != 513 {
			t.Fatalf("%T: %d of %d bytes on channel %d, %v", want, n, len(encoded), frame.Channel, err)
		}
		if transfer, ok := want.(*Transfer); ok {
			frame.Body = transfer.Append(nil, 0, 0)[FrameOverhead:]
		}
		if got, _, err := ParsePerformative(frame.Body); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestSettleModesHaveTheirNumbersOnTheWire(t *testing.T) {
	for mode, want := range map[SenderSettleMode]byte{SendUnsettled: 0, SendSettled: 1, SendMixed: 2} {
		fields := slices.Collect(Value(appendComposite(nil, &Attach{SenderSettleMode: mode})).Content().Items())
		if !bytes.Equal(fields[3], Ubyte(want)) {
			t.Errorf("mode %d is written as %x", mode, fields[3])
		}
	}
}

func TestADescriptorMayBeAName(t *testing.T) {
	body := slices.Concat([]byte{0}, Symbol("amqp:detach:list"), List(Uint(3), Bool(true)))
	if got, _, err := ParsePerformative(body); err != nil || !reflect.DeepEqual(got, &Detach{Handle: 3, Closed: true}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBadFieldsAndFramesAreRefused(t *testing.T) {
	for name, body := range map[string]Value{
		"a missing handle":      Described(DescDetach, List()),
		"a text for a handle":   Described(DescDetach, List(String("1"))),
		"a handle of 33 bits":   Described(DescDetach, List(Ulong(1<<32))),
		"a section for a state": Described(DescDisposition, List(Bool(true), Uint(0), nil, nil, Described(DescHeader, List()))),
		"no performative":       Described(DescAccepted, List()),
	} {
		if _, _, err := ParsePerformative(body); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	for _, text := range []string{"ffffffff02000000", "0000000702000000", "0000000801000000", "0000000803000000", "0000000802020000"} {
		if _, _, err := ParseFrame(unhex(t, text), MinFrameSize); !errors.Is(err, ErrFraming) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestSectionsMustBeInOrder(t *testing.T) {
	header, data, value := Described(DescHeader, List()), Described(DescData, Binary([]byte("x"))), Described(DescValue, nil)
	footer := Described(DescFooter, Map())
	var s Sections
	if err := s.Parse(slices.Concat(header, data, data, footer)); err != nil || !bytes.Equal(s.Body, slices.Concat(data, data)) || !bytes.Equal(s.Footer, footer) {
		t.Errorf("got %+v, %v", s, err)
	}
	for _, bad := range [][]Value{{data, header}, {header, header}, {value, value}, {data, value}, {footer, data}, {String("x")}, {Described(DescData, Uint(1))}, {data[:4]}} {
		if err := s.Parse(slices.Concat(bad...)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%x: got %v", bad, err)
		}
	}
}

// exchangeMessage writes and reads the frames that one message needs.
func exchangeMessage(buf []byte) error {
	buf, tag := buf[4:4], buf[:4]
	transfer := Transfer{DeliveryID: Some[uint32](1000), DeliveryTag: tag, MessageFormat: Some[uint32](0)}
	disposition := Disposition{Role: Receiver, First: 1000, Last: 1000, Settled: true, State: State{Kind: Accepted, TxnID: tag}}
	flow := Flow{Handle: Some[uint32](0), LinkCredit: Some[uint32](1000)}
	_, err := transfer.Parse(transfer.Append(buf, 0, 0)[FrameOverhead:])
	return errors.Join(err, disposition.Parse(disposition.Append(buf, 0)[FrameOverhead:]), flow.Parse(flow.Append(buf, 0)[FrameOverhead:]))
}

func TestTheFramesOfAMessageAllocateNothing(t *testing.T) {
	buf := make([]byte, 0, MinFrameSize)
	if n := testing.AllocsPerRun(10, func() {
		if err := exchangeMessage(buf); err != nil {
			t.Fatal(err)
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkTheFramesOfAMessage(b *testing.B) {
	buf := make([]byte, 0, MinFrameSize)
	for b.Loop() {
		_ = exchangeMessage(buf)
	}
}

func walk(v Value, levels int) {
	v.Int()
	v.Float()
	v.Bool()
	v.Text()
	if levels == 0 {
		return
	}
	if _, content, ok := v.Described(); ok {
		walk(content, levels-1)
	}
	for item := range v.Items() {
		walk(item, levels-1)
	}
	for _, value := range v.Entries() {
		walk(value, levels-1)
	}
}

// FuzzFrame checks that no input panics, and that what parses is written as it was read.
func FuzzFrame(f *testing.F) {
	for _, p := range everyPerformative() {
		f.Add(AppendFrame(nil, 0, p)[FrameOverhead:])
	}
	f.Add((&Header{Durable: true, Priority: Some[uint8](1), TTL: Some[uint32](300), DeliveryCount: 2}).Append(nil))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _, _ = ParseFrame(body, MinFrameSize)
		_, _, _ = new(Sections).Parse(body), new(Header).Parse(body), new(Properties).Parse(body)
		_ = Value(body).Validate(MaxDepth)
		walk(body, 8)
		var quick, general Header
		if _, ok := quick.parseUsual(body); ok {
			var f fields
			section, _, _ := Cut(body)
			f.beginRead(section, DescHeader)
			if general.fields(&f); f.err != nil || quick != general {
				t.Fatalf("%+v is also read as %+v, %v", quick, general, f.err)
			}
		}
		transfer, disposition := new(Transfer), new(Disposition)
		_, transferErr := transfer.Parse(body)
		for quick, err := range map[Performative]error{transfer: transferErr, disposition: disposition.Parse(body)} {
			if general, _, _ := ParsePerformative(body); err == nil && !reflect.DeepEqual(quick, general) {
				t.Fatalf("%+v is also read as %+v", quick, general)
			}
		}
		p, _, err := ParsePerformative(body)
		if err != nil {
			return
		}
		written := AppendFrame(nil, 0, p)
		again, _, err := ParsePerformative(written[FrameOverhead:])
		if err != nil || !bytes.Equal(AppendFrame(nil, 0, again), written) {
			t.Fatalf("%+v came back as %+v, %v", p, again, err)
		}
	})
}
