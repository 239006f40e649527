package assembly_test

import (
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestBridgesUseTLSAndCheckTheCertificate(t *testing.T) {
	ca, dir := issue("authority", nil), t.TempDir()
	far := start(t, tlsConfig(t, ca, "client-ca = 'ca.pem'\nrequire-client-cert = true"))
	save(t, dir, "ca", ca)
	save(t, dir, "own", issue("guest", ca))
	files := "?" + url.Values{
		"cacertfile": {filepath.Join(dir, "ca.pem")}, "certfile": {filepath.Join(dir, "own.pem")}, "keyfile": {filepath.Join(dir, "own.key")},
	}.Encode()
	config := load(t, `
		[[queue]]
		name = "in"
		[[queue]]
		name = "out"
		[[bridge]]
		name = "there"
		source = { destination = "/queue/in" }
		target = { url = "amqps://guest:guest@`+far.AMQPSAddr()+files+`", destination = "/queue/far" }
		[[bridge]]
		name = "onward"
		source = { url = "ssl://guest:guest@`+far.STOMPSAddr()+files+`", destination = "/queue/far" }
		target = { url = "ssl://`+far.STOMPSAddr()+files+`", destination = "/queue/farther" }
		[[bridge]]
		name = "back"
		source = { url = "stomps://guest:guest@`+far.STOMPSAddr()+files+`", destination = "/queue/farther" }
		target = { destination = "/queue/out" }
		[[bridge]]
		name = "wary"
		source = { url = "amqps://guest:guest@`+far.AMQPSAddr()+`", destination = "/queue/other" }
		target = { destination = "/queue/out" }`)
	near := start(t, isolated(config))
	ch := must(openChannel(t, "amqp://guest:guest@"+near.AMQPAddr()))
	publish(ch, "", "in", amqp.Publishing{Body: []byte("secured")})
	if d := <-must(ch.Consume("out", "", true, false, false, false, nil)); string(d.Body) != "secured" {
		t.Errorf("got %q", d.Body)
	}
	for status := ""; !strings.Contains(status, "certificate signed by unknown authority"); time.Sleep(5 * time.Millisecond) {
		_, status = get(t, &http.Transport{}, "http://guest:guest@"+near.HTTPAddr()+"/api/bridges/wary")
		if strings.Contains(status, `"running"`) {
			t.Fatal("an unknown authority was trusted")
		}
	}
}
