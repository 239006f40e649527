package stomp

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/stomp/wire"
)

// The tests in this file follow the STOMP 1.2 specification's requirements.

func TestTheHighestCommonVersionIsUsed(t *testing.T) {
	b := startBroker(t, setup{})
	for frame, version := range map[string]string{
		"CONNECT":                            "1.0",
		"CONNECT accept-version:1.0,1.1,2.0": "1.1",
		"CONNECT accept-version:1.1,~1.2 host:nohost": "1.2",
		"STOMP accept-version:1.2,1.0 host:/":         "1.2",
	} {
		b.dial().run("> " + frame + "\n< CONNECTED server:Cairn/test session:=s x-vhost:/ heart-beat:0,0 version:" + version)
	}
	b.dial().run(`
		> CONNECT accept-version:2.1
		< ERROR message:version_mismatch version:1.0,1.1,1.2 content-type:text/plain
		< closed`)
}

func TestConnectHasNoEscapesAndARefusalCloses(t *testing.T) {
	b := startBroker(t, setup{users: []auth.UserSpec{{Name: "ann", Password: `a:\t`, AllVhosts: true}}})
	b.connect(`login:ann passcode:a:\t`)
	b.dial().raw("CONNECT\nlogin: ann\npasscode: a:\\t \n\n\x00").run("< CONNECTED version:1.0")
	b.dial().run(`
		> CONNECT login:ann passcode:wrong
		< ERROR message:access_refused
		< closed`)
}

func TestFramesMayFollowConnectWithoutWaiting(t *testing.T) {
	startBroker(t, setup{}).dial().run(`
		> CONNECT accept-version:1.2
		> BEGIN transaction:t receipt:1
		< CONNECTED
		< RECEIPT receipt-id:1`)
}

func TestConnectComesFirstAndOnce(t *testing.T) {
	b := startBroker(t, setup{})
	b.dial().refused("SEND destination:/queue/q", codeAccessRefused, "CONNECT first")
	b.connect().refused("CONNECT", codeMalformed, "only once")
}

func TestAFrameThatCannotBeProcessedGetsAnErrorAndCloses(t *testing.T) {
	b := startBroker(t, setup{})
	for _, tt := range []struct {
		frame string
		code  errorCode
		text  string
	}{
		{"SEND", codeMalformed, `"destination"`},
		{"SUBSCRIBE id:1", codeMalformed, `"destination"`},
		{"SUBSCRIBE destination:/queue/q", codeMalformed, `"id"`},
		{"UNSUBSCRIBE destination:/queue/q", codeMalformed, `"id"`},
		{"ACK message-id:1", codeMalformed, `"id"`},
		{"NACK", codeMalformed, `"id"`},
		{"BEGIN", codeMalformed, `"transaction"`},
		{"COMMIT", codeMalformed, `"transaction"`},
		{"ABORT", codeMalformed, `"transaction"`},
		{"MESSAGE", codeMalformed, "only a server"},
		{"SEND destination:/foo/x", codePrecondition, "/foo/x"},
		{"SEND destination:/exchange/missing", codeNotFound, "missing"},
		{"SEND destination:/queue/q priority:high", codePrecondition, "priority"},
		{"SEND destination:/queue/q expiration:soon", codePrecondition, "expiration"},
		{"SEND destination:/queue/q user-id:other", codePrecondition, "other"},
		{"SEND destination:/queue/new x-max-length:many", codePrecondition, "x-max-length"},
		{"SEND destination:/queue/amq.x", codeAccessRefused, "amq."},
		{"SEND destination:/queue/q transaction:t", codeNotFound, "BEGIN"},
		{"SUBSCRIBE id:1 destination:/amq/queue/missing", codeNotFound, "missing"},
		{"SUBSCRIBE id:1 destination:/exchange/missing/k", codeNotFound, "missing"},
		{"SUBSCRIBE id:1 destination:/queue/a,/queue/b", codePrecondition, "only SEND"},
		{"SUBSCRIBE id:1 destination:/queue/q ack:never", codePrecondition, "never"},
		{"SUBSCRIBE id:1 destination:/queue/q x-ack-mode:never", codePrecondition, "never"},
		{"SUBSCRIBE id:1 destination:/queue/q prefetch-count:-1", codePrecondition, "prefetch-count"},
		{"SUBSCRIBE id:1 destination:/queue/q selector:n~>>", codePrecondition, "selector"},
		{"SUBSCRIBE id:1 destination:/topic/t selector:n~>>", codePrecondition, "selector"},
		{"SUBSCRIBE id:1 destination:/topic/t browser:true", codePrecondition, "browse"},
		{"SUBSCRIBE id:1 destination:/topic/t activemq.subscriptionName:n", codePrecondition, "client-id"},
		{"SUBSCRIBE id:1 destination:/queue/q activemq.subscriptionName:n", codePrecondition, "/topic/"},
		{"UNSUBSCRIBE id:unknown", codeNotFound, "unknown"},
		{"ACK id:made-up", codePrecondition, "made-up"},
		{"ACK id:0", codePrecondition, `"0"`},
		{"ACK id:77", codePrecondition, "77"},
		{"COMMIT transaction:t", codeNotFound, `"t"`},
		{"ABORT transaction:t", codeNotFound, `"t"`},
	} {
		b.connect().refused(tt.frame, tt.code, tt.text)
	}
}

