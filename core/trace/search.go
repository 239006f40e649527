package trace

import (
	"cmp"
	"slices"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
)

// One search gives at most so many messages, and reads at most so many records for each.
const (
	maxMessages = 100
	maxRecords  = 2000
)

// Event is one thing that has happened to a message.
type Event struct {
	Stamp
	Facts
	number uint64 // within its batch
}

// Story is a message's events, oldest first.
type Story struct {
	ID     message.ID
	Events []Event
	// Partial says that it has more events than a search reads.
	Partial bool
}

// Search is one search in one vhost.
type Search struct {
	Traces  *persist.Traces
	Vhost   string
	Now     int64
	MayRead func(queue string) bool
}

// Find gives the stories of the messages that have an id, as the broker's, the sender's or
// the correlation id, oldest first. More says that there are others.
func (s *Search) Find(id string) (stories []Story, more bool, err error) {
	var found []message.ID
	if brokers, ok := message.ParseID([]byte(id)); ok && brokers.Epoch != 0 {
		found = append(found, brokers)
	}
	s.Traces.Find(hashOf(s.Vhost, []byte(id)), func(next persist.TraceID) bool {
		if !slices.Contains(found, message.ID(next)) {
			if more = len(found) == maxMessages; !more {
				found = append(found, message.ID(next))
			}
		}
		return !more
	})
	for _, id := range found {
		story, err := s.read(id)
		if err == nil {
			err = s.addDeletions(&story)
		}
		if err != nil {
			return nil, false, err
		}
		if story.Events = s.visible(story.Events); len(story.Events) > 0 {
			stories = append(stories, story)
		}
	}
	slices.SortFunc(stories, func(a, b Story) int { return compareEvents(a.Events[0], b.Events[0]) })
	return stories, more && len(stories) > 0, nil
}

func compareEvents(a, b Event) int {
	return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Order, b.Order), cmp.Compare(a.number, b.number))
}

func (s *Search) read(id message.ID) (story Story, err error) {
	story.ID = id
	records := 0
	s.Traces.Events(groupOf(id), func(record []byte) bool {
		r := codec.NewReader(record)
		vhost, e := r.Text(), Event{Stamp: Stamp{r.Int(), r.Uint()}}
		for len(r.Rest()) > 0 && r.Err() == nil {
			serial := r.Uint()
			if e.number = r.Uint(); r.Bool() {
				e.parse(&r)
			}
			if serial == id.Serial%(1<<groupBits) && vhost == s.Vhost && e.At+e.Window > s.Now {
				story.Events = append(story.Events, e)
			}
		}
		records++
		err, story.Partial = r.Err(), records > maxRecords
		return err == nil && !story.Partial
	})
	slices.SortFunc(story.Events, compareEvents)
	return story, err
}

// addDeletions adds the deletion of each queue that still had the message.
func (s *Search) addDeletions(story *Story) error {
	holds := map[uint64]bool{}
	queueIDs := map[string]uint64{}
	for _, e := range story.Events {
		if e.Kind == Moved {
			holds[queueIDs[e.Queue]], holds[e.QueueID], queueIDs[e.To] = false, true, e.QueueID
		} else {
			holds[e.QueueID], queueIDs[e.Queue] = e.Kind != Acked && e.Kind != Dropped, e.QueueID
		}
	}
	for queueID, held := range holds {
		if !held {
			continue
		}
		deletion, err := s.read(OfQueue(queueID).Broker)
		if err != nil {
			return err
		}
		story.Events = append(story.Events, deletion.Events...)
	}
	slices.SortFunc(story.Events, compareEvents)
	return nil
}

// visible leaves out what the user may not read, and starts with Accepted if that is known.
func (s *Search) visible(events []Event) (shown []Event) {
	for _, e := range events {
		if e.To != "" && !s.MayRead(e.To) {
			e.To = ""
		}
		if !s.MayRead(e.Queue) {
			if e.To == "" {
				continue
			}
			e.Queue = ""
		}
		if sent := e.Exchange != "" || e.RoutingKey != ""; sent && len(shown) == 0 {
			shown = append(shown, Event{Stamp: e.Stamp, Facts: Facts{
				Kind: Accepted, User: e.User, Connection: e.Connection, Bridge: e.Bridge, Exchange: e.Exchange, RoutingKey: e.RoutingKey,
			}})
		}
		shown = append(shown, e)
	}
	return shown
}
