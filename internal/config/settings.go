package config

import (
	"maps"
	"math"
	"slices"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/internal/configfile"
)

// Keys lists the settings that a queue takes.
func (Settings) Keys() []string { return configfile.QueueKeys() }

func (s Settings) forQueue(queue, vhost string, at configfile.Path) (props.Table, error) {
	return s.table(at, s.Keys(), func(t props.Table) error { return settings.Validate(queue, vhost, t) })
}

func (s Settings) forPolicy(at configfile.Path) (props.Table, error) {
	if len(s) == 0 {
		return nil, at.Errorf("it is missing: give the policy at least one setting")
	}
	return s.table(at, configfile.PolicyKeys(), settings.ValidatePolicy)
}

// table validates after each key, so that a complaint lands on its own line.
// The keys are sorted, which puts a setting after the one that it depends on.
func (s Settings) table(at configfile.Path, known []string, validate func(props.Table) error) (props.Table, error) {
	var table props.Table
	for _, key := range slices.Sorted(maps.Keys(s)) {
		value, err := configfile.Setting(key, s[key], known)
		if err == nil {
			table = table.Append("x-"+key, value)
			err = validate(table)
		}
		if err != nil {
			return nil, at.Key(key).At(err)
		}
	}
	return table, nil
}

func (a Arguments) table(at configfile.Path) (props.Table, error) {
	var table props.Table
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if len(name) > math.MaxUint8 {
			return nil, at.Errorf("an argument's name is at most %d bytes long", math.MaxUint8)
		}
		var value props.Value
		switch v := a[name].(type) {
		case string:
			value = props.String(v)
		case bool:
			value = props.Bool(v)
		case int:
			value = props.Int64(int64(v))
		case int64:
			value = props.Int64(v)
		case float64:
			value = props.Float64(v)
		default:
			return nil, at.Key(name).Errorf("expected text, a number, true or false")
		}
		table = table.Append(name, value)
	}
	return table, nil
}
