package v091

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

type refusal struct {
	input []byte
	code  wire.Code
	text  string
}

func TestFaultsThatCloseTheConnectionDisturbNoOtherClient(t *testing.T) {
	b := startBroker(t)
	bystander := b.connect()
	bystander.declare("q")
	publish := encode(1, &wire.BasicPublish{RoutingKey: "q"})
	header := func(size uint64, block string) []byte { return wire.AppendHeader(nil, 1, size, props.Block(block)) }
	frame := func(kind wire.FrameType, channel uint16, payload string) []byte {
		return wire.AppendFrame(nil, kind, channel, []byte(payload))
	}
	consume := encode(1, &wire.BasicConsume{Queue: "q", ConsumerTag: "t", NoWait: true})
	for name, tc := range map[string]refusal{
		"a bad end marker":          {[]byte("\x08\x00\x00\x00\x00\x00\x00\x00"), wire.FrameError, "invalid frame end marker"},
		"an unknown frame type":     {frame(5, 1, ""), wire.FrameError, "unknown frame type 5"},
		"an oversized frame":        {wire.AppendPrefix(nil, wire.FrameBody, 1, 1<<30), wire.FrameError, "frame too large"},
		"an empty method":           {frame(wire.FrameMethod, 1, ""), wire.FrameError, "malformed"},
		"a cut publish":             {frame(wire.FrameMethod, 1, "\x00\x3c\x00\x28\x00\x00\x09x"), wire.FrameError, "malformed"},
		"a cut ack":                 {frame(wire.FrameMethod, 1, "\x00\x3c\x00\x50\x00"), wire.FrameError, "malformed"},
		"a cut header":              {slices.Concat(publish, frame(wire.FrameHeader, 1, "\x00\x3c")), wire.FrameError, "malformed"},
		"cut properties":            {slices.Concat(publish, header(0, "\x80\x00\x09x")), wire.FrameError, "malformed content header"},
		"a cut reply-to":            {slices.Concat(publish, header(0, "\x02\x00\x09x")), wire.FrameError, "malformed content header"},
		"a header of unknown type":  {slices.Concat(publish, header(0, "\x20\x00\x00\x00\x00\x03\x01k?")), wire.FrameError, "malformed content header"},
		"broken arguments":          {encode(1, &wire.QueueDeclare{Queue: "r", Arguments: props.Table("\x09k")}), wire.FrameError, "malformed arguments"},
		"a body that is too long":   {slices.Concat(publish, header(1, ""), frame(wire.FrameBody, 1, "ab")), wire.FrameError, "the body is longer"},
		"an unknown method":         {frame(wire.FrameMethod, 1, "\x00\x3c\x00\x63"), wire.CommandInvalid, "unknown method 60.99"},
		"a server's method":         {encode(1, &wire.BasicDeliver{}), wire.CommandInvalid, "a client cannot send 'basic.deliver'"},
		"a connection method":       {encode(1, &wire.ConnectionClose{}), wire.CommandInvalid, "a client cannot send 'connection.close'"},
		"a method on channel 0":     {encode(0, &wire.BasicQos{}), wire.ChannelError, "unexpected method"},
		"a second open":             {encode(1, &wire.ChannelOpen{}), wire.ChannelError, "second 'channel.open' seen"},
		"an unopened channel":       {encode(2, &wire.BasicQos{}), wire.ChannelError, "expected 'channel.open'"},
		"a body without a publish":  {frame(wire.FrameBody, 1, "x"), wire.UnexpectedFrame, "expected method frame, got content body"},
		"a publish without content": {slices.Concat(publish, publish), wire.UnexpectedFrame, "expected content header, got method frame"},
		"content on channel 0":      {frame(wire.FrameBody, 0, "x"), wire.UnexpectedFrame, ""},
		"a heartbeat on a channel":  {frame(wire.FrameHeartbeat, 1, ""), wire.UnexpectedFrame, ""},
		"a reused consumer tag":     {slices.Concat(consume, consume), wire.NotAllowed, "attempt to reuse consumer tag 't'"},
		"immediate":                 {encode(1, &wire.BasicPublish{Immediate: true}), wire.NotImplemented, "immediate=true"},
		"recover without requeue":   {encode(1, &wire.BasicRecover{}), wire.NotImplemented, "requeue=false"},
		"a prefetch size":           {encode(1, &wire.BasicQos{PrefetchSize: 1}), wire.NotImplemented, "prefetch_size!=0 (1)"},
		"pausing the flow":          {encode(1, &wire.ChannelFlow{}), wire.NotImplemented, "active=false"},
	} {
		t.Run(name, func(t *testing.T) {
			c := b.connect(func(c *rawClient) { c.t = t })
			c.write(tc.input)
			c.wantConnectionError(tc.code, tc.text)
		})
	}
	bystander.wantReady("q", 0)
}

