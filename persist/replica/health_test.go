package replica

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"slices"
	"testing"
	"time"
)

func TestOnlyUnknownNamesShowThatNodesAreNotCreated(t *testing.T) {
	unknown := answer{err: &net.OpError{Err: &net.DNSError{IsNotFound: true}}}
	began := time.Now()
	first := judge(map[string]answer{"b": unknown, "c": unknown}, nil, began)
	if !slices.Equal(first.missing, []string{"b", "c"}) {
		t.Errorf("missing: %v", first.missing)
	}
	for what, c := range map[string]struct {
		b     answer
		since time.Time
	}{
		"has no leader": {answer{}, began},
		"has a leader":  {b: answer{reply: reply{HasLeader: true}}},
		"is silent":     {b: answer{err: os.ErrDeadlineExceeded}},
		"has no DNS":    {b: answer{err: &net.DNSError{IsTimeout: true}}},
	} {
		if found := judge(map[string]answer{"b": c.b, "c": unknown}, first, began.Add(time.Minute)); !found.uncreatedSince.Equal(c.since) {
			t.Errorf("when b %s: since %v", what, found.uncreatedSince)
		}
	}
}

func TestAReplacedSecretCountsOnlyForAWhile(t *testing.T) {
	var k keyring
	if err := errors.Join(k.use("old"), k.use("new")); err != nil {
		t.Fatal(err)
	}
	hello := &tls.ClientHelloInfo{ServerName: k.previous.ServerName}
	if key, _ := k.forCaller(hello); key != k.previous {
		t.Error("the old one does not count")
	}
	k.replacedAt = time.Now().Add(-secretOverlap - time.Second)
	if key, _ := k.forCaller(hello); key != k.current || len(k.valid()) != 1 {
		t.Error("the old one still counts")
	}
}
