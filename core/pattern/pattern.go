// Package pattern matches names against the regular expressions of policies and
// permissions. It is not offered as Go API.
//
// RabbitMQ's patterns are PCRE. Go's own engine (RE2) runs each one that it can
// compile, in linear time. The rest, such as those with a lookaround, need an
// engine that backtracks, and so run under a time limit.
package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/dlclark/regexp2"
)

const (
	// timeLimit is for one attempt. The library reads a clock that ticks every
	// 100 ms, so an attempt may take up to 200 ms more.
	timeLimit = 50 * time.Millisecond
	// clockLife is how long that clock's goroutine outlives the start of a match.
	clockLife = 1400 * time.Millisecond
)

// lastAttempt is when a match under the time limit last began.
var lastAttempt atomic.Pointer[time.Time]

// Wait returns once the goroutine that timed the matches so far has ended. The
// library's own call to stop it would lift the limit on others' running matches.
func Wait() {
	if began := lastAttempt.Load(); began != nil {
		time.Sleep(time.Until(began.Add(clockLife)))
	}
}

// ErrTimeout means that it is not known whether the name matches.
var ErrTimeout = errors.New("it takes too long to match: simplify it, above all a repetition inside another")

// Pattern is a compiled regular expression. It is safe for concurrent use.
type Pattern struct {
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp // only if linear is nil
}

// Compile reads a regular expression.
func Compile(text string) (*Pattern, error) {
	if linear, err := regexp.Compile(text); err == nil {
		return &Pattern{linear: linear}, nil
	}
	if escape := misreadEscape(text); escape != "" {
		return nil, fmt.Errorf("error parsing regexp: `%s` is not supported in `%s`", escape, text)
	}
	backtracking, err := regexp2.Compile(text, regexp2.RE2)
	if err != nil {
		return nil, fmt.Errorf("%w: use RE2 syntax, to which lookarounds and backreferences may be added", err)
	}
	backtracking.MatchTimeout = timeLimit
	return &Pattern{backtracking: backtracking}, nil
}

var (
	escapes = regexp.MustCompile(`\\.`)
	// PCRE gives these a meaning, such as \Q for "quote from here". The
	// backtracking engine would take them for letters, and match other names.
	pcreOnly = regexp.MustCompile(`\\[CEFHKLNQRUVXghlov]`)
)

func misreadEscape(text string) string {
	for _, escape := range escapes.FindAllString(text, -1) {
		if pcreOnly.MatchString(escape) {
			return escape
		}
	}
	return ""
}

// BeyondRE2 says whether Go's own engine refuses text.
func BeyondRE2(text string) bool {
	_, err := regexp.Compile(text)
	return err != nil
}

// Backtracks says whether a match may be slow.
func (p *Pattern) Backtracks() bool { return p.linear == nil }

// Match searches name for the pattern. Its only error is ErrTimeout.
func (p *Pattern) Match(name string) (bool, error) {
	if p.linear != nil {
		return p.linear.MatchString(name), nil
	}
	// The limit is on wall time, so a pause of the process can end a quick match.
	for range 2 {
		lastAttempt.Store(new(time.Now()))
		if found, err := p.backtracking.MatchString(name); err == nil {
			return found, nil
		}
	}
	return false, ErrTimeout
}
