package settings

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core/props"
)

const (
	classic = "classic"
	quorum  = "quorum"

	// unlimited stands for "no limit" in a value, so that it loses to any limit.
	unlimited = math.MaxInt64

	maxStopNames = 256
)

// value is a setting's meaning, free of how it was spelled. Each kind uses the
// fields it needs and leaves the rest zero.
type value struct {
	n    int64
	f    float64
	on   bool
	text string
	list []string
}

func (v value) equal(w value) bool {
	return v.n == w.n && v.f == w.f && v.on == w.on && v.text == w.text && slices.Equal(v.list, w.list)
}

// or gives v's number, or none if that is unlimited.
func (v value) or(none int64) int64 {
	if v.n == unlimited {
		return none
	}
	return v.n
}

// kind is the type of a setting. The errors for RabbitMQ's arguments start
// with its own words, which clients match on.
type kind struct {
	// read accepts what a declaration may hold.
	read func(props.Value) (value, error)
	// fromText turns text into what read accepts. It is nil if that is text.
	fromText func(string) (props.Value, error)
	// milliseconds says that a fraction may be rounded up.
	milliseconds bool
}

// typed converts v if it is text and the kind is not.
func (k kind) typed(v props.Value) (props.Value, error) {
	if text, ok := textOf(v); ok && k.fromText != nil {
		return k.fromText(text)
	}
	return v, nil
}

// readLoosely is read for a configuration, where any value may be text.
func (k kind) readLoosely(v props.Value) (value, error) {
	v, err := k.typed(v)
	if err != nil {
		return value{}, err
	}
	return k.read(v)
}

func textOf(v props.Value) (string, bool) {
	if v.Type() != props.TypeString {
		return "", false
	}
	return v.Str()
}

func errType(v props.Value, want string) error {
	return fmt.Errorf("{unacceptable_type,%s}: use %s", v.Type(), want)
}

func rabbitInteger(v props.Value) (int64, error) {
	n, ok := v.Int()
	if !ok {
		return 0, fmt.Errorf(`"expected integer, got %s"`, v.Type())
	}
	return n, nil
}

func rabbitRange(least, most int64, tooLarge string) func(props.Value) (value, error) {
	return func(v props.Value) (value, error) {
		n, err := rabbitInteger(v)
		switch {
		case err != nil:
		case n < 0:
			err = fmt.Errorf("{value_negative,%d}", n)
		case n < least:
			err = fmt.Errorf("{value_zero,%d}", n)
		case n > most:
			err = fmt.Errorf("{%s,%d}: the limit is %d", tooLarge, n, most)
		}
		return value{n: n}, err
	}
}

func rabbitDuration(least int64) kind {
	return kind{read: rabbitRange(least, MaxDuration, "value_too_large"), fromText: durationFromText, milliseconds: true}
}

func rabbitCount(most int64) kind {
	return kind{read: rabbitRange(0, most, "max_value_exceeded"), fromText: integerFromText}
}

// redeliveryCount reads N redeliveries as N+1 deliveries. Negative is no limit.
var redeliveryCount = kind{read: func(v props.Value) (value, error) {
	n, err := rabbitInteger(v)
	if n < 0 || n >= math.MaxUint32 {
		return value{n: unlimited}, err
	}
	return value{n: n + 1}, err
}, fromText: integerFromText}

// oneOf reads a word, and gives its position as the number.
func oneOf(complaint string, words ...string) kind {
	choices := strings.Join(words, " or ")
	return kind{read: func(v props.Value) (value, error) {
		text, ok := textOf(v)
		if !ok {
			return value{}, errType(v, choices)
		}
		i := slices.Index(words, text)
		if i < 0 {
			return value{}, fmt.Errorf("%s: use %s", complaint, choices)
		}
		return value{n: int64(i)}, nil
	}}
}

var queueTypeName = kind{read: func(v props.Value) (value, error) {
	text, ok := textOf(v)
	switch {
	case !ok:
		return value{}, errType(v, "classic, quorum or stream")
	case text == classic, text == "undefined": // RabbitMQ's word for the default
		return value{text: classic}, nil
	case text == quorum, text == stream:
		return value{text: text}, nil
	}
	return value{}, fmt.Errorf(`"unsupported queue type '%s'": use classic, quorum or stream`, clip(text))
}}

