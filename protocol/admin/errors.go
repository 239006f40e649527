package admin

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// refusal is an error that knows its HTTP status.
type refusal struct {
	status int
	body   api.Error
}

func (e *refusal) Error() string { return e.body.Reason }

func refuse(status int, code, format string, args ...any) error {
	return &refusal{status, api.Error{Code: code, Reason: fmt.Sprintf(format, args...)}}
}

func badRequest(format string, args ...any) error {
	return fault.New(fault.Invalid, format, args...)
}

func notFound(format string, args ...any) error { return fault.New(fault.NotFound, format, args...) }

func forbidden(format string, args ...any) error {
	return fault.New(fault.AccessRefused, format, args...)
}

func refusalOf(err error) *refusal {
	if known, ok := errors.AsType[*refusal](err); ok {
		return known
	}
	status, code := http.StatusInternalServerError, "internal_error"
	switch kind := fault.KindOf(err); {
	case kind == fault.NotFound, kind == fault.UnknownXID:
		status, code = http.StatusNotFound, "not_found"
	case kind == fault.AccessRefused, kind == fault.NotAllowed:
		status, code = http.StatusForbidden, "access_refused"
	case kind == fault.Locked, kind == fault.ClientIDInUse:
		status, code = http.StatusBadRequest, "resource_locked"
	case kind == fault.Full:
		status, code = http.StatusBadRequest, "queue_full"
	case kind == fault.NotImplemented, kind.IsPrecondition():
		status, code = http.StatusBadRequest, "bad_request"
	}
	return &refusal{status, api.Error{Code: code, Reason: err.Error()}}
}

func writeError(w http.ResponseWriter, err error) {
	r := refusalOf(err)
	writeJSON(w, r.status, r.body)
}
