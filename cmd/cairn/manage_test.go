package main

import (
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func TestQueuesAreListedSortedAndShown(t *testing.T) {
	b := startBroker(t, cairn.Config{Vhosts: []cairn.Vhost{{Name: "shop"}}})
	b.run("queues").exits(exit.OK, "No queues").is("")
	b.run("send", "a", "1")
	b.input("1\n2\n").run("send", "b", "--lines", "-H", "x-max-deliveries=7")
	b.run("queues").has("NAME READY UNACKED", "\na 1 0 0 0", "no consumer").lacks("VHOST")
	if queues := parsed[[]api.Queue](b.run("queues", "--sort", "ready", "--json")); len(queues) != 2 || queues[0].Name != "b" {
		t.Errorf("by depth: %+v", queues)
	}
	b.run("send", "c", "1", "--vhost", "shop")
	b.run("queues", "--match", "^[bc]$").has("/ b 2", "shop c 1").lacks(" a ")
	b.run("queues", "--vhost", "shop").has("shop c 1").lacks(" b ")

	<-must(b.channel().Consume("b", "worker-1", false, false, false, false, nil))
	b.run("queues", "b").has("max-deliveries=7", "consumers 1", "worker-1 guest")
	b.try("queues", "missing").exits(exit.NotFound, "missing")
	b.try("queues", "--sort", "redy").exits(exit.Usage, `did you mean "ready"`)
}

func TestStatusFailsDuringAnAlarm(t *testing.T) {
	b := startBroker(t, cairn.Config{DataDir: t.TempDir(), DiskFreeLimit: math.MaxInt64 / 4})
	eventually(t, func() bool { return b.try("status").status != exit.OK })
	b.try("status").exits(exit.Unhealthy, "publishers are held back").has("alarm ")
	if parsed[api.Overview](b.try("status", "--json").exits(exit.Unhealthy)).Alarm == "" {
		t.Error("the JSON shows no alarm")
	}
}

func TestPreparedTransactionsAreListedAndResolved(t *testing.T) {
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "q"}}})
	b.run("xa").exits(exit.OK, "No prepared")
	ch := b.channel()
	check(t, ch.Tx())
	for _, xid := range []string{"keep/1", "drop 2"} {
		check(t, ch.Publish("", "q", false, false, amqp.Publishing{Body: []byte(xid), DeliveryMode: amqp.Persistent}))
		check(t, ch.Publish("cairn.control", "xa.prepare", false, false, amqp.Publishing{Headers: amqp.Table{"xid": xid}}))
		check(t, ch.TxCommit())
	}
	b.run("xa", "list").has("keep/1 guest", "drop 2 guest")
	b.run("status").has("prepared 2 transactions")
	b.run("xa", "rollback", "drop 2").is("rolled back drop 2\n")
	b.run("xa", "commit", "keep/1", "--json").has(`"ok": true`)
	b.try("xa", "commit", "drop 2").exits(exit.Failed)
	b.run("xa", "--json").is("[]\n")
	b.awaitReady("q", 1)
	b.run("receive", "q", patiently).is("keep/1")
}

