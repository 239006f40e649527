// Package api holds the JSON of the HTTP API, for the server and for the command
// line. It has no behaviour beyond encoding, and is not offered as Go API.
//
// Fields that RabbitMQ has keep its names. Times are epoch milliseconds and
// durations are milliseconds. Counters start at zero with the process.
package api

import "encoding/json"

// Error is the body of every answer with a status of 400 or more.
type Error struct {
	Code   string `json:"error"`
	Reason string `json:"reason"`
}

// A request with this header and value gets Cairn's own statuses and errors, whatever
// the dialect of the broker.
const (
	DialectHeader  = "Cairn-Dialect"
	DefaultDialect = "default"
)

// Page is a list that was asked for with the parameter page.
type Page[T any] struct {
	Items         []T `json:"items"`
	ItemCount     int `json:"item_count"`
	FilteredCount int `json:"filtered_count"`
	TotalCount    int `json:"total_count"`
	Page          int `json:"page"`
	PageSize      int `json:"page_size"`
	PageCount     int `json:"page_count"`
}

// Table is arguments, headers or settings: JSON values by name.
type Table map[string]json.RawMessage

// UnmarshalJSON also takes [], which is how RabbitMQ may write an empty table.
func (t *Table) UnmarshalJSON(data []byte) error {
	if isEmptyList(data) {
		*t = Table{}
		return nil
	}
	return json.Unmarshal(data, (*map[string]json.RawMessage)(t))
}

func isEmptyList(data []byte) bool {
	var list []json.RawMessage
	return data[0] == '[' && json.Unmarshal(data, &list) == nil && len(list) == 0
}

// Name is GET /api/cluster-name.
type Name struct {
	Name string `json:"name"`
}
