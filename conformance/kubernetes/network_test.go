//go:build kubernetes && linux

package kubernetes

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	insideVariable = "KUBERNETES_TEST_INSIDE"
	gateway        = "10.77.0.1"
	// dnsDelay is how long a change takes to reach DNS. Until then a new name is
	// unknown, and an old one leads to an address that nobody has.
	dnsDelay = 3 * time.Second
)

// TestMain runs the tests again in namespaces of their own, which have no way out.
// So they change nothing on the machine, and leave nothing behind.
func TestMain(m *testing.M) {
	if os.Getenv(insideVariable) != "" {
		m.Run()
		return
	}
	inside := exec.Command(os.Args[0], os.Args[1:]...)
	inside.Env, inside.Stdout, inside.Stderr = append(os.Environ(), insideVariable+"=1"), os.Stdout, os.Stderr
	inside.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := inside.Run(); err != nil {
		fmt.Println("the tests, which need root, have failed:", err)
		os.Exit(1)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run takes a command whose arguments have no spaces.
func run(t *testing.T, format string, args ...any) {
	t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	if out, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", words, err, out)
	}
}

// startNetwork makes the bridge that joins the pods, and their name server.
func startNetwork(t *testing.T) *dns {
	run(t, "ip link set lo up")
	run(t, "ip link add pods address 02:00:00:00:00:01 type bridge")
	run(t, "ip addr add %s/24 dev pods", gateway)
	run(t, "ip link set pods up")
	resolver := filepath.Join(t.TempDir(), "resolv.conf")
	check(t, os.WriteFile(resolver, []byte("nameserver "+gateway+"\n"), 0o644))
	check(t, syscall.Mount(resolver, "/etc/resolv.conf", "", syscall.MS_BIND, ""))
	socket, err := net.ListenPacket("udp", gateway+":53")
	check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	d := &dns{records: map[string][]record{}}
	go d.serve(socket)
	return d
}

// record is a name's address from some time on. With none the name is unknown.
type record struct {
	from time.Time
	addr netip.Addr
}

type dns struct {
	mu      sync.Mutex
	records map[string][]record
}

func (d *dns) publish(name string, addr netip.Addr) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.records[name] = append(d.records[name], record{time.Now().Add(dnsDelay), addr})
}

func (d *dns) lookUp(name string) (addr netip.Addr) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.records[name] {
		if r.from.Before(time.Now()) {
			addr = r.addr
		}
	}
	return addr
}

func (d *dns) serve(socket net.PacketConn) {
	for query := make([]byte, 1500); ; {
		_, from, err := socket.ReadFrom(query)
		if err != nil {
			return
		}
		_, _ = socket.WriteTo(d.answer(query), from)
	}
}

// answer takes a query as Go's resolver writes it: see RFC 1035, section 4.1.
func (d *dns) answer(query []byte) []byte {
	const header, typeA, noSuchName = 12, 1, 3
	var labels []string
	end := header
	for ; query[end] != 0; end += 1 + int(query[end]) {
		labels = append(labels, string(query[end+1:][:query[end]]))
	}
	answer := append([]byte{query[0], query[1], 0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[header:end+5]...)
	if addr := d.lookUp(strings.Join(labels, ".")); !addr.IsValid() {
		answer[3] |= noSuchName
	} else if binary.BigEndian.Uint16(query[end+1:]) == typeA {
		answer[7] = 1
		answer = append(append(answer, 0xC0, header, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4), addr.AsSlice()...)
	}
	return answer
}
