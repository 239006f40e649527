package configfile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
)

const alternateExchange = "alternate-exchange"

// QueueKeys lists the settings that a queue takes, without their "x-".
func QueueKeys() []string {
	var keys []string
	for _, name := range settings.Names() {
		keys = append(keys, strings.TrimPrefix(name, "x-"))
	}
	return keys
}

// PolicyKeys lists the settings that a policy takes.
func PolicyKeys() []string {
	keys := append(QueueKeys(), alternateExchange)
	for _, name := range settings.TuningNames() {
		keys = append(keys, strings.TrimPrefix(name, "x-"))
	}
	return keys
}

// Setting reads the text of a setting, whose key must be among known.
func Setting(key, text string, known []string) (props.Value, error) {
	switch {
	case !slices.Contains(known, key):
		return props.Value{}, Unknown("key", key, known)
	case key == alternateExchange:
		return props.String(text), nil
	case settings.IsTuning("x-" + key):
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return props.Int64(n), nil // as RabbitMQ wants it from an export
		}
		return props.String(text), nil
	case key == "max-length-bytes":
		size, err := ParseSize(text)
		if err != nil {
			return props.Value{}, err
		}
		text = strconv.FormatInt(size, 10)
	}
	return settings.FromText("x-"+key, text)
}
