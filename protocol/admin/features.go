package admin

import (
	"slices"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

// featureFlags are those of RabbitMQ's that name something which Cairn has. Tools look
// for them before they use it. None can be turned off.
var featureFlags = []api.FeatureFlag{
	enabledFlag("detailed_queues_endpoint", "GET /api/queues/detailed"),
	enabledFlag("implicit_default_bindings", "Every queue is bound to the default exchange"),
	enabledFlag("quorum_queue", "Queues with x-queue-type=quorum"),
	enabledFlag("stream_queue", "Queues with x-queue-type=stream"),
	enabledFlag("user_limits", "Limits on a user's connections and channels"),
	enabledFlag("virtual_host_metadata", "A vhost's description, tags and default queue type"),
}

func enabledFlag(name, description string) api.FeatureFlag {
	return api.FeatureFlag{Name: name, Description: description, State: "enabled", Stability: "required", ProvidedBy: "cairn"}
}

func (c *call) listFeatureFlags() error { return c.answer(featureFlags) }

func (c *call) enableFeatureFlag() error {
	name := c.path("name")
	if !slices.ContainsFunc(featureFlags, func(f api.FeatureFlag) bool { return f.Name == name }) {
		return badRequest("the feature flag %.64q is unsupported", name)
	}
	return c.done(false)
}

// listDeprecatedFeatures has none to list.
func (c *call) listDeprecatedFeatures() error { return c.answer([]api.Name{}) }

func (c *call) version() error { return c.answer(rabbitMQVersion) }
