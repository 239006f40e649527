package audit

import (
	"log/slog"
	"strings"

	"github.com/cairnmq/cairn/persist/codec"
)

// Actor is who has acted. The zero value is the broker itself.
type Actor struct {
	User     string
	From     string // host:port
	Protocol string
}

// Event is something that was done, or refused. It must hold no secret.
type Event struct {
	Actor
	Class  Class
	Action Action
	Vhost  string
	Name   string // of the queue, user or other thing that was acted on
	Detail string
	Count  int64 // of messages, or of whatever else the action takes many of
	// Unfinished says that the action is under way or was cut short, so a part may be done.
	Unfinished bool
}

// Entry is an event in the trail, or several that are alike.
type Entry struct {
	Event
	ID       uint64 // a later entry has a higher one
	At, Last int64  // the first and the last event, in epoch milliseconds
	Times    int64  // how many events; Count is their sum

	provisional bool // see Trail.Begin
}

// The most bytes of a client's text that an entry keeps.
const maxName, maxDetail = 256, 1024

func (e *Event) clip() {
	e.User, e.Vhost, e.Name, e.Detail = clip(e.User, maxName), clip(e.Vhost, maxName), clip(e.Name, maxName), clip(e.Detail, maxDetail)
}

func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// size is what the entry counts against its class's share. A repeat does not change it.
func (e *Entry) size() int64 {
	const keyAndNumbers = 64
	if e.provisional {
		return 0
	}
	return int64(keyAndNumbers + len(e.User) + len(e.From) + len(e.Protocol) + len(e.Action) + len(e.Vhost) + len(e.Name) + len(e.Detail))
}

// append leaves out the class and the id, which are in the key.
func (e *Entry) append(b []byte) []byte {
	for _, n := range [...]int64{e.At, e.Last, e.Times, e.Count} {
		b = codec.Uint(b, uint64(n))
	}
	for _, text := range [...]string{string(e.Action), e.User, e.From, e.Protocol, e.Vhost, e.Name, e.Detail} {
		b = codec.Bytes(b, text)
	}
	return codec.Bool(codec.Bool(b, e.Unfinished), e.provisional)
}

func (e *Entry) parse(value []byte) error {
	r := codec.NewReader(value)
	e.At, e.Last, e.Times, e.Count = int64(r.Uint()), int64(r.Uint()), int64(r.Uint()), int64(r.Uint())
	e.Action, e.User, e.From, e.Protocol = Action(r.Text()), r.Text(), r.Text(), r.Text()
	e.Vhost, e.Name, e.Detail, e.Unfinished, e.provisional = r.Text(), r.Text(), r.Text(), r.Bool(), r.Bool()
	return r.Err()
}

// attrs is the entry as the log shows it. The log's handler quotes what clients have written.
func (e *Entry) attrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("action", string(e.Action))}
	for _, field := range [...][2]string{
		{"user", e.User}, {"from", e.From}, {"protocol", e.Protocol}, {"vhost", e.Vhost}, {"name", e.Name}, {"detail", e.Detail},
	} {
		if field[1] != "" {
			attrs = append(attrs, slog.String(field[0], field[1]))
		}
	}
	if e.Count > 0 {
		attrs = append(attrs, slog.Int64("count", e.Count))
	}
	if e.Times > 1 {
		attrs = append(attrs, slog.Int64("times", e.Times))
	}
	if e.Unfinished {
		attrs = append(attrs, slog.Bool("unfinished", true))
	}
	return attrs
}
