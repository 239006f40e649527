package upgrade

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/peers"
)

const (
	releaseCommit = "b4a649a"
	repository    = "../.."
	patience      = time.Minute
)

// scratch holds the binaries, which are built once for all tests.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "cairn-upgrade"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

var errNoHistory = errors.New("the release is built from commit " + releaseCommit + ", which needs git and a clone with the whole history")

var buildRelease = sync.OnceValues(func() (string, error) {
	git := func(args ...string) ([]byte, error) {
		return exec.Command("git", append([]string{"-C", repository}, args...)...).Output()
	}
	if _, err := git("cat-file", "-e", releaseCommit+"^{commit}"); err != nil {
		return "", errors.Join(errNoHistory, err)
	}
	archive, err := git("archive", releaseCommit)
	source, binary := filepath.Join(scratch, "source"), filepath.Join(scratch, "cairn-release")
	if err == nil {
		err = unpack(archive, source)
	}
	if err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", binary, "./cmd/cairn")
	build.Dir, build.Env = source, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", build, err, out)
	}
	return binary, nil
})

var buildCurrent = sync.OnceValues(func() (string, error) { return peers.BuildCairn(context.Background(), scratch) })

func unpack(archive []byte, dir string) error {
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if header.Typeflag == tar.TypeReg {
			path := filepath.Join(dir, header.Name)
			content, err := io.ReadAll(r)
			if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, content, 0o600)); err != nil {
				return err
			}
		}
	}
}

// binaries gives the paths of the release's cairn and this checkout's.
func binaries(t *testing.T) (release, current string) {
	t.Helper()
	release, err := buildRelease()
	if errors.Is(err, errNoHistory) {
		t.Skip(err)
	}
	check(t, err)
	current, err = buildCurrent()
	check(t, err)
	return release, current
}

// installation is the path by which brokers are started. Those that run are not
// affected when another binary is installed there.
type installation string

func newInstallation(t *testing.T, binary string) installation {
	at := installation(filepath.Join(t.TempDir(), "cairn"))
	check(t, os.Symlink(binary, string(at)))
	return at
}

func (at installation) install(t *testing.T, binary string) {
	check(t, errors.Join(os.Remove(string(at)), os.Symlink(binary, string(at))))
}

// startCluster gives three nodes that all vote.
func (at installation) startCluster(t *testing.T) peers.Cluster {
	nodes, err := peers.StartCairnCluster(t.Context(), string(at), peers.ClusterOptions{Options: peers.Options{Dir: t.TempDir()}})
	check(t, err)
	t.Cleanup(func() {
		check(t, nodes.Kill())
		for i := 0; t.Failed() && i < len(nodes); i++ {
			t.Logf("the log of node %s:\n%s", peers.NodeNames[i], logOf(t, nodes[i]))
		}
	})
	_, err = peers.AwaitWhole(t.Context(), nodes[0].HTTPAddr)
	check(t, err)
	return nodes
}

func logOf(t *testing.T, b *peers.Broker) string {
	text, err := os.ReadFile(b.LogPath())
	check(t, err)
	return string(text)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// broker is a running broker, or one node of a cluster.
type broker struct{ amqp, stomp, http string }

func process(b *peers.Broker) broker { return broker{b.AMQPAddr, b.STOMPAddr, b.HTTPAddr} }

func (b broker) endpoint() client.Endpoint {
	return client.Endpoint{AMQP: b.amqp, STOMP: b.stomp, User: "guest", Password: "guest", Vhost: "/", Patience: patience}
}

func (b broker) connect(t *testing.T, p client.Protocol) *client.Client {
	t.Helper()
	c, err := client.Dial(t, p, b.endpoint())
	check(t, err)
	return c
}

// try gives the body of an answer from the HTTP API, and fails unless that is a success.
func (b broker) try(ctx context.Context, method, path, body string) (string, error) {
	r, err := http.NewRequestWithContext(ctx, method, "http://guest:guest@"+b.http+"/api/"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Close = true
	answer, err := http.DefaultClient.Do(r)
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if err == nil && answer.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s %s", method, path, answer.Status, text)
	}
	return string(text), err
}

func (b broker) request(t *testing.T, method, path, body string) string {
	t.Helper()
	text, err := b.try(t.Context(), method, path, body)
	check(t, err)
	return text
}

// eventually repeats try until it succeeds.
func eventually(t *testing.T, try func() error) {
	t.Helper()
	for end := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(end) {
			t.Fatal(err)
		}
	}
}
