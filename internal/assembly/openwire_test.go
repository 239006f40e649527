package assembly_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/openwire/wire"
)

// openWireLogin gives the broker's refusal, if any. It closes the connection.
func openWireLogin(nc net.Conn, password string) error {
	defer nc.Close()
	login := &wire.ConnectionInfo{ConnectionID: wire.Text("ID:test"), User: wire.Text("guest"), Password: wire.NewText(password)}
	login.ResponseRequired = true
	must(nc.Write(wire.Append(wire.Append(nil, wire.LooseFormat(wire.NewestVersion, 0, 0)), login)))
	for {
		prefix := make([]byte, wire.PrefixSize)
		if _, err := io.ReadFull(nc, prefix); err != nil {
			return err
		}
		frame := slices.Concat(prefix, must(io.ReadAll(io.LimitReader(nc, wire.FrameSize(prefix)-wire.PrefixSize))))
		command, err := new(wire.Decoder).Decode(frame)
		if response, ok := command.(*wire.Response); ok && response.Exception.Class != nil {
			return fmt.Errorf("%s", response.Exception)
		} else if ok || err != nil {
			return err
		}
	}
}

func TestEveryNodeTakesOpenWireOnItsOwnPortsAndOnSTOMPs(t *testing.T) {
	t.Parallel()
	ca := issue("ca", nil)
	c := tlsConfig(t, ca, "")
	c.OpenWireAddr = anyPort
	single := start(t, c)
	leader, follower := startCluster(t, c)
	for _, b := range []*cairn.Broker{single, leader, follower} {
		for _, addr := range []string{b.OpenWireAddr(), b.STOMPAddr()} {
			check(t, openWireLogin(must(net.Dial("tcp", addr)), "guest"))
			wantError(t, openWireLogin(must(net.Dial("tcp", addr)), "wrong"), "SecurityException")
		}
		for _, addr := range []string{b.OpenWireTLSAddr(), b.STOMPSAddr()} {
			check(t, openWireLogin(must(tls.Dial("tcp", addr, client(ca, nil))), "guest"))
		}
	}
	for _, name := range []string{"openwire", "openwire%2Fssl", "amqp10"} {
		if status, body := get(t, &http.Transport{}, "http://guest:guest@"+single.HTTPAddr()+"/api/health/checks/protocol-listener/"+name); status != http.StatusOK {
			t.Errorf("%s: %d %s", name, status, body)
		}
	}
}

func TestOpenWiresUsualPortIsSkippedIfItIsTakenUnlessItWasAskedFor(t *testing.T) {
	const usual = "127.0.0.1:61616"
	c := isolated(cairn.DefaultConfig())
	c.STOMPAddr = cairn.DefaultConfig().STOMPAddr
	b, err := cairn.Start(c)
	if errors.Is(err, syscall.EADDRINUSE) {
		t.Skip("another program has STOMP's default port")
	}
	check(t, err)
	check(t, b.Close())
	if taken, err := net.Listen("tcp", usual); err == nil {
		defer taken.Close()
		if b.OpenWireAddr() != usual {
			t.Errorf("the port was free, and OpenWire was on %q", b.OpenWireAddr())
		}
	}

	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	c.Logger = slog.New(slog.NewTextHandler(log, nil))
	b = start(t, c)
	_, overview := get(t, &http.Transport{}, "http://guest:guest@"+b.HTTPAddr()+"/api/overview")
	if logged := string(must(os.ReadFile(log.Name()))); b.OpenWireAddr() != "" || strings.Contains(overview, "openwire") || !strings.Contains(logged, usual) {
		t.Errorf("OpenWire is on %q, the overview is %s, and the log says %s", b.OpenWireAddr(), overview, logged)
	}
	check(t, b.Close())
	c.OpenWireAddr = usual
	_, err = cairn.Start(c)
	wantError(t, err, usual, "--openwire")
}
