package configfile

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Flat is a configuration as a list of named values, for comparing it with another.
// A key is named by its path, as in "limits.max-body", and an entry of a list of
// tables by what it defines, as in "queue orders". The values may hold secrets.
type Flat map[string]string

// Flatten lists what is not zero in a struct that File.Decode can fill.
func Flatten(config any) Flat {
	flat := Flat{}
	flat.add("", reflect.ValueOf(config))
	return flat
}

func (flat Flat) add(path string, value reflect.Value) {
	switch kind := value.Kind(); {
	case value.IsZero() || (kind == reflect.Slice || kind == reflect.Map) && value.Len() == 0:
	case kind == reflect.Struct:
		for f, field := range value.Fields() {
			if tag := f.Tag.Get("toml"); tag != "" {
				key, _, _ := strings.Cut(tag, ",")
				flat.add(strings.TrimPrefix(path+"."+key, "."), field)
			}
		}
	case kind == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
		byName := map[string][]string{} // several bindings may join the same two ends
		for _, item := range value.Seq2() {
			entry := Flatten(item.Interface())
			name := path + " " + entry.name()
			byName[name] = append(byName[name], fmt.Sprintf("%q", entry))
		}
		for name, entries := range byName {
			slices.Sort(entries)
			flat[name] = strings.Join(entries, " ")
		}
	default:
		flat[path] = fmt.Sprintf("%#v", reflect.Indirect(value).Interface())
		if kind == reflect.String {
			flat[path] = value.String()
		}
	}
}

// name says what an entry defines. Only a binding has no name of its own.
func (flat Flat) name() string {
	name := cmp.Or(flat["name"], flat["source"]+" to "+flat["destination"])
	if vhost := flat["vhost"]; vhost != "" && vhost != "/" {
		name += " in vhost " + vhost
	}
	return name
}

// Differences lists, in order, the names that have another value in other, or that
// only one of the two has.
func (flat Flat) Differences(other Flat) []string {
	both := Flat{}
	maps.Copy(both, flat)
	maps.Copy(both, other)
	maps.DeleteFunc(both, func(name, _ string) bool { return flat[name] == other[name] })
	return slices.Sorted(maps.Keys(both))
}
