package protocol

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// pipe gives a Conn and its peer's end. A write blocks until it is read.
func pipe(t *testing.T) (*Conn, net.Conn) {
	ours, theirs := net.Pipe()
	t.Cleanup(func() { _, _ = ours.Close(), theirs.Close() })
	return NewConn(ours, Peer{}, nil), theirs
}

func tcpPair(t *testing.T) (*Conn, net.Conn) {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	defer ln.Close()
	theirs := must(net.Dial("tcp", ln.Addr().String()))
	ours := must(ln.Accept())
	t.Cleanup(func() { _, _ = ours.Close(), theirs.Close() })
	return NewConn(ours, Peer{}, nil), theirs
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	must(rand.NewChaCha8([32]byte{}).Read(b))
	return b
}

// anySize favours no order of magnitude, up to 2 MiB.
func anySize(r *rand.Rand) int { return 1 + r.IntN(1<<r.IntN(22)) }

func TestReadsAreShortOnlyWhileManySmallMessagesAwaitASync(t *testing.T) {
	const size = 50
	c, peer := pipe(t)
	go func() { _, _ = peer.Write(make([]byte, 4<<20)) }()
	read := func() int {
		c.Discard(len(c.Buffered()))
		must(0, c.Fill())
		return len(c.Buffered())
	}
	for range readPools {
		read()
	}
	c.in.pace(read() / size)
	if n := read(); n != pacedMessages*size {
		t.Errorf("a paced read has %d messages, want %d", n/size, pacedMessages)
	}
	if c.in.pace(0); read() <= pacedMessages*size {
		t.Error("reads stay short when nothing waits for a sync")
	}
}

func TestFillKeepsEveryByteWhateverTheFrameSizes(t *testing.T) {
	for name, connect := range map[string]func(*testing.T) (*Conn, net.Conn){"tcp": tcpPair, "stream": pipe} {
		t.Run(name, func(t *testing.T) {
			c, peer := connect(t)
			want := randomBytes(16 << 20)
			go func(rest []byte) {
				defer peer.Close()
				for r := rand.New(rand.NewPCG(1, 1)); len(rest) > 0; {
					n, err := peer.Write(rest[:min(len(rest), anySize(r))])
					if rest = rest[n:]; err != nil {
						return
					}
				}
			}(want)
			for r := rand.New(rand.NewPCG(2, 2)); len(want) > 0; {
				frame := min(len(want), anySize(r))
				for len(c.Buffered()) < frame {
					if err := c.Fill(); err != nil {
						t.Fatal(err)
					}
				}
				if !bytes.Equal(c.Buffered()[:frame], want[:frame]) {
					t.Fatalf("wrong bytes with %d to go", len(want))
				}
				c.Discard(frame)
				want = want[frame:]
			}
			if err := c.Fill(); !errors.Is(err, io.EOF) {
				t.Fatalf("after the peer closed: %v", err)
			}
		})
	}
}

func TestAWaitingConnectionGivesUpItsLargeBuffers(t *testing.T) {
	c, peer := tcpPair(t)
	const size = 2 << 20
	go func() { _, _ = peer.Write(make([]byte, size)) }()
	for len(c.Buffered()) < size {
		if err := c.Fill(); err != nil {
			t.Fatal(err)
		}
	}
	c.Discard(size)
	if err := errors.Join(c.WriteFrames([]byte("x")), c.Flush()); err != nil {
		t.Fatal(err)
	}
	c.SetIdleTimeout(100 * time.Millisecond)
	if err := c.Fill(); !errors.Is(err, ErrIdle) {
		t.Fatal(err)
	}
	_, mustHoldOne := c.in.socket.(streamReader)
	if len(c.in.buf) >= size || c.in.buf != nil && !mustHoldOne || c.out.buf != nil {
		t.Fatalf("holds %d bytes to read and %d to write", len(c.in.buf), cap(c.out.buf))
	}
}

