package upgrade

import (
	"errors"
	"flag"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/internal/localcluster"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/repair"
	"github.com/cairnmq/cairn/persist/replica"
)

var writeFixtures = flag.Bool("write-fixtures", false, "have the release write its fixtures, if it has none")

const (
	fixtures      = "testdata/format-1"
	singleFixture = fixtures + "/single" // a data folder after a clean stop
	backupFixture = fixtures + "/backup"
	// Each node's folder is named for it. Node a was stopped, and the others were
	// killed, so that their copies are behind their logs.
	nodeFixtures = fixtures + "/nodes"
	dataDir      = "/data"
)

func TestWriteFixtures(t *testing.T) {
	if !*writeFixtures {
		t.Skip("it runs with -write-fixtures")
	}
	release, _ := binaries(t)
	keep := func(b *peers.Broker, dir string) {
		check(t, filepath.WalkDir(b.DataDir, func(path string, _ fs.DirEntry, err error) error {
			if filepath.Base(path) == "BALLAST" { // a large reserve of space, which any start makes again
				return os.Remove(path)
			}
			return err
		}))
		check(t, os.CopyFS(dir, os.DirFS(b.DataDir)))
	}
	single, err := peers.StartCairn(t.Context(), release, peers.Options{Dir: t.TempDir()})
	check(t, err)
	defer func() { check(t, single.Kill()) }()
	fill(t, process(single))
	backup := process(single).request(t, http.MethodGet, "backup", "")
	check(t, single.Stop())
	keep(single, singleFixture)
	check(t, os.WriteFile(backupFixture, []byte(backup), 0o600))

	nodes := newInstallation(t, release).startCluster(t)
	fill(t, process(nodes[1]))
	awaitCaughtUp(t, process(nodes[0]))
	check(t, errors.Join(nodes[0].Stop(), nodes.Kill()))
	for i, name := range peers.NodeNames {
		keep(nodes[i], nodeFixtures+"/"+name)
	}
}

func diskWith(t *testing.T, fixture string) vfs.FS {
	disk := vfs.NewMem()
	_, err := vfs.Clone(vfs.Default, disk, filepath.FromSlash(fixture), dataDir)
	check(t, err)
	return disk
}

func configOn(disk vfs.FS, dir string) cairn.Config {
	const anyPort = "127.0.0.1:0"
	return cairn.Config{DataDir: dir, FS: disk, AMQPAddr: anyPort, STOMPAddr: anyPort, HTTPAddr: anyPort, Logger: slog.New(slog.DiscardHandler)}
}

func embedded(b *cairn.Broker) broker { return broker{b.AMQPAddr(), b.STOMPAddr(), b.HTTPAddr()} }

func wantContentsOn(t *testing.T, disk vfs.FS, dir string) {
	b, err := cairn.Start(configOn(disk, dir))
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	wantContents(t, embedded(b))
}

func TestTheReleasesDataFolderOpensWhole(t *testing.T) {
	wantContentsOn(t, diskWith(t, singleFixture), dataDir)
}

func TestTheReleasesBackupIsRestoredWhole(t *testing.T) {
	backup, err := os.Open(backupFixture)
	check(t, err)
	defer backup.Close()
	disk := vfs.NewMem()
	check(t, repair.Restore(repair.Folder{Dir: dataDir, FS: disk}, backup))
	wantContentsOn(t, disk, dataDir)
}

func TestEachOfTheReleasesNodesHoldsEverything(t *testing.T) {
	for _, name := range peers.NodeNames {
		t.Run(name, func(t *testing.T) {
			disk := diskWith(t, nodeFixtures+"/"+name)
			_, err := replica.Recover(dataDir, "/recovered", disk)
			check(t, err)
			wantContentsOn(t, disk, "/recovered")
		})
	}
}

func TestTheReleasesClusterStartsWholeAndMovesToTheNewestFormat(t *testing.T) {
	t.Parallel()
	var disks []vfs.FS
	for _, name := range peers.NodeNames {
		disks = append(disks, diskWith(t, nodeFixtures+"/"+name))
	}
	nodes, err := localcluster.Start(func(node int) cairn.Config { return configOn(disks[node], dataDir) })
	check(t, err)
	t.Cleanup(func() { check(t, nodes.Close()) })
	b := embedded(nodes.Follower())
	awaitFormat(t, b, persist.NewestFormat)
	wantContents(t, b)
	for i, disk := range disks {
		// A node that cannot use its folder gets the data from the others.
		if _, err := disk.Stat(dataDir + "/cluster/set-aside"); err == nil {
			t.Errorf("node %s has set its data aside", peers.NodeNames[i])
		}
	}
}
