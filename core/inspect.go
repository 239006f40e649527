package core

import (
	"fmt"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/core/selector"
	"github.com/cairnmq/cairn/persist"
)

// One call of Browse makes at most this many reads and gives about this many
// bytes, so that it answers soon on a queue of any size.
const (
	browseSteps = 8
	browseBytes = 8 << 20
)

// MessageState is where a message stands in its queue.
type MessageState uint8

// The states.
const (
	MessageReady   MessageState = iota
	MessageUnacked              // with a consumer or a prepared transaction
	MessageDelayed              // until its delivery time, or by a redelivery delay
	MessageStuck                // undeliverable, and its error queue is full
)

func (s MessageState) String() string {
	return [...]string{"ready", "unacked", "delayed", "stuck"}[s]
}

// Browsed is a message as Browse shows it, in the form of message.Message.AsBlock.
type Browsed struct {
	Message     *Message
	State       MessageState
	Failures    uint32
	Redelivered bool
	DueAt       int64 // of a delayed one, in epoch milliseconds
}

// bookmark is where Browse goes on: in a lane, or else on a shelf.
type bookmark struct {
	shelf persist.Shelf
	lane  uint8
	at    queue.Position
	key   persist.ShelfKey
}

const bookmarkFormat = "%x-%x-%x-%x-%x-%x"

func (b bookmark) String() string {
	return fmt.Sprintf(bookmarkFormat, uint8(b.shelf), b.lane, b.at.Seq, b.at.Rank, b.key.Due, b.key.Serial)
}

// AtScheduled is the place from which Browse shows the messages that wait for their delivery time.
var AtScheduled = bookmark{shelf: persist.Delayed}.String()

func parseBookmark(text string) (bookmark, error) {
	b := bookmark{lane: 255}
	if text == "" {
		return b, nil
	}
	_, err := fmt.Sscanf(text, bookmarkFormat, &b.shelf, &b.lane, &b.at.Seq, &b.at.Rank, &b.key.Due, &b.key.Serial)
	if err != nil || b.shelf > persist.Stuck || b.key.Due < 0 {
		return b, fault.New(fault.Invalid, "%q is not a place in a queue: pass the 'next' of an earlier page", cut(text))
	}
	return b, nil
}

// pageBuilder gathers one call's messages.
type pageBuilder struct {
	bookmark
	page  []Browsed
	limit int
	bytes int64
}

func (p *pageBuilder) full() bool { return len(p.page) >= p.limit || p.bytes >= browseBytes }

func (p *pageBuilder) add(m Browsed) {
	m.Message = m.Message.AsBlock()
	p.page, p.bytes = append(p.page, m), p.bytes+m.Message.Size()
}

// Browse shows up to limit of a queue's messages that match, in order of
// delivery and then the delayed and stuck ones, and changes nothing. After is ""
// or an earlier call's next. Next is "" at the end; a page may be short, or
// empty, before that.
func (c *Client) Browse(name, selectorText, after string, limit int) (page []Browsed, next string, err error) {
	q, sel, err := c.selectFrom(name, selectorText)
	if err != nil {
		return nil, "", err
	}
	p := pageBuilder{limit: limit}
	if p.bookmark, err = parseBookmark(after); err != nil {
		return nil, "", err
	}
	defer func() { c.recordReading(audit.QueueBrowse, q, selectorText, int64(len(page))) }()
	for steps := 0; p.shelf <= persist.Stuck; steps++ {
		if steps == browseSteps || p.full() {
			return p.page, p.String(), c.broker.store.Err()
		}
		switch {
		case p.shelf != persist.NoShelf:
			q.browseShelf(&p, sel)
		case q.stream != nil:
			q.browseStream(&p, sel)
		default:
			q.browseLanes(&p, sel)
		}
	}
	return p.page, "", c.broker.store.Err()
}

// browseLanes takes steps until one has had to read a whole page.
func (q *queueHost) browseLanes(p *pageBuilder, sel *selector.Selector) {
	for _, span := range q.spans() {
		if span.Lane == p.lane && span.From.Before(p.at) {
			span.From = p.at
		}
		if span.Lane > p.lane || span.Done() {
			continue
		}
		var copies []queue.Copy
		if !q.readAlone(func() *queue.Read { return q.state.Peek(&span, sel, func(page []queue.Copy) { copies = page }) }) {
			break
		}
		p.lane, p.at = span.Lane, span.From
		for _, c := range copies {
			if p.full() {
				p.at = c.Position
				return
			}
			state := [...]MessageState{queue.Ready: MessageReady, queue.Taken: MessageUnacked, queue.Waiting: MessageDelayed}[c.State]
			p.add(Browsed{c.Message, state, c.Failures, c.Redelivered, c.DueAt})
		}
		if !span.Done() {
			return
		}
	}
	p.bookmark = bookmark{shelf: persist.Delayed}
}

func (q *queueHost) browseShelf(p *pageBuilder, sel *selector.Selector) {
	q.workMu.Lock()
	defer q.workMu.Unlock()
	state := MessageDelayed
	if p.shelf == persist.Stuck {
		state = MessageStuck
	}
	var items []shelved
	items, p.key = q.readShelf(p.shelf, q.shelfStart(p.shelf, p.key), never, sel)
	for _, item := range items {
		if p.full() {
			p.key = item.key
			return
		}
		m := Browsed{Message: item.msg, State: state, Failures: item.failures, Redelivered: item.failures > 0}
		if state == MessageDelayed {
			m.DueAt = item.dueAt()
		}
		p.add(m)
	}
	if p.key == endOfShelf {
		p.bookmark = bookmark{shelf: p.shelf + 1}
	}
}
