//go:build unix && (!linux || race)

package socket

import "syscall"

// Only Linux keeps its call numbers, and the race detector must see the calls.

// Read is read(2) on a descriptor that does not block.
func Read(fd uintptr, b []byte) (int, error) { return syscall.Read(int(fd), b) }

func write(fd uintptr, b []byte) (int, error) { return syscall.Write(int(fd), b) }