func TestFaultsThatCloseOnlyTheChannel(t *testing.T) {
	b := startBroker(t, func(o *core.Options) { o.Limits.MaxBody, o.Limits.MaxNesting = 100, 2 })
	owner := b.connect()
	owner.declare("q")
	owner.call(&wire.QueueDeclare{Queue: "mine", Exclusive: true}, &wire.QueueDeclareOk{Queue: "mine"})
	one := func(methods ...wire.Method) []byte { return encode(1, methods...) }
	consumeWith := func(name string, v props.Value) []byte {
		return one(&wire.BasicConsume{Queue: "q", Arguments: table(name, v)})
	}
	replies := &wire.BasicConsume{Queue: directReplyTo, NoAck: true, NoWait: true}
	deep := table("a", props.Nested(table("b", props.Nested(table("c", props.Void())))))
	const failed, vhost = wire.PreconditionFailed, " in vhost '/'"
	for name, tc := range map[string]refusal{
		"no queue":              {one(&wire.QueueDeclare{Queue: "x", Passive: true}), wire.NotFound, "no queue 'x'" + vhost},
		"no exchange":           {message(&wire.BasicPublish{Exchange: "x"}, props.View{}, "m"), wire.NotFound, "no exchange 'x'" + vhost},
		"no earlier queue":      {one(&wire.QueuePurge{}), wire.NotFound, "no previously declared queue"},
		"the default exchange":  {one(&wire.QueueBind{Queue: "q"}), wire.AccessRefused, "operation not permitted on the default exchange"},
		"a reserved name":       {one(&wire.QueueDeclare{Queue: "amq.x"}), wire.AccessRefused, "queue name 'amq.x' contains reserved prefix 'amq.*'"},
		"an exclusive queue":    {one(&wire.BasicGet{Queue: "mine"}), wire.ResourceLocked, "cannot obtain exclusive access to locked queue 'mine'" + vhost},
		"a different queue":     {one(&wire.QueueDeclare{Queue: "q"}), failed, "inequivalent arg 'durable' for queue 'q'" + vhost + ": received 'false' but current is 'true'"},
		"an unknown tag":        {one(&wire.BasicAck{DeliveryTag: 1}), failed, "unknown delivery tag 1"},
		"a large body":          {to("q", strings.Repeat("x", 101)), failed, "message size 101 is larger than configured max size 100"},
		"a body size of 2^64-1": {wire.AppendHeader(one(&wire.BasicPublish{}), 1, 1<<64-1, nil), failed, "message size 18446744073709551615 is larger"},
		"deep arguments":        {one(&wire.QueueDeclare{Queue: "r", Arguments: deep}), failed, "invalid arguments"},
		"deep headers":          {message(&wire.BasicPublish{}, props.View{Flags: props.HasHeaders, Headers: deep}, ""), failed, ""},
		"tx after confirm":      {one(&wire.ConfirmSelect{NoWait: true}, &wire.TxSelect{}), failed, "cannot switch from confirm to tx mode"},
		"commit without tx":     {one(&wire.TxCommit{}), failed, "channel is not transactional"},
		"rollback without tx":   {one(&wire.TxRollback{}), failed, "channel is not transactional"},
		"a stream offset":       {consumeWith("x-stream-offset", props.String("first")), failed, "invalid arg 'x-stream-offset' for queue 'q'" + vhost},
		"a stream filter":       {consumeWith("x-stream-filter", props.String("a")), failed, "invalid arg 'x-stream-filter'"},
		"a stream's reader":     {consumeWith("x-stream-consumer", props.String("a")), failed, "invalid arg 'x-stream-consumer'"},
		"a bad schedule":        {message(&wire.BasicPublish{RoutingKey: "q"}, props.View{Flags: props.HasHeaders, Headers: table("AMQ_SCHEDULED_REPEAT", props.String("often"))}, ""), failed, "invalid header 'AMQ_SCHEDULED_REPEAT'"},
		"a priority as text":    {consumeWith("x-priority", props.String("1")), failed, "invalid arg 'x-priority'"},
		"an unknown ack mode":   {consumeWith("x-ack-mode", props.String("eager")), failed, "invalid arg 'x-ack-mode'"},
		"jms headers as number": {consumeWith("x-jms-headers", props.Int32(1)), failed, "invalid arg 'x-jms-headers'"},
		"a bad selector":        {consumeWith("x-selector", props.String("n >>")), failed, ""},
		"acknowledged replies":  {one(&wire.BasicConsume{Queue: directReplyTo}), failed, "reply consumer cannot acknowledge"},
		"selected replies":      {one(&wire.BasicConsume{Queue: directReplyTo, NoAck: true, Arguments: table("x-selector", props.String("n > 1"))}), failed, "reply consumer cannot have a selector"},
		"two reply consumers":   {one(replies, replies), failed, "reply consumer already set"},
		"no reply consumer":     {request("q"), failed, "fast reply consumer does not exist"},
	} {
		t.Run(name, func(t *testing.T) {
			c := b.connect(func(c *rawClient) { c.t = t })
			c.write(tc.input, to("q", "dropped, because the channel is closing"))
			c.wantChannelError(tc.code, tc.text)
			c.wantReady("q", 0)
		})
	}
}

