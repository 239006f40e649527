package main

import (
	"testing"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func TestAuditSaysWhoPurgedAQueue(t *testing.T) {
	t.Parallel()
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "orders"}}})
	b.run("audit").exits(exit.OK, "No entries")
	fill(t, b, "orders", 1, 3)
	b.run("purge", "orders", "--yes")
	must(b.channel().QueueDeclare(hostileName, true, false, false, false, nil))

	b.run("audit", "--action", "purge", "--user", "guest", "--since", "1d", "--vhost", "/").has("queue.purge guest 127.0.0.1:", "HTTP / orders 3").lacks("declare")
	b.run("audit", "--until", "2001-01-01").exits(exit.OK, "No entries")
	b.run("audit", "--limit", "1").exits(exit.OK, "older entries").lacks("purge")
	if r := b.run("audit", "--limit", "0").has("queue.declare", "queue.purge"); !isPlainText(r.out) {
		t.Errorf("it printed %q", r.out)
	}
	b.try("audit", "--since", "lately").exits(exit.Usage, "--since")
	b.try("audit", "--action", "explode").exits(exit.Failed, "queue.purge")
}

func TestAMigrationIsAuditedAtBothEnds(t *testing.T) {
	m := startMove(t)
	m.declare("orders", nil)
	fill(t, m.old, "orders", 1, 2)
	m.migrate().exits(exit.OK)
	m.old.run("audit").has("definitions.export", "queue.consume")
	m.new.run("audit").has("bridge.set", "bridge.delete").lacks("guest:guest")
	if imports := parsed[[]api.AuditEntry](m.new.run("audit", "--action", "import", "--json")); len(imports) == 0 || imports[0].Count == 0 {
		t.Errorf("the imports are %+v", imports)
	}
}
