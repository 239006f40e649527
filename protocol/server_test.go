package protocol

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

type handlerFunc func(context.Context, *Conn)

func (f handlerFunc) Serve(ctx context.Context, c *Conn) { f(ctx, c) }

// echo sends back what it reads, and at the end why it stopped.
var echo = handlerFunc(func(_ context.Context, c *Conn) {
	for {
		if err := c.Fill(); err != nil {
			_ = c.WriteFrames([]byte(err.Error()))
			return
		}
		switch string(c.Buffered()) {
		case "login":
			c.loggedIn()
		case "panic":
			panic("a bug")
		}
		_, _ = c.WriteFrames(c.Buffered()), c.Flush()
		c.Discard(len(c.Buffered()))
	}
})

func listen(t *testing.T, opts Options, h Handler) (s *Server, dial func() net.Conn) {
	s = NewServer(opts)
	t.Cleanup(s.Shutdown)
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	s.Accept(ln, nil, h)
	return s, func() net.Conn {
		nc := must(net.Dial("tcp", ln.Addr().String()))
		t.Cleanup(func() { _ = nc.Close() })
		return nc
	}
}

func expectEcho(t *testing.T, nc net.Conn, text string) {
	t.Helper()
	must(io.WriteString(nc, text))
	got := make([]byte, len(text))
	if _, err := io.ReadFull(nc, got); err != nil || string(got) != text {
		t.Fatalf("got %q, %v; want %q", got, err, text)
	}
}

func expectLast(t *testing.T, nc net.Conn, text string) {
	t.Helper()
	defer nc.Close()
	if got, err := io.ReadAll(nc); err != nil || string(got) != text {
		t.Fatalf("got %.80q (%d bytes), %v; want %.80q", got, len(got), err, text)
	}
}

func TestShutdownLetsAHandlerSayGoodbye(t *testing.T) {
	s, dial := listen(t, Options{}, echo)
	nc := dial()
	expectEcho(t, nc, "login")
	go s.Shutdown()
	expectLast(t, nc, ErrShutdown.Error())
}

func TestShutdownIsNotHeldByAPeerThatReadsSlowlyOrNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewServer(Options{})
		flood := handlerFunc(func(_ context.Context, c *Conn) {
			for body := make([]byte, writePiece); c.WriteBody(body) == nil; {
				body[0]++
			}
		})
		deaf, _ := net.Pipe()
		slow, reader := net.Pipe()
		go s.ServeConn(deaf, Peer{}, flood)
		go s.ServeConn(slow, Peer{}, flood)
		go func() {
			for err := error(nil); err == nil; _, err = io.CopyN(io.Discard, reader, writePiece) {
				time.Sleep(time.Second)
			}
		}()
		synctest.Wait()
		began := time.Now()
		if s.Shutdown(); time.Since(began) > shutdownTimeout {
			t.Fatalf("took %v", time.Since(began))
		}
		time.Sleep(2 * time.Second) // the slow reader sees the end
	})
}

func TestOnlyAClientThatLogsInOutlivesTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewServer(Options{})
		connect := func(greeting string) net.Conn {
			ours, theirs := net.Pipe()
			go s.ServeConn(ours, Peer{}, echo)
			expectEcho(t, theirs, greeting)
			return theirs
		}
		good, late := connect("login"), connect("hello")
		began := time.Now()
		if expectLast(t, late, ErrLoginTimeout.Error()); time.Since(began) != DefaultLoginTimeout {
			t.Fatalf("closed after %v", time.Since(began))
		}
		time.Sleep(time.Hour)
		expectEcho(t, good, "still here")
		s.Shutdown()
	})
}

func TestTheLastFrameArrivesDespiteUnreadInput(t *testing.T) {
	farewell := string(randomBytes(1 << 20))
	sent := make(chan struct{})
	_, dial := listen(t, Options{}, handlerFunc(func(_ context.Context, c *Conn) {
		<-sent
		_ = c.WriteFrames([]byte(farewell))
	}))
	nc := dial()
	must(io.WriteString(nc, "never read"))
	close(sent)
	expectLast(t, nc, farewell)
}

func TestAPanicClosesOnlyItsOwnConnection(t *testing.T) {
	_, dial := listen(t, Options{}, echo)
	bystander, victim := dial(), dial()
	must(io.WriteString(victim, "panic"))
	expectLast(t, victim, "")
	expectEcho(t, bystander, "hello")
}

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	s, dial := listen(t, Options{MaxConnections: 1}, echo)
	first := dial()
	expectEcho(t, first, "login")
	if _, err := dial().Read(make([]byte, 1)); !errors.Is(err, io.EOF) || s.Refused() != 1 {
		t.Fatalf("second connection: %v; refused %d", err, s.Refused())
	}
	expectEcho(t, first, "hello")
}

func TestWhichAddressesAreLoopback(t *testing.T) {
	for addr, want := range map[string]bool{
		"127.0.0.1:1": true, "127.9.9.9:1": true, "[::1]:1": true, "[::ffff:127.0.0.1]:1": true,
		"192.0.2.1:1": false, "[2001:db8::1]:1": false, "0.0.0.0:1": false, "pipe": false,
	} {
		if peerAt(addr, nil).Loopback != want {
			t.Errorf("%s: want %t", addr, want)
		}
	}
}
