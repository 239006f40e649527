package auth

import (
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cairnmq/cairn/core/fault"
)

var (
	local  = Origin{Addr: "127.0.0.1:4000", Loopback: true}
	remote = Origin{Addr: "192.0.2.1:4000"}
)

func cheapHash(password string) string {
	return hashWithCost(password, cost{memoryKiB: 8, passes: 1, lanes: 1})
}

func registryOf(t *testing.T, users ...UserSpec) *Registry {
	t.Helper()
	r := NewRegistry(nil)
	replace(t, r, users...)
	return r
}

func replace(t *testing.T, r *Registry, users ...UserSpec) {
	t.Helper()
	if err := r.Replace(users); err != nil {
		t.Fatal(err)
	}
}

// hashCounter counts a Registry's slow hashes, each of which waits for gate.
type hashCounter struct {
	started atomic.Int64
	gate    chan struct{}
}

func holdHashes(r *Registry) *hashCounter {
	c := &hashCounter{gate: make(chan struct{})}
	r.verifier.compute = func(h *slowHash, password string) bool {
		c.started.Add(1)
		<-c.gate
		return h.matches(password)
	}
	return c
}

func (c *hashCounter) expect(t *testing.T, want int) {
	t.Helper()
	synctest.Wait()
	if got := c.started.Load(); got != int64(want) {
		t.Errorf("%d slow hashes were started, want %d", got, want)
	}
}

func expectLogin(t *testing.T, r *Registry, name, password string, from Origin, want bool) {
	t.Helper()
	u, err := r.Login(t.Context(), name, password, from)
	if want && (err != nil || u.Name() != name) || !want && (u != nil || fault.KindOf(err) != fault.AccessRefused) {
		t.Errorf("login of %s with %q from %s: got %v, %v; want success %t", name, password, from.Addr, u, err, want)
	}
}

func TestEachKindOfCredentialTakesOnlyItsPassword(t *testing.T) {
	digest := sha512.Sum512([]byte("salt" + "test12"))
	for name, spec := range map[string]UserSpec{
		"plain":   {Password: "test12"},
		"argon2":  {PasswordHash: HashPassword("test12")},
		"sha-256": {PasswordHash: "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR"}, // salt 908DC60A
		"sha-512": {PasswordHash: base64.StdEncoding.EncodeToString(append([]byte("salt"), digest[:]...))},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				spec.Name = "ann"
				r := registryOf(t, spec)
				expectLogin(t, r, "ann", "test12", remote, true)
				expectLogin(t, r, "ann", "", remote, false)
				expectLogin(t, r, "an", "ntest12", remote, false)
			})
		})
	}
}

func TestUserWithoutPasswordNeedsCertificate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := registryOf(t, UserSpec{Name: "device"}, Guest())
		expectLogin(t, r, "device", "", local, false)
		for name, want := range map[string]bool{"device": true, "stranger": false, "guest": false} {
			if _, err := r.LoginExternal(t.Context(), name, remote); (err == nil) != want {
				t.Errorf("certificate of %s: %v", name, err)
			}
		}
	})
}

func TestGuestWorksOnlyFromLoopback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := registryOf(t, Guest())
		expectLogin(t, r, "guest", "guest", local, true)
		expectLogin(t, r, "guest", "guest", remote, false)
	})
}

func TestAnonymousLoginIsGuestFromLoopback(t *testing.T) {
	for name, c := range map[string]struct {
		user UserSpec
		from Origin
		want bool
	}{
		"from loopback":                  {Guest(), local, true},
		"from elsewhere":                 {Guest(), remote, false},
		"guest may log in from anywhere": {UserSpec{Name: "guest", Password: "guest"}, remote, false},
		"guest has another password":     {UserSpec{Name: "guest", Password: "secret"}, local, false},
		"guest is gone":                  {UserSpec{Name: "admin", Password: "guest"}, local, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			if _, err := registryOf(t, c.user).LoginAnonymous(t.Context(), c.from); (err == nil) != c.want {
				t.Errorf("%s: got %v, want success %t", name, err, c.want)
			}
		})
	}
}

func TestRefusalsAreSlowAndLookAlike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := registryOf(t, Guest(), UserSpec{Name: "plain", Password: "p"}, UserSpec{Name: "hashed", PasswordHash: cheapHash("p")})
		hashes := holdHashes(r)
		close(hashes.gate)
		texts := map[string]bool{}
		for i, name := range []string{"plain", "hashed", "nobody", "guest"} {
			began := time.Now()
			_, err := r.Login(t.Context(), name, "guest", remote)
			if took := time.Since(began); err == nil || took != RefusalDelay {
				t.Fatalf("%s: got %v after %v", name, err, took)
			}
			texts[err.Error()] = true
			hashes.expect(t, i+1)
		}
		if len(texts) != 1 {
			t.Errorf("the refusals differ: %v", texts)
		}
	})
}

func TestRefusalIsLoggedAndItsDelayEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		r := NewRegistry(slog.New(slog.NewTextHandler(&log, nil)))
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		began := time.Now()
		_, err := r.Login(ctx, "eve\n"+strings.Repeat("e", 9000), "hunter2", remote)
		if took := time.Since(began); fault.KindOf(err) != fault.AccessRefused || took != time.Millisecond {
			t.Errorf("got %v after %v", err, took)
		}
		line := log.String()
		if !strings.Contains(line, remote.Addr) || !strings.Contains(line, string(unknownUser)) ||
			strings.Contains(line, "hunter2") || strings.Count(line, "\n") != 1 || len(line) > 500 {
			t.Errorf("logged %q", line)
		}
	})
}

func TestReconnectStormPaysOneHash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ann := UserSpec{Name: "ann", PasswordHash: cheapHash("old")}
		r := registryOf(t, ann)
		r.verifier.hashers = make(chan struct{}, 2)
		hashes := holdHashes(r)
		var storm sync.WaitGroup
		for range 100 {
			storm.Go(func() { expectLogin(t, r, "ann", "old", remote, true) })
		}
		hashes.expect(t, 1)
		close(hashes.gate)
		storm.Wait()

		expectLogin(t, r, "ann", "wrong", remote, false)
		replace(t, r, ann, Guest())
		expectLogin(t, r, "ann", "old", remote, true)
		expectLogin(t, r, "guest", "guest", local, true)
		hashes.expect(t, 2)

		replace(t, r, UserSpec{Name: "ann", PasswordHash: cheapHash("new")})
		expectLogin(t, r, "ann", "old", remote, false)
		expectLogin(t, r, "ann", "new", remote, true)
	})
}

func TestHashesRunAFewAtATimeAndLeaveNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := registryOf(t, UserSpec{Name: "ann", PasswordHash: cheapHash("p")}, UserSpec{Name: "bob", Password: "p"})
		hashes := holdHashes(r)
		var logins sync.WaitGroup
		for i := range 20 {
			logins.Go(func() { expectLogin(t, r, "ann", fmt.Sprint(i), remote, false) })
		}
		hashes.expect(t, cap(r.verifier.hashers))
		expectLogin(t, r, "bob", "p", remote, true)
		close(hashes.gate)
		logins.Wait()
		if n := len(r.verifier.flights); n != 0 {
			t.Errorf("%d flights remain", n)
		}
	})
}

func TestLoginOutlivesTheEqualOneItWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := registryOf(t, UserSpec{Name: "ann", PasswordHash: cheapHash("p")})
		r.verifier.hashers = make(chan struct{}, 1)
		r.verifier.hashers <- struct{}{}
		ctx, cancel := context.WithCancel(t.Context())
		var logins sync.WaitGroup
		logins.Go(func() {
			if _, err := r.Login(ctx, "ann", "p", remote); fault.KindOf(err) != fault.AccessRefused {
				t.Errorf("the cancelled login gave %v", err)
			}
		})
		synctest.Wait()
		logins.Go(func() { expectLogin(t, r, "ann", "p", remote, true) })
		synctest.Wait()
		cancel()
		synctest.Wait()
		<-r.verifier.hashers
		logins.Wait()
	})
}

func TestBadUsersAreRefusedAndChangeNothing(t *testing.T) {
	withCost := func(c string) UserSpec {
		return UserSpec{Name: "a", PasswordHash: strings.Replace(cheapHash("p"), "m=8,t=1,p=1", c, 1)}
	}
	for _, c := range []struct {
		user UserSpec
		want string
	}{
		{UserSpec{}, "no name"},
		{UserSpec{Name: "first"}, "defined twice"},
		{UserSpec{Name: "a", Password: "p", PasswordHash: cheapHash("p")}, "keep one"},
		{UserSpec{Name: "a", PasswordHash: "not a hash"}, "no known format"},
		{UserSpec{Name: "a", PasswordHash: "c2hvcnQ="}, "no known format"},
		{UserSpec{Name: "a", PasswordHash: argonPrefix + "m=8,t=1,p=1$$"}, "no known format"},
		{withCost("m=8,t=1,p=1x"), "no known format"},
		{withCost("m=8,t=0,p=1"), "out of range"},
		{withCost("m=8,t=1,p=0"), "out of range"},
		{withCost("m=99999999,t=1,p=1"), "out of range"},
		{UserSpec{Name: "a", Grants: []Grant{{Vhost: "/", Write: "^(?!amq"}}}, `write permission in vhost "/"`},
		{UserSpec{Name: "a", Grants: []Grant{{Vhost: "/"}, {Vhost: "/"}}}, "two sets"},
	} {
		r := registryOf(t, Guest())
		if err := r.Replace([]UserSpec{{Name: "first"}, c.user}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.user, err, c.want)
		}
		expectLogin(t, r, "guest", "guest", local, true)
	}
}
