// Package queue is the logic of one queue: which consumer gets which message
// next, and what expires, overflows or waits. It is not offered as Go API.
//
// A Queue owns no goroutine, lock, clock or disk. Its owner calls it from one
// goroutine at a time, in rounds:
//
//  1. SetNow gives it the time.
//  2. Events go in: Arrive, AddConsumer, Settle, Return and so on.
//  3. Advance takes a bounded number of the steps that have become possible. It
//     offers deliveries to the consumers' outlets, and says what Work is left.
//
// That work is the owner's to do elsewhere: to run the Read that NextRead gives
// and hand it to Finish, to move what TakeDrops gives, and to call Advance again.
//
// # How messages are found
//
// A queue has a lane for each priority, in which messages keep their order.
//
// The store is the truth, and memory is a cache of it. A stored message is ready
// unless its lane has an Entry that says otherwise, so the entry of a ready
// message can be evicted at any time. The exception is a memory-only message: a
// transient one that has skipped the store, and so always has its entry.
//
// Consumers with the same selector share a feed. In each lane a feed has a window:
// the matching entries that are in memory, and a gap, which is the stretch of the
// store that may hold more. An arriving or returning message is offered to just
// the feeds that it matches. Only a gap is ever searched, by an index if the
// selector allows, and searching closes it.
//
// A message whose group is not open to the consumer that reaches it is parked, in
// a window of that group's own, and is not looked at again until the group opens.
package queue
