package conformance_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

var auditedProtocols = map[client.Protocol]string{client.AMQP: "AMQP", client.AMQP10: "AMQP 1.0", client.STOMP: "STOMP", client.OpenWire: "OpenWire"}

// audited checks that the trail has an entry by the scenario's protocol, given as "action user count".
func audited(w *world, name, want string) {
	w.Helper()
	response, err := http.Get("http://guest:guest@" + w.HTTPAddr() + "/api/audit?name=" + url.QueryEscape(name))
	w.Must(err)
	defer response.Body.Close()
	var page api.AuditPage
	w.Must(json.NewDecoder(response.Body).Decode(&page))
	if !slices.ContainsFunc(page.Entries, func(e api.AuditEntry) bool {
		return fmt.Sprint(e.Action, " ", e.User, " ", e.Count) == want && e.Protocol == auditedProtocols[w.From] && strings.HasPrefix(e.From, "127.0.0.1:")
	}) {
		w.Errorf("the trail lacks %q for %q, and has %+v", want, name, page.Entries)
	}
}

func TestEachProtocolLeavesItsAuditEntries(t *testing.T) {
	suite.Each.WithConfig(users).Private().Run(t, func(w *world) {
		q, name, xid := w.Queue("q", nil), w.Name("q"), client.XID(w.Name("x"))
		_, err := w.Login(w.From, "no-read", "wrong", "/")
		w.Equal("a wrong password is refused", err != nil, true)
		c, err := w.Login(w.From, "no-read", "no-read", "/")
		w.Must(err)
		_, err = c.TrySubscribe(q, options{})
		w.Refused(err, client.AccessRefused)
		w.Send(q, "a")
		w.Holds(q, "a")

		c = w.Sender()
		w.Must(c.TryBeginBranch(xid))
		c.Send(q, "b", "c")
		w.Must(c.TryPrepare())
		w.Must(w.Sender().TryResolve(xid, false))

		w.CutPower()
		audited(w, "", "login.failed no-read 0")
		audited(w, name, "access.refused no-read 0")
		audited(w, name, "queue.consume guest 0")
		audited(w, xid, "xa.rollback guest 2")
	})
}

func TestAChangedSubscriptionsLossIsAudited(t *testing.T) {
	suite.EachJMS.WithConfig(users).Private().Run(t, func(w *world) {
		topic := client.Topic(w.Name("t"))
		w.Identify(w.From, "app").Subscribe(topic, options{Durable: "n"}).Close()
		w.Send(topic, "a", "b")
		if w.From == client.STOMP {
			w.StompWith(headers{"client-id": w.Name("app")}).Run(`>> UNSUBSCRIBE id:s destination:/topic/$t activemq.subscriptionName:n`)
		} else {
			w.Identify(w.From, "app").Subscribe(topic, options{Durable: "n", Selector: "a = 1"})
		}
		w.CutPower()
		audited(w, "", "queue.delete guest 2")
	})
}

func TestAMQPsMethodsAndTheControlVerbsAreAudited(t *testing.T) {
	suite.AMQP.WithConfig(users).Private().Run(t, func(w *world) {
		q, name, x, ch := w.Queue("q", nil), w.Name("q"), w.Name("x"), w.Channel()
		w.Send(q, "a", "b", "c", "d", "e")
		w.Must(ch.ExchangeDeclare(x, "direct", true, false, false, false, nil))
		w.Must(ch.QueueBind(name, "k", x, false, nil))
		w.Must(ch.QueueUnbind(name, "k", x, nil))
		w.Must(ch.ExchangeBind(x, "k", "amq.direct", false, nil))
		w.Must(ch.ExchangeUnbind(x, "k", "amq.direct", false, nil))
		w.Must(ch.ExchangeDelete(x, false, false))
		for range 2 {
			w.Must(get(w, ch, q).Ack(false))
		}
		audited(w, name, "queue.get guest 2")
		_, err := ch.QueuePurge(name, false)
		w.Must(err)

		// The broker names its verbs, so a new one fails here until it is listed.
		verbs := regexp.MustCompile(`the verbs are (.*\w)`).FindStringSubmatch(w.Sender().TryVerb("unknown", "").Error())[1]
		const (
			ordinary = "fail, recover, xa.prepare, xa.recover, bridge.forget" // part of a flow whose start is recorded, or a question
			recorded = "xa.commit, xa.rollback, bridge.open"
		)
		for _, verb := range regexp.MustCompile(`, | and `).Split(verbs, -1) {
			w.Equal("the verb "+verb+" is listed", slices.Contains(strings.Split(ordinary+", "+recorded, ", "), verb), true)
		}
		c := w.Sender()
		w.Must(c.TryBeginBranch("stranded"))
		c.Send(q, "f")
		w.Must(c.TryPrepare())
		other, err := w.Login(client.AMQP, "no-read", "no-read", "/")
		w.Must(err)
		w.Must(other.TryResolve("stranded", true))
		w.Sender().Publish(client.Exchange("cairn.control", "bridge.open"), message{Headers: table{"x-bridge": "b"}})
		_, err = ch.QueueDelete(name, false, false, false)
		w.Must(err)

		w.CutPower()
		for _, want := range []string{"queue.declare guest 0", "binding.add guest 0", "binding.delete guest 0", "queue.purge guest 3", "queue.delete guest 1"} {
			audited(w, name, want)
		}
		for _, action := range []string{"exchange.declare", "binding.add", "binding.delete", "exchange.delete"} {
			audited(w, x, action+" guest 0")
		}
		audited(w, "stranded", "xa.commit no-read 1")
		audited(w, "b", "bridge.open guest 0")
	})
}
