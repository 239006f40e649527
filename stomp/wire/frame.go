// Package wire reads and writes STOMP 1.0, 1.1 and 1.2 frames, for servers and
// clients alike. It knows the grammar and nothing of what a frame means. It is
// not offered as Go API.
//
// A Parser belongs to one goroutine, and the frames it returns point into the
// caller's buffer. The Append functions keep no state.
package wire

// Version is a STOMP version. It decides how headers are escaped.
type Version uint8

// The versions, oldest first.
const (
	V10 Version = iota
	V11
	V12
)

var versionNames = [...]string{V10: "1.0", V11: "1.1", V12: "1.2"}

func (v Version) String() string { return versionNames[v] }

// ParseVersion reads "1.0", "1.1" or "1.2".
func ParseVersion(text string) (Version, bool) {
	for v, name := range versionNames {
		if name == text {
			return Version(v), true
		}
	}
	return V10, false
}

// Command is the first line of a frame.
type Command uint8

// The commands, the frequent ones first.
const (
	Send Command = iota + 1
	Message
	Ack
	Receipt
	Nack
	Begin
	Commit
	Abort
	Subscribe
	Unsubscribe
	Connect
	Stomp
	Connected
	Disconnect
	Error
)

var commandNames = [...]string{
	Send: "SEND", Message: "MESSAGE", Ack: "ACK", Receipt: "RECEIPT", Nack: "NACK",
	Begin: "BEGIN", Commit: "COMMIT", Abort: "ABORT", Subscribe: "SUBSCRIBE", Unsubscribe: "UNSUBSCRIBE",
	Connect: "CONNECT", Stomp: "STOMP", Connected: "CONNECTED", Disconnect: "DISCONNECT", Error: "ERROR",
}

func (c Command) String() string { return commandNames[c] }

// ParseCommand reads a command, which is case sensitive.
func ParseCommand(text []byte) (Command, bool) {
	for c := Send; c <= Error; c++ {
		if string(text) == commandNames[c] {
			return c, true
		}
	}
	return 0, false
}

// literal says whether the frame comes before a version is agreed, and so has
// no escapes.
func (c Command) literal() bool { return c == Connect || c == Stomp || c == Connected }

// hasBody says whether content-length counts. Some clients copy a MESSAGE's
// headers into its ACK, that one included, and send no body.
func (c Command) hasBody() bool { return c == Send || c == Message || c == Error }

// Header is one header, unescaped.
type Header struct{ Name, Value []byte }

// Frame is one frame. Headers are in wire order, repeats included.
type Frame struct {
	Command Command
	Headers []Header
	Body    []byte
}

// Get gives the first value of a header, which is the one that counts.
func (f *Frame) Get(name string) ([]byte, bool) {
	for i := range f.Headers {
		if string(f.Headers[i].Name) == name {
			return f.Headers[i].Value, true
		}
	}
	return nil, false
}

// Text is Get as a string, empty if the header is absent.
func (f *Frame) Text(name string) string {
	value, _ := f.Get(name)
	return string(value)
}

// Size is the number of bytes in the headers and the body.
func (f *Frame) Size() int {
	size := len(f.Body)
	for _, h := range f.Headers {
		size += len(h.Name) + len(h.Value)
	}
	return size
}

// Clone gives a copy that outlives the buffer which f points into.
func (f *Frame) Clone() *Frame {
	store := make([]byte, 0, f.Size())
	keep := func(b []byte) []byte {
		store = append(store, b...)
		return store[len(store)-len(b) : len(store) : len(store)]
	}
	clone := &Frame{Command: f.Command, Headers: make([]Header, len(f.Headers)), Body: keep(f.Body)}
	for i, h := range f.Headers {
		clone.Headers[i] = Header{Name: keep(h.Name), Value: keep(h.Value)}
	}
	return clone
}
