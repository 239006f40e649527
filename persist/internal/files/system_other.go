//go:build !unix

package files

import (
	"errors"
	"io/fs"
	"syscall"
)

// Allocated gives the disk space that a file takes.
func Allocated(info fs.FileInfo) int64 { return info.Size() }

// lockedElsewhere knows Windows's answer, and that of a filesystem in memory.
func lockedElsewhere(err error) bool {
	const sharingViolation = syscall.Errno(32)
	return errors.Is(err, sharingViolation) || errors.Is(err, syscall.EAGAIN)
}
