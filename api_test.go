package cairn_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

var offeredPackages = []string{"github.com/cairnmq/cairn", "github.com/cairnmq/cairn/amqp/xa"}

// A program that compiles against a release must compile against this code. The list
// has a line for each name, field and method of the release. For a new release, add the
// lines that this test logs with -v.
func TestTheReleasedAPIIsStillOffered(t *testing.T) {
	released := strings.Split(strings.TrimSpace(string(must(os.ReadFile("testdata/released-api.txt")))), "\n")
	offered := offeredAPI()
	for _, line := range released {
		if !slices.Contains(offered, line) {
			t.Errorf("removed or changed: %s", line)
		}
	}
	for _, line := range offered {
		if !slices.Contains(released, line) {
			t.Logf("not released yet: %s", line)
		}
	}
}

// offeredAPI reads what the compiler exports from each package.
func offeredAPI() (lines []string) {
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		// With the binary's flags, so that what `make build` has compiled is used.
		list := exec.Command("go", "list", "-trimpath", "-export", "-f", "{{.Export}}", path)
		list.Env = append(os.Environ(), "CGO_ENABLED=0")
		return os.Open(strings.TrimSpace(string(must(list.Output()))))
	})
	for _, path := range offeredPackages {
		scope := must(compiled.Import(path)).Scope()
		for _, name := range scope.Names() {
			if token.IsExported(name) {
				lines = append(lines, describe(scope.Lookup(name))...)
			}
		}
	}
	return lines
}

func describe(object types.Object) []string {
	name := object.Pkg().Name() + "." + object.Name()
	switch object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s", name, typeText(object.Type()))}
	case *types.Var:
		return []string{fmt.Sprintf("var %s %s", name, typeText(object.Type()))}
	case *types.Func:
		return []string{fmt.Sprintf("func %s %s", name, typeText(object.Type()))}
	}
	var lines []string
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		lines = append(lines, fmt.Sprintf("type %s struct", name))
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", name, field.Name(), typeText(field.Type())))
			}
		}
	} else { // An interface is one line, since a new method would break those who implement it.
		lines = append(lines, fmt.Sprintf("type %s %s", name, typeText(object.Type().Underlying())))
	}
	for receiver, t := range map[string]types.Type{name: object.Type(), "(*" + name + ")": types.NewPointer(object.Type())} {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				lines = append(lines, fmt.Sprintf("method %s.%s %s", receiver, method.Obj().Name(), typeText(method.Type())))
			}
		}
	}
	return lines
}

// typeText leaves out the names of a function's parameters, which no caller depends on.
func typeText(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}

func unnamed(list *types.Tuple) *types.Tuple {
	var vars []*types.Var
	for v := range list.Variables() {
		vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
	}
	return types.NewTuple(vars...)
}
