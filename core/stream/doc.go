// Package stream is the logic of one stream: a log that reading does not empty. It is
// not offered as Go API.
//
// Like a queue.Queue, a Stream owns no goroutine, lock, clock or disk, and its owner
// calls it from one goroutine at a time. The owner also has a queue.Queue without
// messages, which keeps the consumers' credit. Each consumer's queue.Source is a Reader.
//
// A message has an offset: its number in the stream, from 0. Every message is in the
// store, and readers share a cache of pages of them. A reader that finds no page waits
// for a Read. New messages enter the cache at once if a reader follows the tail, so
// that reader never waits behind one that is far back.
//
// A reader's Position has the offsets that it has taken. It gets the lowest that it has
// not, so a delivery that comes back is next. A named position is stored, and has one
// active reader at a time.
package stream
