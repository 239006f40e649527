package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The figures of a throughput workload, which has a table of its own.
const (
	rateFigure = "rate"
	cpuFigure  = "CPU per message"
)

// figure is one measured value.
type figure struct {
	name, unit string
	value      float64
}

func (f figure) text() string {
	switch {
	case f.unit == "": // a count
		return fmt.Sprint(f.value)
	case strings.HasPrefix(f.unit, "/"), f.unit == "×":
		return formatNumber(f.value) + f.unit
	}
	return formatNumber(f.value) + " " + f.unit
}

// figures is a trial's result. Every trial of a scenario gives the same names in the same order.
type figures []figure

func (fs figures) String() string {
	parts := make([]string, len(fs))
	for i, f := range fs {
		parts[i] = f.name + " " + f.text()
	}
	return strings.Join(parts, "; ")
}

func medians(trials []figures) figures {
	result := slices.Clone(trials[0])
	for i := range result {
		values := make([]float64, len(trials))
		for n, trial := range trials {
			values[n] = trial[i].value
		}
		result[i].value = median(values)
	}
	return result
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// outcome is a scenario's medians.
type outcome struct {
	name, against    string
	cairn, reference figures // reference is nil if nothing was compared
}

// compare gives figure i for Cairn, for the reference, and the one divided by the other.
func (o outcome) compare(i int) (ours, theirs, ratio string) {
	ours = o.cairn[i].text()
	if o.reference == nil {
		return ours, "", ""
	}
	if v := o.reference[i].value; v > 0 {
		ratio = formatNumber(o.cairn[i].value/v) + "×"
	}
	return ours, o.reference[i].text(), ratio
}

func (o outcome) isRate() bool { return len(o.cairn) == 4 && o.cairn[1].name == cpuFigure }

func tables(outcomes []outcome) string {
	var rates, scalings, others string
	for _, o := range outcomes {
		if o.cairn[0].name == usualSizeFigure {
			scalings += scalingRow(o.name, o.cairn)
			if o.reference != nil {
				scalings += scalingRow(o.name+" ("+o.against+")", o.reference)
			}
			continue
		}
		if o.isRate() {
			ours, theirs, ratio := o.compare(0)
			ourCPU, theirCPU, _ := o.compare(1)
			rates += row(o.name, o.against, ours, theirs, ratio, ourCPU, theirCPU, o.cairn[2].text(), o.cairn[3].text())
			continue
		}
		for i, f := range o.cairn {
			ours, theirs, ratio := o.compare(i)
			others += row(o.name, f.name, o.against, ours, theirs, ratio)
		}
	}
	if rates != "" {
		rates = "\n" + row("Workload", "Reference", "Cairn's rate", "Its rate", "Ratio", "Cairn's CPU per message", "Its CPU per message",
			"Cairn's disk writes", "Per payload byte") + "|---|---|--:|--:|--:|--:|--:|--:|--:|\n" + rates
	}
	if others != "" {
		others = "\n" + row("Workload", "Measure", "Reference", "Cairn's figure", "Its figure", "Ratio") + "|---|---|---|--:|--:|--:|\n" + others
	}
	if scalings != "" {
		scalings = "\n" + row("Workload", "Usual size", "CPU per message", "At ten times", "Ratio", "Peak RSS", "At ten times", "Sizes cut short") +
			"|---|--:|--:|--:|--:|--:|--:|--:|\n" + scalings
	}
	return rates + scalings + others
}

func scalingRow(name string, fs figures) string {
	cells := []string{name}
	for _, f := range fs {
		cells = append(cells, f.text())
	}
	return row(cells...)
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// formatNumber keeps three significant digits, which is more than a benchmark repeats.
func formatNumber(v float64) string {
	if v < 0 {
		return "-" + formatNumber(-v)
	}
	if v == 0 || math.IsInf(v, 0) || math.IsNaN(v) {
		return fmt.Sprint(v)
	}
	decimals := 2 - int(math.Floor(math.Log10(v)))
	if decimals > 0 {
		return strconv.FormatFloat(v, 'f', decimals, 64)
	}
	step := math.Pow10(-decimals)
	text := strconv.FormatFloat(math.Round(v/step)*step, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func micros(d time.Duration) float64 { return d.Seconds() * 1e6 }
func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }
func mebibytes(n int64) float64      { return float64(n) / (1 << 20) }
