package conformance_test

import (
	"os"
	"runtime/debug"
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/embedded"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // the heap is small, and collecting it often costs a quarter of the run
	os.Exit(suite.Main(m, embedded.Start))
}
