//go:build interop && linux

package interop

import (
	"database/sql"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/peers"
)

var springJars = []string{
	"jcl-over-slf4j", "btm", "postgresql", "geronimo-jta-1.2-spec", "spring3-core", "spring3-beans", "spring3-context",
	"spring3-aop", "spring3-transaction", "spring3-messaging", "spring3-jms", "spring3-jdbc",
}

// TestSpring runs the programs of docs/spring.md as they are printed, apart from a
// trace of their XA verbs.
func TestSpring(t *testing.T) {
	needOpenWire(t)
	t.Parallel()
	page := sections(t, "docs/spring.md")
	plain, jta := page[0], page[1]
	sources := t.TempDir()
	succeed(t, os.CopyFS(sources, os.DirFS("testdata/spring")))
	for name, source := range map[string]string{"Orders.java": plain.block(t, "java"), "Payments.java": withXATrace.Replace(jta.block(t, "java"))} {
		succeed(t, os.WriteFile(filepath.Join(sources, name), []byte(source), 0o600))
	}
	program := compileJava(t, sources, springJars...)

	t.Run(plain.title, func(t *testing.T) {
		if got, err := program.run(t, nil, "Orders", openWireURL(startOwnBroker(t))); err != nil || got != plain.block(t, "text") {
			t.Errorf("the program (error: %v) printed:\n%s\nThe page shows:\n%s", err, got, plain.block(t, "text"))
		}
	})
	database := startPostgres(t)
	for _, scheme := range []string{"tcp", "failover"} {
		t.Run(jta.title+" over "+scheme, func(t *testing.T) {
			b := startOwnBroker(t)
			url := openWireURL(b)
			if scheme == "failover" {
				needCairnForJMS(t, "a consumer that the client leaks keeps its message there")
				url = failoverURL(url)
				succeed(t, dialSTOMP(t, b).TryDeclare("payments", client.Table{"x-consumer-timeout": 1000}))
			}
			s := &paymentService{t: t, program: program, dir: t.TempDir(), url: url, broker: b, database: database, db: database.open()}
			defer s.db.Close()
			_, err := s.db.Exec("DROP TABLE IF EXISTS payments; " + jta.block(t, "sql"))
			succeed(t, err)
			s.runThroughKills(sized(3, 30))
			s.audit()
		})
	}
}

// paymentService is the recipe's application and its two servers.
type paymentService struct {
	t        *testing.T
	program  javaProgram
	dir, url string // dir keeps the transaction manager's journal
	app      *jvm
	broker   *peers.Broker
	database *postgres
	db       *sql.DB
	payments int
}

func (s *paymentService) start() {
	s.app = s.program.start(s.t, s.dir, "Payments", s.url, s.database.jdbcURL())
}

func (s *paymentService) runThroughKills(count int) {
	kills := []func(){
		func() { s.app.kill(); s.start() },
		func() { killAndRestart(s.t, s.broker) },
		func() { s.database.kill(); s.database.start(50) },
	}
	chooser := newKillChooser()
	s.start()
	for _, i := range chooser.Perm(count) {
		s.awaitWork()
		time.Sleep(time.Duration(chooser.Int64N(int64(50 * time.Millisecond))))
		kills[i%len(kills)]()
	}
	s.await("the last payment", func() bool { return s.number("SELECT count(DISTINCT payment) FROM payments") == s.payments })
	s.awaitRecovery()
	s.app.kill()
	s.t.Logf("%d payments through %d kills", s.payments, count)
}

// awaitWork returns while the application is at work on a backlog.
func (s *paymentService) awaitWork() {
	const backlog = 100
	sender := dialSTOMP(s.t, s.broker)
	defer sender.Close()
	target := s.number("SELECT count(*) FROM payments") + 10
	s.await("more rows", func() bool {
		rows := s.number("SELECT count(*) FROM payments")
		var more []client.Message
		for ; s.payments < rows+backlog; s.payments++ {
			more = append(more, client.Message{Body: strconv.Itoa(s.payments), Mode: client.Persistent, Headers: client.Table{"amq-msg-type": "text"}})
		}
		sender.Publish(client.Queue("payments"), more...)
		return rows >= target
	})
}

// awaitRecovery waits until whatever is prepared now has been resolved.
func (s *paymentService) awaitRecovery() {
	inDoubt := s.prepared()
	s.await("recovery", func() bool {
		for xid := range s.prepared() {
			if inDoubt[xid] > 0 {
				return false
			}
		}
		return true
	})
}

func (s *paymentService) prepared() tally {
	xids := s.column("SELECT gid FROM pg_prepared_xacts")
	if !*useActiveMQ {
		branches, err := peers.Get[[]struct{ XID string }](s.t.Context(), s.broker.HTTPAddr, "/api/xa")
		succeed(s.t, err)
		for _, branch := range branches {
			xids.add(branch.XID)
		}
	}
	return xids
}

func (s *paymentService) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(stallLimit); !done(); time.Sleep(3 * pollInterval) {
		if time.Now().After(deadline) {
			s.t.Errorf("gave up waiting for %s, with these prepared: %v", what, s.prepared())
			s.app.showThreads()
			s.app.kill()
			s.audit()
			s.t.FailNow()
		}
	}
}

func (s *paymentService) number(query string) (n int) {
	succeed(s.t, s.db.QueryRow(query).Scan(&n))
	return n
}

func (s *paymentService) column(query string) tally {
	rows, err := s.db.Query(query)
	succeed(s.t, err)
	defer rows.Close()
	values := tally{}
	for rows.Next() {
		var value string
		succeed(s.t, rows.Scan(&value))
		values.add(value)
	}
	succeed(s.t, rows.Err())
	return values
}

// audit checks that rows and receipts match the payments one for one. The table
// has no key, so that work which is done twice shows.
func (s *paymentService) audit() {
	payments := tally{}
	for n := range s.payments {
		payments.add(strconv.Itoa(n))
	}
	for what, got := range map[string]tally{
		"row":     s.column("SELECT payment FROM payments"),
		"receipt": tallyBodies(takeAll(s.t, s.broker, "receipts")),
	} {
		payments.forbid(s.t, "payments without a "+what, func(n string) bool { return got[n] == 0 })
		got.forbid(s.t, "payments with a "+what+" too many", func(n string) bool { return got[n] > payments[n] })
	}
	for _, queue := range []string{"payments", "ActiveMQ.DLQ"} {
		if left := takeAll(s.t, s.broker, queue); len(left) > 0 {
			s.t.Errorf("%s has %d messages, the first with the headers %v", queue, len(left), left[0].Headers)
		}
	}
	auditXATrace(s.t, s.dir)
}
