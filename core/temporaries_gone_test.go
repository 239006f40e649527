package core

import (
	"strconv"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
)

func TestOnlyItsUserCreatesATemporaryDestinationAgain(t *testing.T) {
	r := newRig(t, Options{})
	stranger := r.another()
	stranger.user = "stranger"
	for _, temporary := range []Temporary{{ID: "ID:a:1"}, {ID: "ID:a:2", Topic: true}} {
		for range 2 {
			owner := r.another()
			_, err := owner.CreateTemporary(temporary)
			r.must(err)
			owner.Close()
			_, err = stranger.CreateTemporary(temporary)
			r.refused(err, fault.AccessRefused, "another user's")
		}
	}
}

func TestOneUsersTemporaryDestinationsDoNotPushOutAnothers(t *testing.T) {
	var gone goneTemporaries
	gone.add(Temporary{ID: "kept"}, "quiet")
	for n := range 2 * maxGoneTemporaries {
		gone.add(Temporary{ID: strconv.Itoa(n)}, "busy")
	}
	if !gone.wasAnothers(Temporary{ID: "kept"}, "busy") || len(gone.users) != maxGoneTemporaries+1 {
		t.Errorf("%d are remembered, and the quiet user's as %q's", len(gone.users), gone.users[Temporary{ID: "kept"}])
	}
}
