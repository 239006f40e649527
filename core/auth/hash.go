package auth

import (
	"bytes"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/argon2"
)

const (
	argonPrefix = "$argon2id$v=19$"
	costFormat  = "m=%d,t=%d,p=%d"
	saltBytes   = 16
	keyBytes    = 32

	// A mistyped cost must not exhaust the broker at the first login.
	maxMemoryKiB = 256 << 10
	maxPasses    = 32

	rabbitSaltBytes = 4
)

// The names of algorithms in a definitions file.
const (
	Argon2id     = "argon2id"
	RabbitMD5    = "rabbit_password_hashing_md5"
	RabbitSHA256 = "rabbit_password_hashing_sha256"
)

var defaultCost = cost{memoryKiB: 19 << 10, passes: 2, lanes: 1}

var errHashFormat = errors.New("the password hash is in no known format: " +
	"give an Argon2id hash (" + argonPrefix + "...) or RabbitMQ's salted SHA-256, SHA-512 or MD5 hash in base64")

// HashPassword gives a value for UserSpec.PasswordHash: Argon2id with a random
// salt, in the PHC string format.
func HashPassword(password string) string { return hashWithCost(password, defaultCost) }

// AlgorithmOf names a password hash's algorithm as a definitions file does, or
// gives "" if it is in no known format.
func AlgorithmOf(hash string) string {
	if strings.HasPrefix(hash, argonPrefix) {
		return Argon2id
	}
	salted, err := parseSaltedHash(hash)
	if err != nil {
		return ""
	}
	if len(salted.digest) == md5.Size {
		return RabbitMD5
	}
	return fmt.Sprintf("rabbit_password_hashing_sha%d", 8*len(salted.digest))
}

// GuestHash is a hash of guest's well-known password that RabbitMQ can check.
func GuestHash() string {
	salt := []byte("well")
	digest := sha256.Sum256(append(salt, guestPassword...))
	return base64.StdEncoding.EncodeToString(append(salt, digest[:]...))
}

// IsGuestHash says whether hash is RabbitMQ's of guest's well-known password.
func IsGuestHash(hash string) bool {
	salted, err := parseSaltedHash(hash)
	return err == nil && salted.matches(guestPassword)
}

func hashWithCost(password string, c cost) string {
	salt := randomBytes(saltBytes)
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf(argonPrefix+costFormat+"$%s$%s",
		c.memoryKiB, c.passes, c.lanes, encode(salt), encode(c.derive(password, salt, keyBytes)))
}

type cost struct {
	memoryKiB, passes uint32
	lanes             uint8
}

func (c cost) derive(password string, salt []byte, size int) []byte {
	return argon2.IDKey([]byte(password), salt, c.passes, c.memoryKiB, c.lanes, uint32(size))
}

// slowHash is a parsed Argon2id hash.
type slowHash struct {
	cost      cost
	salt, key []byte
	// verified is the fingerprint of the login that last matched. With one
	// entry for each user, no client can grow the cache or evict another's.
	verified atomic.Pointer[fingerprint]
}

func parseSlowHash(text string) (*slowHash, error) {
	fields := strings.Split(strings.TrimPrefix(text, argonPrefix), "$")
	if len(fields) != 3 {
		return nil, errHashFormat
	}
	var c cost
	_, costErr := fmt.Sscanf(fields[0]+"$", costFormat+"$", &c.memoryKiB, &c.passes, &c.lanes)
	salt, saltErr := base64.RawStdEncoding.DecodeString(fields[1])
	key, keyErr := base64.RawStdEncoding.DecodeString(fields[2])
	if errors.Join(costErr, saltErr, keyErr) != nil || len(salt) < 8 || len(key) < 16 {
		return nil, errHashFormat
	}
	if c.memoryKiB > maxMemoryKiB || c.passes < 1 || c.passes > maxPasses || c.lanes < 1 {
		return nil, fmt.Errorf("the password hash's cost %s is out of range: use m up to %d, t from 1 to %d, and p from 1",
			fields[0], maxMemoryKiB, maxPasses)
	}
	return &slowHash{cost: c, salt: salt, key: key}, nil
}

func (h *slowHash) matches(password string) bool {
	return equal(h.cost.derive(password, h.salt, len(h.key)), h.key)
}

func (h *slowHash) remembers(login fingerprint) bool {
	known := h.verified.Load()
	return known != nil && equal(known[:], login[:])
}

func (h *slowHash) sameAs(other *slowHash) bool {
	return h != nil && other != nil &&
		h.cost == other.cost && bytes.Equal(h.salt, other.salt) && bytes.Equal(h.key, other.key)
}

func (h *slowHash) decoy() *slowHash {
	return &slowHash{cost: h.cost, salt: randomBytes(saltBytes), key: randomBytes(keyBytes)}
}

// saltedHash is RabbitMQ's format: a salt, then the digest of salt and password.
type saltedHash struct {
	algorithm    func() hash.Hash
	salt, digest []byte
}

func parseSaltedHash(text string) (*saltedHash, error) {
	raw, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, errHashFormat
	}
	var algorithm func() hash.Hash
	switch len(raw) - rabbitSaltBytes {
	case md5.Size:
		algorithm = md5.New
	case sha256.Size:
		algorithm = sha256.New
	case sha512.Size:
		algorithm = sha512.New
	default:
		return nil, errHashFormat
	}
	return &saltedHash{algorithm, raw[:rabbitSaltBytes], raw[rabbitSaltBytes:]}, nil
}

// matches refuses the empty password, as RabbitMQ does. It stores a hash of that
// for a user who was given none, and exports it like any other.
func (h *saltedHash) matches(password string) bool {
	sum := h.algorithm()
	sum.Write(h.salt)
	sum.Write([]byte(password))
	return equal(sum.Sum(nil), h.digest) && password != ""
}

func equal(a, b []byte) bool { return subtle.ConstantTimeCompare(a, b) == 1 }

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}
