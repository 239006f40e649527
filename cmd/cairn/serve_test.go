//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// cairnCommand runs in dir, on free ports, with none of the caller's CAIRN_ variables.
func cairnCommand(t *testing.T, dir string, env []string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir = dir
	cmd.Env = slices.Concat([]string{
		runMainVariable + "=1", "CAIRN_LOG_FORMAT=json",
		"CAIRN_AMQP=127.0.0.1:0", "CAIRN_STOMP=127.0.0.1:0", "CAIRN_HTTP=127.0.0.1:0",
	}, env)
	return cmd
}

type logRecord struct{ Msg, Error, Data, AMQP, STOMP, OpenWire, HTTP string }

type serveProcess struct {
	t     *testing.T
	cmd   *exec.Cmd
	log   *bufio.Scanner
	ready logRecord
}

func startServe(t *testing.T, dir string, env []string, args ...string) *serveProcess {
	p := launchServe(t, dir, env, args...)
	p.ready = p.await("ready")
	return p
}

func launchServe(t *testing.T, dir string, env []string, args ...string) *serveProcess {
	cmd := cairnCommand(t, dir, env, append([]string{"serve"}, args...)...)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return &serveProcess{t: t, cmd: cmd, log: bufio.NewScanner(stderr)}
}

// await reads the log up to a record whose message starts with prefix.
func (p *serveProcess) await(prefix string) logRecord {
	p.t.Helper()
	for p.log.Scan() {
		var r logRecord
		if err := json.Unmarshal(p.log.Bytes(), &r); err != nil {
			p.t.Fatalf("not a JSON record: %s", p.log.Text())
		}
		if strings.HasPrefix(r.Msg, prefix) {
			return r
		}
	}
	p.t.Fatalf("the log ended before %q", prefix)
	return logRecord{}
}

func (p *serveProcess) signal(s os.Signal, answer string) logRecord {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatal(err)
	}
	return p.await(answer)
}

func (p *serveProcess) admits(login string) bool {
	conn, err := amqp.Dial("amqp://" + login + "@" + p.ready.AMQP)
	return err == nil && conn.Close() == nil
}

