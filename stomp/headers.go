package stomp

import (
	"math"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/protocol/jms"
	"github.com/cairnmq/cairn/stomp/wire"
)

// options reads a frame's optional headers, and keeps the first error. Where a
// method takes several names they are one option's spellings, the strongest first.
type options struct {
	frame *wire.Frame
	err   error
}

func (o *options) find(names []string) (name string, value []byte, ok bool) {
	for _, name := range names {
		if value, ok := o.frame.Get(name); ok {
			return name, value, true
		}
	}
	return "", nil, false
}

func (o *options) fail(err error) {
	if o.err == nil {
		o.err = err
	}
}

func (o *options) text(names ...string) string {
	_, value, _ := o.find(names)
	return strings.TrimSpace(string(value))
}

func (o *options) flag(absent bool, names ...string) bool {
	name, text, ok := o.find(names)
	if !ok {
		return absent
	}
	value, err := jms.ParseBool(name, text)
	o.fail(err)
	return value
}

func (o *options) number(absent, least int, names ...string) int {
	name, text, ok := o.find(names)
	if !ok {
		return absent
	}
	value, err := strconv.ParseInt(string(wire.TrimSpace(text)), 10, 32)
	if err != nil || int(value) < least {
		o.fail(refuse(codePrecondition, "invalid header %q: %.80q is not a whole number from %d to %d", name, text, least, math.MaxInt32))
	}
	return int(value)
}

// queueSettings gives the headers that are queue settings, as arguments.
func (o *options) queueSettings() props.Table {
	var args props.Table
	for _, h := range o.frame.Headers {
		name := string(h.Name)
		if !settings.Known(name) {
			continue
		}
		if _, repeated := args.Get(name); repeated {
			continue
		}
		value, err := settings.FromText(name, string(wire.TrimSpace(h.Value)))
		o.fail(err)
		args = args.Append(name, value)
	}
	return args
}

// streamOptions reads the headers that say how a SUBSCRIBE reads a stream.
func (o *options) streamOptions() (options core.StreamOptions) {
	for _, name := range [...]string{core.StreamOffset, core.StreamConsumer, core.StreamFilter, core.StreamMatchUnfiltered} {
		if _, given := o.frame.Get(name); !given {
			continue
		}
		value := props.String(o.text(name))
		switch name {
		case core.StreamFilter:
			var values []props.Value
			for text := range strings.SplitSeq(o.text(name), ",") {
				values = append(values, props.String(strings.TrimSpace(text)))
			}
			value = props.Array(values...)
		case core.StreamMatchUnfiltered:
			value = props.Bool(o.flag(false, name))
		}
		if err := options.Set(name, value); err != nil {
			o.fail(refuse(codePrecondition, "invalid header %q: %v", name, err))
		}
	}
	return options
}

// checkID bounds a name that the client chose and the connection has to keep.
func checkID[T wire.Text](header string, id T) error {
	if len(id) > maxIDLength {
		return refuse(codePrecondition, "the header %q has %d bytes: keep it within %d", header, len(id), maxIDLength)
	}
	return nil
}
