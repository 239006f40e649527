package main

import (
	"strings"
	"testing"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
)

// The moves from a real ActiveMQ are in conformance/interop.
func TestMigrateSaysWhyAnOpenWireAddressIsOfNoUse(t *testing.T) {
	m := startMove(t)
	const password = "hunter2"
	for _, c := range []struct {
		args   []string
		status exit.Status
		want   string
	}{
		{[]string{"tcp://guest:guest@" + m.old.STOMPAddr()}, exit.Usage, "names a Cairn"},
		{[]string{"tcp://guest:" + password + "@" + m.old.STOMPAddr()}, exit.Refused, "cannot log in"},
		{[]string{"tcp://guest:" + password + "@" + m.old.HTTPAddr()}, exit.Unreachable, "no OpenWire greeting"},
		{[]string{"tcp://guest:" + password + "@" + m.old.STOMPAddr() + "?jms.prefetchPolicy.all=1"}, exit.Usage, "only options"},
		{[]string{"tcp://guest:" + password + "/@" + m.old.STOMPAddr()}, exit.Usage, "percent-encoded"},
		{[]string{"tcp://" + m.old.STOMPAddr(), "--unique-ids"}, exit.Usage, "for RabbitMQ"},
	} {
		r := m.new.try(append([]string{"migrate", "--from"}, c.args...)...)
		if r.status != c.status || !strings.Contains(r.notes, c.want) || strings.Contains(r.out+r.notes, password) {
			t.Errorf("%v: %+v", c.args, r)
		}
	}
}
