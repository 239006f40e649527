package assembly

import "testing"

func TestConnectionsLeaveTheStoreItsFiles(t *testing.T) {
	for _, c := range []struct{ configured, files, clients, web int }{
		{0, 1 << 20, 100_000, 65_536},
		{0, 1024, 704, 64},
		{100_000, 8192, 6180, 512},
		{10, 1024, 10, 10},
	} {
		if clients, web := connectionLimits(c.configured, c.files); clients != c.clients || web != c.web {
			t.Errorf("%+v: got %d and %d", c, clients, web)
		}
	}
}