func TestConfirmAfterTxIsRefusedAndTheCloseNamesTheMethod(t *testing.T) {
	c := startBroker(t).connect()
	c.call(&wire.TxSelect{}, &wire.TxSelectOk{})
	c.send(&wire.ConfirmSelect{})
	if m := c.wantChannelError(wire.PreconditionFailed, "cannot switch from tx to confirm mode"); m.Cause != wire.IDConfirmSelect {
		t.Errorf("the cause is %s", m.Cause)
	}
}

func TestALongReplyTextIsCutBetweenCharacters(t *testing.T) {
	c := startBroker(t).connect()
	for _, padding := range []string{"", "a", "aa"} {
		c.send(&wire.BasicGet{Queue: padding + strings.Repeat("€", 84)})
		if text := c.wantChannelError(wire.NotFound, "no queue").ReplyText; !utf8.ValidString(text) || !strings.HasSuffix(text, "€...") {
			t.Errorf("the text is %q", text)
		}
	}
}

func TestBothSidesMayCloseAChannelAtOnce(t *testing.T) {
	c := startBroker(t).connect()
	c.send(&wire.TxCommit{}, &wire.ChannelClose{})
	next[*wire.ChannelClose](c, 1)
	c.expect(&wire.ChannelCloseOk{})
	c.send(&wire.ChannelCloseOk{})
	c.openChannel(1)
}

func TestHalfSentBodiesAreBoundedByWhatArrivedAndNotByWhatWasDeclared(t *testing.T) {
	const maxBody, channels = 64 << 10, 8
	c := startBroker(t, func(o *core.Options) { o.Limits.MaxBody, o.Limits.MaxHeaders = maxBody, 4096 }).connect()
	var headers, bodies []byte
	for id := uint16(2); id < 2+channels; id++ {
		c.openChannel(id)
		headers = wire.AppendHeader(wire.AppendMethod(headers, id, &wire.BasicPublish{}), id, maxBody, nil)
		bodies = wire.AppendBody(bodies, id, make([]byte, maxBody-1), defaultFrameMax)
	}
	c.write(headers)
	c.declare("q")
	for range channels { // whole messages leave nothing behind in the count
		c.write(to("q", strings.Repeat("x", maxBody)))
	}
	c.wantReady("q", channels)
	c.write(bodies)
	c.wantConnectionError(wire.ResourceError, "partly sent messages")
}
