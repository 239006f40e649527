// Package socket reads and writes TCP sockets without telling Go's scheduler, and
// moves many TLS records in one call.
//
// The sockets never block, but a write on loopback takes long enough for the
// scheduler to give the processor to another thread, and every announced call
// wakes its monitor. With many small frames that costs more than the calls.
package socket
