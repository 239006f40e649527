//go:build interop && linux

package interop

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/peers"
)

var activeMQBacklog = flag.Int("activemq-backlog", 0, "migrate from a real ActiveMQ, with so many messages in the kill test")

const activeMQGuide = "docs/from-activemq.md"

// activeMQMove is an ActiveMQ, the application in testdata/migrate, and a Cairn with the
// configuration of the guide.
type activeMQMove struct {
	*testing.T
	old, cairn *peers.Broker
	shop       javaProgram
	binary     string
}

func startActiveMQMove(t *testing.T) *activeMQMove {
	if *activeMQBacklog == 0 {
		t.Skip("it needs -activemq-backlog")
	}
	binary, err := filepath.Abs(filepath.Join(root, "bin", "cairn"))
	succeed(t, err)
	m := &activeMQMove{T: t, binary: binary, shop: compileJava(t, "migrate")}
	m.old, err = peers.StartActiveMQ(t.Context(), peers.Options{Dir: t.TempDir()})
	succeed(t, err)
	t.Cleanup(func() { succeed(t, m.old.Kill()) })

	// Java reaches this Cairn at its STOMP port, so the guide's own port stays closed.
	config := filepath.Join(t.TempDir(), "cairn.toml")
	text, found := strings.CutPrefix(m.section("Preparing").block(t, "toml"), `openwire = "0.0.0.0:61616"`)
	if !found {
		t.Fatal("the guide's configuration does not begin with its port")
	}
	succeed(t, os.WriteFile(config, []byte(text), 0o600))
	m.cairn, err = peers.StartCairn(t.Context(), binary, peers.Options{Dir: t.TempDir()}, "--config", config)
	succeed(t, err)
	t.Cleanup(func() { succeed(t, m.cairn.Kill()) })
	return m
}

func (m *activeMQMove) section(title string) section {
	all := sections(m.T, activeMQGuide)
	i := slices.IndexFunc(all, func(s section) bool { return s.title == title })
	if i < 0 {
		m.Fatalf("%s has no section %q", activeMQGuide, title)
	}
	return all[i]
}

func (m *activeMQMove) application(b *peers.Broker, args ...string) string {
	m.Helper()
	output, err := m.shop.run(m.T, nil, append([]string{"-Dfile.encoding=UTF-8", "Shop", openWireURL(b)}, args...)...)
	if err != nil {
		m.Fatalf("%v: %s", err, output)
	}
	return output
}

// fill gives what the application would read from ActiveMQ, which then holds all of it again.
func (m *activeMQMove) fill(count int) (results string) {
	m.application(m.old, "fill", strconv.Itoa(count))
	saved := filepath.Join(m.TempDir(), "data")
	succeed(m.T, m.old.Stop())
	succeed(m.T, os.CopyFS(saved, os.DirFS(m.old.DataDir)))
	succeed(m.T, m.old.Restart(m.Context()))
	results = m.application(m.old, "read-sorted")
	succeed(m.T, m.old.Kill())
	succeed(m.T, os.RemoveAll(m.old.DataDir))
	succeed(m.T, os.Rename(saved, m.old.DataDir))
	succeed(m.T, m.old.Restart(m.Context()))

	total := 0
	for line := range strings.Lines(results) {
		n, _ := strconv.Atoi(strings.Split(line, "\t")[0])
		total += n
	}
	if total != count+1 {
		m.Fatalf("ActiveMQ had %d messages; want %d and a dead letter:\n%s", total, count, results)
	}
	return results
}

func (m *activeMQMove) env() []string {
	return []string{
		"PATH=" + filepath.Dir(m.binary) + ":" + os.Getenv("PATH"), "no_proxy=127.0.0.1",
		"CAIRN_URL=http://" + m.cairn.HTTPAddr, "CAIRN_USER=admin", "CAIRN_PASSWORD=change me too", "CAIRN_FROM=", "CAIRN_VHOST=",
	}
}

func (m *activeMQMove) migrateArgs(more ...string) []string {
	return append([]string{"migrate", "--from", "tcp://admin:secret@" + m.old.OpenWireAddr, "--timeout", stallLimit.String()}, more...)
}

