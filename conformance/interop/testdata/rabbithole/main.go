// Command rabbithole makes the calls with which Terraform's provider and the topology
// operator create, read back and delete each kind of resource. Its argument is the
// URL of a management API.
package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect[T any](got T, want string) {
	if text := fmt.Sprint(got); text != want {
		panic(fmt.Sprintf("got %s, want %s", text, want))
	}
}

// done checks a change. The library takes a 404 of a DELETE for a success.
func done(response *http.Response, err error) {
	if must(response, err).StatusCode >= http.StatusMultipleChoices {
		panic(response.Status)
	}
}

// gone checks for the error by which the operator knows that something is missing.
func gone[T any](_ T, err error) {
	expect(errors.Is(err, rabbithole.ErrorResponse{StatusCode: http.StatusNotFound, Message: "Object Not Found", Reason: "Not Found"}), "true")
}

const vhost, user = "shop/eu", "app"

func main() {
	c := must(rabbithole.NewClient(os.Args[1], "guest", "guest"))
	access(c)
	topology(c)
	parameters(c)
	monitoring(c)
	exported := must(c.ListDefinitions())
	expect([]int{len(*exported.Parameters), len(*exported.TopicPermissions)}, "[3 1]")
	expect(slices.ContainsFunc(*exported.GlobalParameters, func(p rabbithole.GlobalRuntimeParameter) bool { return p.Name == "owner" }), "true")
	remove(c)
	fmt.Println("passed")
}

func access(c *rabbithole.Client) {
	gone(c.GetVhost(vhost))
	done(c.PutVhost(vhost, rabbithole.VhostSettings{Description: "Shop", Tags: []string{"eu", "prod"}, DefaultQueueType: "quorum"}))
	expect(must(c.GetVhostLimits(vhost)), "[]")
	done(c.PutVhostLimits(vhost, rabbithole.VhostLimitsValues{"max-connections": 10, "max-queues": -1}))
	v := must(c.GetVhost(vhost))
	expect(fmt.Sprintln(v.Description, v.Tags, v.DefaultQueueType, v.Tracing), "Shop [eu prod] quorum false\n")
	expect(must(c.GetVhostLimits(vhost)), "[{shop/eu map[max-connections:10 max-queues:-1]}]")

	gone(c.GetUser(user))
	done(c.PutUser(user, rabbithole.UserSettings{
		PasswordHash: rabbithole.Base64EncodedSaltedPasswordHashSHA512("secret"), HashingAlgorithm: rabbithole.HashingAlgorithmSHA512, Tags: []string{"management"},
	}))
	done(c.PutUserLimits(user, rabbithole.UserLimitsValues{"max-channels": 5}))
	expect(must(c.GetUserLimits(user)), "[{app map[max-channels:5]}]")
	expect(len(must(c.ListUsersWithoutPermissions())), "1")
	done(c.UpdatePermissionsIn(vhost, user, rabbithole.Permissions{Configure: "^a", Write: "^b", Read: "^c"}))
	expect(must(c.GetPermissionsIn(vhost, user)), "{app shop/eu ^a ^b ^c}")
	done(c.UpdateTopicPermissionsIn(vhost, user, rabbithole.TopicPermissions{Exchange: "amq.topic", Write: "^w", Read: "^r"}))
	expect(must(c.GetTopicPermissionsIn(vhost, user)), "[{app shop/eu amq.topic ^w ^r}]")
	expect(must(must(rabbithole.NewClient(c.Endpoint, user, "secret")).Whoami()).Tags, "[management]")
}

