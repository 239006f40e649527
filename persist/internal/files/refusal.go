package files

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// refusals are the ways in which a machine keeps a folder from being used, though
// nothing in the folder is damaged.
var refusals = []struct {
	cause         error
	state, remedy string
}{
	{syscall.EROFS, "is on a read-only filesystem", "mount it for writing"},
	{fs.ErrPermission, "is not open to this user", "fix its owner or permissions"},
	{syscall.ENOSPC, "is on a full disk", "free some space"},
	{syscall.EDQUOT, "is over its disk quota", "raise the quota"},
	{syscall.ENOTDIR, "is a file, or lies below one", "move that file away"},
	{syscall.EMFILE, "needs more open files", "raise `ulimit -n`"},
	{syscall.ENFILE, "needs more open files", "raise the system's limit"},
	{syscall.ENOLCK, "is on a filesystem without locks", "move it to a local disk"},
}

// Refusal explains err if the machine has refused the use of the data folder dir.
// For any other error it gives nil.
func Refusal(dir string, err error) error {
	for _, r := range refusals {
		if errors.Is(err, r.cause) {
			return fmt.Errorf("data folder %s %s (%w): %s, or name another with --data", dir, r.state, err, r.remedy)
		}
	}
	return nil
}

// CannotLock explains why the data folder dir could not be created or locked.
func CannotLock(dir string, err error) error {
	// Pebble has no type for a lock that another broker in this process holds.
	if lockedElsewhere(err) || err.Error() == "lock held by current process" {
		return fmt.Errorf("data folder %s is locked (%w): stop the broker that uses it, or name another with --data", dir, err)
	}
	if refusal := Refusal(dir, err); refusal != nil {
		return refusal
	}
	return fmt.Errorf("cannot use data folder %s (%w): check its disk, or name another with --data", dir, err)
}
