package api

import "encoding/json"

// Limits are a vhost's or a user's, by name. A negative one allows any number.
type Limits map[string]int64

// UnmarshalJSON also takes [], which is how RabbitMQ may write none.
func (l *Limits) UnmarshalJSON(data []byte) error {
	if isEmptyList(data) {
		return nil
	}
	return json.Unmarshal(data, (*map[string]int64)(l))
}

// VhostLimits is an item of GET /api/vhost-limits.
type VhostLimits struct {
	Vhost string `json:"vhost"`
	Value Limits `json:"value"`
}

// UserLimits is an item of GET /api/user-limits.
type UserLimits struct {
	User  string `json:"user"`
	Value Limits `json:"value"`
}

// Limit is the body of a PUT of one limit.
type Limit struct {
	Value int `json:"value"`
}

// The components of parameters.
const (
	ComponentLimits         = "vhost-limits"
	ComponentOperatorPolicy = "operator_policy"
	ComponentShovel         = "shovel"
)

// Parameter is an item of GET /api/parameters. A PUT needs only Value.
type Parameter struct {
	Vhost     string          `json:"vhost"`
	Component string          `json:"component"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
}

// GlobalParameter is an item of GET /api/global-parameters. A PUT needs only Value.
type GlobalParameter struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// Shovel is an item of GET /api/shovels.
type Shovel struct {
	Name      string `json:"name"`
	Vhost     string `json:"vhost"`
	Node      string `json:"node"`
	Type      string `json:"type"`
	State     string `json:"state"` // starting, running or terminated
	Reason    string `json:"reason,omitempty"`
	Forwarded uint64 `json:"forwarded"`
	Bridge    string `json:"bridge"` // its name in /api/bridges

	SourceProtocol    string `json:"src_protocol"`
	SourceURI         string `json:"src_uri"` // with its password masked
	SourceQueue       string `json:"src_queue,omitempty"`
	SourceExchange    string `json:"src_exchange,omitempty"`
	SourceExchangeKey string `json:"src_exchange_key,omitempty"`
	TargetProtocol    string `json:"dest_protocol"`
	TargetURI         string `json:"dest_uri"`
	TargetQueue       string `json:"dest_queue,omitempty"`
	TargetExchange    string `json:"dest_exchange,omitempty"`
	TargetExchangeKey string `json:"dest_exchange_key,omitempty"`
}