// inCairn counts the messages in all its queues.
func (m *activeMQMove) inCairn() (total int) {
	output, err := execute(m.T, ".", m.env(), m.binary, "queues", "--json")
	var queues []struct{ Messages int }
	if err != nil || json.Unmarshal([]byte(output), &queues) != nil {
		m.Fatalf("%v: %s", err, output)
	}
	for _, q := range queues {
		total += q.Messages
	}
	return total
}

func (m *activeMQMove) await(what string, done func() bool) {
	m.Helper()
	for began := time.Now(); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > stallLimit {
			m.Fatalf("still waiting for %s", what)
		}
	}
}

func TestMigrationFromActiveMQSurvivesKills(t *testing.T) {
	m := startActiveMQMove(t)
	before := m.fill(*activeMQBacklog)
	var command *exec.Cmd
	startCommand := func() {
		command = exec.CommandContext(t.Context(), m.binary, m.migrateArgs()...)
		command.Env = m.env()
		succeed(t, command.Start())
	}
	killCommand := func() {
		succeed(t, command.Process.Kill())
		_ = command.Wait() // it has been killed
	}
	killBroker := func(b *peers.Broker) {
		succeed(t, b.Kill())
		succeed(t, b.Restart(t.Context()))
	}
	startCommand()
	faults := []func(){
		func() { killCommand(); startCommand() },
		func() { killBroker(m.cairn) },
		func() { killBroker(m.old) },
		func() { killCommand(); killBroker(m.cairn) },
	}
	for i, fault := range faults {
		moved := 0
		m.await("more messages", func() bool { moved = m.inCairn(); return moved > *activeMQBacklog*(i+1)/8 })
		if t.Logf("fault %d comes after %d messages", i+1, moved); moved >= *activeMQBacklog {
			t.Fatal("the move was over before its faults: raise -activemq-backlog")
		}
		fault()
	}
	output, err := execute(t, ".", m.env(), m.binary, m.migrateArgs()...)
	if t.Log(output); err != nil {
		t.Fatal(err)
	}
	// A crash marks what Cairn had by then as redelivered, which these two properties show.
	if got := m.application(m.cairn, "read", "JMSXDeliveryCount", "redeliveryDelay"); got != before {
		t.Errorf("from Cairn the application gets:\n%s\nBefore the move it got:\n%s", got, before)
	}
	for line := range strings.Lines(m.application(m.old, "read")) {
		if !strings.HasPrefix(line, "0\t") {
			t.Errorf("ActiveMQ still has %s", line)
		}
	}
}

var anyURL = regexp.MustCompile(`\w+://\S+`)

// runBlocks runs each sh block of a section. The guide's only address is that of its ActiveMQ.
func (m *activeMQMove) runBlocks(title string, between func()) (output string) {
	const printed = "tcp://admin:secret@activemq:61616"
	for i, rest := range strings.Split(m.section(title).text, "```sh\n")[1:] {
		script, _, _ := strings.Cut(rest, "```")
		if len(anyURL.FindAllString(script, -1)) != strings.Count(script, printed) {
			m.Fatalf("write each address in this example as %s:\n%s", printed, script)
		}
		if i > 0 {
			between()
		}
		said, err := execute(m.T, m.TempDir(), m.env(), "sh", "-ec", strings.ReplaceAll(script, printed, "tcp://admin:secret@"+m.old.OpenWireAddr))
		if output += said; err != nil {
			m.Fatalf("%s: %v\n%s", script, err, said)
		}
	}
	return output
}

func (m *activeMQMove) wantLines(output string, patterns ...string) {
	m.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(`(?m)` + pattern).MatchString(output) {
			m.Errorf("no line matches %s in:\n%s", pattern, output)
		}
	}
	if strings.Contains(output, "secret") {
		m.Errorf("the password shows in:\n%s", output)
	}
}