func TestAUserIsAddedGrantedChangedAndDeleted(t *testing.T) {
	root := cairn.User{Name: "root", Password: "p@ss", Tags: []string{"administrator"}}
	b := startBroker(t, cairn.Config{Users: []cairn.User{root}, Queues: []cairn.Queue{{Name: "q"}}})
	b.try("status").exits(exit.Refused, `"guest"`, "--url")
	admin, app := b.as("root:p%40ss"), b.as("app:first")

	admin.try("user", "add", "app").exits(exit.Failed, "a password is one line")
	admin.input("first\r\n").run("user", "add", "app")
	admin.input("other").try("user", "add", "app").exits(exit.Failed, "exists")
	admin.input("other").try("user", "password", "ap").exits(exit.NotFound)
	admin.try("user", "tags", "ap", "management").exits(exit.NotFound)
	app.try("send", "q", "body").exits(exit.Refused).lacks("first")

	admin.run("user", "grant", "app", "--write", ".*")
	app.run("send", "q", "body")
	app.try("receive", "q").exits(exit.Refused)
	app.try("status").exits(exit.Refused)
	admin.run("user", "grant", "app")
	admin.run("user", "tags", "app", "management")
	admin.run("user", "permissions", "app").has("app / .* .* .* api")
	app.run("status").has("1 ready")
	app.try("user", "list").exits(exit.Refused)

	admin.input("second").run("user", "password", "app")
	app.try("receive", "q").exits(exit.Refused, `cannot log in as "app"`)
	b.as("app:second").run("receive", "q", patiently).is("body")
	admin.run("user", "add", "machine", "--no-password", "--tags", "monitoring")
	admin.run("user").has("app management api", "machine monitoring api no password", "root administrator configuration")

	admin.run("user", "revoke", "app")
	b.as("app:second").try("send", "q", "body").exits(exit.Refused)
	admin.run("user", "delete", "app")
	admin.run("user", "--json").lacks(`"app"`)
	admin.try("user", "delete", "root").exits(exit.Failed, "configuration")
}

func TestAPolicyIsSpelledAsInTheFileAndReachesALiveQueue(t *testing.T) {
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "orders"}}})
	b.run("policy", "set", "p", "^orders", "max-deliveries=5", "redelivery-delay=15s", "error-queue=404",
		"max-length-bytes=1 KiB", "stop-on=A,B", "redelivery-multiplier=1.5", "transacted=false", "--priority", "3")
	b.run("policy").has("p ^orders all 3 api error-queue=404 max-deliveries=5 max-length-bytes=1024 redelivery-delay=15000")
	b.run("queues", "orders").has("policy p", "error-queue=404", "redelivery-multiplier=1.5")
	b.run("policy", "set", "p", "^orders", `{"max-length": 9}`)
	b.run("queues", "orders").has("max-length=9").lacks("1.5")

	b.try("policy", "set", "p", ".*", "maxlength=1").exits(exit.Usage, `did you mean "max-length"`)
	b.try("policy", "set", "p", ".*", "message-ttl=soon").exits(exit.Usage, "15s")
	b.try("policy", "set", "p", "(", "max-length=1").exits(exit.Failed, "missing closing )")
	b.run("policy", "delete", "p")
	b.try("policy", "delete", "p").exits(exit.NotFound)
	b.run("policy", "list", "--json").is("[]\n")
}

func TestDefinitionsMoveToAnotherBroker(t *testing.T) {
	from := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "q"}}})
	from.run("policy", "set", "p", "q", "max-length=9")
	from.input("secret").run("user", "add", "app")
	from.run("user", "grant", "app")
	file := filepath.Join(t.TempDir(), "definitions.json")
	from.run("definitions", "export", file)
	from.try("definitions", "export", file).exits(exit.Failed, "--force")
	exported := string(must(os.ReadFile(file)))
	from.run("definitions", "export").has(`"name": "app"`)

	to := startBroker(t, cairn.Config{})
	to.input("\uFEFF"+strings.ReplaceAll(exported, "\n", "\r\n")).run("definitions", "import", "-").has("policies 1", "queues 1")
	to.as("app:secret").run("send", "q", "body")
	to.run("queues", "q").has("max-length=9")

	const unknownType = `"exchanges": [{"name": "x", "vhost": "/", "type": "x-lvc"}]`
	to.try("definitions", "import", tempFile(t, "none.json", "{"+unknownType+"}")).exits(exit.Failed, "every entry was skipped")
	stream := tempFile(t, "stream.json", `{"queues": [{"name": "q", "vhost": "/"}, {"name": "s", "vhost": "/", "type": "stream", "auto_delete": true}]}`)
	to.try("definitions", "import", stream).exits(exit.Failed, "--force")
	to.run("definitions", "import", stream, "--force").has("queues 1", "SKIPPED", "stream")
	to.run("definitions", "import", "--strict", tempFile(t, "untouched.json",
		`{"vhosts": [{"name": "/"}], "global_parameters": [{"name": "internal_cluster_id", "value": "x"}, {"name": "cluster_tags", "value": []}]}`))

	odd := tempFile(t, "odd.json", `{"vhosts": [{"name": "/"}], `+unknownType+"}")
	to.run("definitions", "import", odd).has("SKIPPED", "x-lvc")
	to.try("definitions", "import", odd, "--strict").exits(exit.Failed, "skipped 1 entry")
	to.try("definitions", "import", tempFile(t, "bad.json", "{\n\"queues\": [,]\n}")).exits(exit.Failed, "bad.json:2:")
}

