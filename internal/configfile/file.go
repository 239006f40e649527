// Package configfile reads a TOML file into a struct, and ties every complaint
// to a line of it. Package config owns the keys; this package owns how values
// are spelled. It is not offered as Go API.
package configfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// File is a parsed file.
type File struct {
	name  string
	root  map[string]any
	lines map[Path]int
}

// Read parses the file called name.
func Read(name string) (*File, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration: %w", err)
	}
	text, err := Text(name, data)
	if err != nil {
		return nil, err
	}
	f := &File{name: name}
	if err := toml.Unmarshal(text, &f.root); err != nil {
		return nil, syntaxError(name, text, err)
	}
	f.lines = indexLines(text)
	return f, nil
}

// Text gives the contents of the file called name as UTF-8.
func Text(name string, data []byte) ([]byte, error) {
	text := toUTF8(data)
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("%s:%d: this is not UTF-8 text: save the file as UTF-8", name, i+1)
		}
	}
	return text, nil
}

// toUTF8 undoes what Windows editors do: a byte order mark, and UTF-16.
func toUTF8(data []byte) []byte {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		order = binary.BigEndian
	default:
		return bytes.TrimPrefix(data, []byte("\uFEFF"))
	}
	var units []uint16
	for rest := data[2:]; len(rest) >= 2; rest = rest[2:] {
		units = append(units, order.Uint16(rest))
	}
	return []byte(string(utf16.Decode(units)))
}

// syntaxError does not quote the line, which may hold a password.
func syntaxError(name string, text []byte, err error) error {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	decodeErr, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: not valid TOML: %s", name, cause)
	}
	row, _ := decodeErr.Position()
	if lines := strings.Split(string(text), "\n"); row >= 1 && row <= len(lines) {
		cause += syntaxHint(lines[row-1])
	}
	return fmt.Errorf("%s:%d: not valid TOML: %s", name, row, cause)
}

func syntaxHint(line string) string {
	_, value, isPair := strings.Cut(line, "=")
	switch {
	case strings.Contains(strings.TrimSuffix(line, "\r"), "\r"):
		return "; save the file with LF or CRLF line ends"
	case strings.HasPrefix(line, "```"):
		return "; remove the Markdown fence"
	case strings.ContainsAny(line, "“”‘’"):
		return `; use straight quotes (")`
	case strings.ContainsRune(line, '\u00A0'):
		return "; replace the no-break space with a plain one"
	case strings.Contains(value, `\`):
		return `; double each backslash, or put the text in 'single quotes'`
	case isPair && !strings.ContainsAny(value, `"'[{`):
		return `; text, such as "15s" or "64 MiB", needs quotes`
	}
	return ""
}

// Decode stores the file's values in the struct that target points to, and
// leaves alone the fields that the file does not name. A field's toml tag is
// its key, which may be dotted to lie in a sibling's table, then any of these:
//
//	size      an integer that is bytes, or text with a unit
//	positive  zero is refused
//	not       the field is the opposite of the key
//	rest      a map that takes the keys that no other field has
func (f *File) Decode(target any) error {
	root := reflect.ValueOf(target).Elem()
	err := decode(f.root, root, "", nil)
	if stray, ok := errors.AsType[*unknownKey](err); ok {
		if home := fieldsOf(root).homeOf(stray.key); home != "" {
			stray.error = fmt.Errorf("this key belongs %s", home)
		}
	}
	return f.Locate(err)
}

// Expand makes `table = "text"` short for a table that holds `key = "text"`.
func (f *File) Expand(table, key string) {
	if text, ok := f.root[table].(string); ok {
		f.root[table] = map[string]any{key: text}
	}
}

// Has reports whether the file gives a value at path.
func (f *File) Has(path Path) bool { return f.lines[path] > 0 }

// Locate puts the file's name before err, and its line if err is from At.
func (f *File) Locate(err error) error {
	if err == nil {
		return nil
	}
	for path := Blamed(err); path != ""; path = path.parent() {
		if f.Has(path) {
			return fmt.Errorf("%s:%d: %w", f.name, f.lines[path], err)
		}
	}
	return fmt.Errorf("%s: %w", f.name, err)
}
