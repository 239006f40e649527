package bridge

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/cairnmq/cairn/core/props"
)

// AMQP has no way to ask for the type of a RabbitMQ queue. These functions find
// it out by trying what only one type allows.

var quorumArguments = props.Table(nil).With("x-queue-type", props.String("quorum"))

// inequivalent matches RabbitMQ's answer to a declaration that lacks an argument.
var inequivalent = regexp.MustCompile(`(?s)^PRECONDITION_FAILED - inequivalent arg '(x-[a-z-]+)' .* received none but current is the value '(.*)' of type '(\w+)'$`)

// whyNotQuorum gives "" only for a queue that RabbitMQ agrees is a quorum queue.
// It declares the queue as one. That is refused for each other argument that the
// queue has, and each refusal says what to add.
func (c *connection) whyNotQuorum(queue string) (string, error) {
	for args := quorumArguments; ; {
		err := c.declare(queue, args)
		refusal, ok := errors.AsType[channelError](err)
		if !ok {
			return "", err
		}
		name, value, found := missingArgument(refusal.ReplyText)
		if _, tried := args.Get(name); !found || tried {
			return fmt.Sprintf("the source must be a quorum queue, whose acks are durable, and RabbitMQ does not confirm that %q is one (%s)",
				queue, refusal.ReplyText), nil
		}
		args = args.With(name, value)
	}
}

func missingArgument(reason string) (name string, value props.Value, found bool) {
	m := inequivalent.FindStringSubmatch(reason)
	if m == nil {
		return "", props.Value{}, false
	}
	switch name, text := m[1], m[2]; m[3] {
	case "longstr":
		return name, props.String(text), true
	case "bool":
		return name, props.Bool(text == "true"), true
	default:
		n, err := strconv.ParseInt(text, 10, 64)
		return name, props.Int64(n), err == nil
	}
}
