package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// measureDisk describes the ceiling that the disk puts on durable workloads.
func measureDisk(dir string) (string, error) {
	small, err := syncedWriteTime(dir, 4<<10)
	if err != nil {
		return "", err
	}
	const largeSize = 1 << 20
	large, err := syncedWriteTime(dir, largeSize)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Disk: %s ms to append and sync 4 KiB; %s MB/s with a sync after each MiB.",
		formatNumber(millis(small)), formatNumber(largeSize/1e6/large.Seconds())), nil
}

// syncedWriteTime is the mean time to append size bytes and sync them.
func syncedWriteTime(dir string, size int) (mean time.Duration, err error) {
	f, err := os.CreateTemp(dir, "disk-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, f.Close(), os.Remove(f.Name())) }()
	block := make([]byte, size)
	_, _ = rand.Read(block) // documented never to fail
	began, writes := time.Now(), 0
	for ; writes < 512 && time.Since(began) < time.Second; writes++ {
		if _, err := f.Write(block); err != nil {
			return 0, err
		}
		if err := f.Sync(); err != nil {
			return 0, err
		}
	}
	return time.Since(began) / time.Duration(max(writes, 1)), nil
}

// folderMiB adds up the files under dir, apart from Cairn's fixed reserve. A running
// broker deletes files meanwhile, so those that cannot be read count as gone.
func folderMiB(dir string) float64 {
	var total int64
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() && info.Name() != "BALLAST" {
			total += info.Size()
		}
		return nil
	})
	return mebibytes(total)
}
