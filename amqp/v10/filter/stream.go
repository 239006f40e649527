package filter

import (
	"cmp"
	"fmt"

	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
)

// streamOptions has core's option for each name of a filter. None has a number.
var streamOptions = map[string]string{
	"rabbitmq:stream-offset-spec":      core.StreamOffset,
	"rabbitmq:stream-filter":           core.StreamFilter,
	"rabbitmq:stream-match-unfiltered": core.StreamMatchUnfiltered,
	core.StreamOffset:                  core.StreamOffset,
	core.StreamFilter:                  core.StreamFilter,
	core.StreamMatchUnfiltered:         core.StreamMatchUnfiltered,
	core.StreamConsumer:                core.StreamConsumer,
}

// streamOptionOf goes by a filter's descriptor, or else by its key: RabbitMQ takes a bare
// value under that too. It gives "" for any other filter.
func streamOptionOf(key, filter wire.Value) (option string, value wire.Value) {
	descriptor, value, described := filter.Described()
	if !described {
		return streamOptions[key.Text()], filter
	}
	return cmp.Or(streamOptions[descriptor.Text()], streamOptions[key.Text()]), value
}

// SetStreamOption applies the value of a filter or a link's property.
func SetStreamOption(o *core.StreamOptions, option string, value wire.Value) error {
	if ms, ok := value.Timestamp(); ok && option == core.StreamOffset {
		o.StartAt(ms) // a converted timestamp has only seconds
		return nil
	}
	if n, _ := value.Int(); n < 0 && option == core.StreamOffset { // RabbitMQ takes one only over 0-9-1
		return fmt.Errorf("the offset %d is negative", n)
	}
	if value.Validate(1) != nil {
		return fmt.Errorf("it is a %s that is malformed or nested", value.Type())
	}
	converted, whole := content.Value(value)
	if !whole {
		return fmt.Errorf("it is a %s with too many items", value.Type())
	}
	return o.Set(option, converted)
}
