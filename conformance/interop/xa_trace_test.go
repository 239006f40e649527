//go:build interop && linux

package interop

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// withXATrace puts testdata/spring/XaTrace.java between a program and its two drivers.
var withXATrace = strings.NewReplacer(
	`"org.apache.activemq.ActiveMQXAConnectionFactory"`, `"XaTrace$Broker"`,
	`"org.postgresql.xa.PGXADataSource"`, `"XaTrace$Database"`,
)

// xaHistory is the trace of one global transaction.
type xaHistory struct {
	lines                      string
	commit, rollback, hasError bool
}

// auditXATrace fails the test if the transaction manager has asked for both outcomes of
// one transaction. If it has not, a mismatch is a resource's fault, so a test that has
// failed shows each transaction in which something went wrong.
func auditXATrace(t *testing.T, dir string) {
	t.Helper()
	trace, err := os.ReadFile(filepath.Join(dir, "xa-trace"))
	succeed(t, err)
	histories := map[string]xaHistory{}
	for line := range strings.Lines(string(trace)) {
		id, event, _ := strings.Cut(line, " ")
		h := histories[id]
		h.lines += event
		if words := strings.Fields(event); len(words) >= 5 {
			verb, answer := words[2], words[4]
			h.commit, h.rollback, h.hasError = h.commit || verb == "commit", h.rollback || verb == "rollback", h.hasError || answer == "failed"
		}
		histories[id] = h
	}
	resourceFailed := t.Failed()
	for id, h := range histories {
		if h.commit && h.rollback {
			resourceFailed = false
			t.Errorf("the transaction manager has both committed and rolled back %s:\n%s", id, h.lines)
		}
	}
	for id, h := range histories {
		if resourceFailed && h.hasError {
			t.Logf("transaction %s:\n%s", id, h.lines)
		}
	}
}
