package txn

import "testing"

func TestAnXIDHasOneNameAndComesBackFromIt(t *testing.T) {
	const name = "-5:ff3a00:"
	if got := (XID{-5, []byte{0xff, ':', 0}, nil}).Name(); got != name {
		t.Errorf("prepared transactions would not be found under %s", got)
	}
	if x, ok := ParseName(name); !ok || x.FormatID != -5 || string(x.Global) != "\xff:\x00" || len(x.Branch) > 0 {
		t.Errorf("got %+v, %t", x, ok)
	}
	for _, other := range []string{"", "order-1", "1:ff", "1:FF:00", "01:ff:00", "x:ff:00", "1:f:00", "1:ff:00:", "4294967296:ff:00"} {
		if x, ok := ParseName(other); ok {
			t.Errorf("%q was read as %+v", other, x)
		}
	}
}