func TestMigrationFromActiveMQRunsAsTheGuidePrintsIt(t *testing.T) {
	m := startActiveMQMove(t)
	const count = 6 * 500
	before := m.fill(count)
	plan := m.runBlocks("Preparing", nil)
	m.wantLines(plan, `orders +queue +400\+ +exactly once$`, `ActiveMQ.DLQ +queue +1 +exactly once$`, `returns +queue +0 `)
	if moved := m.inCairn(); moved > 0 {
		t.Fatalf("the dry run has moved %d messages", moved)
	}
	result := m.runBlocks("Cutover", nil)
	t.Log(result)
	m.wantLines(result, `orders +500 +0 +0 +500$`, `^Everything was carried`)
	m.wantLines(m.runBlocks("Checking", nil), `^orders +500 `, `returns`, `^Everything was carried`)

	m.runBlocks("Going back", func() { m.await("the move back", func() bool { return m.inCairn() == count+1-500 }) })
	ordersOf := func(results string) string { return strings.Split(results, "\n")[0] }
	if got := ordersOf(m.application(m.old, "read", "x-bridge-path")); got != ordersOf(before) {
		t.Errorf("back in ActiveMQ the application gets:\n%s\nBefore the move it got:\n%s", got, ordersOf(before))
	}

	output, err := execute(t, ".", m.env(), "sh", "-ec", "cairn replay ActiveMQ.DLQ --yes; cairn receive returns")
	if err != nil || !strings.Contains(output, "poison") {
		t.Errorf("the dead letter was not replayed (error: %v):\n%s", err, output)
	}
}

func TestMigrationFromActiveMQNamesWhatItCannotReach(t *testing.T) {
	m := startActiveMQMove(t)
	m.application(m.old, "strand")
	stranded := []string{"7:ab:01", "scheduled messages", "nightly of client warehouse on topic prices", "amq.reserved"}
	output, err := execute(t, ".", m.env(), m.binary, m.migrateArgs()...)
	t.Log(output)
	_, blocking, _ := strings.Cut(output, "What stands in the way")
	m.wantLines(blocking, stranded...)
	m.wantLines(output, `scheduled messages +scheduler +3 +no$`, `- legacy\.>$`)
	if err == nil || m.inCairn() > 0 {
		t.Fatal("it has gone on without --force")
	}

	succeed(t, m.old.Restart(t.Context())) // they are found in its store too
	output, err = execute(t, ".", m.env(), m.binary, m.migrateArgs("--force")...)
	for _, name := range append(stranded, "legacy.>") {
		m.wantLines(output, fmt.Sprintf("%s .* NOT CARRIED", name))
	}
	if err == nil || m.inCairn() != 1 {
		t.Errorf("with --force, %d messages have moved, and the error is %v:\n%s", m.inCairn(), err, output)
	}
}

const activeMQUsers = `<plugins>
  <simpleAuthenticationPlugin><users>
    <authenticationUser username="admin" password="secret" groups="all"/>
  </users></simpleAuthenticationPlugin>
  <authorizationPlugin><map><authorizationMap><authorizationEntries>
    <authorizationEntry topic="ActiveMQ.>" read="all" write="all" admin="all"/>
    <authorizationEntry queue="orders" read="all" write="all" admin="all"/>
  </authorizationEntries></authorizationMap></map></authorizationPlugin>
</plugins>`

func TestMigrationFromActiveMQDoesNotTakeWhatItCannotSeeForNothing(t *testing.T) {
	m := startActiveMQMove(t)
	m.application(m.old, "fill", "12")
	wantFailure := func(args []string, patterns ...string) {
		t.Helper()
		output, err := execute(t, ".", m.env(), m.binary, args...)
		if m.wantLines(output, patterns...); err == nil || m.inCairn() > 0 {
			t.Fatalf("it has gone on:\n%s", output)
		}
	}
	succeed(t, peers.EditActiveMQ(t.Context(), m.old, "<transportConnectors>", activeMQUsers+"<transportConnectors>"))
	wantFailure(m.migrateArgs(), `orders +queue +2 +exactly once$`, `stock +queue +0\+ +no$`, "not authorized to read")
	wantFailure([]string{"migrate", "--from", "tcp://admin:secret2@" + m.old.OpenWireAddr}, "cannot log in")
	succeed(t, peers.EditActiveMQ(t.Context(), m.old, "useJmx=", `advisorySupport="false" useJmx=`))
	wantFailure(m.migrateArgs(), "advisorySupport")
}
