package socket

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tap is a socket that counts its writes, and holds back their last bytes.
type tap struct {
	net.Conn
	writes, holds int
	held          []byte
}

func (c *tap) Write(b []byte) (int, error) {
	c.writes, c.held = c.writes+1, bytes.Clone(b[len(b)-c.holds:])
	n, err := c.Conn.Write(b[:len(b)-c.holds])
	return n + c.holds, err
}

// securePair has shaken hands.
func securePair(t *testing.T) (client, server *TLS, below *tap) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	certificate, err := x509.CreateCertificate(rand.NewChaCha8([32]byte{}), &x509.Certificate{}, &x509.Certificate{}, public, private)
	check(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}, InsecureSkipVerify: true}
	near, far := pair(t)
	below = &tap{Conn: near}
	client, server = Client(below, config), Server(far, config)
	written := make(chan error, 1)
	go func() {
		_, err := client.Write([]byte{0})
		written <- err
	}()
	_, err = server.Read(make([]byte, 1))
	check(t, errors.Join(err, <-written))
	below.writes = 0
	return client, server, below
}

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestRecordsShareAWriteAndAReadWhichWaitsForNoHalfRecord(t *testing.T) {
	client, server, below := securePair(t)
	if server.below.arrived == nil {
		t.Skip("this system's sockets cannot be read without waiting")
	}
	want, got := random(20<<10), make([]byte, 64<<10)
	below.holds = 1
	_, err := client.Write(want)
	check(t, err)
	if below.writes != 1 {
		t.Errorf("it took %d writes", below.writes)
	}
	n, err := server.Read(got)
	check(t, err)
	if n < len(want)/2 || n == len(want) { // the first records are small
		t.Fatalf("a read gave %d of %d bytes, of which only the last record is missing", n, len(want))
	}
	_, err = below.Conn.Write(below.held)
	check(t, err)
	_, err = io.ReadFull(server, got[n:len(want)])
	if check(t, err); !bytes.Equal(got[:len(want)], want) {
		t.Error("the bytes differ")
	}
}

func TestAllThatIsWrittenOverTLSArrivesBeforeTheEnd(t *testing.T) {
	client, server, _ := securePair(t)
	want := random(8 << 20)
	written := make(chan error, 1)
	go func() {
		var err error
		for rest, r := want, rand.New(rand.NewPCG(1, 1)); len(rest) > 0 && err == nil; {
			n := min(len(rest), 1+r.IntN(1<<r.IntN(21)))
			_, err = client.Write(rest[:n])
			rest = rest[n:]
		}
		written <- errors.Join(err, client.CloseWrite())
	}()
	got, err := io.ReadAll(server)
	if check(t, errors.Join(err, <-written)); !bytes.Equal(got, want) {
		t.Errorf("got %d of %d bytes, or other ones", len(got), len(want))
	}
}

func TestNoRecordFollowsOneThatWasLost(t *testing.T) {
	client, _, below := securePair(t)
	for _, deadline := range []time.Time{time.Unix(1, 0), {}} {
		check(t, client.SetWriteDeadline(deadline))
		if n, err := client.Write([]byte("confirm")); n != 0 || !errors.Is(err, os.ErrDeadlineExceeded) || below.writes != 1 {
			t.Errorf("%d bytes count as written after %d tries, with the error %v", n, below.writes, err)
		}
	}
}

func TestCloseBreaksOffAWriteThatNobodyReads(t *testing.T) {
	client, server, _ := securePair(t)
	written := make(chan error, 1)
	go func() {
		_, err := client.Write(make([]byte, 64<<20))
		written <- err
	}()
	_, err := server.Read(make([]byte, 1))
	check(t, errors.Join(err, client.Close()))
	if err := <-written; !errors.Is(err, net.ErrClosed) {
		t.Errorf("the write ended with %v", err)
	}
}
