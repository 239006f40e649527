package bridge

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/persist"
)

var errOtherStream = errors.New("the stream is not the one that was read before, so it will be read from its start")

// bookmark is where a bridge has got to in a stream. An ack removes nothing from
// a stream, so storing the bookmark takes its place: after the target's commit, and
// before the target forgets the messages' ids.
type bookmark struct {
	// Reading tells this reading of the stream from an earlier one, whose ids the
	// target may still have.
	Reading string `json:"reading"`
	// Last is the last message that was forwarded, if any was.
	Last      *streamPlace `json:"last,omitempty"`
	Forwarded uint64       `json:"forwarded"`
}

// streamPlace is a message in a stream. Its checksum shows whether a stream of
// that name, at whatever address, is still the same one.
type streamPlace struct {
	Offset int64  `json:"offset"`
	Sum    uint64 `json:"sum"`
}

const placeFormat = "%d.%x"

// StreamReader keeps a source's place in a stream, for one connection.
type StreamReader struct {
	broker *core.Broker
	key    string
	status *status
	log    *slog.Logger
	twin   *End // the target of a migration

	reading   string
	forwarded uint64       // Advance owns it
	expected  *streamPlace // the message that the first delivery repeats; Admit owns it
}

func bookmarkPrefix(bridge string) string { return bridge + "\x00" }

func (r *runner) newStreamReader() *StreamReader {
	from := r.spec.Source
	key := bookmarkPrefix(r.spec.Name) + Digest(from.Address.Vhost, from.Destination.Key)
	s := &StreamReader{broker: r.broker, key: key, status: r.status, log: r.log}
	if r.spec.Migration {
		s.twin = &r.spec.Target
	}
	return s
}

// Resume gives the offset to consume from, or -1 for the stream's first. That is the
// offset of the last message that was forwarded, which Admit wants to see again.
func (s *StreamReader) Resume() (offset int64, err error) {
	if err := s.broker.RequireFormat(persist.Format2, "a bridge from a stream"); err != nil {
		return 0, err
	}
	stored, err := s.broker.Document(core.DocumentBookmark, s.key)
	if err != nil {
		return 0, err
	}
	var mark bookmark
	if stored != nil {
		if err := json.Unmarshal(stored, &mark); err != nil {
			return 0, err
		}
	}
	if stored == nil || s.twinIsNew(mark.Forwarded) {
		mark = bookmark{Reading: rand.Text()}
		err = s.save(mark)
	}
	if s.reading, s.expected, s.forwarded = mark.Reading, mark.Last, mark.Forwarded; mark.Last == nil {
		return -1, err
	}
	return mark.Last.Offset, err
}

// twinIsNew says whether a migration's target is a stream that has had fewer messages
// than were forwarded to it. It has then been deleted since, and needs them all again.
func (s *StreamReader) twinIsNew(forwarded uint64) bool {
	return s.twin != nil && slices.ContainsFunc(s.broker.Queues(s.twin.Address.Vhost, s.twin.Destination.Key),
		func(q core.QueueInfo) bool { return q.Stream != nil && q.Stream.Next < forwarded })
}

// Admit gives a delivery its identity. It is false for the one that has been
// forwarded already, which needs no ack of its own. An error ends the connection.
func (s *StreamReader) Admit(m *Message, offset int64) (forward bool, err error) {
	place, expected := streamPlace{offset, xxhash.Sum64(m.Body)}, s.expected
	switch s.expected = nil; {
	case expected == nil:
	case place == *expected:
		s.reached(place)
		return false, nil
	case offset <= expected.Offset:
		s.status.change(func(p *Progress) { p.NextOffset = nil })
		return false, errors.Join(errOtherStream, s.broker.SaveDocument(core.DocumentBookmark, s.key, nil))
	case offset > expected.Offset+1:
		s.log.Warn("the stream's retention has removed messages that the bridge had yet to read", "from", expected.Offset+1, "to", offset-1)
	}
	m.Receipt = fmt.Sprintf(placeFormat, place.Offset, place.Sum)
	m.Identity = s.reading + "." + m.Receipt
	return true, nil
}

// Advance moves the bookmark past one or more messages, durably.
func (s *StreamReader) Advance(messages []Message) error {
	var place streamPlace
	if _, err := fmt.Sscanf(messages[len(messages)-1].Receipt, placeFormat, &place.Offset, &place.Sum); err != nil {
		return err
	}
	s.forwarded += uint64(len(messages))
	if err := s.save(bookmark{s.reading, &place, s.forwarded}); err != nil {
		return err
	}
	s.reached(place)
	return nil
}

func (s *StreamReader) reached(last streamPlace) {
	s.status.change(func(p *Progress) { p.NextOffset = new(last.Offset + 1) })
}

func (s *StreamReader) save(mark bookmark) error {
	document, err := json.Marshal(mark)
	if err != nil {
		return err
	}
	return s.broker.SaveDocument(core.DocumentBookmark, s.key, document)
}

// deleteBookmarks lets a new bridge of that name start afresh. A migration's stay,
// so that running it again copies nothing twice.
func (m *Manager) deleteBookmarks(spec *Spec) error {
	if spec.Migration {
		return nil
	}
	bookmarks, err := m.Broker.Documents(core.DocumentBookmark)
	for key := range bookmarks {
		if err == nil && strings.HasPrefix(key, bookmarkPrefix(spec.Name)) {
			err = m.Broker.SaveDocument(core.DocumentBookmark, key, nil)
		}
	}
	return err
}
