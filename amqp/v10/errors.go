package v10

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/protocol"
)

func refuse(condition wire.Condition, format string, args ...any) error {
	return &wire.Error{Condition: condition, Description: fmt.Sprintf(format, args...)}
}

// sessionError ends a session. Any other error that a frame meets ends the connection,
// unless the frame's link has answered for it.
type sessionError struct{ error }

func (e sessionError) Unwrap() error { return e.error }

var conditions = map[fault.Kind]wire.Condition{
	fault.Internal:        wire.InternalError,
	fault.NotFound:        wire.NotFound,
	fault.AccessRefused:   wire.UnauthorizedAccess,
	fault.NotAllowed:      wire.UnauthorizedAccess,
	fault.NotImplemented:  wire.NotImplemented,
	fault.Locked:          wire.ResourceLocked,
	fault.ClientIDInUse:   wire.InvalidField,
	fault.UnknownXID:      wire.UnknownTransaction,
	fault.Invalid:         wire.InvalidField,
	fault.InvalidName:     wire.InvalidField,
	fault.InvalidSelector: wire.InvalidField,
	fault.InUse:           wire.ResourceLocked,
	fault.Limit:           wire.ResourceLimitExceeded,
	fault.Full:            wire.ResourceLimitExceeded,
}

func conditionOf(err error) wire.Condition {
	_, forced := errors.AsType[protocol.ForcedError](err)
	switch {
	case errors.Is(err, wire.ErrFraming):
		return wire.FramingError
	case errors.Is(err, wire.ErrMalformed):
		return wire.DecodeError
	case errors.Is(err, wire.ErrTooDeep), errors.Is(err, protocol.ErrIdle), errors.Is(err, protocol.ErrLoginTimeout):
		return wire.ResourceLimitExceeded
	case forced, errors.Is(err, protocol.ErrShutdown):
		return wire.ConnectionForced
	}
	if condition, ok := conditions[fault.KindOf(err)]; ok {
		return condition
	}
	return wire.PreconditionFailed
}

// word translates an error of core, of wire or of this package, so that it fits a frame.
func (c *connection) word(err error) *wire.Error {
	if err == nil {
		return nil
	}
	e := &wire.Error{Condition: conditionOf(err), Description: err.Error()}
	if own, ok := errors.AsType[*wire.Error](err); ok {
		*e = *own
	}
	if forced, ok := errors.AsType[protocol.ForcedError](err); ok { // RabbitMQ's words, which its users look for
		e.Description = fmt.Sprintf("Connection forced: %q", forced.Reason)
	}
	if fault.KindOf(err) == fault.ClientIDInUse { // what makes a JMS client throw InvalidClientIDException
		e.Info = wire.Map(wire.Symbol("invalid-field"), wire.Symbol("container-id"))
	}
	const restOfFrame = 192
	e.Description = strings.ToValidUTF8(e.Description[:min(len(e.Description), c.out.frameMax-restOfFrame)], "")
	return e
}
