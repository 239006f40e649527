//go:build interop && unix

package interop

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
)

// api calls the management API, and gives the body of its answer.
func (s stage) api(method, path, body string) []byte {
	s.Helper()
	request, err := http.NewRequestWithContext(s.ctx, method, "http://guest:guest@"+broker.HTTPAddr+"/api"+path, strings.NewReader(body))
	s.check(err)
	response, err := http.DefaultClient.Do(request)
	s.check(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	s.check(err)
	if response.StatusCode >= http.StatusBadRequest {
		s.Fatalf("%s %s: %s %s", method, path, response.Status, answer)
	}
	return answer
}

func TestGoAMQPAccess(t *testing.T) {
	runGoAMQP(t, map[string]func(*goAMQP){
		"keeps a user to a vhost and its permissions": func(c *goAMQP) {
			name := rand.Text()
			c.api(http.MethodPut, "/vhosts/"+name, "{}")
			c.api(http.MethodPut, "/users/"+name, `{"password": "secret", "tags": ""}`)
			c.api(http.MethodPut, "/permissions/"+name+"/"+name, `{"configure": "^own", "write": "^amq.default$", "read": "^own.read$"}`)
			login := func() *goAMQP {
				return dialGoAMQP(c.T, "amqp://"+name+":secret@"+broker.AMQPAddr, &amqp.ConnOptions{HostName: "vhost:" + name})
			}
			user := login()
			for _, queue := range []string{"/queues/own.read", "/queues/own.unread"} {
				c.same(user.manage("PUT", queue, object{"durable": true}, "201").(object)["vhost"], name)
				c.same(user.send(user.sender(queue), &amqp.Message{Value: "mine"}), accepted)
			}
			c.manage("GET", "/queues/own.read", nil, "404")
			c.same(user.accept(user.receiver("/queues/own.read", 1)).Value, "mine")

			if !*useRabbitMQ {
				login().manage("GET", "/bindings?src=amq.fanout&dstq=own.read&key=", nil, "403")
			}
			_, err := login().session.NewReceiver(c.ctx, "/queues/own.unread", nil)
			c.refused(err, amqp.ErrCondUnauthorizedAccess)
			_, err = login().session.NewSender(c.ctx, "/exchanges/amq.fanout", nil)
			c.refused(err, amqp.ErrCondUnauthorizedAccess)
			c.refused(login().sender("").Send(c.ctx, addressed("/exchanges/amq.fanout"), nil), amqp.ErrCondUnauthorizedAccess)
		},

		"is found by its container id, and closed by an operator": func(c *goAMQP) {
			id := rand.Text()
			closed := dialGoAMQP(c.T, broker.AMQPURL(), &amqp.ConnOptions{ContainerID: id})
			for found := false; !found; time.Sleep(10 * time.Millisecond) { // RabbitMQ lists it late
				var connections []struct {
					Name, Protocol string
					ContainerID    string `json:"container_id"`
				}
				c.check(json.Unmarshal(c.api(http.MethodGet, "/connections", ""), &connections))
				for _, listed := range connections {
					if listed.ContainerID == id {
						found = true
						c.same(listed.Protocol, "AMQP 1-0")
						c.api(http.MethodDelete, "/connections/"+escape(listed.Name), "")
					}
				}
			}
			select {
			case <-closed.conn.Done():
				if *useRabbitMQ {
					c.refused(closed.conn.Err(), amqp.ErrCondInternalError)
				} else {
					c.refused(closed.conn.Err(), amqp.ErrCondConnectionForced)
				}
			case <-c.ctx.Done():
				c.Fatal("the connection is still open")
			}
		},
	})
}
