package protocol

import "errors"

// Protocol describes one wire protocol to a Port.
type Protocol struct {
	Name string // as the log calls it
	// Greetings are the ways in which its clients begin.
	Greetings []Greeting
	// Subprotocols are its names over WebSocket, the preferred one first.
	Subprotocols []string
	// NewAdapter makes the adapter of one connection.
	NewAdapter func(*Driver) Adapter
	// Refusal encodes why a client is turned away before its handshake.
	Refusal func(reason error) []byte
}

// Adapter translates between one connection's frames and calls on core. Its
// Driver calls Handshake, then HandleInput and EndBatch once for each socket read,
// and at last Farewell. An error from either of the first two ends the
// connection, and so does a panic.
type Adapter interface {
	// Handshake leads the client through Driver.Login and Driver.Open. It talks
	// with Driver.ReadMore and Driver.WriteNow.
	Handshake() error

	// HandleInput acts on every whole frame in Conn.Buffered, and discards it.
	// While Driver.Alarmed, it gives Driver.Defer each publish, and each later
	// frame of a scope for which Driver.Deferring is true.
	HandleInput() error

	// EndBatch adds the replies that sum up a batch of input, such as one confirm
	// for all its publishes.
	EndBatch()

	// SetBlocked says that the first publish has been deferred, and why, or with
	// "" that the deferred input is about to be acted on.
	SetBlocked(reason string)

	// StopAutoAck cancels the consumers that do not acknowledge. It is called when
	// the connection's end has to wait for deferred input: the client may have
	// stopped listening, and what is written to such a consumer is gone.
	StopAutoAck()

	// Farewell encodes the last frames of a connection that cause has ended: an
	// error of the adapter's own, ErrShutdown, ErrIdle, ErrLoginTimeout or a
	// ForcedError. It is not called if the connection was lost.
	Farewell(cause error) Farewell
}

// Farewell is the last thing that a client is sent. The zero value is nothing.
type Farewell struct {
	Frames []byte
	// Answered is for protocols in which the client answers, and the socket stays
	// open a moment for that. It looks at the first frame of input, and gives its
	// size, or 0 if it is incomplete, and whether the waiting is over.
	Answered func(input []byte) (n int, done bool)
}

// ErrClientClosed is what an Adapter returns, or wraps, when the client has asked
// to end the connection. Its consumers then leave in good order.
var ErrClientClosed = errors.New("the client closed the connection")

// ForcedError ends a connection that an operator has closed, or whose user has
// lost a permission that it was using.
type ForcedError struct{ Reason string }

func (e ForcedError) Error() string { return e.Reason }