func TestAMalformedOrOversizedFrameClosesOnlyItsConnection(t *testing.T) {
	b := startBroker(t, setup{limits: func(l *core.Limits) { l.MaxBody, l.MaxHeaders = 1000, 1000 }})
	bystander := b.connect().done("SUBSCRIBE id:s destination:/queue/q")
	const start = "SEND\ndestination:/queue/q\nreceipt:r\n"
	for input, want := range map[string]string{
		"send\n\n\x00":                              "malformed_frame",
		start + "a:\\t\n\n\x00":                     "malformed_frame receipt-id:r",
		start + "no colon\n\n\x00":                  "malformed_frame receipt-id:r",
		start + "content-length:1\n\nab\x00":        "malformed_frame receipt-id:r",
		start + "content-length:1001\n\n":           "frame_too_large receipt-id:r",
		start + "\n" + strings.Repeat("x", 200_000): "frame_too_large receipt-id:r",
		start + "a:" + strings.Repeat("x", 200_000): "frame_too_large",
	} {
		b.connect().raw(input).run("< ERROR message:" + want + "\n< closed")
	}
	b.dial().raw("CONNECT\nlogin:" + strings.Repeat("x", maxLoginBytes)).run("< ERROR message:frame_too_large\n< closed")
	bystander.run(`
		> SEND destination:/queue/q | first
		< MESSAGE | first`)
}

func TestAMessageCarriesItsSendersHeadersAndBody(t *testing.T) {
	c := startBroker(t, setup{}).connect().done("SUBSCRIBE id:s destination:/queue/q")
	c.run(`
		> BEGIN transaction:t
		> SEND destination:/queue/q destination:/queue/other transaction:t receipt:r content-type:a/b k:first k:second K:upper CC:me pad:~x~ empty: | é
		< RECEIPT
		> COMMIT transaction:t
		< MESSAGE subscription:s destination:/queue/q message-id:=id content-type:a/b content-length:2 k:first K:upper CC:me pad:~x~ empty: !receipt !transaction !ack | é
		> SEND destination:/queue/q
		< MESSAGE content-length:0`)
	if !strings.HasPrefix(c.saved["id"], "ID:") {
		t.Errorf("message-id is %q", c.saved["id"])
	}
	for _, body := range []string{"a\x00b", strings.Repeat("large\x00", 100_000)} {
		c.raw(fmt.Sprintf("SEND\ndestination:/queue/q\ncontent-length:%d\n\n%s\x00", len(body), body)).expect("MESSAGE | " + body)
	}
}

func TestHeadersAreEscapedForEachReceiversVersion(t *testing.T) {
	b := startBroker(t, setup{})
	want := map[string]string{"1.0": `:%0A\%00`, "1.1": ":\n\\%00", "1.2": ":\n\\%00"}
	receivers := map[string]*client{}
	for version := range want {
		receivers[version] = b.connect("accept-version:" + version).done("SUBSCRIBE id:s destination:/topic/t")
	}
	b.connect().raw("SEND\ndestination:/topic/t\nk:\\c\\n\\\\\x00\n\nbody\x00")
	for version, c := range receivers {
		if got := c.run("< MESSAGE k:=k | body").saved["k"]; got != want[version] {
			t.Errorf("STOMP %s got %q", version, got)
		}
	}
	b.connect("accept-version:1.0").raw("SEND\ndestination:/topic/t\nk:a\\tb\n\n\x00")
	receivers["1.2"].expect(`MESSAGE k:a\tb`)
}

func TestEveryEscapeIsDecodedAndEncodedInNamesAndValues(t *testing.T) {
	const escaped, plain = `\r\n\c\\é`, "\r\n:\\é"
	c := startBroker(t, setup{}).connect().done("SUBSCRIBE id:s destination:/queue/q")
	c.raw("SEND\ndestination:/queue/q\nreceipt:" + escaped + "\n" + escaped + ":" + escaped + "\n\n\x00")
	for range 2 {
		f, err := c.read()
		must(t, err)
		name := map[wire.Command]string{wire.Receipt: "receipt-id", wire.Message: plain}[f.Command]
		if got := f.Text(name); got != plain {
			t.Errorf("the %s has %q for %q", f.Command, got, name)
		}
	}
}

