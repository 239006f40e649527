package config

import "reflect"

// Convert turns one of package cairn's types into its copy in this package, or back.
// Go's own conversion does that only for a struct whose fields have identical types,
// and here a field such as Limits has a different type on each side.
func Convert[To, From any](from From) To {
	return convert(reflect.ValueOf(from), reflect.TypeFor[To]()).Interface().(To)
}

func convert(from reflect.Value, to reflect.Type) reflect.Value {
	if from.CanConvert(to) {
		return from.Convert(to)
	}
	result := reflect.New(to).Elem()
	if to.Kind() == reflect.Struct {
		for field, value := range result.Fields() {
			value.Set(convert(from.FieldByName(field.Name), field.Type))
		}
	} else if !from.IsNil() {
		result.Set(reflect.MakeSlice(to, from.Len(), from.Len()))
		for i := range from.Len() {
			result.Index(i).Set(convert(from.Index(i), to.Elem()))
		}
	}
	return result
}
