// Package effect says in plain sentences what a change would do, so that an operator
// can be asked first. It is not offered as Go API.
package effect

import (
	"fmt"
	"slices"
	"strings"
)

// Kind sorts effects by what they do to messages.
type Kind string

// The kinds.
const (
	Lose   Kind = "lose"   // messages are destroyed
	Move   Kind = "move"   // messages enter a queue, or become ready
	Stay   Kind = "stay"   // messages that were chosen are left as they are
	Ignore Kind = "ignore" // a part of the request does nothing
	Change Kind = "change" // anything else
)

// Effect is one thing that a change would do.
type Effect struct {
	Kind     Kind
	Messages int64 // how many it is about
	Text     string
}

// List is all that a change would do.
type List []Effect

// Add adds a sentence.
func (l *List) Add(kind Kind, messages int64, format string, args ...any) {
	*l = append(*l, Effect{kind, messages, fmt.Sprintf(format, args...)})
}

// Note adds a sentence that counts no messages.
func (l *List) Note(format string, args ...any) { l.Add(Change, 0, format, args...) }

// Count adds "N nouns will ...", for messages, unless n is 0.
func (l *List) Count(kind Kind, n int64, noun, will string) {
	if n > 0 {
		l.Add(kind, n, "%s will %s.", Count(n, noun), will)
	}
}

// Others is Count for things that are not messages.
func (l *List) Others(n int, noun, will string) {
	if n > 0 {
		l.Note("%s will %s.", Count(int64(n), noun), will)
	}
}

// Shortened keeps the first sentences, and sums the messages that the others lose and move.
func (l *List) Shortened() List {
	const most = 20
	if len(*l) <= most {
		return *l
	}
	rest := map[Kind]int64{}
	for _, e := range (*l)[most:] {
		rest[e.Kind] += e.Messages
	}
	short := slices.Clone((*l)[:most])
	short.Count(Lose, rest[Lose], "more message", "be lost in other queues, at most")
	short.Count(Move, rest[Move], "more message", "be moved out of other queues, at most")
	return short
}

// Count gives "1 queue" or "2 queues".
func Count(n int64, noun string) string { return fmt.Sprint(n, " ", Noun(n, noun)) }

// Noun gives the form of a noun that follows n.
func Noun[N int | int64 | uint64](n N, singular string) string {
	if n == 1 {
		return singular
	}
	if stem, ok := strings.CutSuffix(singular, "y"); ok {
		return stem + "ies"
	}
	return singular + "s"
}

// Names lists the first few names in order, and counts the others.
func Names(names []string) string {
	const most = 10
	names = slices.Sorted(slices.Values(names))
	text := "'" + strings.Join(names[:min(len(names), most)], "', '") + "'"
	if len(names) > most {
		text += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return text
}

// Fate is what would become of one message. Will completes "it will ...".
type Fate struct {
	Kind Kind
	Will string
}

// Tally counts messages by their fate, in the order in which those are first met.
type Tally struct {
	fates  []Fate
	counts map[Fate]int64
}

// maxFates bounds a Tally's sentences. Further fates are counted by their kind.
const maxFates = 30

var otherFates = map[Kind]string{Lose: "be lost in other ways", Move: "go to other queues", Stay: "stay for other reasons", Change: "be settled in other ways"}

// Add counts a message.
func (t *Tally) Add(f Fate) {
	if t.counts == nil {
		t.counts = map[Fate]int64{}
	}
	if _, known := t.counts[f]; !known && len(t.fates) >= maxFates {
		f.Will = otherFates[f.Kind]
	}
	if _, known := t.counts[f]; !known {
		t.fates = append(t.fates, f)
	}
	t.counts[f]++
}

// List gives a sentence for each fate.
func (t *Tally) List(noun string) (l List) {
	for _, f := range t.fates {
		l.Count(f.Kind, t.counts[f], noun, f.Will)
	}
	return l
}