func TestOnlyAMessageOrAnErrorHasABody(t *testing.T) {
	c := startBroker(t, setup{}).dial().run(`
		> CONNECT accept-version:1.2 | ignored
		> BEGIN transaction:t receipt:1 | ignored`)
	for _, want := range []wire.Command{wire.Connected, wire.Receipt} {
		f, err := c.read()
		must(t, err)
		if f.Command != want || len(f.Body) > 0 {
			t.Errorf("got a %s with the body %q, want a %s with none", f.Command, f.Body, want)
		}
	}
}

func TestFramesTypedByHandAreAccepted(t *testing.T) {
	startBroker(t, setup{}).dial().raw("\r\nCONNECT\r\naccept-version:1.2\r\n\r\n\x00\r\n\r\n" +
		"SEND\r\ndestination: /queue/q \r\npersistent:FALSE\r\n\r\nhi\x00\r\n").run(`
		< CONNECTED
		> SUBSCRIBE id:s destination:~q
		< MESSAGE destination:/queue/q persistent:false | hi`)
}

func TestSubscriptionAndTransactionIDsAreUniqueWhileInUse(t *testing.T) {
	b := startBroker(t, setup{})
	b.connect().done("SUBSCRIBE id:s destination:/queue/a").done("UNSUBSCRIBE id:s").done("SUBSCRIBE id:s destination:/queue/a").
		refused("SUBSCRIBE id:s destination:/queue/b", codePrecondition, "in use")
	b.connect().done("BEGIN transaction:t").done("COMMIT transaction:t").done("BEGIN transaction:t").
		refused("BEGIN transaction:t", codePrecondition, "already open")
}

// withThree subscribes to a queue of three messages, and saves their ack headers as a, b and c.
func withThree(b *testBroker, headers string) *client {
	b.t.Helper()
	return b.connect().run(`
		> SEND destination:/queue/q | a
		> SEND destination:/queue/q | b
		> SEND destination:/queue/q | c
		> SUBSCRIBE id:s destination:/queue/q receipt:r ` + headers + `
		< RECEIPT receipt-id:r
		< MESSAGE ack:=a redelivered:false JMSXDeliveryCount:1 | a
		< MESSAGE ack:=b message-id:=idOfB | b
		< MESSAGE ack:=c | c`)
}

func TestAckIsCumulativeOrIndividualByMode(t *testing.T) {
	for mode, left := range map[string][]string{"client": {"c"}, "dups-ok": {"c"}, "client-individual": {"a", "c"}} {
		b := startBroker(t, setup{})
		withThree(b, "ack:"+mode).done("ACK id:$b").done("DISCONNECT")
		b.holds("q", left...)
	}
}

func TestACumulativeAckStaysWithinItsSubscription(t *testing.T) {
	b := startBroker(t, setup{})
	withThree(b, "ack:client").run(`
		> SUBSCRIBE id:other destination:/queue/other ack:client
		> SEND destination:/queue/other
		< MESSAGE subscription:other ack:=d`).done("ACK id:$d").done("DISCONNECT")
	b.holds("q", "a", "b", "c")
}

func TestNackRedeliversWhatAckWouldSettle(t *testing.T) {
	withThree(startBroker(t, setup{}), "ack:client").run(`
		> NACK id:$b
		< MESSAGE redelivered:true JMSXDeliveryCount:2 | a
		< MESSAGE redelivered:true message-id:$idOfB | b`).done("DISCONNECT")
	withThree(startBroker(t, setup{}), "ack:client-individual").run(`
		> NACK id:$b
		< MESSAGE redelivered:true | b`).done("DISCONNECT")
}

func TestASecondAckIsAnError(t *testing.T) {
	withThree(startBroker(t, setup{}), "ack:client-individual").done("ACK id:$idOfB").refused("ACK id:$b", codePrecondition, "unknown")
}

func TestOlderVersionsAckByMessageID(t *testing.T) {
	b := startBroker(t, setup{})
	b.connect("accept-version:1.0").run(`
		> SUBSCRIBE destination:/queue/q ack:client
		> SEND destination:/queue/q | a
		< MESSAGE message-id:=id !ack !subscription`).done("ACK message-id:$id").done("UNSUBSCRIBE destination:/queue/q").
		done("SUBSCRIBE id:s destination:/queue/q").done("UNSUBSCRIBE destination:q").
		refused("UNSUBSCRIBE destination:/queue/q", codeNotFound, "no subscription")
	b.holds("q")

	b.connect("accept-version:1.1").run(`
		> SEND destination:/queue/a,/queue/b
		> SUBSCRIBE id:a destination:/queue/a ack:client-individual
		< MESSAGE subscription:a !ack
		> SUBSCRIBE id:b destination:/queue/b ack:client-individual
		< MESSAGE subscription:b message-id:=id`).done("ACK subscription:b message-id:$id").done("DISCONNECT")
	b.holds("b")
}