var shortText = kind{read: func(v props.Value) (value, error) {
	text, ok := textOf(v)
	if !ok {
		return value{}, errType(v, "a string")
	}
	if len(text) > props.MaxShortString {
		return value{}, fmt.Errorf("it is %d bytes long: the limit is %d", len(text), props.MaxShortString)
	}
	return value{text: text}, nil
}}

var headerName = kind{read: func(v props.Value) (value, error) {
	name, err := shortText.read(v)
	if name.text = strings.TrimSpace(name.text); err == nil && name.text == "" {
		err = errors.New("it is empty: name a header")
	}
	return name, err
}}

var anyValue = kind{read: func(v props.Value) (value, error) { return value{text: v.String()}, nil }}

var boolean = kind{read: func(v props.Value) (value, error) {
	on, ok := v.Bool()
	if !ok {
		return value{}, errType(v, "a boolean")
	}
	return value{on: on}, nil
}, fromText: booleanFromText}

func count(most int64) kind {
	return kind{read: func(v props.Value) (value, error) {
		n, ok := v.Int()
		if !ok || n < 0 || n > most {
			return value{}, fmt.Errorf("got %s: use an integer from 0 to %d", describe(v), most)
		}
		return value{n: n}, nil
	}, fromText: integerFromText}
}

func number(least, most float64) kind {
	return kind{read: func(v props.Value) (value, error) {
		f, ok := v.Float()
		if n, isInt := v.Int(); isInt {
			f, ok = float64(n), true
		}
		if !ok || math.IsNaN(f) || f < least || f > most {
			return value{}, fmt.Errorf("got %s: use a number from %v to %v", describe(v), least, most)
		}
		// Six places make a float and a double of the same digits equal.
		return value{f: math.Round(f*1e6) / 1e6}, nil
	}, fromText: numberFromText}
}

// duration is Cairn's own: even a declaration may give it as text.
var duration = kind{read: func(v props.Value) (value, error) {
	ms, ok := v.Int()
	if text, isText := textOf(v); isText {
		ms, ok = parseDuration(text)
	}
	if !ok || ms < 0 || ms > MaxDuration {
		return value{}, fmt.Errorf("got %s: %s, from 0 to ten years", describe(v), durationAdvice)
	}
	return value{n: ms}, nil
}, fromText: durationFromText, milliseconds: true}

func zeroIsUnlimited(k kind) kind {
	return kind{read: func(v props.Value) (value, error) {
		got, err := k.read(v)
		if got.n == 0 {
			got.n = unlimited
		}
		return got, err
	}, fromText: k.fromText, milliseconds: k.milliseconds}
}

// nameList reads an array of names, or one comma-separated text, as a set.
var nameList = kind{read: func(v props.Value) (value, error) {
	var names []string
	if text, ok := textOf(v); ok {
		names = strings.Split(text, ",")
	} else if v.Type() != props.TypeArray {
		return value{}, errType(v, "an array of strings, or names with commas between")
	}
	for item := range v.Items() {
		name, ok := textOf(item)
		if !ok {
			return value{}, errType(item, "only strings in the array")
		}
		names = append(names, name)
	}
	if len(names) > maxStopNames {
		return value{}, fmt.Errorf("it has %d names: the limit is %d", len(names), maxStopNames)
	}
	var set []string
	for _, name := range names {
		if name = strings.TrimSpace(name); name != "" {
			set = append(set, name)
		}
	}
	slices.Sort(set)
	return value{list: slices.Compact(set)}, nil
}}

// errorQueueName reads a name; true is the default one, and false is none.
var errorQueueName = kind{read: func(v props.Value) (value, error) {
	on, isBool := v.Bool()
	name, isText := textOf(v)
	if isText {
		on, isBool = parseBool(name)
	}
	switch {
	case on:
		return value{text: DefaultErrorQueue}, nil
	case isBool:
		return value{}, nil
	case !isText:
		return value{}, errType(v, "a queue name, or true")
	case name == "", strings.ContainsAny(name, "\r\n"):
		return value{}, errors.New("a queue name cannot be empty or hold a line break: use false for no error queue")
	case strings.HasPrefix(name, "amq."):
		return value{}, errors.New("the prefix 'amq.' is reserved: use another name")
	}
	return shortText.read(v)
}}
