package crash

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/crash/internal/ledger"
	"github.com/cairnmq/cairn/conformance/crash/internal/workload"
	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/core"
)

var flips = flag.Int("flips", 8, "how many stores to flip a bit in; half are stopped and half killed")

// remedies is what a clear refusal offers.
var remedies = regexp.MustCompile(`--salvage|delete .* to start`)

func TestAFlippedBitGivesTheRightDataOrAClearRefusal(t *testing.T) {
	var mu sync.Mutex
	outcomes := map[string]int{}
	t.Cleanup(func() { t.Log(outcomes) })
	for i := range *flips {
		ending := []string{"stopped", "killed"}[i%2]
		t.Run(fmt.Sprint(i+1, " ", ending), func(t *testing.T) {
			t.Parallel()
			s := newSite(newTrial(t, i))
			s.fillAndEnd(ending == "killed")
			file := s.flipABit()
			outcome := s.judgeDamage()
			mu.Lock()
			defer mu.Unlock()
			outcomes[fmt.Sprintf("\n%s, %s: %s", ending, strings.Trim(file, "0123456789.-"), outcome)]++
		})
	}
}

// fillAndEnd leaves a store with tables from earlier lives. A killed one has a
// log too, all of which its witness covers.
func (s *site) fillAndEnd(killed bool) {
	for range 2 {
		s.loadUntil(&trap{})
		s.must(s.switchTo(s.disk.image(s.random)))
		s.must(s.start())
	}
	s.loadUntil(&trap{})
	s.disk.heal()
	if !killed {
		s.must(s.switchTo(s.disk.memory))
		return
	}
	c, err := client.Dial(s.T, client.AMQP, s.Endpoint())
	s.must(err)
	// The first signal may be an old one, and the second for a witness that was
	// being written already.
	for i := range 3 {
		s.must(c.TryDeclare(fmt.Sprint("nudge-", i), nil))
		select {
		case <-s.disk.witnessed:
		case <-time.After(patience):
			s.Fatal("the store wrote no witness")
		}
	}
	c.Abandon()
	hang := s.disk.set(&trap{}, 3) // past the rename, and its sync
	select {
	case <-hang.sprung:
	case <-time.After(lull):
	}
	s.must(s.switchTo(s.disk.keeping(100, s.random)))
}

// flipABit gives each kind of file the same chance, and names the one it chose.
func (s *site) flipABit() string {
	names, err := s.disk.memory.List(dataDir)
	s.must(err)
	slices.Sort(names)
	s.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	kinds := []string{".log", ".log", ".log", ".sst", ".sst", ".sst", ".blob", ".blob", "MANIFEST", "MANIFEST", "OPTIONS", "WITNESS"}
	for {
		kind := kinds[s.random.IntN(len(kinds))]
		for _, name := range names {
			data, err := s.disk.memory.UnsafeGetFileDataBuffer(dataDir + "/" + name)
			if kind == ".log" {
				data = bytes.TrimRight(data, "\x00") // written ahead, and never read
			}
			if s.must(err); strings.Contains(name, kind) && len(data) > 0 {
				bit := s.random.IntN(8 * len(data))
				data[bit/8] ^= 1 << (bit % 8)
				s.Logf("flipped bit %d of byte %d in %s, which has %d", bit%8, bit/8, name, len(data))
				return name
			}
		}
	}
}

// judgeDamage starts a broker and reads all that it has.
func (s *site) judgeDamage() (outcome string) {
	damaged := s.disk.keeping(100, s.random)
	report, checkErr := core.Folder{Dir: dataDir, FS: damaged}.Check()
	refusal := s.start()
	if outcome = "refused at start"; refusal == nil {
		err := s.work.Audit()
		if err == nil {
			return "right data"
		}
		if outcome, refusal = "refused when read", s.server.core.Err(); refusal == nil {
			s.must(err)
		}
	}
	if !remedies.MatchString(refusal.Error()) {
		s.Errorf("the refusal names no way out: %v", refusal)
	}
	if checkErr == nil && len(report.Problems) == 0 {
		s.Errorf("a check finds nothing, and the broker says: %v", refusal)
	}
	if outcome != "refused at start" { // the ledger has moved on from the damaged copy
		return outcome
	}
	return outcome + ", " + s.salvage(core.Folder{Dir: dataDir, FS: damaged})
}

// salvage may lose messages, or bring acked ones back, only if it says so.
func (s *site) salvage(damaged core.Folder) (outcome string) {
	const dir = "/salvaged"
	report, err := damaged.Salvage(dir)
	if err != nil {
		s.Log(err)
		return "no salvage"
	}
	again, err := core.Folder{Dir: dir, FS: damaged.FS}.Check()
	if s.must(err); len(again.Problems) > 0 {
		s.Errorf("the salvaged folder has problems: %q", again.Problems)
	}
	s.server, err = startServer(core.Options{Dir: dir, FS: damaged.FS, Clock: s.clock})
	s.must(err)
	if len(report.Problems) == 0 {
		s.must(s.work.Audit())
		return "salvaged whole"
	}
	s.must(s.work.Declare())
	s.work.Grace = 0
	err = s.work.Audit()
	s.must(s.server.core.Err())
	found, _ := errors.AsType[workload.Violations](err)
	for _, v := range found {
		if strings.HasPrefix(v.Copy.ID, "damaged") || v.Kind == ledger.Changed {
			s.Error(v)
		}
	}
	return "salvaged in part"
}
