package suite

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
)

// outcome is ordered so that the highest of several runs stands for them all.
type outcome uint8

const (
	notRun outcome = iota
	notApplicable
	passed
	failed
)

func (o outcome) String() string { return [...]string{"-", "n/a", "pass", "FAIL"}[o] }

func outcomeOf(t *testing.T) outcome {
	switch {
	case t.Failed():
		return failed
	case t.Skipped():
		return notApplicable
	}
	return passed
}

// table holds an outcome for each scenario and pair of protocols.
type table struct {
	mu    sync.Mutex
	rows  map[string]map[pair]outcome
	tried map[pair]bool
}

func (t *table) record(scenario string, p pair, o outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows == nil {
		t.rows, t.tried = map[string]map[pair]outcome{}, map[pair]bool{}
	}
	t.tried[p] = true
	if t.rows[scenario] == nil {
		t.rows[scenario] = map[pair]outcome{}
	}
	t.rows[scenario][p] = max(t.rows[scenario][p], o)
}

func (t *table) print(out io.Writer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var b strings.Builder
	columns := slices.DeleteFunc(slices.Clone(allPairs), func(p pair) bool { return !slices.Contains(nativePairs, p) && !t.tried[p] })
	for _, p := range columns {
		fmt.Fprintf(&b, "%s\t", p)
	}
	b.WriteString("scenario\n")
	totals := map[outcome]int{}
	for _, scenario := range slices.Sorted(maps.Keys(t.rows)) {
		overall := notRun
		for _, p := range columns {
			overall = max(overall, t.rows[scenario][p])
			fmt.Fprintf(&b, "%s\t", t.rows[scenario][p])
		}
		totals[overall]++
		fmt.Fprintln(&b, strings.TrimPrefix(scenario, "Test"))
	}
	fmt.Fprintf(&b, "%d scenarios: %d pass, %d fail, %d not applicable\n",
		len(t.rows), totals[passed], totals[failed], totals[notApplicable])

	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(w, b.String()); err != nil {
		return err
	}
	return w.Flush()
}
