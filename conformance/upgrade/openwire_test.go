package upgrade

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/openwire/wire"
)

// withOpenWirePort wraps a binary, since nodes are started with flags that the release knows.
func withOpenWirePort(t *testing.T, binary string) (wrapper, addr string) {
	port, err := peers.LastingPorts(1)
	check(t, err)
	wrapper, addr = filepath.Join(t.TempDir(), "cairn"), fmt.Sprint("127.0.0.1:", port)
	check(t, os.WriteFile(wrapper, fmt.Appendf(nil, "#!/bin/sh\nexec '%s' \"$@\" --openwire %s\n", binary, addr), 0o700))
	return wrapper, addr
}

// wantOpenWireRefused needs a node whose leader is the release.
func wantOpenWireRefused(t *testing.T, addr string) {
	t.Helper()
	c, err := net.Dial("tcp", addr)
	check(t, err)
	defer c.Close()
	_, err = c.Write(wire.Append(nil, wire.LooseFormat(wire.NewestVersion, 0, 0)))
	check(t, err)
	if answer, err := io.ReadAll(c); !strings.Contains(string(answer), wire.Magic) || !strings.Contains(string(answer), "finish the upgrade") {
		t.Errorf("an OpenWire client was told %q, with the error %v", answer, err)
	}
}
