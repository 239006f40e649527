package repair

import (
	"github.com/cairnmq/cairn/persist/internal/layout"
	"github.com/cairnmq/cairn/persist/offsets"
)

func (q *auditedQueue) readPosition(key, value []byte) error {
	var progress layout.Progress
	if err := progress.Parse(value); err != nil {
		return err
	}
	if q.positions == nil {
		q.positions = map[string]layout.Progress{}
	}
	q.positions[string(key)] = progress
	return nil
}

// rewindPositions leaves no named reader past its stream's end. If the last messages are lost
// and their acks are not, new messages take those offsets, and the reader would skip them.
// It reports no problem, since a reader may also have asked to start there.
func (a *audit) rewindPositions(q *auditedQueue) {
	for key, progress := range q.positions {
		end := q.found.Lane(0).Next
		rewound := layout.Progress{SeenBelow: min(progress.SeenBelow, end)}
		for _, span := range progress.Done {
			rewound.Done.Add(offsets.Span{From: span.From, To: min(span.To, end)})
		}
		a.set([]byte(key), rewound.Append(nil))
	}
}