func TestABridgeIsSetStoppedStartedAndDeleted(t *testing.T) {
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "out"}}})
	hq := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "in"}}})
	b.run("bridge").exits(exit.OK, "No bridges")
	b.run("bridge", "set", "hq", "source.destination=/queue/out", "target.destination=/queue/in",
		"target.url=amqp://guest:guest@"+hq.AMQPAddr(), "batch-size=5", "transaction-timeout=1m", "async=true")
	b.run("send", "out", "first")
	hq.run("receive", "in", patiently).is("first")
	b.run("bridge", "list").has("hq running exactly-once", "/queue/in at amqp://").lacks(":guest@")
	b.run("status").has("bridge hq is running\n")

	b.run("bridge", "stop", "hq")
	b.run("bridge", "show", "hq").has("state stopped", "source /queue/out")
	b.run("send", "out", "second")
	b.run("bridge", "start", "hq")
	hq.run("receive", "in", patiently).is("second")

	b.input(`{"source": {"destination": "/queue/a"}, "target": {"destination": "/queue/b"}, "started": false}`).run("bridge", "set", "local", "--file", "-")
	b.try("bridge", "set", "bad", "bach-size=1").exits(exit.Failed, `did you mean "batch-size"`)
	b.try("bridge", "set", "bad", "amqp://u:secret@hq").exits(exit.Usage, "KEY=VALUE").lacks("secret")
	b.run("bridge", "delete", "hq")
	b.try("bridge", "start", "hq").exits(exit.NotFound)
	if bridges := parsed[[]api.Bridge](b.run("bridge", "--json")); len(bridges) != 1 || bridges[0].Name != "local" {
		t.Errorf("left: %+v", bridges)
	}
}

func TestNamesAreCompletedFromTheBroker(t *testing.T) {
	b := startBroker(t, cairn.Config{Queues: []cairn.Queue{{Name: "orders"}, {Name: "reorders"}, {Name: "or" + hostileName}, {Name: "or$(id)"}}})
	sh := newShell(t)
	sh.run("__complete", "browse", b.flags[0], b.flags[1], "or").is("orders\n:4\n")
	sh.run("__complete", "user", "grant", b.flags[0], b.flags[1], "").is("guest\n:4\n")
	for _, name := range []string{"bash", "zsh", "fish", "powershell"} {
		sh.run("completion", name).has("__complete")
	}
}

func TestAMistakeInTheCommandLineSaysWhereToLook(t *testing.T) {
	for says, args := range map[string][]string{
		`"queus" for "cairn" Did you mean this? queue queues`: {"queus"},
		"QUEUE is missing; see `cairn browse --help`":         {"browse"},
		"SETTING=VALUE is missing":                            {"policy", "set", "p", ".*"},
		"needs quotes":                                        {"send", "q", "two", "words"},
		`unknown command "remove"; see `:                      {"user", "remove", "app"},
		`unknown command "chek"`:                              {"config", "chek"},
		"unknown flag: --nonsense; see `cairn xa commit":      {"xa", "commit", "x", "--nonsense"},
		"[all count] were all set":                            {"receive", "q", "--all", "--count=2"},
		"uses its HTTP port":                                  {"status", "--url", "amqp://u:secret@localhost"},
		"percent-encoded":                                     {"status", "--url", "http://u:secret/x@localhost"},
	} {
		if r := newShell(t).try(args...).exits(exit.Usage, says).lacks("secret"); strings.Count(r.notes, "\n") != 1 {
			t.Errorf("%q said %q", args, r.notes)
		}
	}
}

