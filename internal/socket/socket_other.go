//go:build !unix

package socket

import "net"

// Wrap gives nc itself.
func Wrap(nc net.Conn) net.Conn { return nc }
