package crash

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/amqp/v091"
	"github.com/cairnmq/cairn/amqp/v10"
	"github.com/cairnmq/cairn/conformance/crash/internal/workload"
	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/openwire"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/protocol/admin"
	"github.com/cairnmq/cairn/stomp"
)

var seed = flag.Uint64("seed", 1, "the seed of the workloads and the faults")

const (
	patience = 2 * time.Minute
	dataDir  = "/data"
)

func endpoint(amqp, stomp string) client.Endpoint {
	return client.Endpoint{AMQP: amqp, STOMP: stomp, User: "guest", Password: "guest", Vhost: "/", Patience: patience}
}

type addresses struct{ amqp, stomp, http string }

func (a addresses) endpoint() client.Endpoint {
	e := endpoint(a.amqp, a.stomp)
	e.HTTP = a.http
	return e
}

// trial is a test with its share of the seed.
type trial struct {
	*testing.T
	random *rand.Rand
}

func newTrial(t *testing.T, number int) trial {
	return trial{t, rand.New(rand.NewPCG(*seed, uint64(number)))}
}

func (t trial) oneIn(n int) bool { return t.random.IntN(n) == 0 }

func (t trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("with -seed %d: %v", *seed, err)
	}
}

// inSeries shares faults among parallel trials, each on a data folder of its own.
func inSeries(t *testing.T, faults, each int, run func(t trial, faults int)) {
	// A parallel test's cleanups keep its brokers in memory until its last sibling ends.
	const siblings = 16
	for start := 0; start < faults; start += siblings * each {
		t.Run(fmt.Sprint("from ", start+1), func(t *testing.T) {
			for first := start; first < min(start+siblings*each, faults); first += each {
				n := min(each, faults-first)
				t.Run(fmt.Sprintf("%d to %d", first+1, first+n), func(t *testing.T) {
					t.Parallel()
					run(newTrial(t, first), n)
				})
			}
		})
	}
}

// clock is a wall clock that can be set. As on a real machine, that does not
// move a timer that is already running.
type clock struct{ offset atomic.Int64 }

func (c *clock) time() time.Time { return time.Now().Round(0).Add(time.Duration(c.offset.Load())) }

func (c *clock) Now() int64 { return c.time().UnixMilli() }

func (*clock) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

// server is a broker with every adapter and the HTTP API. It is put together here because
// cairn.Start takes no clock.
type server struct {
	core     *core.Broker
	endpoint client.Endpoint
	close    func() error
}

func startServer(options core.Options) (*server, error) {
	options.Auth = auth.NewRegistry(slog.New(slog.DiscardHandler))
	if err := options.Auth.Replace([]auth.UserSpec{auth.Guest()}); err != nil {
		return nil, err
	}
	b, err := core.Open(options)
	if err != nil {
		return nil, err
	}
	listeners, closed := protocol.NewServer(protocol.Options{LoginTimeout: patience}), make(chan struct{})
	web := httptest.NewServer(admin.NewHandler(b, admin.Options{Log: slog.New(slog.DiscardHandler), WebSocket: http.NotFoundHandler()}))
	s := &server{core: b, close: sync.OnceValue(func() error {
		close(closed)
		b.BeginShutdown()
		listeners.Shutdown()
		web.Close()
		return b.Close()
	})}
	var addrs []string
	for _, h := range []protocol.Handler{
		protocol.NewPort(b, v091.Protocol(v091.Options{}), v10.Protocol(v10.Options{})),
		protocol.NewPort(b, stomp.Protocol(stomp.Options{}), openwire.Protocol(openwire.Options{})),
	} {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, errors.Join(err, s.close())
		}
		listeners.Accept(ln, nil, h)
		addrs = append(addrs, ln.Addr().String())
	}
	s.endpoint = addresses{addrs[0], addrs[1], web.Listener.Addr().String()}.endpoint()
	go func() {
		select {
		case <-b.Failed():
			_ = s.close()
		case <-closed:
		}
	}()
	return s, nil
}

// site is one data folder in memory, the broker that runs on it, and its history.
type site struct {
	trial
	work   *workload.Workload
	disk   *disk
	server *server // nil while there is none
	clock  *clock  // apart, so that a failed store, which stays in memory, does not hold the site
	ahead  int64   // the highest offset that the clock has had
}

func newSite(t trial) *site {
	s := &site{trial: t, disk: newDisk(vfs.NewCrashableMem()), clock: new(clock)}
	s.work = workload.New(t.T, s, t.random)
	t.Cleanup(func() { _ = s.stop() })
	s.must(s.start())
	s.must(s.work.Declare())
	return s
}

func (s *site) Endpoint() client.Endpoint { return s.server.endpoint }

func (s *site) Now() time.Time { return s.clock.time() }

func (s *site) options() core.Options {
	o := core.Options{Dir: dataDir, FS: s.disk.fs(), Clock: s.clock, DiskFreeLimit: diskFreeLimit}
	if s.oneIn(3) {
		o.MemoryBudget = []int64{1, 16 << 10}[s.random.IntN(2)]
	}
	return o
}

func (s *site) start() (err error) {
	s.server, err = startServer(s.options())
	return err
}

func (s *site) stop() error {
	s.disk.heal()
	old := s.server
	if s.server = nil; old == nil {
		return nil
	}
	return old.close()
}

// switchTo stops the broker. If next is an image, what the broker writes as it
// stops goes to a disk that nobody reads again.
func (s *site) switchTo(next *vfs.MemFS) error {
	err := s.stop()
	s.disk = newDisk(next)
	s.work.Restarted()
	return err
}

// setClock moves the clock. It may go back only while no client is at work.
func (s *site) setClock(by time.Duration) {
	offset := s.clock.offset.Add(int64(by))
	if by < 0 {
		s.work.ClockReached(s.Now().Add(-by))
	}
	s.ahead = max(s.ahead, offset)
}
