package core

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/stream"
)

// The arguments, headers or filters by which a consumer says how it reads a stream.
const (
	StreamOffset          = stream.OffsetHeader
	StreamConsumer        = "x-stream-consumer"
	StreamFilter          = "x-stream-filter"
	StreamMatchUnfiltered = "x-stream-match-unfiltered"
)

// streamFilterValue is the header that StreamFilter looks at, quoted for a selector.
const streamFilterValue = `"x-stream-filter-value"`

// StreamOptions is how a consumer reads a stream. A queue refuses a consumer that has any.
type StreamOptions struct {
	named           string // one of the options that were given
	start           stream.Start
	hasStart        bool
	reader          string
	filterValues    []string
	matchUnfiltered bool
}

// Set applies an option. It ignores a name that is none of those above. The error is the
// reason alone: the caller names the option.
func (o *StreamOptions) Set(name string, value props.Value) (err error) {
	switch name {
	case StreamOffset:
		o.start, err = stream.ParseStart(value)
		o.hasStart = true
	case StreamConsumer:
		text, _ := value.Raw()
		if o.reader = string(text); o.reader == "" || len(text) > message.MaxName || !utf8.Valid(text) {
			err = fmt.Errorf("use a name of 1 to %d bytes of text", message.MaxName)
		}
	case StreamFilter:
		o.filterValues, err = textsOf(value)
	case StreamMatchUnfiltered:
		var ok bool
		if o.matchUnfiltered, ok = value.Bool(); !ok {
			err = fmt.Errorf("expected a boolean, got %s", value.Type())
		}
	default:
		return nil
	}
	o.named = cmp.Or(o.named, name)
	return err
}

// StartAt is Set for a StreamOffset that is a time in epoch milliseconds.
func (o *StreamOptions) StartAt(ms int64) {
	o.named, o.start, o.hasStart = StreamOffset, stream.AtTime(ms), true
}

func textsOf(value props.Value) (texts []string, err error) {
	if text, ok := value.Raw(); ok {
		return []string{string(text)}, nil
	}
	for item := range value.Items() {
		text, ok := item.Raw()
		if !ok {
			return nil, fmt.Errorf("expected only strings in the array, got %s", item.Type())
		}
		texts = append(texts, string(text))
	}
	if len(texts) == 0 {
		err = fmt.Errorf("expected a string or an array of strings, got %s", value.Type())
	}
	return texts, err
}

// narrow gives a selector that also has the StreamFilter.
func (o *StreamOptions) narrow(selectorText string) string {
	if len(o.filterValues) == 0 {
		return selectorText
	}
	quoted := make([]string, len(o.filterValues))
	for i, value := range o.filterValues {
		quoted[i] = "'" + strings.ReplaceAll(value, "'", "''") + "'"
	}
	filter := streamFilterValue + " IN (" + strings.Join(quoted, ", ") + ")"
	if o.matchUnfiltered {
		filter += " OR " + streamFilterValue + " IS NULL"
	}
	if strings.TrimSpace(selectorText) == "" {
		return filter
	}
	return "(" + selectorText + ") AND (" + filter + ")"
}
