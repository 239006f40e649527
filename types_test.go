package cairn_test

import (
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/internal/config"
)

var update = flag.Bool("update", false, "write internal/config/types.go")

func TestTheInternalCopyOfTheTypesIsCurrent(t *testing.T) {
	const path = "internal/config/types.go"
	want := "// Code generated from the root package's types.go by `go generate`. DO NOT EDIT.\n\n" +
		strings.Replace(string(must(os.ReadFile("types.go"))), "package cairn", "package config", 1)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if string(must(os.ReadFile(path))) != want {
		t.Errorf("%s differs from types.go: run `go generate`", path)
	}
}

func TestEveryFieldSurvivesTheConversionToTheCopyAndBack(t *testing.T) {
	var full cairn.Config
	fill(reflect.ValueOf(&full).Elem())
	for _, want := range []cairn.Config{{}, full} {
		if got := config.Convert[cairn.Config](config.Convert[config.Config](want)); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
	}
}

// fill gives v, and all that it holds, a value other than zero.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(1))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(7)
	}
}
