package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// passOn takes a token "NAME HOPS" from one queue, and in one transaction sends
// it on with one hop more and writes the hop to the queue journal.
func passOn(ch *amqp.Channel, from, to string) (passed bool, err error) {
	d, ok, err := ch.Get(from, false)
	if !ok {
		return false, err
	}
	var name, hops int
	must(fmt.Sscan(string(d.Body), &name, &hops))
	next := amqp.Publishing{Body: fmt.Append(nil, name, hops+1), DeliveryMode: amqp.Persistent}
	for _, queue := range []string{to, "journal"} {
		if err := ch.Publish("", queue, false, false, next); err != nil {
			return false, err
		}
	}
	if err := d.Ack(false); err != nil {
		return false, err
	}
	return true, ch.TxCommit()
}

func (b testBroker) bodies(queue string) (bodies []string) {
	for _, m := range parsed[api.Messages](b.run("browse", queue, "--json", "--limit", "1000000")).Messages {
		bodies = append(bodies, m.Payload.Payload)
	}
	return bodies
}

func TestABackupUnderTransactionalLoadRestoresToAConsistentState(t *testing.T) {
	const tokens = 12
	// The filler lies between the ring's queues in the store, so that they are in different blocks of the backup.
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "a"}, {Name: "filler"}, {Name: "b"}, {Name: "c"}, {Name: "journal"}}})
	b.input(strings.Repeat(strings.Repeat(rand.Text(), 2000)+"\n", 60)).run("send", "filler", "--lines")
	b.input(strings.ReplaceAll(numberedLines(tokens), "\n", " 0\n")).run("send", "a", "--lines")
	b.run("policy", "set", "p", "^journal$", "max-deliveries=9")

	var (
		commits atomic.Int64
		stop    atomic.Bool
		workers sync.WaitGroup
	)
	ring := []string{"a", "b", "c"}
	for i, from := range ring {
		ch := b.channel()
		check(t, ch.Tx())
		workers.Go(func() {
			for !stop.Load() {
				if passed, err := passOn(ch, from, ring[(i+1)%len(ring)]); err != nil {
					t.Error(err)
					return
				} else if passed {
					commits.Add(1)
				}
			}
		})
	}
	endLoad := func() { stop.Store(true); workers.Wait() }
	defer endLoad()
	committedBefore := map[string]int64{}
	for range 3 {
		goal, file := commits.Load()+30, filepath.Join(t.TempDir(), "backup")
		eventually(t, func() bool { return commits.Load() >= goal })
		committedBefore[file] = commits.Load()
		b.run("backup", file).has("MiB to " + file)
	}
	endLoad()

	for file, committed := range committedBefore {
		dir := filepath.Join(t.TempDir(), "data")
		newShell(t).run("restore", file, "--data", dir)
		newShell(t).run("check", "--data", dir).has("is whole", "in 5 queues")
		restored := startBroker(t, cairn.Config{DataDir: dir})
		var names []int
		var wantJournal []string
		for i, queue := range ring {
			for _, token := range restored.bodies(queue) {
				var name, hops int
				if must(fmt.Sscan(token, &name, &hops)); hops%len(ring) != i {
					t.Errorf("the token %q is in %s", token, queue)
				}
				for names = append(names, name); hops > 0; hops-- {
					wantJournal = append(wantJournal, fmt.Sprint(name, hops))
				}
			}
		}
		if slices.Sort(names); len(names) != tokens || len(slices.Compact(names)) != tokens {
			t.Errorf("the tokens are %v", names)
		}
		journal := restored.bodies("journal")
		slices.Sort(journal)
		if slices.Sort(wantJournal); !slices.Equal(journal, wantJournal) || int64(len(journal)) < committed {
			t.Errorf("the journal has %d hops, the tokens have made %d, and %d were committed before the backup", len(journal), len(wantJournal), committed)
		}
		restored.run("queues", "journal").has("max-deliveries=9")
		check(t, restored.Close())
	}
}

func smallBackup(t *testing.T) string {
	b := startBroker(t, cairn.Config{})
	b.run("send", "q", "kept")
	return b.run("backup", "-").out
}

// contents gives every file under dir.
func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != "BALLAST" {
			files[path] = string(must(os.ReadFile(path)))
		}
		return err
	}))
	return files
}

