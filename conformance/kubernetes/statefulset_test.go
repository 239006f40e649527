//go:build kubernetes && linux

package kubernetes

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const (
	replicas = 3
	patience = 90 * time.Second
	password = "from a file"
)

// spec is what differs between StatefulSets.
type spec struct {
	ordered         bool // a pod is created only once those before it are ready
	publishNotReady bool // or a pod has its name only while it is ready
	readinessProbe  string
}

// statefulSet plays the controller, the kubelets and the network.
type statefulSet struct {
	spec
	t           *testing.T
	dns         *dns
	binary, dir string
	pods        [replicas]atomic.Pointer[pod]
}

// pod is one run of a node, at an address that no other has had.
type pod struct {
	addr    netip.Addr
	link    string
	process *os.Process
	ready   atomic.Bool
	exited  chan struct{}
	gone    chan struct{} // closed once it has left DNS too
}

var lastAddr = netip.MustParseAddr(gateway)

func podName(i int) string { return "cairn-" + strconv.Itoa(i) }

func (s *statefulSet) hostName(i int) string { return podName(i) + "." + s.service() }

// service differs between tests, so that none sees another's records.
func (s *statefulSet) service() string { return "nodes-" + filepath.Base(s.dir) + ".test" }

func newStatefulSet(t *testing.T, spec spec, d *dns, binary, dir string) *statefulSet {
	s := &statefulSet{spec: spec, t: t, dns: d, binary: binary, dir: dir}
	check(t, os.Mkdir(dir, 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "secret"), []byte("the secret of this test's cluster\n"), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "password"), []byte(password+"\n"), 0o600))
	t.Cleanup(func() {
		for i := range replicas {
			if p := s.pods[i].Swap(nil); p != nil {
				_ = p.process.Kill()
				<-p.gone
			}
			if log, _ := os.ReadFile(filepath.Join(dir, podName(i)+".log")); t.Failed() {
				t.Logf("%s:\n%s", podName(i), log[max(0, len(log)-8000):])
			}
		}
	})
	return s
}

