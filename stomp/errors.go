package stomp

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/stomp/wire"
)

// errorCode is the message header of an ERROR frame.
type errorCode string

const (
	codeNotFound       errorCode = "not_found"
	codeAccessRefused  errorCode = "access_refused"
	codePrecondition   errorCode = "precondition_failed"
	codeLocked         errorCode = "resource_locked"
	codeNotImplemented errorCode = "not_implemented"
	codeInternal       errorCode = "internal_error"
	codeMalformed      errorCode = "malformed_frame"
	codeTooLarge       errorCode = "frame_too_large"
	codeVersion        errorCode = "version_mismatch"
	codeTimeout        errorCode = "timeout"
	codeForced         errorCode = "connection_forced"
)

var faultCodes = map[fault.Kind]errorCode{
	fault.Internal:       codeInternal,
	fault.NotFound:       codeNotFound,
	fault.AccessRefused:  codeAccessRefused,
	fault.NotAllowed:     codeAccessRefused,
	fault.Locked:         codeLocked,
	fault.ClientIDInUse:  codeLocked,
	fault.UnknownXID:     codeNotFound,
	fault.NotImplemented: codeNotImplemented,
}

// refusal is an error as the client is told it. Every one ends the connection.
type refusal struct {
	code errorCode
	text string
}

func (r *refusal) Error() string { return r.text }

func refuse(code errorCode, format string, args ...any) error {
	return &refusal{code: code, text: fmt.Sprintf(format, args...)}
}

func missingHeader(f *wire.Frame, name string) error {
	return refuse(codeMalformed, "%s needs the header %q", f.Command, name)
}

// receiptError is an error in a frame that asked for a receipt.
type receiptError struct {
	error
	receipt []byte
}

func (e *receiptError) Unwrap() error { return e.error }

func inFrame(err error, f *wire.Frame) error {
	if receipt, ok := f.Get("receipt"); ok {
		return &receiptError{error: err, receipt: bytes.Clone(receipt)}
	}
	return err
}

// Farewell implements protocol.Adapter. It is the RECEIPT of a DISCONNECT that
// asked for one, or else an ERROR.
func (c *connection) Farewell(cause error) protocol.Farewell {
	var receipt, frame []byte
	if e, ok := errors.AsType[*receiptError](cause); ok {
		receipt = e.receipt
	} else if e, ok := errors.AsType[*wire.ParseError](cause); ok {
		receipt = e.Receipt
	}
	switch {
	case !errors.Is(cause, protocol.ErrClientClosed):
		cause = explain(cause)
		frame = appendError(nil, c.version, codeOf(cause), cause.Error(), receipt)
	case receipt == nil:
		return protocol.Farewell{}
	default:
		frame = appendReceipt(nil, c.version, receipt)
	}
	return protocol.Farewell{Frames: endFrame(c.conn, frame)}
}

// explain gives the driver's reasons for ending a connection a code and a remedy.
func explain(err error) error {
	if forced, ok := errors.AsType[protocol.ForcedError](err); ok {
		return refuse(codeForced, "%s", forced.Reason)
	}
	switch {
	case errors.Is(err, protocol.ErrShutdown):
		return refuse(codeForced, "%v: connect again when it is back", err)
	case errors.Is(err, protocol.ErrIdle):
		return refuse(codeTimeout, "no heart-beat came for twice the agreed interval: send them on time, or offer a longer interval")
	case errors.Is(err, protocol.ErrLoginTimeout):
		return refuse(codeTimeout, "%v: send CONNECT, ended by a NUL, as soon as the socket opens", err)
	}
	return err
}

func codeOf(err error) errorCode {
	if e, ok := errors.AsType[*refusal](err); ok {
		return e.code
	}
	if e, ok := errors.AsType[*wire.ParseError](err); ok {
		if e.TooLarge {
			return codeTooLarge
		}
		return codeMalformed
	}
	if fault.KindOf(err).IsPrecondition() {
		return codePrecondition
	}
	return faultCodes[fault.KindOf(err)]
}

// appendError writes an ERROR frame whose only NUL is its last byte.
func appendError(dst []byte, v wire.Version, code errorCode, text string, receipt []byte) []byte {
	body := strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "%00"), "\uFFFD")
	dst = wire.AppendHeader(wire.AppendCommand(dst, wire.Error), v, "message", code)
	if receipt != nil {
		dst = wire.AppendHeader(dst, v, "receipt-id", receipt)
	}
	if code == codeVersion {
		dst = wire.AppendHeader(dst, v, "version", supportedVersions)
	}
	dst = wire.AppendHeader(dst, v, "content-type", "text/plain")
	dst = wire.AppendHeader(dst, v, "content-length", strconv.Itoa(len(body)))
	return wire.AppendBody(dst, []byte(body))
}
