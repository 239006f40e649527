package settings

import (
	"math"

	"github.com/cairnmq/cairn/core/props"
)

// Clients type a value as their language does. .NET sends a TimeSpan's
// milliseconds as a double, PHP and Perl send a boolean as 0 or 1, a value from
// the environment stays text, and Python's bytes become a byte array.

// convert gives v in the type that the kind reads, if its meaning there is
// plain. Otherwise it gives v, for read to refuse.
func (k kind) convert(v props.Value) props.Value {
	if _, err := k.read(v); err == nil {
		return v
	}
	converted := v
	if raw, ok := v.Raw(); ok {
		converted, _ = k.typed(props.String(string(raw)))
	} else if f, ok := v.Float(); ok && math.Abs(f) < 1<<63 && (f == math.Trunc(f) || k.milliseconds && f > 0) {
		converted = props.Int64(int64(math.Ceil(f)))
	} else if n, ok := v.Int(); ok && (n == 0 || n == 1) && k.fromText != nil {
		converted = props.Bool(n == 1)
	}
	if _, err := k.read(converted); err != nil {
		return v
	}
	return converted
}

// NormalizeArguments gives a declaration's arguments with Cairn's own settings in
// their proper types, and without those that are void. RabbitMQ's arguments stay
// as they are, since it refuses them in any other type.
func NormalizeArguments(args props.Table) props.Table {
	for name, raw := range args.All() {
		if s := byName[string(name)]; s == nil || s.is(rabbit) {
			continue
		} else if raw.Type() == props.TypeVoid {
			args = args.Without(s.name)
		} else if v := s.kind.convert(raw); v.Type() != raw.Type() {
			args = args.With(s.name, v)
		}
	}
	return args
}

// NormalizePolicy gives a policy's definition with each setting in its proper
// type, but for those that are text.
func NormalizePolicy(def props.Table) props.Table {
	for name, raw := range def.All() {
		if s := byName[string(name)]; s != nil && raw.Type() != props.TypeString {
			if v := s.kind.convert(raw); v.Type() != raw.Type() {
				def = def.With(s.name, v)
			}
		}
	}
	return def
}

// Typed gives a policy's definition with no number or boolean left as text.
func Typed(def props.Table) props.Table {
	for name, raw := range def.All() {
		if s := byName[string(name)]; s != nil {
			if v, err := s.kind.typed(raw); err == nil {
				def = def.With(s.name, v)
			}
		}
	}
	return def
}
