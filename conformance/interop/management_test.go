//go:build interop && unix

package interop

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cairnmq/cairn/conformance/peers"
)

// ownBroker starts a Cairn for a test that counts or changes everything in it.
func ownBroker(t *testing.T, flags ...string) *peers.Broker {
	t.Helper()
	needCairn(t)
	b, err := peers.StartCairn(t.Context(), filepath.Join(root, "bin", "cairn"), peers.Options{Dir: t.TempDir()}, flags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Stop(); err != nil {
			t.Error(err)
		}
	})
	return b
}

func mustRun(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	output, err := execute(t, dir, nil, program, args...)
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", filepath.Base(program), args, err, output)
	}
	return output
}

// debianProgram gives a program of a Debian package that is only unpacked:
// installing it would start a server.
func debianProgram(t *testing.T, pkg, name string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(cache, "cairn-interop", name)
	if _, err := os.Stat(program); err == nil {
		return program
	}
	dir := t.TempDir()
	mustRun(t, dir, "apt-get", "download", pkg)
	mustRun(t, dir, "sh", "-c", "dpkg-deb -x *.deb files")
	mustRun(t, dir, "install", "-D", filepath.Join("files/usr/bin", name), program+".new")
	if err := os.Rename(program+".new", program); err != nil {
		t.Fatal(err)
	}
	return program
}

// mendReplyRace has the client's Channel.call pick its reply channel before it
// sends. It does so afterwards, and when a channel error and the recovery come
// faster than that, the failed call takes the recovery's channel.open-ok.
func mendReplyRace(t *testing.T, source string) string {
	const start = "func (ch *Channel) call(req message, res ...message) error {\n"
	const late = "\tif req.wait() {\n\t\tch.m.Lock()\n\t\terrors := ch.errors\n\t\trpc := ch.rpc\n\t\tch.m.Unlock()\n"
	const early = "var errors chan *Error; var rpc chan message; if req.wait() { ch.m.Lock(); errors, rpc = ch.errors, ch.rpc; ch.m.Unlock() }\n"
	return replaceExactly(t, replaceExactly(t, source, late, 1, "if req.wait() {\n"), start, 1, start+early)
}

