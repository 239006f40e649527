package core

import (
	"strings"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/selector"
)

// selectorArguments are the names under which a consumer or a binding gives
// its selector.
var selectorArguments = [...]string{"x-selector", "x-filter-jms-selector"}

// SelectorArgument gives the selector among a consumer's or a binding's
// arguments, or "".
func SelectorArgument(args props.Table) (string, error) {
	for _, name := range selectorArguments {
		if v, ok := args.Get(name); ok {
			text, isText := v.Str()
			if !isText {
				return "", fault.New(fault.Precondition, "invalid arg '%s': a selector is a string, not a %s", name, v.Type())
			}
			return text, nil
		}
	}
	return "", nil
}

// compileSelector gives nil for a blank selector, which JMS takes for none.
func compileSelector(text string, l Limits) (*selector.Selector, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	return selector.Compile(text, selector.Limits{MaxLength: l.MaxSelector, MaxDepth: l.MaxNesting})
}
