package bridge

import (
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// moment is when a trap springs: before a step reaches the broker, or once that has answered.
type moment bool

const (
	beforeIt moment = false
	afterIt  moment = true
)

// trap is a path to an OpenWire broker that breaks at the first XA step of one kind, and
// stays broken until it is mended.
type trap struct {
	addr   string
	step   wire.Operation
	when   moment
	used   atomic.Bool
	broken atomic.Bool
	sprung chan struct{}
}

func newTrap(n node, to string, step wire.Operation, when moment) *trap {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	n.must(err)
	n.Cleanup(func() { _ = ln.Close() })
	p := &trap{addr: ln.Addr().String(), step: step, when: when, sprung: make(chan struct{})}
	go func() {
		for client, err := ln.Accept(); err == nil; client, err = ln.Accept() {
			go p.serve(client, to)
		}
	}()
	return p
}

func (p *trap) serve(client net.Conn, to string) {
	defer client.Close()
	if p.broken.Load() {
		return
	}
	server, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	var awaited atomic.Int32 // the id of the command whose answer is to be lost
	pass := func(from, to net.Conn, springs func(wire.Command) bool) {
		defer client.Close()
		defer server.Close()
		for frame, command, err := readFrame(from); err == nil; frame, command, err = readFrame(from) {
			if springs(command) {
				p.broken.Store(true)
				close(p.sprung)
				return
			}
			_, _ = to.Write(frame) // the other direction finds a broken socket
		}
	}
	var both sync.WaitGroup
	both.Go(func() {
		pass(server, client, func(command wire.Command) bool {
			r, ok := command.(*wire.Response)
			return ok && r.CorrelationID == awaited.Load()
		})
	})
	pass(client, server, func(command wire.Command) bool {
		if step, ok := command.(*wire.TransactionInfo); !ok || step.Operation != p.step || p.used.Swap(true) {
			return false
		}
		awaited.Store(command.Head().CommandID)
		return p.when == beforeIt
	})
	both.Wait()
}

func (p *trap) mend() { p.broken.Store(false) }

var inThrees = object{"batch-size": 3, "batch-interval": "1h"}

// leaveInDoubt has the bridge b lose its target during the first of two batches.
func leaveInDoubt(n node, far, name string, step wire.Operation, when moment) *trap {
	path := newTrap(n, far, step, when)
	n.send("in", numbers(6)...)
	n.put("b", n.end("local", "/queue/in"), endAt("tcp", path.addr, "/queue/"+name), inThrees)
	<-path.sprung
	n.await("b", func(b api.Bridge) bool { return b.State == "reconnecting" && b.Error != "" })
	return path
}

func wantAllOnce(n node, far, name string) {
	n.Helper()
	n.awaitDepth("in", func(d depth) bool { return d.Messages == 0 })
	c := n.dialJMS(far)
	c.wantOnly(name, numbers(6)...)
	c.wantPrepared(0)
}

func lostAt(step wire.Operation, when moment) func(n node, far, name string) {
	return func(n node, far, name string) {
		leaveInDoubt(n, far, name, step, when).mend()
		wantAllOnce(n, far, name)
	}
}

// stoppedInDoubt gives a target that answers again, and has a branch of the stopped bridge.
func stoppedInDoubt(n node, far, name string) {
	path := leaveInDoubt(n, far, name, wire.CommitTwoPhase, beforeIt)
	n.call("POST", "/api/bridges/b/stop", nil)
	path.mend()
	n.dialJMS(far).wantPrepared(1)
}

func deletedInDoubt(n node, far, name string) {
	stoppedInDoubt(n, far, name)
	n.call("DELETE", "/api/bridges/b", nil)
	c := n.dialJMS(far)
	c.wantPrepared(0)
	c.wantOnly(name)
	n.wantOnly("in", numbers(6)...)
}

func deletedInDoubtAndMadeAgain(n node, far, name string) {
	path := leaveInDoubt(n, far, name, wire.CommitTwoPhase, afterIt)
	n.call("DELETE", "/api/bridges/b", nil)
	path.mend()
	n.put("b", n.end("local", "/queue/in"), endAt("tcp", path.addr, "/queue/"+name), inThrees)
	wantAllOnce(n, far, name)
}

func redirectedInDoubt(n node, far, name string) {
	stoppedInDoubt(n, far, name)
	n.put("b", n.end("local", "/queue/in"), n.end("local", "/queue/out"), nil)
	n.awaitForwarded("b", 6)
	n.wantOnly("out", numbers(6)...)
	c := n.dialJMS(far)
	c.wantPrepared(0)
	c.wantOnly(name)
}

// The new target has no such branch, which must not pass for a commit.
func redirectedFromAnUnreachableTarget(n node, far, name string) {
	path, other := leaveInDoubt(n, far, name, wire.CommitTwoPhase, beforeIt), start(n.T, cairn.Config{})
	n.put("b", n.end("local", "/queue/in"), other.end("tcp", "/queue/out"), nil)
	wantFailure(n, "b", "3 messages are in doubt at the former target guest@"+path.addr)
	other.wantOnly("out")

	// Another address of the same broker has the branch, so the doubt ends there.
	n.put("b", n.end("local", "/queue/in"), endAt("tcp", far, "/queue/"+name), nil)
	wantAllOnce(n, far, name)
}

func otherBranchesAreLeftAlone(n node, far, name string) {
	path, other := leaveInDoubt(n, far, name, wire.CommitTwoPhase, beforeIt), start(n.T, queue("in", nil))
	other.put("b", other.end("local", "/queue/in"), endAt("tcp", far, "/queue/"+name), nil)
	other.awaitState("b", "running")
	n.dialJMS(far).wantPrepared(1)
	path.mend()
	wantAllOnce(n, far, name)
}

func TestALowerLevelSendsWhatIsInDoubtAgain(t *testing.T) {
	t.Parallel()
	n, far := start(t, queue("in", nil)), start(t, cairn.Config{})
	leaveInDoubt(n, far.stomp, "out", wire.CommitTwoPhase, beforeIt)
	n.put("b", n.end("local", "/queue/in"), n.end("local", "/queue/out"), okay)
	n.awaitForwarded("b", 6)
	n.wantOnly("out", numbers(6)...)
	n.put("b", n.end("local", "/queue/in"), n.end("local", "/queue/out"), nil)
	n.awaitState("b", "running")
}

func TestABranchThatACairnsOperatorRolledBackIsSentAgain(t *testing.T) {
	t.Parallel()
	n, far := start(t, queue("in", nil)), start(t, cairn.Config{})
	path, c := leaveInDoubt(n, far.stomp, "out", wire.CommitTwoPhase, beforeIt), n.dialJMS(far.stomp)
	c.ask(&wire.TransactionInfo{ConnectionID: c.id, Transaction: c.prepared()[0], Operation: wire.Rollback})
	path.mend()
	wantAllOnce(n, far.stomp, "out")
}

func TestWhatIsInDoubtSurvivesARestart(t *testing.T) {
	t.Parallel()
	far := start(t, cairn.Config{})
	for name, when := range map[string]moment{"prepared": beforeIt, "committed": afterIt} {
		config := queue("in", nil)
		config.FS, config.Logger = vfs.NewMem(), slog.New(slog.DiscardHandler)
		first := cairn.StartTest(t, config)
		path := leaveInDoubt(nodeOf(t, first), far.stomp, name, wire.CommitTwoPhase, when)
		far.must(first.Close())
		path.mend()
		wantAllOnce(start(t, config), far.stomp, name)
	}
}