// TestAMQP091GoRecovery runs the Go client's tests that close connections
// through the management API, with that API's address changed in them. They
// mostly wait for the client's retry timer, so all run at once.
func TestAMQP091GoRecovery(t *testing.T) {
	t.Parallel()
	dir := copyModule(t, amqp091Module)
	rewrite(t, filepath.Join(dir, "internal", "utils", "http.go"), func(source string) string {
		const ownAddress = `"http://"+os.Getenv("HTTP_ADDR")+"/`
		source = replaceExactly(t, source, `"http://localhost:15672/`, 1, ownAddress)
		source = replaceExactly(t, source, `"http://localhost:"+port+"/`, 1, ownAddress)
		return replaceExactly(t, source, `"strconv"`, 1, `"os"; "strconv"`)
	})
	rewrite(t, filepath.Join(dir, "channel.go"), func(source string) string { return mendReplyRace(t, source) })
	if output, err := execute(t, dir, []string{"GOWORK=off"}, "go", "test", "-c", "-tags", "integration", "-trimpath", "-vet=off", "-o", "suite"); err != nil {
		t.Fatalf("go test -c: %v\n%s", err, output)
	}
	var all sync.WaitGroup
	defer all.Wait()
	tests := testFunction.FindAllStringSubmatch(readFile(t, filepath.Join(dir, "recovery_test.go")), -1)
	if tests = slices.DeleteFunc(tests, func(test []string) bool { return !dropsConnections.MatchString(test[2]) }); len(tests) == 0 {
		t.Fatal("the module has no recovery tests")
	}
	for _, test := range tests {
		all.Go(func() {
			t.Run(test[1], func(t *testing.T) {
				b := ownBroker(t)
				output, err := execute(t, dir, []string{"AMQP_URL=" + b.AMQPURL(), "HTTP_ADDR=" + b.HTTPAddr},
					filepath.Join(dir, "suite"), "-test.v", "-test.run", "^"+test[1]+"$")
				if err != nil || !strings.Contains(output, "--- PASS: "+test[1]+" (") {
					t.Fatalf("error: %v\n%s", err, output)
				}
			})
		})
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestRabbitmqadmin(t *testing.T) {
	t.Parallel()
	program, dir := debianProgram(t, "rabbitmq-server", "rabbitmqadmin"), t.TempDir()
	first, second := ownBroker(t), ownBroker(t)
	for _, step := range []struct {
		on            *peers.Broker
		command, want string
	}{
		{first, "declare vhost name=shop", "vhost declared"},
		{first, "declare user name=ada password=secret tags=management,policymaker", "user declared"},
		{first, "declare permission vhost=shop user=ada configure=.* write=.* read=.*", "permission declared"},
		{first, "-V shop declare exchange name=orders type=topic", "exchange declared"},
		{first, `-V shop declare queue name=eu durable=true arguments={"x-max-length":5}`, "queue declared"},
		{first, "-V shop declare binding source=orders destination=eu routing_key=eu.#", "binding declared"},
		{first, `-V shop -u ada -p secret declare policy name=ttl pattern=^eu definition={"message-ttl":600000} priority=2`, "policy declared"},
		{first, "-V shop publish exchange=orders routing_key=eu.de payload=one", "Message published"},
		{first, `-V shop publish routing_key=eu payload=two properties={"headers":{"n":2}}`, "Message published"},
		{first, "-V shop publish exchange=orders routing_key=us payload=lost", "NOT routed"},
		{first, "list queues vhost name messages policy arguments.x-max-length", "shop\teu\t2\tttl\t5"},
		{first, "-V shop get queue=eu", "\tone\t"},
		{first, "-V shop get queue=eu count=1 ackmode=ack_requeue_false", "\tone\t"},
		{first, "show overview queue_totals.messages object_totals.queues", "1\t1"},
		{first, "list nodes running", "True"},
		{first, "export definitions.json", "Exported"},
		{first, "-V shop purge queue name=eu", "queue purged"},
		{first, "-V shop get queue=eu", "No items"},
		{first, "-V shop delete binding source=orders destination_type=queue destination=eu properties_key=eu.%23", "binding deleted"},
		{first, "-V shop delete queue name=eu", "queue deleted"},
		{first, "-V shop delete exchange name=orders", "exchange deleted"},
		{first, "-V shop delete policy name=ttl", "policy deleted"},
		{first, "delete user name=ada", "user deleted"},
		{first, "delete vhost name=shop", "vhost deleted"},
		{first, "list connections", "No items"},
		{second, "import definitions.json", "Uploaded"},
		{second, "-u ada -p secret list bindings source destination routing_key", "orders\teu\teu.#"},
		{second, "-u ada -p secret list policies name priority", "ttl\t2"},
		{second, "list users", "ada"},
	} {
		host, port, _ := net.SplitHostPort(step.on.HTTPAddr)
		args := append([]string{program, "-H", host, "-P", port, "-f", "tsv"}, strings.Fields(step.command)...)
		if output := mustRun(t, dir, python, args...); !strings.Contains(output, step.want) {
			t.Fatalf("rabbitmqadmin %s: want %q in\n%s", step.command, step.want, output)
		}
	}
}

func curlAPI(t *testing.T, b *peers.Broker, method, path, body string) string {
	t.Helper()
	return mustRun(t, ".", "curl", "-sS", "--fail-with-body", "-u", "guest:guest", "-X", method, "-d", body, "http://"+b.HTTPAddr+path)
}

func TestNagiosChecks(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	curlAPI(t, b, "PUT", "/api/queues/%2F/jobs", "")
	for range 3 {
		curlAPI(t, b, "POST", "/api/exchanges/%2F/amq.default/publish", `{"routing_key": "jobs", "payload": "x"}`)
	}
	const ok, warning, critical, unknown = 0, 1, 2, 3
	host, port, _ := net.SplitHostPort(b.HTTPAddr)
	for _, c := range []struct {
		check, args string
		status      int
		want        string
	}{
		{"aliveness", "", ok, "vhost: /"},
		{"aliveness", "--vhost=absent", unknown, "Not found"},
		{"aliveness", "--password=wrong", unknown, "Access refused"},
		{"overview", "", ok, "messages_ready=3"},
		{"overview", "--warning=2,2,2", warning, "messages WARNING (3)"},
		{"queue", "--queue=jobs", ok, "messages=3"},
		{"queue", "--queue=jobs --critical=2", critical, "messages CRITICAL (3)"},
		{"queue", "--queue=absent", critical, "Not Found"},
	} {
		t.Run(c.check+" "+c.args, func(t *testing.T) {
			args := append([]string{"-H", host, "--port", port, "--noproxy"}, strings.Fields(c.args)...)
			output, err := execute(t, ".", nil, "check_rabbitmq_"+c.check, args...)
			status := ok
			if exit, exited := errors.AsType[*exec.ExitError](err); exited {
				status = exit.ExitCode()
			}
			if status != c.status || !strings.Contains(output, c.want) {
				t.Errorf("want status %d and %q, got %v:\n%s", c.status, c.want, err, output)
			}
		})
	}
}

func TestPromtool(t *testing.T) {
	t.Parallel()
	promtool, b := debianProgram(t, "prometheus", "promtool"), ownBroker(t)
	rules := filepath.Join(root, "docs", "alerts.yml")
	mustRun(t, ".", promtool, "check", "rules", rules)
	mustRun(t, ".", promtool, "test", "rules", "testdata/alerts_test.yml")

	curlAPI(t, b, "PUT", "/api/queues/%2F/jobs", `{"arguments": {"x-error-queue": true}}`)
	curlAPI(t, b, "PUT", "/api/queues/%2F/events", `{"durable": true, "arguments": {"x-queue-type": "stream"}}`)
	curlAPI(t, b, "PUT", "/api/bridges/local", `{"source": {"destination": "/queue/a"}, "target": {"destination": "/queue/b"}}`)
	all := "cairn_node_missing_peer \ncairn_node_certificate_expiry_timestamp_seconds \n" // these take a cluster, and TLS
	for _, path := range []string{"/metrics", "/metrics/node"} {
		scraped := filepath.Join(t.TempDir(), "metrics")
		mustRun(t, ".", "curl", "-sS", "--fail", "-o", scraped, "http://"+b.HTTPAddr+path)
		mustRun(t, ".", "sh", "-c", `"$0" check metrics <"$1"`, promtool, scraped)
		all += readFile(t, scraped)
	}
	for _, name := range regexp.MustCompile(`cairn_\w+`).FindAllString(readFile(t, rules), -1) {
		if !regexp.MustCompile(`(?m)^` + name + `[ {]`).MatchString(all) {
			t.Errorf("the rules use %s, which the broker does not have", name)
		}
	}
}
