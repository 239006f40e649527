package openwire

import (
	"errors"
	"fmt"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/openwire/wire"
)

// exceptionClass is a Java class. Clients for Jakarta rewrite those of javax.jms.
type exceptionClass string

const (
	classJMS        exceptionClass = "javax.jms.JMSException"
	classRolledBack exceptionClass = "javax.jms.TransactionRolledBackException"
	classLogin      exceptionClass = "java.lang.SecurityException"
	classIO         exceptionClass = "java.io.IOException"
	classXA         exceptionClass = "javax.transaction.xa.XAException"
)

// faultClasses has the kinds for which JMS has more than JMSException.
var faultClasses = map[fault.Kind]exceptionClass{
	fault.NotFound:        "javax.jms.InvalidDestinationException",
	fault.Locked:          "javax.jms.InvalidDestinationException",
	fault.InvalidName:     "javax.jms.InvalidDestinationException",
	fault.AccessRefused:   "javax.jms.JMSSecurityException",
	fault.NotAllowed:      "javax.jms.JMSSecurityException",
	fault.ClientIDInUse:   "javax.jms.InvalidClientIDException",
	fault.InvalidSelector: "javax.jms.InvalidSelectorException",
	fault.InvalidMessage:  "javax.jms.MessageFormatException",
	fault.WrongState:      "javax.jms.IllegalStateException",
	fault.Limit:           "javax.jms.ResourceAllocationException",
	fault.Full:            "javax.jms.ResourceAllocationException",
	fault.RolledBack:      classRolledBack,
}

// loginError is a refused login. Its class makes the client close its connection.
type loginError struct{ error }

func (e loginError) Unwrap() error { return e.error }

// xaCode is the errorCode of an XAException.
type xaCode int

const (
	xaRolledBack          xaCode = 100 // XA_RBROLLBACK
	xaHeuristicRolledBack xaCode = 6   // XA_HEURRB
	xaHeuristicCommitted  xaCode = 7   // XA_HEURCOM
	xaUnknown             xaCode = -4  // XAER_NOTA
	xaInvalid             xaCode = -5  // XAER_INVAL
	xaOutOfOrder          xaCode = -6  // XAER_PROTO
	xaUnavailable         xaCode = -7  // XAER_RMFAIL: the transaction manager is to try again
	xaDuplicate           xaCode = -8  // XAER_DUPID
)

// xaError is an XAException. The client finds the code at the end of its text.
type xaError struct {
	cause error
	code  xaCode
}

func (e xaError) Error() string { return fmt.Sprintf("%v. xaErrorCode:%d", e.cause, e.code) }

// commandError ends the connection, after the command that has caused it is answered.
type commandError struct {
	error
	commandID int32
}

func (e *commandError) Unwrap() error { return e.error }

func inCommand(err error, command wire.Command) error {
	if head := command.Head(); err != nil && head.ResponseRequired {
		return &commandError{err, head.CommandID}
	}
	return err
}

func exceptionOf(err error) wire.Exception {
	if _, ok := errors.AsType[loginError](err); ok {
		return exception(classLogin, err)
	}
	if e, ok := errors.AsType[xaError](err); ok {
		return exception(classXA, e)
	}
	if class, ok := faultClasses[fault.KindOf(err)]; ok {
		return exception(class, err)
	}
	return exception(classJMS, err)
}

func exception(class exceptionClass, err error) wire.Exception {
	return wire.Exception{Class: wire.Text(class), Message: wire.NewText(err.Error())}
}