func TestABackupThatIsNotWholeIsRefusedAndLeavesNothing(t *testing.T) {
	backup, parent := smallBackup(t), t.TempDir()
	dir, middle := filepath.Join(parent, "data"), len(backup)/2
	for damaged, says := range map[string]string{
		"":                     "not a backup",
		backup[:15]:            "truncated",
		backup[:middle]:        "truncated",
		backup[:len(backup)-8]: "truncated", // between two blocks
		backup[:len(backup)-1]: "truncated",
		backup + "x":           "damaged",
		backup[:middle] + string([]byte{backup[middle] ^ 1}) + backup[middle+1:]: "damaged",
	} {
		newShell(t).input(damaged).try("restore", "-", "--data", dir).exits(exit.Failed, says)

		// A proxy may cut a download and still end it properly.
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(damaged)) }))
		newShell(t).try("backup", filepath.Join(parent, "backup"), "--url", proxy.URL).exits(exit.Failed, says)
		proxy.Close()
		if left := contents(t, parent); len(left) > 0 {
			t.Fatalf("%d bytes left %v", len(damaged), slices.Collect(maps.Keys(left)))
		}
	}
	newShell(t).input(backup).run("restore", "-", "--data", dir)
	startBroker(t, cairn.Config{DataDir: dir}).run("receive", "q", patiently).is("kept")
}

func TestRestoreAndBackupNeverOverwrite(t *testing.T) {
	backup, dir := tempFile(t, "backup", smallBackup(t)), t.TempDir()
	b := startBroker(t, cairn.Config{DataDir: dir})
	b.run("send", "q", "newer")
	newShell(t).try("restore", backup, "--data", dir).exits(exit.Failed, "never overwritten")
	newShell(t).try("check", "--data", dir).exits(exit.Failed)
	check(t, b.Close())

	notes := tempFile(t, "notes.txt", "mine")
	for _, target := range []string{dir, filepath.Dir(notes), notes} {
		before := contents(t, target)
		newShell(t).try("restore", backup, "--data", target).exits(exit.Failed, target)
		newShell(t).try("check", "--data", dir, "--salvage", target).exits(exit.Failed)
		if !maps.Equal(before, contents(t, target)) {
			t.Errorf("%s has changed", target)
		}
	}

	b = startBroker(t, cairn.Config{DataDir: dir})
	b.try("backup", notes).exits(exit.Failed, "--force")
	b.as("guest:wrong").try("backup", notes, "--force").exits(exit.Refused)
	if got := contents(t, filepath.Dir(notes)); len(got) != 1 || got[notes] != "mine" {
		t.Errorf("a backup that failed left %q", got)
	}
	b.run("backup", notes, "--force", "--json").has(`"bytes": `)
	b.run("receive", "q", patiently).is("newer")
}

func TestCheckFindsDamageAndSalvageKeepsTheRest(t *testing.T) {
	dir, salvaged, sh := t.TempDir(), t.TempDir(), newShell(t)
	sh.try("check", "--data", dir).exits(exit.Failed, "no store")
	b := startBroker(t, cairn.Config{DataDir: dir})
	damaged := make([]byte, 20_000) // enough for a block of its own
	must(rand.Read(damaged))
	b.run("send", "spared", "whole")
	b.input(string(damaged)).run("send", "hit")
	check(t, b.Close())
	if got := parsed[checked](sh.run("check", "--data", dir, "--json")); got.Messages != 2 || got.Queues != 2 || got.Problems == nil {
		t.Errorf("a whole store gave %+v", got)
	}

	for path, content := range contents(t, dir) {
		if data, at := []byte(content), bytes.Index([]byte(content), damaged[:16]); at >= 0 {
			data[at] ^= 1
			check(t, os.WriteFile(path, data, 0o600))
		}
	}
	before := contents(t, dir)
	sh.try("check", "--data", dir).exits(exit.Unhealthy, "--salvage").has(`"hit"`)
	sh.try("check", "--data", dir, "--salvage", salvaged).exits(exit.Unhealthy, "serve --data "+salvaged).has("copied ")
	if !maps.Equal(before, contents(t, dir)) {
		t.Error("the damaged folder has changed")
	}
	sh.run("check", "--data", salvaged)
	startBroker(t, cairn.Config{DataDir: salvaged}).run("receive", "spared", patiently).is("whole")
}