func writeConfig(t *testing.T, dir, text string) {
	if err := os.WriteFile(filepath.Join(dir, "cairn.toml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAFlagBeatsTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	dir := t.TempDir()
	writeConfig(t, dir, "data = 'from-file'\nstomp = 'off'\nhttp = '127.0.0.1:0'")
	got := startServe(t, dir, []string{"CAIRN_CONFIG=cairn.toml"}, "--http", "off").ready
	if got.Data != "from-file" || got.STOMP == "" || got.HTTP != "" {
		t.Errorf("got %+v", got)
	}
}

func TestOpenWireHasItsOwnPortByFlagVariableOrKey(t *testing.T) {
	dir := t.TempDir()
	writeConfig(t, dir, "openwire = '127.0.0.1:0'")
	for i, c := range []struct {
		env, args []string
		opens     bool
	}{
		{nil, nil, false}, // since STOMP has been moved
		{nil, []string{"--openwire", "127.0.0.1:0"}, true},
		{[]string{"CAIRN_OPENWIRE=127.0.0.1:0"}, nil, true},
		{[]string{"CAIRN_CONFIG=cairn.toml"}, nil, true},
		{[]string{"CAIRN_CONFIG=cairn.toml", "CAIRN_OPENWIRE=off"}, nil, false},
	} {
		p := startServe(t, dir, c.env, c.args...)
		if p.signal(syscall.SIGTERM, "stopped"); (p.ready.OpenWire != "") != c.opens {
			t.Errorf("case %d: OpenWire is on %q", i, p.ready.OpenWire)
		}
	}
}

func TestSignalsStopTheBrokerCleanly(t *testing.T) {
	dir := t.TempDir()
	for _, s := range []os.Signal{syscall.SIGTERM, syscall.SIGINT} {
		p := startServe(t, dir, nil)
		p.signal(s, "stopped")
		if err := p.cmd.Wait(); err != nil {
			t.Errorf("%v: %v", s, err)
		}
	}
}

func TestHangUpReloadsUsersUnlessTheFileIsBad(t *testing.T) {
	dir := t.TempDir()
	hashing := cairnCommand(t, dir, nil, "hash-password")
	hashing.Stdin = strings.NewReader("secret\r\n")
	hash, err := hashing.Output()
	if err != nil {
		t.Fatal(err)
	}
	ada := "[[user]]\nname = 'ada'\ntags = ['administrator']\npassword-hash = '" + strings.TrimSpace(string(hash)) + "'\n"
	writeConfig(t, dir, "")
	p := startServe(t, dir, nil, "--config", "cairn.toml")

	writeConfig(t, dir, ada+"pasword = 'x'")
	if r := p.signal(syscall.SIGHUP, "reload"); !strings.HasPrefix(r.Error, "cairn.toml:5:") || !p.admits("guest:guest") {
		t.Fatalf("after a bad file: %+v", r)
	}
	writeConfig(t, dir, ada+"[limits]\nlogin-timeout = '1m'")
	p.signal(syscall.SIGHUP, "the configuration has other changes")
	if !p.admits("ada:secret") || p.admits("guest:guest") {
		t.Error("the users did not change")
	}
}

func TestReloadDoesWhatHangUpDoes(t *testing.T) {
	dir := t.TempDir()
	writeConfig(t, dir, "")
	login := []string{"CAIRN_USER=ada", "CAIRN_PASSWORD_FILE=" + tempFile(t, "password", "secret\n")}
	p, sh := startServe(t, dir, login, "--config", "cairn.toml"), newShell(t)
	sh.flags = []string{"--url", "ada:secret@" + p.ready.HTTP}
	p.signal(syscall.SIGHUP, "reloaded")

	writeConfig(t, dir, "memory-budget = '1 MiB'\n[[queue]]\nname = 'added'")
	sh.run("reload").has("need a restart: memory-budget")
	if out, err := cairnCommand(t, dir, login, "queues", "--url", p.ready.HTTP).CombinedOutput(); err != nil || !strings.Contains(string(out), "added") {
		t.Errorf("%v: %s", err, out)
	}
	writeConfig(t, dir, "[[queue]]\nnaem = 'x'")
	if r := sh.try("reload"); r.status == 0 || !strings.Contains(r.notes, "cairn.toml:2:") {
		t.Errorf("after a bad file: %+v", r)
	}
}

func TestHangUpReloadsPoliciesAndBridgesTogetherOrNotAtAll(t *testing.T) {
	const queues = "[[queue]]\nname = 'a'\n[[queue]]\nname = 'b'\n"
	const added = queues + "[[policy]]\nname = 'p'\npattern = 'b'\ndefinition = { max-length = 9 }\n" +
		"[[bridge]]\nname = 'ab'\nsource = { destination = '/queue/a' }\ntarget = { destination = '/queue/b' }\n"
	dir := t.TempDir()
	writeConfig(t, dir, queues)
	p, sh := startServe(t, dir, nil, "--config", "cairn.toml"), newShell(t)
	sh.flags = []string{"--url", p.ready.HTTP}
	wantNeither := func() {
		t.Helper()
		sh.run("policy", "--json").is("[]\n")
		sh.run("bridge", "--json").is("[]\n")
	}

	writeConfig(t, dir, added+"qos = 'twice'")
	if r := p.signal(syscall.SIGHUP, "reload"); !strings.HasPrefix(r.Error, "cairn.toml:13:") {
		t.Errorf("after a bad file: %+v", r)
	}
	wantNeither()
	writeConfig(t, dir, added)
	p.signal(syscall.SIGHUP, "reloaded")
	sh.run("queues", "b").has("max-length=9")
	sh.run("send", "a", "bridged")
	sh.run("receive", "b", patiently).is("bridged")
	writeConfig(t, dir, queues)
	p.signal(syscall.SIGHUP, "reloaded")
	wantNeither()
}

func TestAFailureToStartIsOneLineThatSaysWhatToDo(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	dir := t.TempDir()
	startServe(t, dir, nil, "--data", "locked")
	for says, args := range map[string][]string{
		"--stomp":            {"--stomp", taken.Addr().String()},
		"--openwire":         {"--openwire", taken.Addr().String()},
		"--data":             {"--data", "locked"},
		"missing.toml":       {"--config", "missing.toml"},
		"host:port":          {"--amqp", "5672"},
		"cairn serve --help": {"--nonsense"},
	} {
		out, err := cairnCommand(t, dir, nil, append([]string{"serve"}, args...)...).CombinedOutput()
		if text := string(out); err == nil || strings.Count(text, "\n") != 1 || !strings.Contains(text, says) {
			t.Errorf("%v: %v, and printed:\n%s", args, err, text)
		}
	}
}

func TestVersionIsPrinted(t *testing.T) {
	if out, err := cairnCommand(t, t.TempDir(), nil, "version").Output(); err != nil || !strings.HasPrefix(string(out), "cairn 0.") {
		t.Errorf("%q, %v", out, err)
	}
}