func TestWritesArriveInOrderAndAreCounted(t *testing.T) {
	c, peer := pipe(t)
	want := randomBytes(8 << 20)
	got := make(chan []byte)
	go func() { got <- must(io.ReadAll(peer)) }()
	r := rand.New(rand.NewPCG(3, 3))
	for done := 0; done < len(want); {
		piece := want[done:min(len(want), done+anySize(r))]
		var err error
		if r.IntN(2) == 0 {
			err = c.WriteBody(piece)
		} else {
			err = c.Filled(append(c.Space(), piece...))
		}
		if done += len(piece); err != nil || c.Queued() != int64(done) || c.Sent() > c.Queued() {
			t.Fatalf("after %d bytes: queued %d, sent %d, error %v", done, c.Queued(), c.Sent(), err)
		}
	}
	c.finish()
	if !bytes.Equal(<-got, want) || c.Sent() != int64(len(want)) {
		t.Fatalf("the peer got other bytes; sent %d", c.Sent())
	}
}

func TestSentCountsOnlyWhatTheSocketTook(t *testing.T) {
	c, peer := pipe(t)
	go func() {
		must(peer.Read(make([]byte, 4)))
		_ = peer.Close()
	}()
	if err := errors.Join(c.WriteFrames([]byte("0123456789")), c.Flush()); err == nil || c.Sent() != 4 || c.Queued() != 10 {
		t.Fatalf("sent %d of %d, error %v", c.Sent(), c.Queued(), err)
	}
	if c.WriteFrames([]byte("more")) == nil {
		t.Fatal("a write after a failure succeeded")
	}
}

func TestIdleTimeCountsOnlyWhileWaitingInFill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, peer := pipe(t)
		c.SetIdleTimeout(time.Second)
		time.Sleep(time.Minute) // the reader is busy with something else
		for range 5 {
			time.AfterFunc(999*time.Millisecond, func() { _, _ = peer.Write([]byte("\n")) })
			if err := c.Fill(); err != nil {
				t.Fatal(err)
			}
		}
		began := time.Now()
		if err := c.Fill(); !errors.Is(err, ErrIdle) || time.Since(began) != time.Second {
			t.Fatalf("%v after %v", err, time.Since(began))
		}
	})
}

func TestKeepAliveBeatsEarlyAndOnlyInSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := pipe(t)
		var beats atomic.Int32
		c.keepAlive(time.Second, func() { beats.Add(1) })
		for range 30 {
			c.out.sent.Add(1)
			time.Sleep(310 * time.Millisecond)
		}
		if beats.Load() != 0 {
			t.Fatal("beat while there was traffic")
		}
		for want := int32(1); want <= 10; want++ {
			c.out.sent.Add(1)
			time.Sleep(930 * time.Millisecond)
			if beats.Load() != want {
				t.Fatalf("%d beats in %d silences", beats.Load(), want)
			}
		}
		time.Sleep(time.Minute)
		if beats.Load() != 10 {
			t.Fatal("beats piled up behind one that was not written")
		}
		c.finish()
	})
}

func TestAPeerThatNeverReadsCannotHoldAClosingConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := pipe(t)
		var err error
		c.run(func() error {
			err = c.WriteBody(make([]byte, 1<<20))
			return err
		}, synctest.Wait, func() {})
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal(err)
		}
	})
}

func TestASlowPeerStillGetsTheLastOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, peer := pipe(t)
		const pieces = 8
		go func() {
			for range pieces {
				time.Sleep(stallTimeout / 2)
				_, _ = io.CopyN(io.Discard, peer, writePiece)
			}
		}()
		c.run(func() error { return c.WriteBody(make([]byte, pieces*writePiece)) }, func() {}, func() {})
		if c.Sent() != pieces*writePiece {
			t.Fatalf("sent %d", c.Sent())
		}
	})
}

func TestAFailedWriterEndsFill(t *testing.T) {
	broken := errors.New("broken")
	for want, pump := range map[error]func() error{
		broken:          func() error { return broken },
		errWriterFailed: func() error { panic("a bug") },
	} {
		c, _ := pipe(t)
		var got error
		closed := false
		c.run(pump, func() { got = c.Fill() }, func() { closed = true })
		<-c.done
		if !errors.Is(got, want) || !closed {
			t.Errorf("Fill gave %v, want %v; client closed: %t", got, want, closed)
		}
	}
}