func TestABrokerThatDoesNotAnswerHasItsOwnStatus(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/moved/"):
			http.Redirect(w, r, "/", http.StatusMovedPermanently)
		case strings.HasPrefix(r.URL.Path, "/silent/"):
			<-r.Context().Done()
		case strings.HasPrefix(r.URL.Path, "/cut/"):
			panic(http.ErrAbortHandler)
		default:
			_, _ = w.Write([]byte("<html>"))
		}
	}))
	defer other.Close()
	sh, url := newShell(t), strings.Replace(other.URL, "//", "//u:secret@", 1)
	sh.try("queues", "--url", url).exits(exit.Unreachable, "not as Cairn does").lacks("secret")
	sh.try("send", "q", "body", "--url", url).exits(exit.Unreachable, "not as Cairn does").lacks("secret")
	sh.try("purge", "q", "--url", url+"/moved").exits(exit.Unreachable, "301")
	sh.try("status", "--url", url+"/silent", "--timeout", "10ms").exits(exit.Unreachable, "did not answer in time")
	sh.try("receive", "q", "--url", url+"/cut").exits(exit.Unreachable, "no answer from the broker").lacks("secret")
}

func TestTheEnvironmentNamesTheBrokerAndTheLogin(t *testing.T) {
	b := startBroker(t, cairn.Config{
		Users: []cairn.User{{Name: "root", Password: "a/b#c", Tags: []string{"administrator"}}}, Vhosts: []cairn.Vhost{{Name: "shop"}},
	})
	for name, value := range map[string]string{"URL": b.HTTPAddr() + "/api/", "USER": "root", "PASSWORD": "a/b#c", "VHOST": "shop"} {
		t.Setenv("CAIRN_"+name, value)
	}
	newShell(t).run("send", "q", "body")
	newShell(t).run("queues").has("shop q 1")
	b.as("root:wrong").try("queues").exits(exit.Refused)
}

func TestConfigCheckFindsWhatWouldStopAStart(t *testing.T) {
	sh, data := newShell(t), filepath.Join(t.TempDir(), "data")
	good := tempFile(t, "good.toml", "data = '"+data+"'\n[[queue]]\nname = 'q'")
	sh.run("config", "check", good).has("good.toml is valid")
	sh.run("config", "check", "--config", good, "--json").has(`"ok": true`)
	if _, err := os.Stat(data); err == nil {
		t.Error("the check made the data folder")
	}
	for text, says := range map[string]string{
		"\n[limits]\nmax-bdy = 1":                                      `c.toml:3: limits.max-bdy: unknown key "max-bdy": did you mean "max-body"?`,
		"[tls]\namqp = '127.0.0.1:0'\ncert = 'no.pem'\nkey = 'no.key'": "no.pem",
		"[[exchange]]\nname = 'x'\ntype = 'x-delayed-message'":         "x-delayed-type",
	} {
		sh.try("config", "check", tempFile(t, "c.toml", text)).exits(exit.Failed, says)
	}
	sh.try("config", "check").exits(exit.Usage, "CAIRN_CONFIG")
}

func TestVersionIsGivenAsJSON(t *testing.T) {
	if got := parsed[build](newShell(t).run("version", "--json")); got.Version != cairn.Version {
		t.Errorf("got %+v", got)
	}
}

func TestAUsersTopicsAreLimitedAndCleared(t *testing.T) {
	b := startBroker(t, cairn.Config{})
	b.run("user", "limit-topics", "guest", "amq.topic", "--write", `^{username}\.`)
	b.run("user", "topics").has("amq.topic", "{username}")
	b.run("user", "clear-topics", "guest", "amq.topic")
	b.try("user", "clear-topics", "guest", "amq.topic").exits(exit.NotFound, "no such topic permission")
}
