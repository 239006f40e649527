package route

import (
	"bytes"
	"math"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

const matchArgument = "x-match"

// matchMode is a headers binding's x-match.
type matchMode struct {
	any   bool // one condition is enough
	withX bool // arguments that start with "x-" are conditions too
}

var matchModes = map[string]matchMode{
	"all":        {},
	"any":        {any: true},
	"all-with-x": {withX: true},
	"any-with-x": {any: true, withX: true},
}

// ValidateBinding checks the arguments of a binding from an exchange of kind k.
func ValidateBinding(k Kind, args props.Table) error {
	if k != Headers {
		return nil
	}
	_, err := modeOf(args)
	return err
}

func modeOf(args props.Table) (matchMode, error) {
	v, ok := args.Get(matchArgument)
	if !ok {
		return matchMode{}, nil
	}
	if v.Type() != props.TypeString {
		return matchMode{}, fault.New(fault.Invalid,
			"Invalid x-match field type %s (value %.64s); expected longstr", v.Type(), v)
	}
	mode, ok := matchModes[v.String()]
	if !ok {
		return matchMode{}, fault.New(fault.Invalid,
			`Invalid x-match field value <<"%.64s">>; expected all, any, all-with-x, or any-with-x`, v)
	}
	return mode, nil
}

// isCondition reports whether a binding argument is compared with a header.
func (m matchMode) isCondition(name []byte) bool {
	switch string(name) {
	case matchArgument, "x-selector", "x-filter-jms-selector":
		return false
	}
	return m.withX || !bytes.HasPrefix(name, []byte("x-"))
}

// valueKey is equal for the values that RabbitMQ matches with each other:
// integers of any width, floats of either width, strings and byte arrays.
type valueKey struct {
	class props.Type
	bits  uint64
	data  string
}

// keyParts gives the fields of v's valueKey. They stay apart because a map
// lookup converts data without a copy only inside the key's own literal.
func keyParts(v props.Value) (class props.Type, bits uint64, data []byte) {
	if raw, ok := v.Raw(); ok {
		return props.TypeString, 0, raw
	}
	if n, ok := v.Int(); ok {
		return props.TypeInt64, uint64(n), nil
	}
	if f, ok := v.Float(); ok {
		return props.TypeFloat64, math.Float64bits(f), nil
	}
	if seconds, ok := v.Time(); ok {
		return props.TypeTimestamp, uint64(seconds), nil
	}
	if on, _ := v.Bool(); on {
		return props.TypeBool, 1, nil
	}
	if v.Type() == props.TypeTable || v.Type() == props.TypeArray {
		return v.Type(), 0, props.Table(nil).Append("", v).Canonical()
	}
	return v.Type(), 0, nil
}

// presence is the key of a void argument, which any header of its name meets.
var presence = valueKey{class: props.TypeVoid}