func TestATransactionAppliesOnlyAtCommit(t *testing.T) {
	b := startBroker(t, setup{})
	c := withThree(b, "ack:client-individual").done("BEGIN transaction:no").done("BEGIN transaction:yes").done("BEGIN transaction:open")
	for tx, ack := range map[string]string{"no": "$a", "yes": "$b", "open": "$c"} {
		c.done("SEND destination:/queue/out transaction:" + tx + " | " + tx).done("ACK transaction:" + tx + " id:" + ack)
	}
	b.holds("out")
	c.done("ABORT transaction:no").done("COMMIT transaction:yes").done("DISCONNECT")
	b.holds("out", "yes")
	b.holds("q", "a", "c")
}

func TestALostConnectionAbortsItsTransaction(t *testing.T) {
	b := startBroker(t, setup{})
	c := withThree(b, "ack:client").done("BEGIN transaction:t").done("ACK id:$c transaction:t").done("SEND destination:/queue/out transaction:t")
	must(t, c.nc.Close())
	b.connect().run(`
		> SUBSCRIBE id:s destination:/queue/q
		< MESSAGE redelivered:true | a`)
	b.holds("out")
}

func TestReceiptsComeInOrderAndDisconnectsIsLast(t *testing.T) {
	b := startBroker(t, setup{})
	b.connect().run(`
		> SEND destination:/queue/q receipt:1 | a
		> SEND destination:/queue/q persistent:false receipt:2 | b
		> BEGIN transaction:t receipt:a:b
		> SEND destination:/queue/q | c
		> DISCONNECT receipt:last
		> SEND destination:/queue/q receipt:ignored | ignored
		< RECEIPT receipt-id:1
		< RECEIPT receipt-id:2
		< RECEIPT receipt-id:a:b
		< RECEIPT receipt-id:last
		< closed`)
	b.holds("q", "a", "b", "c")
}

func TestWorkBeforeAnErrorIsKeptAndAnswered(t *testing.T) {
	b := startBroker(t, setup{})
	b.connect().run(`
		> SEND destination:/queue/q receipt:1 | kept
		> SEND destination:/queue/q priority:x | bad
		> SEND destination:/queue/q | unread
		< RECEIPT receipt-id:1
		< ERROR !receipt-id
		< closed`)
	b.holds("q", "kept")
}

func TestHeartBeatsAreAgreedSentAndExpected(t *testing.T) {
	b := startBroker(t, setup{})
	for offer, want := range map[string]string{"5000,7000": "7000,5000", "0,~1": "100,0", "999999999999999,0": "0,86400000"} {
		b.dial().run("> CONNECT accept-version:1.1 heart-beat:" + offer + "\n< CONNECTED heart-beat:" + want)
	}
	b.dial().run("> CONNECT accept-version:1.2 heart-beat:5\n< ERROR message:malformed_frame | heart-beat\n< closed")

	silent := b.connect("heart-beat:200,100").run("< ERROR message:timeout\n< closed")
	if silent.in.Beats <= 2 { // the newlines after CONNECTED and ERROR
		t.Error("the broker sent no heart-beat")
	}
}

func TestAClientThatBeatsLateStaysConnectedAndIsNeverKeptWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := openBroker(t, setup{}).from(protocol.Peer{Loopback: true}).run(`
			> CONNECT accept-version:1.2 heart-beat:1000,1000
			< CONNECTED heart-beat:1000,1000`)
		const lateBeats, lateInterval = 10, 1100 * time.Millisecond
		start := time.Now()
		go func() {
			for range lateBeats {
				time.Sleep(lateInterval)
				_, _ = c.nc.Write(heartBeat)
			}
		}()
		for {
			must(t, c.nc.SetReadDeadline(time.Now().Add(time.Second-time.Nanosecond)))
			must(t, c.in.Fill())
			f, err := c.in.Poll()
			must(t, err)
			if f == nil {
				continue
			}
			if silence := time.Since(start) - lateBeats*lateInterval; f.Text("message") != string(codeTimeout) || silence != 2*time.Second {
				t.Errorf("got %s %q, %v after the last beat; want a timeout after 2s", f.Command, f.Body, silence)
			}
			return
		}
	})
}
