package cairn

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// TB is what StartTest needs of a *testing.T or *testing.B.
type TB interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// StartTest starts a broker that lasts as long as the test. A plain port that
// config leaves empty is a free one on loopback, and without a DataDir the
// messages are kept in memory. The test fails if the broker cannot start, or if
// its store fails.
func StartTest(t TB, config Config) *Broker {
	t.Helper()
	for _, addr := range []*string{&config.AMQPAddr, &config.STOMPAddr, &config.OpenWireAddr, &config.HTTPAddr} {
		*addr = cmp.Or(*addr, "127.0.0.1:0")
	}
	if config.DataDir == "" {
		config.DataDir = "cairn-data"
		if config.FS == nil {
			config.FS = vfs.NewMem()
		}
	}
	broker, err := Start(config)
	if err != nil {
		t.Fatalf("cannot start Cairn: %v", err)
	}
	t.Cleanup(func() {
		if err := broker.Close(); err != nil {
			t.Errorf("Cairn failed: %v", err)
		}
	})
	return broker
}