func topology(c *rabbithole.Client) {
	done(c.DeclareExchange(vhost, "x", rabbithole.ExchangeSettings{Type: "topic", Durable: true}))
	done(c.DeclareQueue(vhost, "q", rabbithole.QueueSettings{Type: "quorum", Durable: true}))
	done(c.DeclareBinding(vhost, rabbithole.BindingInfo{Source: "x", Destination: "q", DestinationType: "queue", RoutingKey: "a.#"}))
	done(c.PutPolicy(vhost, "p", rabbithole.Policy{Pattern: "^q$", ApplyTo: "queues", Definition: rabbithole.PolicyDefinition{"max-length": 9}}))
	done(c.PutOperatorPolicy(vhost, "o", rabbithole.OperatorPolicy{Pattern: "^q$", ApplyTo: "queues", Definition: rabbithole.PolicyDefinition{"max-length": 5}}))
	expect(must(c.GetExchange(vhost, "x")).Type, "topic")
	expect(must(c.GetQueue(vhost, "q")).Type, "quorum")
	expect(must(c.GetPolicy(vhost, "p")).Definition, "map[max-length:9]")
	expect(must(c.GetOperatorPolicy(vhost, "o")).Definition, "map[max-length:5]")
}

func parameters(c *rabbithole.Client) {
	here := rabbithole.URISet{"amqp:///shop%2Feu"}
	shovel := rabbithole.ShovelDefinition{
		SourceURI: here, SourceProtocol: "amqp091", SourceQueue: "from", SourceDeleteAfter: "never", SourcePrefetchCount: 10,
		DestinationURI: here, DestinationProtocol: "amqp091", DestinationQueue: "to", AckMode: "on-confirm", ReconnectDelay: 1,
	}
	gone(c.GetShovel(vhost, "s"))
	done(c.DeclareShovel(vhost, "s", shovel))
	expect(must(c.GetShovel(vhost, "s")).Definition, fmt.Sprint(shovel))
	must(c.ListShovelStatus(vhost))
	done(c.PutGlobalParameter("owner", "team"))
	expect(must(c.GetGlobalParameter("owner")).Value, "team")
	done(c.SetClusterName(rabbithole.ClusterName{Name: "prod"}))
	expect(must(c.GetClusterName()).Name, "prod")
}

func monitoring(c *rabbithole.Client) {
	expect(must(c.Overview()).RabbitMQVersion, "4.2.5")
	expect(must(c.GetNode(must(c.ListNodes())[0].Name)).IsRunning, "true")
	expect(slices.ContainsFunc(must(c.ListFeatureFlags()), func(f rabbithole.FeatureFlag) bool {
		return f.Name == "stream_queue" && f.State == rabbithole.StateEnabled
	}), "true")
	expect([]string{
		must(c.HealthCheckAlarms()).Status, must(c.HealthCheckNodeIsQuorumCritical()).Status,
		must(c.HealthCheckCertificateExpiration(1, rabbithole.MONTHS)).Status,
		must(c.HealthCheckProtocolListener(rabbithole.AMQP091)).Status, must(c.HealthCheckPortListener(1)).Status,
	}, "[ok ok ok ok failed]")
	expect(must(c.ListQueuesIn(vhost))[0].Vhost, vhost)
}

func remove(c *rabbithole.Client) {
	done(c.DeleteShovel(vhost, "s"))
	done(c.DeleteGlobalParameter("owner"))
	done(c.DeleteOperatorPolicy(vhost, "o"))
	done(c.DeletePolicy(vhost, "p"))
	done(c.DeleteBinding(vhost, must(c.ListQueueBindingsBetween(vhost, "x", "q"))[0]))
	done(c.DeleteQueue(vhost, "q"))
	done(c.DeleteExchange(vhost, "x"))
	done(c.ClearTopicPermissionsIn(vhost, user))
	done(c.ClearPermissionsIn(vhost, user))
	done(c.DeleteUserLimits(user, rabbithole.UserLimits{"max-channels"}))
	done(c.DeleteUser(user))
	done(c.DeleteVhostLimits(vhost, rabbithole.VhostLimits{"max-queues"}))
	done(c.DeleteVhost(vhost))
	gone(c.GetQueue(vhost, "q"))
}
