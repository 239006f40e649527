//go:build interop && unix

package interop

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestReadmeSendsFromPythonToJava(t *testing.T) {
	needCairn(t)
	t.Parallel()
	b, example, sources := startOwnBroker(t), sections(t, "README.md")[0], t.TempDir()
	at := addresses{amqp: b.AMQPAddr, openWire: strings.TrimPrefix(openWireURL(b), "tcp://")}
	if output, err := execute(t, sources, nil, python, "-c", at.substitute(t, example.block(t, "python"))); err != nil {
		t.Fatalf("the sender failed: %v\n%s", err, output)
	}
	source := "import javax.jms.*; import org.apache.activemq.ActiveMQConnectionFactory;\n" +
		"public class Receive { public static void main(String[] args) throws JMSException {\n" + at.substitute(t, example.block(t, "java")) + "} }"
	succeed(t, os.WriteFile(filepath.Join(sources, "Receive.java"), []byte(source), 0o600))
	if got, err := compileJava(t, sources).run(t, nil, "Receive"); err != nil || got != "hello\n" {
		t.Errorf("the receiver (error: %v) printed:\n%s", err, got)
	}
}

func TestReadmeExampleRunsAsPrinted(t *testing.T) {
	needCairn(t)
	at := freeAddresses(t)
	script := at.substitute(t, sections(t, "README.md")[1].block(t, "sh"))
	output, err := execute(t, root, []string{
		"CAIRN_DATA=" + t.TempDir(), "CAIRN_AMQP=" + at.amqp, "CAIRN_STOMP=" + at.stomp, "CAIRN_HTTP=" + at.http,
		"CAIRN_CONFIG=", "CAIRN_USER=", "CAIRN_PASSWORD=", "no_proxy=127.0.0.1",
		"PYTHONUNBUFFERED=", // a line is then one write, which the broker's log cannot split
	}, "sh", "-c", script)
	if err != nil || strings.Contains(output, "Traceback") || !slices.Contains(strings.Split(output, "\n"), "order 42") {
		t.Fatalf("the example did not print its message (error: %v):\n%s", err, output)
	}
}

func TestRecipesPrintWhatTheyShow(t *testing.T) {
	needCairn(t)
	t.Parallel()
	at := addresses{amqp: broker.AMQPAddr, stomp: broker.STOMPAddr, http: broker.HTTPAddr}
	for _, recipe := range sections(t, "docs/recipes.md") {
		t.Run(recipe.title, func(t *testing.T) {
			program, want := at.substitute(t, recipe.block(t, "python")), recipe.block(t, "text")
			// The second run shows that the first left no message behind.
			for run := range 2 {
				if got, err := execute(t, t.TempDir(), nil, python, "-c", program); err != nil || got != want {
					t.Fatalf("run %d (error: %v) printed:\n%s\nThe page shows:\n%s", run+1, err, got, want)
				}
			}
		})
	}
}

func needCairn(t *testing.T) {
	t.Helper()
	if *useRabbitMQ {
		t.Skip("the documentation describes Cairn")
	}
}

// section is the part of a Markdown page under one second-level heading.
type section struct{ title, text string }

func sections(t *testing.T, page string) []section {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, page))
	if err != nil {
		t.Fatal(err)
	}
	var all []section
	for _, part := range strings.Split(string(text), "\n## ")[1:] {
		title, rest, _ := strings.Cut(part, "\n")
		all = append(all, section{title, rest})
	}
	if len(all) == 0 {
		t.Fatalf("%s has no sections", page)
	}
	return all
}

// block returns the section's first fenced block in that language.
func (s section) block(t *testing.T, language string) string {
	t.Helper()
	_, rest, opened := strings.Cut(s.text, "```"+language+"\n")
	code, _, closed := strings.Cut(rest, "```")
	if !opened || !closed {
		t.Fatalf("the section %q has no %s block", s.title, language)
	}
	return code
}

type addresses struct{ amqp, stomp, openWire, http string }

func freeAddresses(t *testing.T) addresses {
	t.Helper()
	var at addresses
	for _, addr := range []*string{&at.amqp, &at.stomp, &at.http} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = l.Close() }() // held until all are chosen, so that none is chosen twice
		*addr = l.Addr().String()
	}
	return at
}

var (
	anyHost     = regexp.MustCompile(`127\.0\.0\.1|localhost`)
	defaultPort = regexp.MustCompile(`(127\.0\.0\.1(?::|", ))(5672|61613|61616|15672)\b`)
)

// substitute replaces the default ports in an example. It refuses an example
// with an address that it cannot move, which might reach someone's real broker.
func (at addresses) substitute(t *testing.T, code string) string {
	t.Helper()
	code = strings.ReplaceAll(code, `ConnectionParameters("127.0.0.1")`, `ConnectionParameters("127.0.0.1", 5672)`)
	if n := len(defaultPort.FindAllString(code, -1)); n == 0 || n != len(anyHost.FindAllString(code, -1)) {
		t.Fatalf("write each address in this example as 127.0.0.1 and a default port:\n%s", code)
	}
	moved := map[string]string{"5672": at.amqp, "61613": at.stomp, "61616": at.openWire, "15672": at.http}
	return defaultPort.ReplaceAllStringFunc(code, func(address string) string {
		parts := defaultPort.FindStringSubmatch(address)
		return parts[1] + port(t, moved[parts[2]])
	})
}