func (s *statefulSet) create(i int) {
	t := s.t
	lastAddr = lastAddr.Next()
	p := &pod{addr: lastAddr, link: fmt.Sprint("pod", lastAddr.As4()[3]), exited: make(chan struct{}), gone: make(chan struct{})}
	var peers []string
	for peer := range replicas {
		peers = append(peers, podName(peer)+"="+s.hostName(peer)+":7672")
	}
	log, err := os.OpenFile(filepath.Join(s.dir, podName(i)+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	check(t, err)
	defer log.Close()
	cmd := exec.Command("sh", "-c", `read _; exec "$0" serve`, s.binary) // it waits for its network
	cmd.Dir, cmd.Stderr = s.dir, log
	cmd.Env = []string{
		"CAIRN_NODE=" + podName(i), "CAIRN_DATA=" + podName(i), "CAIRN_PEERS=" + strings.Join(peers, ","), "CAIRN_AMQP=:5672", "CAIRN_HTTP=:15672",
		"CAIRN_CLUSTER_SECRET_FILE=secret", "CAIRN_USER=admin", "CAIRN_PASSWORD_FILE=password",
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	hold, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	p.process = cmd.Process
	s.pods[i].Store(p)
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
	}()
	go s.probe(i, p)
	run(t, "ip link add %s type veth peer name eth0 netns %d", p.link, p.process.Pid)
	run(t, "ip link set %s master pods up", p.link)
	for _, args := range []string{"link set lo up", "link set eth0 up", "addr add " + p.addr.String() + "/24 dev eth0"} {
		s.ip(p, args)
	}
	check(t, hold.Close())
}

func (s *statefulSet) ip(p *pod, args string) {
	run(s.t, "nsenter -n -t %d ip %s", p.process.Pid, args)
}

// get gives the status 0 if there is no answer.
func (p *pod) get(path string) (status int, body string) {
	client := http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	if strings.HasPrefix(path, "/readyz") {
		client.Timeout = time.Second
	}
	response, err := client.Get(p.url("http", "15672") + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (p *pod) url(scheme, port string) string {
	return scheme + "://admin:" + strings.ReplaceAll(password, " ", "%20") + "@" + p.addr.String() + ":" + port
}

// probe keeps a pod's readiness and its name up to date. It is far quicker than a kubelet,
// so that a rollout goes on at the first moment that it may.
func (s *statefulSet) probe(i int, p *pod) {
	defer close(p.gone)
	defer s.dns.publish(s.hostName(i), netip.Addr{})
	for published := false; ; {
		if named := s.publishNotReady || p.ready.Load(); named != published {
			s.dns.publish(s.hostName(i), map[bool]netip.Addr{true: p.addr}[named])
			published = named
		}
		select {
		case <-p.exited:
			return
		case <-time.After(50 * time.Millisecond):
		}
		status, _ := p.get(s.readinessProbe)
		p.ready.Store(status == http.StatusOK)
	}
}

// await fails the test if a pod ends by itself meanwhile.
func (s *statefulSet) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		for i := range replicas {
			if p := s.pods[i].Load(); p != nil && p.process.Signal(syscall.Signal(0)) != nil {
				s.t.Fatalf("%s has ended while waiting until %s", podName(i), what)
			}
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("waited in vain until %s", what)
		}
	}
}

func (s *statefulSet) readyPods() (ready []*pod) {
	for i := range replicas {
		if p := s.pods[i].Load(); p != nil && p.ready.Load() {
			ready = append(ready, p)
		}
	}
	return ready
}

func (s *statefulSet) start() {
	for i := range replicas {
		if s.ordered {
			s.await("the pods before "+podName(i)+" are ready", func() bool { return len(s.readyPods()) == i })
		}
		s.create(i)
	}
	s.awaitWhole()
}

func (s *statefulSet) awaitWhole() {
	s.t.Helper()
	s.await("every pod serves", func() bool {
		ready := s.readyPods()
		return len(ready) == replicas && !slices.ContainsFunc(ready, func(p *pod) bool {
			status, _ := p.get("/readyz")
			return status != http.StatusOK
		})
	})
}

// remove deletes a pod with SIGTERM. With SIGKILL its machine dies, and says nothing to anybody.
func (s *statefulSet) remove(i int, signal syscall.Signal) {
	p := s.pods[i].Swap(nil)
	if signal == syscall.SIGKILL {
		run(s.t, "ip link set %s down", p.link)
	}
	check(s.t, p.process.Signal(signal))
	select {
	case <-p.gone:
	case <-time.After(30 * time.Second): // the default grace period
		_ = p.process.Kill()
		s.t.Fatalf("%s does not stop", podName(i))
	}
}

func (s *statefulSet) wipe(i int) { check(s.t, os.RemoveAll(filepath.Join(s.dir, podName(i)))) }

// partition has the packets between one pod and the others vanish, by giving each side a
// hardware address for the other that nobody has. Clients still reach them all.
func (s *statefulSet) partition(alone int) (heal func()) {
	each := func(format string) {
		for i := range replicas {
			if a, b := s.pods[alone].Load(), s.pods[i].Load(); i != alone {
				s.ip(a, fmt.Sprintf(format, b.addr))
				s.ip(b, fmt.Sprintf(format, a.addr))
			}
		}
	}
	each("neigh replace %s dev eth0 lladdr 02:00:00:00:00:ff nud permanent")
	return func() { each("neigh del %s dev eth0") }
}

func (s *statefulSet) leader() (leader int) {
	s.await("a pod leads", func() bool {
		for leader = range replicas {
			if _, metrics := s.pods[leader].Load().get("/metrics/node"); strings.Contains(metrics, `role="leader"} 1`) {
				return true
			}
		}
		return false
	})
	return leader
}
