package stream

import (
	"cmp"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/persist/offsets"
)

// OffsetHeader is the header that gives each delivery its offset.
const OffsetHeader = "x-stream-offset"

const (
	minPageBytes = 16 << 10
	maxPageBytes = 512 << 10
	// pagesPerReader is the one that it reads, the one that is read ahead, and one to spare.
	pagesPerReader = 3
	itemCost       = 2 * queue.MessageCost
)

// Shared is what the streams of a broker have in common. Their caches get a quarter of
// the queues' budget, and beyond that one page each. Any goroutine may use it.
type Shared struct {
	Memory  *queue.Shared
	used    atomic.Int64
	caching atomic.Int64 // the streams that have pages
}

// item is a message in a page.
type item struct {
	offset  uint64
	message *message.Message
	marked  bool // the message has its OffsetHeader
}

// get gives the message as readers get it.
func (it *item) get() *message.Message {
	if !it.marked {
		it.message, it.marked = WithOffset(it.message, it.offset), true
	}
	return it.message
}

func (it *item) cost() int64 { return it.message.Size() + itemCost }

// WithOffset gives a stream's message with its OffsetHeader.
func WithOffset(m *message.Message, offset uint64) *message.Message {
	return m.WithHeader(OffsetHeader, props.Int64(int64(offset)))
}

// page is all the messages of a span. It lacks an offset only after a salvage or a cut.
type page struct {
	offsets.Span
	items    []item
	bytes    int64
	lastUsed uint64
}

// from gives the items at or after an offset.
func (p *page) from(offset uint64) []item {
	if i := offset - p.From; i < uint64(len(p.items)) && p.items[i].offset == offset {
		return p.items[i:]
	}
	return p.items[sort.Search(len(p.items), func(i int) bool { return p.items[i].offset >= offset }):]
}

// cache is a stream's pages, in order and without overlaps. No reader holds on to one.
type cache struct {
	shared   *Shared
	pages    []*page
	uses     uint64
	bytes    int64
	reported int64
}

func (c *cache) allowance() int64 {
	if budget := c.shared.Memory.Budget; c.shared.used.Load() < budget/2 {
		return budget / 4 / max(2, c.shared.caching.Load())
	}
	return 0
}

func (c *cache) pageBytes(readers int) int64 {
	return min(max(c.allowance()/int64(pagesPerReader*max(1, readers)), minPageBytes), maxPageBytes)
}

// search gives the index of the first page that ends after an offset.
func (c *cache) search(offset uint64) int {
	return sort.Search(len(c.pages), func(i int) bool { return c.pages[i].To > offset })
}

// use gives the page with an offset, or nil.
func (c *cache) use(offset uint64) *page {
	i := c.search(offset)
	if i == len(c.pages) || c.pages[i].From > offset {
		return nil
	}
	c.uses++
	c.pages[i].lastUsed = c.uses
	return c.pages[i]
}

// missing shortens a span to what lies before the first page in it.
func (c *cache) missing(span offsets.Span) offsets.Span {
	if i := c.search(span.From); i < len(c.pages) {
		span.To = min(span.To, c.pages[i].From)
	}
	return span
}

func (c *cache) add(p *page) {
	c.uses++
	c.pages, c.bytes, p.lastUsed = slices.Insert(c.pages, c.search(p.From), p), c.bytes+p.bytes, c.uses
}

// append adds the stream's newest message.
func (c *cache) append(it item, readers int) {
	if n := len(c.pages); n == 0 || c.pages[n-1].To != it.offset || c.pages[n-1].bytes >= c.pageBytes(readers) {
		c.add(&page{Span: offsets.Span{From: it.offset, To: it.offset}})
	}
	last := c.pages[len(c.pages)-1]
	last.items, last.To = append(last.items, it), it.offset+1
	last.bytes, c.bytes = last.bytes+it.cost(), c.bytes+it.cost()
}

func (c *cache) clear() {
	clear(c.pages)
	c.pages, c.bytes = c.pages[:0], 0
}

// tidy drops the pages that were used longest ago, and says whether the streams have
// overrun their part of the budget.
func (c *cache) tidy() (tight bool) {
	for allowance := c.allowance(); c.bytes > allowance && len(c.pages) > 1; {
		oldest := slices.MinFunc(c.pages, func(a, b *page) int { return cmp.Compare(a.lastUsed, b.lastUsed) })
		i := c.search(oldest.From)
		c.pages, c.bytes = slices.Delete(c.pages, i, i+1), c.bytes-oldest.bytes
	}
	change := c.bytes - c.reported
	if change == 0 {
		return false
	}
	c.shared.caching.Add(min(c.bytes, 1) - min(c.reported, 1))
	c.shared.Memory.Charge(change)
	c.reported = c.bytes
	return c.shared.used.Add(change) >= c.shared.Memory.Budget/2
}
