package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// chart draws each workload's rate as a multiple of another product's, in SVG. It leaves
// out a NATS that syncs each message by itself, whose ratios would dwarf the others.
func chart(outcomes []outcome) string {
	const left, width, rowHeight, top = 130.0, 380.0, 30, 40
	outcomes = slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool {
		return !o.isRate() || o.reference == nil || strings.HasPrefix(o.against, "Cairn") || strings.HasSuffix(o.name, "-synced")
	})
	ratio := func(o outcome) float64 { return o.cairn[0].value / o.reference[0].value }
	highest := 1.0
	for _, o := range outcomes {
		highest = max(highest, ratio(o))
	}
	height := top + rowHeight*len(outcomes) + 10
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%d" font-family="sans-serif" font-size="13">`+"\n", height)
	b.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	b.WriteString(`<text x="10" y="22" font-weight="bold">Cairn's rate as a multiple of the reference's, which is the dark part of each bar</text>` + "\n")
	for i, o := range outcomes {
		y, length := top+rowHeight*i, width*ratio(o)/highest
		fmt.Fprintf(&b, `<text x="%.0f" y="%d" text-anchor="end">%s</text>`, left-8, y+15, html.EscapeString(o.name))
		fmt.Fprintf(&b, `<rect x="%.0f" y="%d" width="%.1f" height="20" fill="#5aa896"/>`, left, y, length)
		fmt.Fprintf(&b, `<rect x="%.0f" y="%d" width="%.1f" height="20" fill="#27403b"/>`, left, y, width/highest)
		fmt.Fprintf(&b, `<text x="%.1f" y="%d">%s× %s</text>`+"\n", left+length+8, y+15, formatNumber(ratio(o)), html.EscapeString(o.against))
	}
	return b.String() + "</svg>\n"
}
