package auth

import (
	"cmp"
	"context"
	"time"

	"github.com/cairnmq/cairn/core/fault"
)

// RefusalDelay is the least time that a failed login takes. It runs from the
// start of the attempt, so it hides how long the check took.
const RefusalDelay = 500 * time.Millisecond

const maxLoggedName = 128

// Origin is where a login comes from.
type Origin struct {
	Addr        string
	Protocol    string
	Loopback    bool
	CertSubject string // the distinguished name of a verified client certificate
}

// A refusal is why a login failed. Only the log is told: the client gets the
// same answer for each.
type refusal string

const (
	unknownUser   refusal = "no such user"
	wrongPassword refusal = "wrong password"
	notLoopback   refusal = "the user may log in only from loopback"
)

// Login checks a name and password, or a token in place of the password. A refusal
// is logged, takes RefusalDelay unless ctx ends first, and does not tell whether the user exists.
func (r *Registry) Login(ctx context.Context, name, password string, from Origin) (*User, error) {
	if r.TakesAsToken(password) {
		return r.loginByToken(ctx, name, password, from)
	}
	began := time.Now()
	d := r.current.Load()
	cred, why := d.admit(name, from)
	wellKnown := name == guestName && password == guestPassword
	if wellKnown && !from.Loopback { // however guest was defined
		cred, why = credential{}, cmp.Or(why, notLoopback)
	}
	matched, err := r.verifier.verify(ctx, cred, d.decoy, name, password)
	if err != nil {
		r.logRefusal(name, from, "it ended while waiting for its password check")
		return nil, fault.New(fault.AccessRefused, "the login ended before its password could be checked: try again")
	}
	if matched {
		return &User{name: name, registry: r, credential: cred, loopbackOnly: wellKnown}, nil
	}
	if why == "" {
		why = wrongPassword
	}
	r.refuse(ctx, began, name, from, why)
	return nil, fault.New(fault.AccessRefused,
		"login refused: check the user name and password (guest works only from loopback); the broker's log has the cause")
}

// LoginExternal logs in the user whom a verified client certificate names: by its
// whole subject, as RabbitMQ does, or else by name, its common name.
func (r *Registry) LoginExternal(ctx context.Context, name string, from Origin) (*User, error) {
	d := r.current.Load()
	if d.accounts[from.CertSubject] != nil {
		name = from.CertSubject
	}
	cred, why := d.admit(name, from)
	if why != "" {
		r.refuse(ctx, time.Now(), cmp.Or(from.CertSubject, name), from, why)
		return nil, fault.New(fault.AccessRefused,
			"login refused: the certificate names no user who may log in from here; the broker's log has the cause")
	}
	return &User{name: name, registry: r, credential: cred}, nil
}

// LoginAnonymous logs in a client that gave no name, as guest. It works only
// from loopback, and only while guest has its well-known password.
func (r *Registry) LoginAnonymous(ctx context.Context, from Origin) (*User, error) {
	if from.Loopback {
		return r.Login(ctx, guestName, guestPassword, from)
	}
	r.refuse(ctx, time.Now(), guestName, from, "a login without a name works only from loopback")
	return nil, fault.New(fault.AccessRefused, "login refused: give a user name and password")
}

// admit gives the credential to check. With a refusal it gives one that no
// password matches.
func (d *directory) admit(name string, from Origin) (credential, refusal) {
	a := d.accounts[name]
	switch {
	case a == nil:
		return credential{}, unknownUser
	case a.loopbackOnly && !from.Loopback:
		return credential{}, notLoopback
	}
	return a.credential, ""
}

// refuse logs a failed login and waits out its delay.
func (r *Registry) refuse(ctx context.Context, began time.Time, name string, from Origin, why refusal) {
	r.logRefusal(name, from, why)
	timer := time.NewTimer(RefusalDelay - time.Since(began))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}

func (r *Registry) logRefusal(name string, from Origin, why refusal) {
	r.refused.Add(1)
	name = withoutToken(name)
	r.log.Warn("login refused", "user", name[:min(len(name), maxLoggedName)], "from", from.Addr, "cause", string(why))
	if watch := r.loginWatcher.Load(); watch != nil {
		(*watch)(name, from, string(why))
	}
}

// WatchFailedLogins has watch, which must not wait, told of each from now on.
func (r *Registry) WatchFailedLogins(watch func(name string, from Origin, cause string)) {
	r.loginWatcher.Store(&watch)
}
