package selector

import (
	"strings"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// Argument is the name under which a consumer or a binding gives its selector.
const Argument = "x-selector"

// argumentNames includes RabbitMQ's spelling.
var argumentNames = [...]string{Argument, "x-filter-jms-selector"}

// FromArguments gives the selector among a consumer's or a binding's arguments, or "".
func FromArguments(args props.Table) (string, error) {
	for _, name := range argumentNames {
		if v, ok := args.Get(name); ok {
			text, isText := v.Str()
			if !isText {
				return "", fault.New(fault.InvalidSelector, "invalid arg '%s': a selector is a string, not a %s", name, v.Type())
			}
			return text, nil
		}
	}
	return "", nil
}

// OtherArguments gives args without the selector.
func OtherArguments(args props.Table) props.Table { return args.Without(argumentNames[:]...) }

// CompileOptional gives nil for a blank selector, which JMS takes for none.
func CompileOptional(text string, limits Limits) (*Selector, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	return Compile(text, limits)
}
