// Package protocol is what every wire protocol shares. It knows no frame, and is
// not offered as Go API.
//
//	Server   accepts sockets: TCP, TLS, WebSocket, and those that a node relays
//	Conn     buffers one socket in both directions
//	Port     tells a client's Protocol by its first bytes
//	Driver   runs one connection, from the login to the close
//	Adapter  parses, translates and encodes: all that a protocol has to write
//
// A connection has two goroutines. The reader runs the Driver, and with it every
// method of the Adapter. It owns the read side of the Conn, and the write side
// until the handshake is over. From then on the writer owns the write side, and
// runs core.Client.Pump and the adapter's sinks. No lock is held across a socket
// call.
package protocol
