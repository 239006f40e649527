// Package suite runs each conformance scenario over the pairs of protocols,
// against an embedded broker or at any broker's addresses, and keeps the table
// of results. It belongs to the conformance suite and is not offered as Go API.
package suite

import (
	"cmp"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
)

var (
	amqpAddr   = option("amqp", "", "test the broker with AMQP 0-9-1 at this host:port, and no embedded one")
	stompAddr  = option("stomp", "", "test the broker with STOMP at this host:port, and no embedded one")
	alsoJMS    = option("jms", "", "which of openwire and amqp10 that broker also takes at those addresses, between commas")
	user       = option("user", "guest", "the login at that broker")
	password   = option("password", "guest", "the password at that broker")
	vhost      = option("vhost", "/", "the vhost at that broker")
	patience   = flag.Duration("patience", 20*time.Second, "the longest wait for any one answer")
	showTable  = flag.Bool("table", false, "print the table of results for the embedded broker too")
	exhaustive = flag.Bool("exhaustive", false, "run every pair of protocols under every condition")
)

// option defines a flag whose default comes from CONFORMANCE_NAME.
func option(name, fallback, usage string) *string {
	variable := "CONFORMANCE_" + strings.ToUpper(name)
	return flag.String(name, cmp.Or(os.Getenv(variable), fallback), usage+" ($"+variable+")")
}

func external() bool { return *amqpAddr != "" || *stompAddr != "" }

// spoken is false for a JMS protocol that another broker has not been said to take.
func spoken(p client.Protocol) bool {
	return !external() || !p.IsJMS() || slices.Contains(strings.Split(*alsoJMS, ","), string(p))
}

// Setup is how an embedded broker is configured.
type Setup struct {
	Config string // TOML
	OnDisk bool   // a memory budget so small that every backlog is read back from disk
}

// Broker is a broker that the suite started, and so may stop.
type Broker interface {
	// Addrs gives the listeners, which change with each start.
	Addrs() (amqp, stomp, http string)
	// Restart stops cleanly, and starts with this TOML.
	Restart(config string) error
	// Reload applies this TOML without stopping.
	Reload(config string) error
	// CutPower starts again from what was synced to disk.
	CutPower() error
	// StallDisk makes syncs wait until resume. stalled is closed once one does.
	StallDisk() (stalled <-chan struct{}, resume func())
	Close() error
}

// Launcher starts a broker.
type Launcher func(Setup) (Broker, error)

// run is the state of this test process.
var run struct {
	id      string // keeps names apart from earlier runs against the same broker
	launch  Launcher
	results table

	mu     sync.Mutex
	shared map[Setup]Broker
}

// Main runs the tests, and gives the exit code.
func Main(m *testing.M, launch Launcher) int {
	// Scenarios mostly wait, so more of them run at once than there are cores,
	// unless the command line says otherwise.
	err := flag.Set("test.parallel", "8")
	flag.Parse()
	run.id, run.launch, run.shared = "c"+rand.Text()[:6], launch, map[Setup]Broker{}

	code := m.Run()
	if external() || *showTable {
		err = errors.Join(err, run.results.print(os.Stdout))
	}
	for _, b := range run.shared {
		err = errors.Join(err, b.Close())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

// sharedBroker serves all scenarios with this setup that never stop it.
func sharedBroker(s Setup) (Broker, error) {
	run.mu.Lock()
	defer run.mu.Unlock()
	if b, ok := run.shared[s]; ok {
		return b, nil
	}
	b, err := run.launch(s)
	if err == nil {
		run.shared[s] = b
	}
	return b, err
}

func endpoint(b Broker) client.Endpoint {
	if b == nil {
		return client.Endpoint{
			AMQP: *amqpAddr, STOMP: *stompAddr, User: *user, Password: *password, Vhost: *vhost, Patience: *patience,
		}
	}
	e := client.Endpoint{User: "guest", Password: "guest", Vhost: "/", Patience: *patience}
	e.AMQP, e.STOMP, _ = b.Addrs()
	return e
}
