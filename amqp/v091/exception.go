package v091

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/fault"
)

// exception is an error that the client is told. Its code says whether it
// closes a channel or the connection.
type exception struct {
	code  wire.Code
	text  string
	cause wire.MethodID // the method that failed, or 0
}

func raise(code wire.Code, format string, args ...any) *exception {
	return &exception{code: code, text: fmt.Sprintf(format, args...)}
}

func (e *exception) Error() string { return e.code.String() + " - " + e.text }

// replyText fits the error into a short string, without splitting a character.
func (e *exception) replyText() string {
	const ellipsis = "..."
	text := e.Error()
	if len(text) <= wire.MaxShortString {
		return text
	}
	end := wire.MaxShortString - len(ellipsis)
	for range utf8.UTFMax - 1 {
		if !utf8.RuneStart(text[end]) {
			end--
		}
	}
	return text[:end] + ellipsis
}

func (e *exception) connectionClose() *wire.ConnectionClose {
	return &wire.ConnectionClose{ReplyCode: e.code, ReplyText: e.replyText(), Cause: e.cause}
}

// exceptionOf translates an error of core, of wire or of this package that
// the method cause ran into.
func exceptionOf(err error, cause wire.MethodID) *exception {
	e, ok := errors.AsType[*exception](err)
	if !ok {
		return &exception{code: codeOf(err), text: err.Error(), cause: cause}
	}
	return &exception{code: e.code, text: e.text, cause: cause}
}

// asNotAllowed is for a limit that refuses a connection or a channel. Its usual code
// is one that only closes a channel.
func asNotAllowed(err error) error {
	if fault.KindOf(err) == fault.Limit {
		return raise(wire.NotAllowed, "%v", err)
	}
	return err
}

func codeOf(err error) wire.Code {
	switch {
	case errors.Is(err, wire.ErrFrameType), errors.Is(err, wire.ErrFrameTooLarge),
		errors.Is(err, wire.ErrFrameEnd), errors.Is(err, wire.ErrMalformed):
		return wire.FrameError
	case errors.Is(err, wire.ErrUnknownMethod):
		return wire.CommandInvalid
	}
	kind := fault.KindOf(err)
	if kind.IsPrecondition() {
		return wire.PreconditionFailed
	}
	switch kind {
	case fault.NotFound, fault.UnknownXID:
		return wire.NotFound
	case fault.AccessRefused:
		return wire.AccessRefused
	case fault.Locked, fault.ClientIDInUse:
		return wire.ResourceLocked
	case fault.NotAllowed:
		return wire.NotAllowed
	case fault.NotImplemented:
		return wire.NotImplemented
	default:
		return wire.InternalError
	}
}
