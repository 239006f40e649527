package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"
)

func pair(t *testing.T) (near, far net.Conn) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	near, dialErr := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	if dialErr != nil {
		t.Fatal(dialErr)
	}
	if far, err = listener.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return Wrap(near), Wrap(far)
}

func TestAWriteLargerThanTheBuffersArrivesWhole(t *testing.T) {
	near, far := pair(t)
	want := make([]byte, 32<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	written := make(chan error, 1)
	go func() {
		_, err := near.Write(want)
		written <- errors.Join(err, near.Close())
	}()
	got, err := io.ReadAll(far)
	if err := errors.Join(err, <-written); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d of %d bytes, and error %v", len(got), len(want), err)
	}
}

func TestADeadlineOrACloseEndsAWait(t *testing.T) {
	for want, end := range map[error]func(net.Conn) error{
		os.ErrDeadlineExceeded: func(c net.Conn) error { return c.SetDeadline(time.Unix(1, 0)) },
		net.ErrClosed:          net.Conn.Close,
	} {
		near, far := pair(t)
		ended := make(chan error, 2)
		for _, transfer := range []func([]byte) (int, error){near.Read, near.Write} {
			go func() {
				_, err := transfer(make([]byte, 64<<20))
				ended <- err
			}()
		}
		if _, err := far.Read(make([]byte, 1)); err != nil || end(near) != nil {
			t.Fatal("the write did not start, or could not be ended:", err)
		}
		for range cap(ended) {
			if err := <-ended; !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
}

func TestAWriteToAClosedPeerFails(t *testing.T) {
	near, far := pair(t)
	if err := far.Close(); err != nil {
		t.Fatal(err)
	}
	if n, err := near.Write(make([]byte, 64<<20)); err == nil {
		t.Errorf("wrote %d bytes without an error", n)
	}
}
