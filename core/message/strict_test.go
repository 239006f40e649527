package message

import (
	"slices"
	"testing"
)

func TestStrictNamesKeepTheirStoredForm(t *testing.T) {
	for stored, names := range map[string][]string{
		"":                   nil,
		"a,b%2Cc,100%":       {"a", "b%2Cc", "100%"}, // as format 1 has always had them
		",a%2Cb,c,,%2C%252C": {"a,b", "c", ",%2C"},
	} {
		if got := slices.Collect((&Message{Strict: stored}).StrictNames()); !slices.Equal(got, names) || JoinStrict(names) != stored {
			t.Errorf("%q reads as %q, and %q is stored as %q", stored, got, names, JoinStrict(names))
		}
	}
}
