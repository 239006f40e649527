package bridge

import (
	"fmt"
	"slices"
	"strings"

	corebridge "github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/openwire/wire"
)

// CheckName refuses a name that ActiveMQ would not take for that of one queue or topic.
func CheckName(name string) error {
	if err := checkPattern(name); err != nil {
		return err
	}
	if slices.ContainsFunc(strings.Split(name, "."), func(word string) bool { return word == "*" || word == ">" }) {
		return fmt.Errorf("over OpenWire, %q is a wildcard", name)
	}
	return nil
}

// checkPattern is CheckName for a subscription, which may have wildcards.
func checkPattern(name string) error {
	switch {
	case name == "" || name != strings.TrimSpace(name):
		return fmt.Errorf("over OpenWire, the name %q cannot be empty, or begin or end with a space", name)
	case strings.ContainsAny(name, ",?"):
		return fmt.Errorf("over OpenWire, the name %q cannot have a comma, which makes a list, or a question mark, which begins options", name)
	}
	return nil
}

var errNoSuchForm = corebridge.Unsupported("an OpenWire end is /queue/NAME or /topic/NAME")

// named gives the queue or topic of this name, whichever d is.
func named(d corebridge.Destination, name string) wire.Destination {
	if d.Kind == corebridge.Topic {
		return wire.Destination{Kind: wire.TypeTopic, Name: wire.NewText(name)}
	}
	return wire.Destination{Kind: wire.TypeQueue, Name: wire.NewText(name)}
}

func sourceDestination(d corebridge.Destination) (wire.Destination, error) {
	if d.Kind != corebridge.Topic {
		return targetDestination(d)
	}
	if err := checkPattern(d.Key); err != nil {
		return wire.Destination{}, corebridge.Unsupported("%v", err)
	}
	words := strings.Split(d.Key, ".")
	switch many := slices.Index(words, "#"); {
	case many == len(words)-1:
		words[many] = ">"
	case many >= 0:
		return wire.Destination{}, corebridge.Unsupported("over OpenWire, the wildcard > or # can only end a topic")
	}
	return named(d, strings.Join(words, ".")), nil
}

func targetDestination(d corebridge.Destination) (wire.Destination, error) {
	if d.Kind != corebridge.Queue && d.Kind != corebridge.Topic {
		return wire.Destination{}, errNoSuchForm
	}
	if err := CheckName(d.Key); err != nil {
		return wire.Destination{}, corebridge.Unsupported("%v", err)
	}
	return named(d, d.Key), nil
}
