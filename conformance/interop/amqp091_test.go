//go:build interop && unix

package interop

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const amqp091Module = "github.com/rabbitmq/amqp091-go"

var reconnects = flag.Bool("reconnects", false, "also run amqp091-go's slow tests, which drop connections through the management API")

// TestAMQP091GoSuite runs the integration tests of the Go client, in a
// temporary copy of the version that go.mod names.
func TestAMQP091GoSuite(t *testing.T) {
	t.Parallel()
	dir := copyModule(t, amqp091Module)
	adaptSuite(t, dir)
	names, leftOut := integrationTests(t, dir)

	output, err := execute(t, dir, []string{"AMQP_URL=" + broker.AMQPURL(), "GOWORK=off"},
		"go", "test", "-tags", "integration", "-trimpath", "-vet=off", "-count=1", "-v",
		"-run", "^("+strings.Join(names, "|")+")$", ".")
	passed := 0
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			if !strings.Contains(output, "\n--- PASS: "+name+" (") {
				t.Fatal("did not pass")
			}
			passed++
		})
	}
	t.Logf("%d of %d passed against %s; %d more were left out", passed, len(names), broker.Name, leftOut)
	if err != nil || t.Failed() {
		t.Fatalf("go test (error: %v):\n%s", err, output)
	}
}

func copyModule(t *testing.T, module string) string {
	t.Helper()
	output, err := execute(t, root, nil, "go", "mod", "download", "-json", module)
	_, object, found := strings.Cut(output, "{") // progress lines may come first
	if err != nil || !found {
		t.Fatalf("go mod download (error: %v):\n%s", err, output)
	}
	var cached struct{ Dir, Version string }
	if err := json.Unmarshal([]byte("{"+object), &cached); err != nil {
		t.Fatal(err)
	}
	t.Log("amqp091-go", cached.Version)
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(cached.Dir)); err != nil {
		t.Fatal(err)
	}
	return dir
}

// failingDeadline matches a select case that fails its test after a time, often 200 ms.
var failingDeadline = regexp.MustCompile(`case <-time\.After\(.*\):(\s+(?:t\.Fatal|panic))`)

// adaptSuite makes three tests run that otherwise pass without doing anything
// unless the server's product is RabbitMQ; two of them share one check. It points
// the management API's default port at the broker's, and lengthens the deadlines,
// which a busy machine would miss with any broker.
func adaptSuite(t *testing.T, dir string) {
	t.Helper()
	rewrite(t, filepath.Join(dir, "integration_test.go"), func(source string) string {
		source = replaceExactly(t, source, `== "RabbitMQ"`, 2, `!= ""`)
		return failingDeadline.ReplaceAllString(source, "case <-time.After(30 * time.Second):$1")
	})
	// The client looks for a call's answer only after it has sent the call. If its own recovery has
	// reopened the channel by then, the call takes the open-ok, and the recovery waits for ever.
	rewrite(t, filepath.Join(dir, "channel.go"), func(source string) string {
		const lookUp = "\t\tch.m.Lock()\n\t\terrors := ch.errors\n\t\trpc := ch.rpc\n\t\tch.m.Unlock()\n"
		const call = "func (ch *Channel) call(req message, res ...message) error {\n"
		return replaceExactly(t, replaceExactly(t, source, lookUp, 1, ""), call, 1, call+lookUp)
	})
	rewrite(t, filepath.Join(dir, "internal", "utils", "http.go"), func(source string) string {
		source = replaceExactly(t, source, `"http://localhost:15672/`, 1, `"http://`+broker.HTTPAddr+`/`)
		return replaceExactly(t, source, `"http://localhost:"+port+"/`, 1, `"http://`+broker.HTTPAddr+`/`)
	})
}

func rewrite(t *testing.T, path string, edit func(string) string) {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(edit(string(source))), 0o600); err != nil {
		t.Fatal(err)
	}
}

func replaceExactly(t *testing.T, source, old string, times int, replacement string) string {
	t.Helper()
	if n := strings.Count(source, old); n != times {
		t.Fatalf("the suite has %s in %d places, not %d: review adaptSuite", old, n, times)
	}
	return strings.ReplaceAll(source, old, replacement)
}

var (
	testFunction     = regexp.MustCompile(`(?ms)^func (Test\w+)\(\w+ \*testing\.T\) \{$(.*?)^\}$`)
	dropsConnections = regexp.MustCompile(`\b(dropConnection|utils\.\w+)\(`)
)

// integrationTests names the tests behind the build tag that are to run, and counts the rest.
func integrationTests(t *testing.T, dir string) (names []string, leftOut int) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(string(source), "//go:build integration") {
			continue
		}
		for _, match := range testFunction.FindAllStringSubmatch(string(source), -1) {
			if strings.Contains(match[2], "rabbitmqctl(") || !*reconnects && dropsConnections.MatchString(match[2]) {
				leftOut++
			} else {
				names = append(names, match[1])
			}
		}
	}
	if len(names) == 0 {
		t.Fatal("the module has no integration tests")
	}
	return names, leftOut
}
