package assembly_test

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/cairnmq/cairn"
)

// Every test here also checks that Close leaves no goroutine behind.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const anyPort = "127.0.0.1:0"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Errorf("error %q; want one line with %q", err, part)
		}
	}
}

func writeFile(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// isolated moves c to free ports and a disk in memory.
func isolated(c cairn.Config) cairn.Config {
	c.DataDir, c.FS, c.Logger, c.DiskFreeLimit = "data", vfs.NewMem(), slog.New(slog.DiscardHandler), 0
	c.AMQPAddr, c.STOMPAddr, c.HTTPAddr = anyPort, anyPort, anyPort
	return c
}

func load(t *testing.T, text string) cairn.Config {
	t.Helper()
	c, err := cairn.LoadConfig(writeFile(t, t.TempDir(), "cairn.toml", text))
	check(t, err)
	return c
}

func start(t *testing.T, c cairn.Config) *cairn.Broker {
	t.Helper()
	b, err := cairn.Start(c)
	check(t, err)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

// openChannel connects to an AMQP URL.
func openChannel(t *testing.T, url string) (*amqp.Channel, error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn.Channel()
}

// publish sends a persistent message, and reports whether it was confirmed.
func publish(ch *amqp.Channel, exchange, key string, m amqp.Publishing) bool {
	m.DeliveryMode = amqp.Persistent
	if ch.Confirm(false) != nil {
		return false
	}
	confirm, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
	return err == nil && confirm.Wait()
}

// stompExchange sends a frame, and gives the next one that arrives.
func stompExchange(nc net.Conn, frame string) string {
	_, _ = io.WriteString(nc, frame+"\x00")
	reply, _ := bufio.NewReader(nc).ReadString(0)
	return strings.TrimLeft(reply, "\n")
}

// stompLogin gives the command of the answer to CONNECT, or "" if there is none.
func stompLogin(nc net.Conn, name, password string) string {
	defer nc.Close()
	login := ""
	if name != "" {
		login = fmt.Sprintf("login:%s\npasscode:%s\n", name, password)
	}
	command, _, _ := strings.Cut(stompExchange(nc, "CONNECT\naccept-version:1.2\nhost:/\n"+login+"\n"), "\n")
	return command
}

func get(t *testing.T, transport *http.Transport, url string) (status int, body string) {
	t.Helper()
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Get(url)
	check(t, err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}
