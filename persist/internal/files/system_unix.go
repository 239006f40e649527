//go:build unix

package files

import (
	"errors"
	"io/fs"
	"syscall"
)

// Allocated gives the disk space that a file takes, which is less than its size if
// it has holes.
func Allocated(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Blocks * 512
	}
	return info.Size()
}

// lockedElsewhere tells a refusal of fcntl, which is either of two bare numbers,
// from a failure to open the file, which comes with its path.
func lockedElsewhere(err error) bool {
	_, opening := errors.AsType[*fs.PathError](err)
	return !opening && (errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES))
}
