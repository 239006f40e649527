package settings

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

const (
	durationAdvice = "use whole milliseconds, or a number with a unit (ms, s, m, h, d) such as 15s"

	// maxQuoted keeps an error's cause within AMQP's 255 bytes of reply text.
	maxQuoted = 64
)

// FromText gives a setting's text as the value that an AMQP declaration would
// hold, and checks it. Any duration may have a unit.
func FromText(name, text string) (props.Value, error) {
	s := byName[name]
	if s == nil {
		return props.Value{}, errUnknown(name)
	}
	v, err := s.kind.typed(props.String(text))
	if err == nil {
		_, err = s.kind.read(v)
	}
	if err != nil {
		return props.Value{}, fault.New(fault.Invalid, "invalid arg '%s': %v", name, err)
	}
	return v, nil
}

func integerFromText(text string) (props.Value, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return props.Value{}, fmt.Errorf("got '%s': use an integer", clip(text))
	}
	return props.Int64(n), nil
}

func numberFromText(text string) (props.Value, error) {
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return props.Value{}, fmt.Errorf("got '%s': use a number", clip(text))
	}
	return props.Float64(f), nil
}

func booleanFromText(text string) (props.Value, error) {
	on, ok := parseBool(text)
	if !ok {
		return props.Value{}, fmt.Errorf("got '%s': use true or false", clip(text))
	}
	return props.Bool(on), nil
}

func durationFromText(text string) (props.Value, error) {
	ms, ok := parseDuration(text)
	if !ok {
		return props.Value{}, fmt.Errorf("got '%s': %s", clip(text), durationAdvice)
	}
	return props.Int64(ms), nil
}

func parseBool(text string) (on, ok bool) {
	text = strings.TrimSpace(text)
	on = strings.EqualFold(text, "true")
	return on, on || strings.EqualFold(text, "false")
}

var (
	spaceBeforeUnit = regexp.MustCompile(`(\d) +([a-z])`)
	wholeDays       = regexp.MustCompile(`^(\d{1,5})d$`)
)

// parseDuration reads milliseconds, whole days, or what time.ParseDuration
// does; "min" and a space before a unit are allowed too.
func parseDuration(text string) (ms int64, ok bool) {
	text = strings.TrimSpace(text)
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil {
		return ms, true
	}
	text = spaceBeforeUnit.ReplaceAllString(text, "$1$2")
	if match := wholeDays.FindStringSubmatch(text); match != nil {
		days, err := strconv.ParseInt(match[1], 10, 64)
		return days * (24 * time.Hour).Milliseconds(), err == nil
	}
	d, err := time.ParseDuration(strings.ReplaceAll(text, "min", "m"))
	return d.Milliseconds(), err == nil && d%time.Millisecond == 0
}

// describe gives a value with its type, in RabbitMQ's words.
func describe(v props.Value) string {
	return fmt.Sprintf("the value '%s' of type '%s'", clip(v.String()), v.Type())
}

func clip(text string) string {
	if len(text) <= maxQuoted {
		return text
	}
	return strings.ToValidUTF8(text[:maxQuoted], "") + "..."
}
