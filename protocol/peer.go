package protocol

import (
	"cmp"
	"crypto/tls"
	"net/http"
	"net/netip"
	"slices"

	"github.com/cairnmq/cairn/core/auth"
)

// Peer is what the transport knows about the other end of a connection.
type Peer struct {
	Addr     string
	Loopback bool
	// CertName is the common name of a verified client certificate, or its subject
	// if it has none. CertSubject is its whole distinguished name.
	CertName, CertSubject string
	TLS                   bool
}

// Origin gives the facts that a login is judged by.
func (p Peer) Origin() auth.Origin {
	return auth.Origin{Addr: p.Addr, Loopback: p.Loopback, CertSubject: p.CertSubject}
}

func peerAt(addr string, state *tls.ConnectionState) Peer {
	p := Peer{Addr: addr, TLS: state != nil}
	if ap, err := netip.ParseAddrPort(addr); err == nil {
		p.Loopback = ap.Addr().Unmap().IsLoopback()
	}
	if state != nil && len(state.VerifiedChains) > 0 {
		cert := state.VerifiedChains[0][0]
		p.CertSubject = subjectOf(cert)
		p.CertName = cmp.Or(cert.Subject.CommonName, p.CertSubject)
	}
	return p
}

// proxyHeaders are the marks that proxies leave on a request.
var proxyHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

// RequestPeer says who sent r. The address and the certificate of a proxy are
// not its client's, so a proxied request is neither from loopback nor certified.
func RequestPeer(r *http.Request) Peer {
	p, relayed := r.Context().Value(peerKey{}).(Peer)
	if !relayed {
		p = peerAt(r.RemoteAddr, r.TLS)
	}
	if slices.ContainsFunc(proxyHeaders, func(name string) bool { return len(r.Header[name]) > 0 }) {
		p.Loopback, p.CertName, p.CertSubject = false, "", ""
	}
	return p
}
