package main

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTablesShowMediansAndRatios(t *testing.T) {
	trial := func(rate, cpu float64) figures {
		return figures{{rateFigure, "/s", rate}, {cpuFigure, "µs", cpu}, {"", "MB/s", 150}, {"", "B", 1.2}}
	}
	outcomes := []outcome{
		{
			name: "durable", against: "Peer",
			cairn:     medians([]figures{trial(900_000, 3), trial(123_456, 1), trial(100, 2)}),
			reference: medians([]figures{trial(10_000, 40), trial(30_000, 60)}),
		},
		{name: "delayed", cairn: figures{{"peak RSS", "MiB", 0.5}}},
		{name: "gets", cairn: figures{{usualSizeFigure, "", 100}, {cpuFigure, "µs", 2}, {"", "µs", 3}, {"", "×", 1.5}}},
	}
	got := tables(outcomes) + chart(outcomes)
	for _, want := range []string{
		"| durable | Peer | 123,000/s | 20,000/s | 6.17× | 2.00 µs | 50.0 µs | 150 MB/s | 1.20 B |\n",
		"| gets | 100 | 2.00 µs | 3.00 µs | 1.50× |\n",
		">6.17× Peer<",
		"| delayed | peak RSS |  | 0.500 MiB |  |  |\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no row %q in\n%s", want, got)
		}
	}
}

func TestUsageIsTakenFromTheSamplesThatEncloseTheRun(t *testing.T) {
	var samples timeline
	for i := range int64(10) {
		samples = append(samples, sample{at: time.Unix(10*i, 0), rss: i})
	}
	if start, end := samples.around(time.Unix(25, 0), time.Unix(61, 0)); start.rss != 2 || end.rss != 7 {
		t.Errorf("got samples %d and %d, want 2 and 7", start.rss, end.rss)
	}
}

func TestEverySetNamesWorkloadsThatExist(t *testing.T) {
	for set, names := range sets() {
		if chosen, err := chooseScenarios(set); err != nil || !slices.Equal(namesOf(chosen), names) {
			t.Errorf("%s gave %v, %v", set, namesOf(chosen), err)
		}
	}
}

func TestABaselineRunsEveryWorkloadAsCairnDoes(t *testing.T) {
	o := options{binary: "new", baseline: "old", peers: true}
	for _, s := range scenarios() {
		sides := o.sidesOf(s)
		if len(sides) != 2 || o.binaryOf(sides[0].product) != "new" || o.binaryOf(sides[1].product) != "old" ||
			!slices.Equal(sides[0].flags, sides[1].flags) || (sides[0].product == cairnCluster) != (sides[1].product == baselineCluster) {
			t.Errorf("%s runs on %v", s.name, sides)
		}
	}
}

func TestUnknownWorkloadIsRefusedWithTheChoices(t *testing.T) {
	if _, err := chooseScenarios("durable,nope"); err == nil || !strings.Contains(err.Error(), "backlog-transient") {
		t.Errorf("got %v", err)
	}
}
