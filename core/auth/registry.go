// Package auth holds users, their passwords and their permissions. It is not
// offered as Go API.
//
// Everything here is safe for concurrent use. A Registry publishes its users
// as one immutable directory, so a permission check takes no lock, and a
// connection that is already open sees a change at its next check.
package auth

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cairnmq/cairn/core/quota"
)

const guestName, guestPassword = "guest", "guest"

// The tags, with RabbitMQ's meanings.
const (
	Administrator = "administrator"
	Monitoring    = "monitoring"
	Policymaker   = "policymaker"
	Management    = "management"
	Impersonator  = "impersonator" // may publish with another's user-id
)

// UserSpec describes one user. It has a Password or a PasswordHash; with
// neither, the user can log in only with a client certificate.
type UserSpec struct {
	Name, Password, PasswordHash string
	Tags                         []string
	Grants                       []Grant
	TopicGrants                  []TopicGrant
	Quota                        quota.Quota // which core enforces, and a Registry ignores

	// AllVhosts allows everything in each vhost that no Grant names.
	AllVhosts bool
	// LoopbackOnly refuses logins from other machines.
	LoopbackOnly bool
}

// Guest is the user of a broker that has been given none.
func Guest() UserSpec {
	return UserSpec{
		Name: guestName, Password: guestPassword, Tags: []string{Administrator},
		AllVhosts: true, LoopbackOnly: true,
	}
}

// Registry is the set of users.
type Registry struct {
	log      *slog.Logger
	verifier *verifier
	signOn   *SignOn // nil without single sign-on

	refused      atomic.Uint64
	loginWatcher atomic.Pointer[func(name string, from Origin, cause string)]

	replacing sync.Mutex
	current   atomic.Pointer[directory]
}

// directory is one immutable version of the users.
type directory struct {
	generation uint64
	accounts   map[string]*account
	// decoy costs as much to check as a real slow hash and matches no
	// password. It is nil if no user has a slow hash.
	decoy *slowHash
}

type account struct {
	tags         []string
	credential   credential
	rights       map[string]*rights     // by vhost
	topics       map[string]topicRights // by vhost
	allVhosts    bool
	loopbackOnly bool
}

// NewRegistry makes a Registry with no users. A nil log discards.
func NewRegistry(log *slog.Logger) *Registry {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	r := &Registry{log: log, verifier: newVerifier()}
	r.current.Store(&directory{generation: 1})
	return r
}

// Refused counts the logins that have failed.
func (r *Registry) Refused() uint64 { return r.refused.Load() }

// Has says whether there is a user of that name.
func (r *Registry) Has(name string) bool { return r.current.Load().accounts[name] != nil }

// Check says what Replace would refuse.
func Check(users ...UserSpec) error { return NewRegistry(nil).Replace(users) }

// Replace makes users the whole set, or on an error changes nothing. It
// computes no slow hash.
func (r *Registry) Replace(users []UserSpec) error {
	r.replacing.Lock()
	defer r.replacing.Unlock()

	old := r.current.Load()
	next := &directory{generation: old.generation + 1, accounts: make(map[string]*account, len(users))}
	for _, spec := range users {
		if spec.Name == "" {
			return errors.New("a user has no name: give it one")
		}
		if next.accounts[spec.Name] != nil {
			return fmt.Errorf("user %q is defined twice: remove one", spec.Name)
		}
		a, err := r.newAccount(spec, old.accounts[spec.Name])
		if err != nil {
			return fmt.Errorf("user %q: %w", spec.Name, err)
		}
		next.accounts[spec.Name] = a
		if slow := a.credential.slow; slow != nil && next.decoy == nil {
			next.decoy = slow.decoy()
		}
	}
	r.current.Store(next)
	return nil
}

func (r *Registry) newAccount(spec UserSpec, old *account) (*account, error) {
	cred, err := r.verifier.credentialOf(spec)
	if err != nil {
		return nil, err
	}
	if old != nil && cred.slow.sameAs(old.credential.slow) {
		cred.slow = old.credential.slow // it remembers the verified login
	}
	granted, err := compileGrants(spec.Grants)
	if err != nil {
		return nil, err
	}
	topics, err := compileTopicGrants(spec.Name, spec.TopicGrants)
	if err != nil {
		return nil, err
	}
	return &account{
		tags: slices.Clone(spec.Tags), credential: cred, rights: granted, topics: topics,
		allVhosts: spec.AllVhosts, loopbackOnly: spec.LoopbackOnly,
	}, nil
}

// User is someone who has logged in.
type User struct {
	name     string
	registry *Registry

	credential   credential // as it was at the login
	loopbackOnly bool       // it gave guest's well-known password

	token   atomic.Pointer[token] // nil for a local user
	browser *browserLogin         // set by LoginByCode
}

// ID is what the user owns things by. For a local user that is the name, and for a
// token's it has TokenUserPrefix, so neither gets what is the other's.
func (u *User) ID() string { return u.name }

// Name is how the user is shown. A token's user goes by its ID while a local user has its name.
func (u *User) Name() string {
	if t := u.token.Load(); t != nil && u.registry.current.Load().accounts[t.name] == nil && !strings.HasPrefix(t.name, TokenUserPrefix) {
		return t.name
	}
	return u.name
}

// HasTag reports whether the user has the tag now. A removed user has none.
func (u *User) HasTag(tag string) bool { return slices.Contains(u.Tags(), tag) }

// Tags gives the user's tags now. The caller must not change them.
func (u *User) Tags() []string {
	if t := u.token.Load(); t != nil {
		return t.tags
	}
	if a := u.registry.current.Load().accounts[u.name]; a != nil {
		return a.tags
	}
	return nil
}

// MayEnter reports whether the user has permissions in a vhost now.
func (u *User) MayEnter(vhost string) bool {
	if t := u.token.Load(); t != nil {
		return t.rightsIn(vhost) != nil
	}
	return u.registry.current.Load().rightsOf(u.name, vhost) != nil
}

// CouldLogIn reports whether the user's login would succeed again, from there.
// It would not once the user is removed or has another password, or its token has expired.
func (u *User) CouldLogIn(from Origin) bool {
	if t := u.token.Load(); t != nil {
		return !t.hasExpired()
	}
	now, why := u.registry.current.Load().admit(u.name, from)
	return why == "" && now.sameAs(u.credential) && (from.Loopback || !u.loopbackOnly)
}
