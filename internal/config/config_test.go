package config_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/cairnmq/cairn"
)

const sample = `amqp = "0.0.0.0:5672"
stomp = "off"
memory-budget = "1 GiB"
disk-free-limit = 0

[http]
address = "[::]:8080"
public-metrics = true

[limits]
max-body = 4096
login-timeout = 2500
max-transaction-age = "5 min"

[[vhost]]
name = "café"

[[queue]]
name = "orders"
vhost = "café"
durable = false
redelivery-delay = "15s"
redelivery-multiplier = 1.5
max-length-bytes = "1 MiB"
stop-on = ["Invalid", "Gone"]

[[user]]
name = "app"
password = "secret"
[[user.permissions]]
vhost = "café"
read = '^orders$'
`

func TestAFileIsReadTheSameHoweverItWasSaved(t *testing.T) {
	want := cairn.DefaultConfig()
	want.AMQPAddr, want.STOMPAddr, want.HTTPAddr = "0.0.0.0:5672", "off", "[::]:8080"
	want.MemoryBudget, want.DiskFreeLimit, want.HTTP.PublicMetrics = 1<<30, 0, true
	want.Limits = cairn.Limits{MaxBody: 4096, LoginTimeout: 2500 * time.Millisecond, MaxTransactionAge: 5 * time.Minute}
	want.Vhosts = []cairn.Vhost{{Name: "café"}}
	want.Queues = []cairn.Queue{{Name: "orders", Vhost: "café", Transient: true, Settings: cairn.Settings{
		"redelivery-delay": "15s", "redelivery-multiplier": "1.5", "max-length-bytes": "1 MiB", "stop-on": "Invalid,Gone",
	}}}
	want.Users = []cairn.User{{Name: "app", Password: "secret", Permissions: []cairn.Permission{{Vhost: "café", Read: "^orders$"}}}}

	windows := "\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n")
	wide := must(binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows))))
	for name, text := range map[string]string{"plain": sample, "BOM and CRLF": windows, "UTF-16": string(wide)} {
		if got := load(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
	if got := load(t, ""); !reflect.DeepEqual(got, cairn.DefaultConfig()) {
		t.Errorf("an empty file gave %+v", got)
	}
}

func TestPathsInAFileStartFromItsFolder(t *testing.T) {
	dir := t.TempDir()
	if got := must(cairn.LoadConfig(writeFile(t, dir, "c.toml", `data = "store"`))).DataDir; got != filepath.Join(dir, "store") {
		t.Errorf("the data folder is %s", got)
	}
}

func TestAMistakeIsReportedWithItsLine(t *testing.T) {
	// "|" ends a line.
	for _, c := range []struct{ text, line, says string }{
		{`|memory_budget = 1`, "2", `did you mean "memory-budget"`},
		{`[limits]|max-bdy = 1`, "2", `did you mean "max-body"`},
		{`[http]|adxress = "x"`, "2", `did you mean "address"`},
		{`|[[brige]]|name = "b"`, "2", `did you mean "bridge"`},
		{`|max-body = 1`, "2", "belongs under [limits]"},
		{`[[queue]]|name = "q"|amqp = ":5672"`, "3", "belongs at the top of the file"},
		{"```toml|data = 'a'|```", "1", "Markdown fence"},
		{`stomp = ":5000"|amqp = ":5000"`, "2", "a port of its own"},
		{`[[queue]]|name = "q"|[[queue]]|name = "amq.q"`, "3", "reserved prefix"},
		{`|[[exchange]]|name = "x"|type = "x-delayed-message"`, "2", "x-delayed-type"},
		{`[[queue]]|name = "q"|[[binding]]|source = "amq.match"|destination = "q"|arguments = { x-match = "some" }`, "3", "x-match"},
		{`[queue]|name = "q"`, "1", "double brackets"},
		{`[[queue]]|name = "a"|[[queue]]|name = "b"|x-max-length = 1`, "5", `did you mean "max-length"`},
		{`[[queue]]|name = "a"|[[queue]]|name = "a"`, "4", "defined twice"},
		{`|[[queue]]|durable = true`, "2", "no name"},
		{`[[queue]]|name = "q"|durable = "no"`, "3", "true or false"},
		{`[[queue]]|name = "q"|max-deliveries = -1`, "3", "max-deliveries"},
		{`[[queue]]|name = "q"|redelivery-delay = "soon"`, "3", "15s"},
		{`[[queue]]|name = "q"|redelivery-delay = 15s`, "3", "needs quotes"},
		{`[[queue]]|name = “q”`, "2", "straight quotes"},
		{`[[queue]]|name = "q"|vhost = "v"`, "3", "add a [[vhost]]"},
		{`[[exchange]]|name = "x"|type = "topik"`, "3", `did you mean "topic"`},
		{`[[binding]]|source = "amq.topic"|destination = "q"`, "3", `no queue "q"`},
		{`[[binding]]|source = "amq.topic"|selector = "a >"`, "3", "selector"},
		{`[[queue]]|name = "q"|[[binding]]|source = "amq.topic"|destination = "q"|selector = "a = 1"|arguments = { x-selector = "a = 2" }`, "6", "give one"},
		{`[cluster]|listen = "7672"`, "2", "host:port"},
		{`[[user]]|name = "u"|password = "a"|password-hash = "b"`, "4", "both"},
		{`[[policy]]|name = "p"|pattern = "("`, "3", "missing closing )"},
		{`[[policy]]|name = "p"|pattern = "^a\."`, "3", "backslash"},
		{`[[policy]]|name = "p"|pattern = "a"|definition = { transactd = true }`, "4", `did you mean "transacted"`},
		{`[[user]]|name = "u"|password = 1234`, "3", "text in quotes"},
		{`[[user]]|name = "u"|password-hash = "secret"`, "3", "no known format"},
		{`[[user]]|name = "u"|tags = ["administator"]`, "3", `did you mean "administrator"`},
		{`[[user]]|name = "u"|permissions = [|{ read = "a" },|{ reed = "a" },|]`, "5", `did you mean "read"`},
		{`[[user]]|name = "a"|[[user.permissions]]|[[user]]|name = "b"|[[user.permissions]]|read = "("`, "6", "missing closing )"},
		{`memory-budget = "64 M"`, "1", "not a size"},
		{`[limits]|max-queues = 0`, "2", "above zero"},
		{`[limits]|max-body = "2 GiB"`, "2", "at most 1 GiB"},
		{`|http = "15672"`, "2", "host:port"},
		{`[http]|allowed-origins = ["app.example"]`, "2", "not an origin"},
		{`[stomp]|dialect = "artemis"`, "2", "activemq"},
		{`[log]|level = "loud"`, "2", "debug, info"},
		{`[tls]|amqp = ":5671"`, "1", "cert and key"},
		{`[tls]|cert = "c"|key = "k"`, "1", "no port uses it"},
		{`data = "a"|data = "b"`, "2", "already defined"},
		{"|data = \"caf\xe9\"", "2", "save the file as UTF-8"},
	} {
		t.Run(c.text, func(t *testing.T) {
			_, err := cairn.LoadConfig(writeFile(t, t.TempDir(), "c.toml", strings.ReplaceAll(c.text, "|", "\r\n")))
			wantError(t, err, "c.toml:"+c.line+": ", c.says)
		})
	}
}

func TestTheDocumentedConfigurationsLoad(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```toml\n(.*?)```")
	for _, page := range []string{"docs/configuration.md", "docs/security.md"} {
		found := blocks.FindAllStringSubmatch(string(must(os.ReadFile(filepath.Join("..", "..", page)))), -1)
		if len(found) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, block := range found {
			load(t, block[1])
		}
	}
}

func TestABadBridgeIsBlamedOnItsLine(t *testing.T) {
	const good = "[[bridge]]\nname = 'b'\nsource = { destination = 'a' }\ntarget = { destination = 'b' }\n"
	for more, want := range map[string]string{
		"qos = 'twice'":          ":5: bridge[1].qos: unknown qos",
		"batch-size = 1000000":   ":5: bridge[1].batch-size",
		"deployment-order = 'x'": ":5: bridge[1].deployment-order",
		good:                     ":6: bridge[2].name: another bridge",
	} {
		_, err := cairn.LoadConfig(writeFile(t, t.TempDir(), "cairn.toml", good+more))
		wantError(t, err, want)
	}
}
