package assembly

import (
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/internal/config"
	"github.com/cairnmq/cairn/protocol/admin"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// health takes no lock that a reload or a recovery holds, and waits for no other node.
func (b *Broker) health() admin.Health {
	c := &b.config
	h := admin.Health{
		Name: c.Node, Version: b.version, Role: api.RoleLeader, HasLeader: true,
		DiskFree: -1, DiskFreeLimit: c.DiskFreeLimit, CertificateExpiry: b.certificates.Expiry(),
		FailedLogins: b.failedLogins.total(), ReloadFailed: b.reloadFailed.Load() || b.failedFiles.Load() != nil,
	}
	disk := c.FS
	if disk == nil {
		disk = vfs.Default
	}
	h.DiskUsed = sizeOf(disk, c.DataDir)
	if usage, err := disk.GetDiskUsage(c.DataDir); err == nil {
		h.DiskFree = int64(usage.AvailBytes)
	}
	if n := b.node; n != nil {
		own := n.replica.Health()
		h.Role, h.HasLeader, h.Lag, h.Missing = string(own.Role), own.HasLeader, own.Lag, own.Missing
		h.FailedLogins += n.users.Refused()
	}
	return h
}

// sizeOf leaves out what is deleted while it counts.
func sizeOf(disk vfs.FS, path string) (size int64) {
	info, err := disk.Stat(path)
	if err != nil {
		return 0
	} else if !info.IsDir() {
		return info.Size()
	}
	names, _ := disk.List(path)
	for _, name := range names {
		size += sizeOf(disk, disk.PathJoin(path, name))
	}
	return size
}

// failedLogins sums the refusals of one engine after another.
type failedLogins struct {
	mu      sync.Mutex
	earlier uint64
	current *auth.Registry // nil without an engine
}

func (f *failedLogins) follow(next *auth.Registry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current != nil {
		f.earlier += f.current.Refused()
	}
	f.current = next
}

func (f *failedLogins) total() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == nil {
		return f.earlier
	}
	return f.earlier + f.current.Refused()
}

func (b *Broker) metricsAccess() admin.MetricsAccess {
	switch web := &b.config.HTTP; {
	case web.PublicMetrics:
		return admin.PublicMetrics
	case web.MetricsAccess == config.MonitoringAccess:
		return admin.MonitoringMetrics
	}
	return admin.UserMetrics
}
