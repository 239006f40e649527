// Package core joins the parts of the broker, and is all that a protocol's adapter
// calls. It knows no wire protocol, and is not offered as Go API. Its key types, a
// message's way through them and the order of the locks are in docs/architecture.md.
//
// A Client and its Sessions belong to one connection's reader goroutine; the
// connection's writer runs Client.Pump.
//
// What a client does between two socket reads is gathered in a unit: one storage
// batch, the effects that become visible when it completes, and the replies that may
// then be written. Room in queues is reserved before a unit is submitted, so a call
// knows its outcome when it returns, and only has to wait for it to be durable.
//
// The files, by what they serve:
//
//   - A connection: client, session, unit, outbox, pump, reply, connections, clientid.
//   - Sending: publish, arrival, control.
//   - Receiving: consumer, get, unsettled, settle.
//   - Transactions: tx, commit, branch, xa, bridge_target.
//   - Running a queue: queue_host, worker, storage, shelf, deadletter, fanout.
//   - Definitions: vhost, declare, exchange, binding, destinations, policy, records.
//   - Operators: inspect, listing, purge, replay, stats, offline.
package core
