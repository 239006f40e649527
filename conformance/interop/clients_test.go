//go:build interop && unix

package interop

import (
	"net"
	"strings"
	"testing"
)

func TestPika(t *testing.T)       { runClient(t, python, "with_pika.py") }
func TestCelery(t *testing.T)     { runClient(t, python, "with_celery.py") }
func TestStompPy(t *testing.T)    { runClient(t, python, "with_stomp.py") }
func TestBunny(t *testing.T)      { runClient(t, "/usr/bin/ruby", "with_bunny.rb") }
func TestPHPAmqplib(t *testing.T) { runClient(t, "/usr/bin/php", "with_amqplib.php") }
func TestAmqplib(t *testing.T)    { runClient(t, "node", "with_amqplib.js") }
func TestStompJS(t *testing.T)    { runClient(t, "node", "with_stompjs.js") }
func TestProton(t *testing.T)     { runClient(t, python, "with_proton.py") }
func TestRhea(t *testing.T)       { runClient(t, "node", "with_rhea.js") }

func TestPikaOnStreams(t *testing.T)   { runClient(t, python, "streams_with_pika.py") }
func TestProtonOnStreams(t *testing.T) { runClient(t, python, "streams_with_proton.py") }

func TestRheaOverWebSocket(t *testing.T) {
	if *useRabbitMQ {
		t.Skip("RabbitMQ has no AMQP 1.0 over WebSocket")
	}
	runClient(t, "node", "with_rhea.js", "--websocket")
}

// Debian has no Qpid JMS, so Proton sends what that client sends.
func TestProtonAsQpidJMS(t *testing.T) {
	needJMS(t)
	runClient(t, python, "as_qpid_jms.py")
}

func TestProtonAsQpidJMSOnTopics(t *testing.T) {
	needJMS(t)
	runClient(t, python, "as_qpid_jms_topics.py")
}

func needJMS(t *testing.T) {
	t.Helper()
	if *useRabbitMQ {
		t.Skip("RabbitMQ has no transactions, selectors or subscriptions over AMQP 1.0")
	}
}

func TestJavaClient(t *testing.T) {
	const jars = "/usr/share/java/amqp-client.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-nop.jar"
	runClient(t, "java", "-cp", jars, "WithJavaClient.java")
}

// runClient runs a program in testdata. The program prints "client NAME VERSION",
// then "ok SCENARIO" after each scenario that held, and "done" after the last.
// It stops at the first that does not hold. Each "ok" becomes a subtest.
func runClient(t *testing.T, program string, args ...string) {
	t.Parallel()
	output, err := execute(t, "testdata", []string{
		"BROKER=" + broker.Name,
		"AMQP_URL=" + broker.AMQPURL(),
		"AMQP_PORT=" + port(t, broker.AMQPAddr),
		"STOMP_PORT=" + port(t, broker.STOMPAddr),
		"WEBSOCKET_URL=" + broker.WebSocketURL,
	}, program, args...)
	checkReport(t, output, err)
}

func checkReport(t *testing.T, output string, err error) {
	t.Helper()
	passed, done := 0, false
	for line := range strings.Lines(output) {
		switch word, rest, _ := strings.Cut(strings.TrimSpace(line), " "); word {
		case "client":
			t.Log(rest)
		case "ok":
			t.Run(rest, func(*testing.T) { passed++ })
		case "done":
			done = true
		}
	}
	if err != nil || !done {
		t.Fatalf("the program did not finish (scenarios passed: %d, error: %v):\n%s", passed, err, output)
	}
}

func port(t *testing.T, addr string) string {
	t.Helper()
	_, port, err := net.SplitHostPort(addr)
	if err != nil {
		t.Fatal(err)
	}
	return port
}
