package crash

import (
	"flag"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/crash/internal/workload"
	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/peers"
)

var binary = flag.String("binary", "", "the cairn binary to test, instead of one built from this checkout")

var built struct {
	once sync.Once
	dir  string
	err  error
}

func TestMain(m *testing.M) {
	m.Run()
	_ = os.RemoveAll(built.dir)
}

// process is the real binary on a real folder.
type process struct {
	trial
	broker *peers.Broker
}

func builtBinary(t trial) string {
	built.once.Do(func() {
		if *binary != "" {
			return
		}
		if built.dir, built.err = os.MkdirTemp("", "cairn"); built.err == nil {
			*binary, built.err = peers.BuildCairn(t.Context(), built.dir)
		}
	})
	t.must(built.err)
	return *binary
}

func serve(t trial, args ...string) *process {
	b, err := peers.StartCairn(t.Context(), builtBinary(t), peers.Options{Dir: t.TempDir()}, args...)
	t.must(err)
	t.Cleanup(func() {
		t.must(b.Kill())
		if log, err := os.ReadFile(b.LogPath()); t.Failed() && err == nil {
			t.Logf("the broker's log ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return &process{t, b}
}

func (p *process) Endpoint() client.Endpoint {
	return addresses{p.broker.AMQPAddr, p.broker.STOMPAddr, p.broker.HTTPAddr}.endpoint()
}

func (*process) Now() time.Time { return time.Now() }

func (p *process) killAndRestart() {
	p.must(p.broker.Kill())
	p.must(p.broker.Restart(p.Context()))
}

func (p *process) connect(protocol client.Protocol) *client.Client {
	c, err := client.Dial(p.T, protocol, p.Endpoint())
	p.must(err)
	return c
}

func (p *process) newWorkload() *workload.Workload {
	w := workload.New(p.T, p, p.random)
	p.must(w.Declare())
	return w
}
