package wire

// Condition names a kind of error.
type Condition string

// The conditions of the specification.
const (
	InternalError         Condition = "amqp:internal-error"
	NotFound              Condition = "amqp:not-found"
	UnauthorizedAccess    Condition = "amqp:unauthorized-access"
	DecodeError           Condition = "amqp:decode-error"
	ResourceLimitExceeded Condition = "amqp:resource-limit-exceeded"
	NotAllowed            Condition = "amqp:not-allowed"
	InvalidField          Condition = "amqp:invalid-field"
	NotImplemented        Condition = "amqp:not-implemented"
	ResourceLocked        Condition = "amqp:resource-locked"
	PreconditionFailed    Condition = "amqp:precondition-failed"
	ResourceDeleted       Condition = "amqp:resource-deleted"
	IllegalState          Condition = "amqp:illegal-state"
	FrameSizeTooSmall     Condition = "amqp:frame-size-too-small"

	ConnectionForced Condition = "amqp:connection:forced"
	FramingError     Condition = "amqp:connection:framing-error"

	WindowViolation  Condition = "amqp:session:window-violation"
	ErrantLink       Condition = "amqp:session:errant-link"
	HandleInUse      Condition = "amqp:session:handle-in-use"
	UnattachedHandle Condition = "amqp:session:unattached-handle"

	DetachForced          Condition = "amqp:link:detach-forced"
	TransferLimitExceeded Condition = "amqp:link:transfer-limit-exceeded"
	MessageSizeExceeded   Condition = "amqp:link:message-size-exceeded"
	Stolen                Condition = "amqp:link:stolen"

	UnknownTransaction  Condition = "amqp:transaction:unknown-id"
	TransactionRollback Condition = "amqp:transaction:rollback"
	TransactionTimeout  Condition = "amqp:transaction:timeout"
)

// Error is why a connection, a session or a link has ended, or a message is rejected.
type Error struct {
	Condition   Condition
	Description string
	Info        Value
}

func (e *Error) Error() string { return string(e.Condition) + ": " + e.Description }

func (*Error) descriptor() Descriptor { return DescError }

func (e *Error) fields(f *fields) {
	f.text(codeSymbol8, (*string)(&e.Condition))
	f.text(codeString8, &e.Description)
	f.mapValue(&e.Info)
}
