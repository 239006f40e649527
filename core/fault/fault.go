// Package fault is the error that core gives a client. Core picks the kind,
// and each adapter turns the kind into its own reply. It is not offered as Go
// API.
package fault

import (
	"errors"
	"fmt"
)

// Kind says what sort of refusal an Error is.
type Kind uint8

// The kinds. Each names the JMS exception that fits it.
const (
	Internal       Kind = iota // the broker failed: JMSException
	NotFound                   // no such queue, exchange or subscription: InvalidDestinationException
	AccessRefused              // a login or a permission is missing: JMSSecurityException
	NotAllowed                 // no such vhost, or no access to it: JMSSecurityException
	NotImplemented             // a protocol feature that the broker lacks: JMSException
	Locked                     // another connection owns it: InvalidDestinationException
	ClientIDInUse              // InvalidClientIDException
	UnknownXID                 // no such transaction: XAException, XAER_NOTA

	// The rest are all PRECONDITION_FAILED in AMQP 0-9-1.

	Invalid         // a bad argument or setting: JMSException
	InvalidName     // of a queue, an exchange or a topic: InvalidDestinationException
	InvalidSelector // InvalidSelectorException
	InvalidMessage  // MessageFormatException
	Conflict        // it exists, and is not as described: JMSException
	InUse           // it cannot be deleted yet: JMSException
	WrongState      // not at this point, or not with this delivery: IllegalStateException
	Limit           // a limit of the broker's is reached: ResourceAllocationException
	Full            // a queue refused a message: ResourceAllocationException
	RolledBack      // the transaction cannot commit: TransactionRolledBackException
	DuplicateXID    // XAException, XAER_DUPID
	Resolved        // the transaction has had the other outcome: XAException, XAER_PROTO
)

// IsPrecondition says whether the kind is one of those that AMQP 0-9-1, STOMP and
// HTTP do not tell apart.
func (k Kind) IsPrecondition() bool { return k >= Invalid }

// Error names the thing, the cause and, where there is one, the way out.
type Error struct {
	Kind Kind
	Text string
}

func (e *Error) Error() string { return e.Text }

// New formats an Error.
func New(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Text: fmt.Sprintf(format, args...)}
}

// KindOf gives the kind of err. An error from elsewhere is Internal.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Internal
}
