package config_test

import (
	"testing"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/internal/config"
)

func TestOpenWiresDefaultPortOpensOnlyBesideSTOMPsDefault(t *testing.T) {
	const usual = "127.0.0.1:61616"
	for text, want := range map[string]struct {
		addr     string
		optional bool
	}{
		``:                          {usual, true},
		`amqp = ":5672"`:            {usual, true},
		`stomp = "127.0.0.1:61613"`: {usual, true},
		`stomp = ":61613"`:          {},
		`stomp = "off"`:             {},
		`stomp = "127.0.0.1:61616"`: {},
		`amqp = "127.0.0.1:61616"`:  {},
		`http = ":61616"`:           {},
		`openwire = "off"`:          {},

		`openwire = "127.0.0.1:61616"`:                    {usual, false},
		"openwire = '127.0.0.1:61616'\nstomp = 'off'":     {usual, false},
		"openwire = ':61616'\n[stomp]\naddress = ':5000'": {":61616", false},
	} {
		c := config.Convert[config.Config](load(t, text))
		if addr, optional := openWirePort(&c); addr != want.addr || optional != want.optional {
			t.Errorf("%q: the port is %q, and optional: %t", text, addr, optional)
		}
	}
	embedded := config.Convert[config.Config](cairn.Config{STOMPAddr: cairn.DefaultConfig().STOMPAddr})
	if addr, _ := openWirePort(&embedded); addr != "" {
		t.Errorf("a program that names its ports has got %s too", addr)
	}
}

func openWirePort(c *config.Config) (addr string, optional bool) {
	for _, e := range c.Endpoints() {
		if e.Service == config.OpenWireService {
			return e.Addr, c.IsOptional(e)
		}
	}
	return "", false
}
