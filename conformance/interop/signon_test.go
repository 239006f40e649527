//go:build interop && unix

package interop

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/peers"
)

const signOnConfig = `
[log]
level = "debug"
[oidc]
issuer = %q
audience = "cairn"
client-id = "console"
client-secret = "console-secret"
[[oidc.group]]
value = "operators"
tags = ["administrator"]
[[queue]]
name = "signon"
`

// TestSignOn logs in with the tokens of a real OpenID provider, through a cluster's
// follower. The program starts that provider, so it is down when the nodes start.
func TestSignOn(t *testing.T) {
	t.Parallel()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	issuer := "http://" + free.Addr().String()
	_ = free.Close()
	binary, _ := filepath.Abs(filepath.Join(root, "bin", "cairn"))
	nodes, err := peers.StartCairnCluster(t.Context(), binary, peers.ClusterOptions{
		Options: peers.Options{Dir: t.TempDir()}, ElectionTimeout: 5 * time.Second, // so that "a" keeps the lead
		Config: fmt.Sprintf(signOnConfig, issuer),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = nodes.Kill() })
	follower := nodes[1]
	java := compileJava(t, "signon").args("WithTokens", openWireURL(follower))
	driveConsole(t, follower, "signon/main.js",
		"ISSUER="+issuer, "CAIRN="+binary, "PYTHON="+python, "STOMP_PORT="+port(t, follower.STOMPAddr), "JAVA_ARGS="+strings.Join(java, "\n"))

	var logs strings.Builder
	for _, node := range nodes {
		log, err := os.ReadFile(node.LogPath())
		if err != nil {
			t.Fatal(err)
		}
		logs.Write(log)
	}
	if !strings.Contains(logs.String(), "login refused") {
		t.Error("the logs have no refusal")
	}
	for line := range strings.Lines(logs.String()) {
		if strings.Contains(line, "eyJ") || strings.Contains(line, "console-secret") { // a token's first two parts begin so
			t.Errorf("a log has a secret: %s", line)
		}
	}
}
