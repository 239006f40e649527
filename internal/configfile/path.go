package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Path names a value, as in queue[2].name. Entries are counted from 1.
type Path string

// Key gives the path of a key in the table at p.
func (p Path) Key(key string) Path {
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' }) {
		key = strconv.Quote(key)
	}
	if p == "" {
		return Path(key)
	}
	return p + "." + Path(key)
}

// Index gives the path of the element of the list at p that Go calls i.
func (p Path) Index(i int) Path { return Path(fmt.Sprintf("%s[%d]", p, i+1)) }

func (p Path) parent() Path { return p[:max(0, strings.LastIndexAny(string(p), ".["))] }

type pathError struct {
	path Path
	err  error
}

func (e *pathError) Error() string { return string(e.path) + ": " + e.err.Error() }
func (e *pathError) Unwrap() error { return e.err }

// At blames err on the value at p. It gives nil if err is nil.
func (p Path) At(err error) error {
	if err == nil {
		return nil
	}
	return &pathError{path: p, err: err}
}

// Blamed gives the path that At has blamed err on, or "".
func Blamed(err error) Path {
	if e, ok := errors.AsType[*pathError](err); ok {
		return e.path
	}
	return ""
}

// Errorf blames a new error on the value at p.
func (p Path) Errorf(format string, args ...any) error { return p.At(fmt.Errorf(format, args...)) }

// lineIndex finds the line on which each path first appears.
type lineIndex struct {
	text    []byte
	lines   map[Path]int
	entries map[Path]int // how many of each [[table]] there have been
	offset  int          // keys come in file order, so lines are counted on from here
	line    int
}

func indexLines(text []byte) map[Path]int {
	x := lineIndex{text: text, lines: map[Path]int{}, entries: map[Path]int{}, line: 1}
	var (
		parser unstable.Parser
		table  Path
	)
	for parser.Reset(text); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			x.value(x.keys(table, node), node.Value())
		} else {
			table = x.keys("", node)
		}
	}
	return x.lines
}

// keys follows node's dotted key from path.
func (x *lineIndex) keys(path Path, node *unstable.Node) Path {
	for keys := node.Key(); keys.Next(); {
		key := keys.Node()
		if at := int(key.Raw.Offset); at > x.offset {
			x.line += bytes.Count(x.text[x.offset:at], []byte("\n"))
			x.offset = at
		}
		path = x.note(path.Key(string(key.Data)))
		if node.Kind == unstable.ArrayTable && keys.IsLast() {
			x.entries[path]++
		}
		if n := x.entries[path]; n > 0 {
			path = x.note(path.Index(n - 1))
		}
	}
	return path
}

func (x *lineIndex) value(path Path, node *unstable.Node) {
	children := node.Children()
	for i := 0; children.Next(); i++ {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			x.value(x.keys(path, child), child.Value())
		} else {
			x.value(path.Index(i), child)
		}
	}
}

func (x *lineIndex) note(path Path) Path {
	if x.lines[path] == 0 {
		x.lines[path] = x.line
	}
	return path
}
