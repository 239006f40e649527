package persist

import "github.com/cairnmq/cairn/persist/internal/layout"

// The parts of the stored layout that the store's user sees too.
type (
	// Format is a version of all that Cairn stores, backs up, and sends between nodes.
	Format = layout.Format
	// Mark is what has happened to a message that is still queued.
	Mark = layout.Mark
	// Shelf is a place beside a queue's lanes, ordered by time, for messages that
	// are not to be delivered yet.
	Shelf = layout.Shelf
	// ShelfKey is a message's place on a shelf.
	ShelfKey = layout.ShelfKey
	// ExpiryKey is an entry of the expiry index.
	ExpiryKey = layout.ExpiryKey
)

// The formats.
const (
	Format1      = layout.Format1
	Format2      = layout.Format2
	NewestFormat = layout.NewestFormat
)

// The shelves. A shelved message is as durable as its queue.
const (
	NoShelf = layout.NoShelf
	Delayed = layout.Delayed
	Stuck   = layout.Stuck
)

// space separates what survives a restart from what does not.
type space = layout.Space

const (
	transient = layout.Transient
	durable   = layout.Durable
	spaces    = layout.Spaces
)
