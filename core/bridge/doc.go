// Package bridge moves messages from a source to a target, each of which is
// this broker or another. It knows no wire protocol: a Connector supplies the
// ends. It is not offered as Go API.
//
// A Manager keeps the bridges. A bridge that is started has a runner, which
// connects and reconnects, and while both ends are up the runner has a
// pipeline, which takes each batch through three steps:
//
//	feed         gathers it, and sends it to the target in a transaction
//	confirm      waits for that commit
//	acknowledge  acks it at the source, and waits until that is durable
//
// That order never loses. At at-most-once, feed acks before it sends, which
// never repeats. At exactly-once the target stores each message's id with the
// message and drops repeats, until a later batch tells it that the source's ack
// is durable and the id may be forgotten. For a target that has XA instead, the
// bridge stores the ids itself: see xa.go. It can be killed anywhere.
package bridge
