// Package show writes for people at a terminal and for scripts. Names, headers
// and bodies come from anybody who can publish, so nothing here lets them move
// the cursor, reorder a line or start a new one. It is not offered as Go API.
package show

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/cairnmq/cairn/core/effect"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

// IsTerminal says whether a standard stream is a terminal.
func IsTerminal[Stream any](stream Stream) bool {
	f, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// harmless is false for controls, for the format characters that reorder or
// hide text, and for line separators. The two joiners are part of ordinary
// Persian, Indic and emoji text.
func harmless(r rune) bool { return unicode.IsGraphic(r) || r == '\u200C' || r == '\u200D' }

// Line gives text as one line, with Go's escapes in place of whatever a terminal
// would act on. Text that needs none is unchanged; in any other, backslashes are
// doubled.
func Line(text string) string { return escape(text, "") }

// Block is Line that keeps newlines and tabs.
func Block(text string) string { return escape(text, "\n\t") }

func escape(text, kept string) string {
	var b strings.Builder
	changed := false
	for rest := text; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		char := rest[:size]
		rest = rest[size:]
		switch valid := r != utf8.RuneError || size > 1; {
		case r == '\\':
			b.WriteString(`\\`)
		case valid && (harmless(r) || strings.ContainsRune(kept, r)):
			b.WriteString(char)
		default:
			quoted := strconv.QuoteToASCII(char)
			b.WriteString(quoted[1 : len(quoted)-1])
			changed = true
		}
	}
	if !changed {
		return text
	}
	return b.String()
}

// Linef writes one line, escaped as a whole.
func Linef(w io.Writer, format string, args ...any) error {
	_, err := io.WriteString(w, Line(fmt.Sprintf(format, args...))+"\n")
	return err
}

// columns gives the room that a rune takes on a terminal.
func columns(r rune) int {
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func widthOf(text string) (n int) {
	for _, r := range text {
		n += columns(r)
	}
	return n
}

// Cut shortens text to about limit columns, and marks the cut.
func Cut(text string, limit int) string {
	for i, r := range text {
		if limit -= max(1, columns(r)); limit < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

// Number writes 1234567 as 1,234,567.
func Number[N int | int64 | uint64](n N) string {
	text := fmt.Sprint(n)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Count gives a number with its noun, as in "1 queue" or "1,200 policies".
func Count[N int | int64 | uint64](n N, noun string) string {
	return Number(n) + " " + effect.Noun(n, noun)
}

// Size gives bytes in the largest unit that fits.
func Size(bytes int64) string {
	size, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	for ; size >= 1024 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}

// Age gives a duration in its two largest units.
func Age(d time.Duration) string {
	switch s := int64(max(0, d).Seconds()); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", s)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case d < 24*time.Hour:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}
