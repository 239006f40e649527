//go:build interop && linux

package interop

import (
	"database/sql"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/cairnmq/cairn/conformance/peers"
)

// postgres is Debian's PostgreSQL in a temporary folder. It listens on a
// socket there, and for JDBC on a loopback port.
type postgres struct {
	t        *testing.T
	bin, dir string
	port     string
	owner    *syscall.Credential // set if the tests run as root, which PostgreSQL refuses
	server   *exec.Cmd
	exited   chan struct{}
}

func startPostgres(t *testing.T) *postgres {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		t.Fatal("PostgreSQL is not installed: run make interop")
	}
	// The parent of t.TempDir is closed to other users.
	dir, err := os.MkdirTemp("", "cairn-pg-")
	succeed(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	port, err := peers.LastingPorts(1)
	succeed(t, err)
	p := &postgres{t: t, bin: filepath.Dir(found[len(found)-1]), dir: dir, port: strconv.Itoa(port)}
	if os.Geteuid() == 0 {
		account, err := user.Lookup("postgres")
		succeed(t, err)
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		succeed(t, os.Chown(dir, uid, gid))
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	if output, err := p.command("initdb", "-D", "data", "-U", "bank", "-A", "trust", "--no-sync", "--no-locale").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	t.Cleanup(p.stop)
	p.start(50)
	return p
}

func (p *postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), args...)
	cmd.Dir, cmd.Env = p.dir, []string{"LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner, Pdeathsig: syscall.SIGQUIT}
	return cmd
}

func (p *postgres) dsn() string {
	return "host=" + p.dir + " port=" + p.port + " user=bank dbname=postgres"
}

func (p *postgres) jdbcURL() string {
	return "jdbc:postgresql://127.0.0.1:" + p.port + "/postgres?user=bank"
}

// open gives a pool that keeps no connection from one use to the next, so that
// it outlives a crash.
func (p *postgres) open() *sql.DB {
	db, err := sql.Open("pgx", p.dsn())
	succeed(p.t, err)
	db.SetMaxIdleConns(0)
	return db
}

// start returns once the server answers.
func (p *postgres) start(maxPrepared int) {
	log, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	succeed(p.t, err)
	defer log.Close()
	db := p.open()
	defer db.Close()
	for deadline := time.Now().Add(patience); p.server == nil || db.Ping() != nil; time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			said, _ := os.ReadFile(log.Name())
			p.t.Fatalf("PostgreSQL did not start:\n%s", said[max(0, len(said)-2000):])
		}
		if p.server != nil {
			select {
			case <-p.exited: // a killed server's memory was still in use
			default:
				continue
			}
		}
		server, exited := p.command("postgres", "-D", "data", "-k", p.dir, "-h", "127.0.0.1", "-p", p.port, "-c", "shared_buffers=8MB",
			"-c", "max_prepared_transactions="+strconv.Itoa(maxPrepared)), make(chan struct{})
		server.Stdout, server.Stderr = log, log
		succeed(p.t, server.Start())
		p.server, p.exited = server, exited
		go func() {
			_ = server.Wait() // it is killed on purpose
			close(exited)
		}()
	}
}

func (p *postgres) end(signal syscall.Signal) {
	if p.server != nil {
		_ = p.server.Process.Signal(signal) // it may have exited
		<-p.exited
		p.server = nil
	}
}

func (p *postgres) stop() { p.end(syscall.SIGINT) }

// kill ends the server and each of its children with SIGKILL. They have process
// groups of their own.
func (p *postgres) kill() {
	succeed(p.t, p.server.Process.Signal(syscall.SIGSTOP)) // so that it starts and reaps none meanwhile
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path)
		// The state and the parent follow the name, which is in brackets.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) > 1 && fields[1] == strconv.Itoa(p.server.Process.Pid) {
			child, err := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			succeed(p.t, err)
			_ = syscall.Kill(child, syscall.SIGKILL) // it may have exited
		}
	}
	p.end(syscall.SIGKILL)
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
