package protocol

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// halfCloser is a pipe that can end one direction, as TCP can.
type halfCloser struct{ net.Conn }

func (halfCloser) CloseWrite() error { return nil }

// writeBacklog writes twice a second for up to d, and says how long it could.
func writeBacklog(peer net.Conn, d time.Duration) time.Duration {
	began := time.Now()
	for ; time.Since(began) < d; time.Sleep(500 * time.Millisecond) {
		if _, err := io.WriteString(peer, "backlog"); err != nil {
			break
		}
	}
	return time.Since(began)
}

func TestABacklogBehindTheLastFrameIsReadWithinABound(t *testing.T) {
	for _, c := range []struct {
		name        string
		login       bool
		least, most time.Duration
	}{
		{"after a login", true, 20 * time.Second, time.Minute},
		{"from a stranger", false, 0, 2 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ours, peer := net.Pipe()
			go NewServer(Options{}).ServeConn(halfCloser{ours}, Peer{}, handlerFunc(func(_ context.Context, conn *Conn) {
				if c.login {
					conn.loggedIn()
				}
			}))
			if took := writeBacklog(peer, time.Hour); took < c.least || took > c.most {
				t.Errorf("%s, input was read for %v", c.name, took)
			}
		})
	}
}

func TestAPeerThatReadsOnlyAfterWritingItsBacklogGetsTheLastOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, peer := net.Pipe()
		go NewServer(Options{}).ServeConn(halfCloser{ours}, Peer{}, handlerFunc(func(_ context.Context, c *Conn) {
			c.loggedIn()
			c.run(func() error { return c.write([]byte("close-ok")) }, func() {}, func() {})
		}))
		writeBacklog(peer, 10*time.Second)
		expectLast(t, peer, "close-ok")
	})
}
