package admin_test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding/unicode"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// rabbitExport is what RabbitMQ 4.2.5 exported after a test had filled it.
func rabbitExport() string { return string(must(os.ReadFile("testdata/rabbitmq-4.2.json"))) }

func TestARabbitMQExportComesOverAndSaysWhatDidNot(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	report := fetch[api.Imported](s, "POST /api/definitions?force=true "+rabbitExport())
	equal(t, fmt.Sprint(report.Imported), "map[bindings:4 exchanges:3 parameters:2 permissions:6 policies:4 queues:6 topic_permissions:1 users:5 vhosts:3]")
	var skipped []string
	for _, entry := range report.Skipped {
		skipped = append(skipped, entry.Section+" "+entry.Name)
	}
	equal(t, strings.Join(skipped, ", "), "exchanges rnd")

	s.as("ada", "sécret").run(`GET /api/queues/shop/eu?columns=policy,type => 200 {"policy":"qq","type":"quorum"}`)
	s.with("X-Forwarded-For", "192.0.2.1").run(`GET /api/whoami => 401`)
	_, ch := s.as("bob", "five").channel("shop")
	must(ch.QueueDeclare("prio", true, false, false, false, amqp.Table{"x-max-priority": 5})) // as the program always has
	s.run(`
		GET /api/queues/shop/tmp.é?columns=effective_settings.message-ttl => 200 60000
		POST /api/exchanges/shop/h/publish {"payload": "m", "properties": {"headers": {"n": 1}}} => 200 true`)
	equal(t, fmt.Sprint(fetch[api.Imported](s, "POST /api/definitions?force=true "+rabbitExport())), fmt.Sprint(report))
}

// createTemporaryTopic does so as a Java client, which stays connected.
func (s site) createTemporaryTopic() {
	conn := must(net.Dial("tcp", s.broker.STOMPAddr()))
	s.t.Cleanup(func() { _ = conn.Close() })
	frames := wire.Append(nil, wire.LooseFormat(wire.NewestVersion, 0, 0))
	frames = wire.Append(frames, &wire.ConnectionInfo{ConnectionID: wire.Text("ID:c"), User: wire.Text(s.user), Password: wire.Text(s.password)})
	must(conn.Write(wire.Append(frames, &wire.DestinationInfo{
		Header: wire.Header{ResponseRequired: true}, Destination: wire.Destination{Kind: wire.TypeTempTopic, Name: wire.Text("ID:c:1")},
	})))
	var got []byte
	for buf := make([]byte, 1024); !bytes.HasSuffix(got, wire.AppendResponse(nil, 0)); {
		got = append(got, buf[:must(conn.Read(buf))]...)
	}
}

func TestAnExportImportsAsItself(t *testing.T) {
	t.Parallel()
	first, second := start(t, cairn.Config{}), start(t, cairn.Config{})
	first.do("POST /api/definitions?force=true " + rabbitExport())
	first.run(`
		PUT /api/queues/%2F/z-errors {"arguments": {"x-max-length": 9}} => 201
		PUT /api/queues/%2F/a {"arguments": {"x-error-queue": "z-errors"}} => 201`)
	_, ch := first.channel("/")
	equal(t, ch.QueueBind(must(ch.QueueDeclare("", false, true, true, false, nil)).Name, "", "amq.fanout", false, nil), nil)
	first.createTemporaryTopic()
	exported := first.do("GET /api/definitions").body
	equal(t, fmt.Sprint(fetch[api.Imported](second, "POST /api/definitions "+exported).Skipped), "[]")
	equal(t, second.do("GET /api/definitions").body, exported)

	second.run(`PUT /api/vhosts/copy => 201`)
	copied := fetch[api.Imported](second, "POST /api/definitions/copy "+first.do("GET /api/definitions/shop").body)
	equal(t, fmt.Sprint(copied.Imported, copied.Skipped), "map[bindings:4 exchanges:3 parameters:2 policies:4 queues:5] []")
}

func TestDefinitionsAreReadHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	const file = "{\"queues\": [\r\n{\"vhost\": \"/\", \"name\": \"é\", \"arguments\": []}, 7, {\"name\": \"homeless\"}]}\r\n"
	for _, saved := range []string{file, "\ufeff" + file, must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file))} {
		report := fetch[api.Imported](s, "POST /api/definitions "+saved)
		equal(t, fmt.Sprint(report.Imported, len(report.Skipped)), "map[queues:1] 2")
	}
	equal(t, strings.Contains(s.do("POST /api/definitions "+strings.Replace(file, "é", "\xe9", 1)).body, "line 2 of the body is not UTF-8"), true)
	s.run(`GET /api/queues?columns=name => 200 [{"name":"é"}]`)
}
