// Package quota names the limits that one vhost or one user may be given. Package
// core enforces them. It is not offered as Go API.
package quota

import (
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core/fault"
)

// Limit is the name of a limit, in the HTTP API and in the configuration.
type Limit string

// The limits.
const (
	MaxConnections Limit = "max-connections"
	MaxQueues      Limit = "max-queues"
	MaxBytes       Limit = "max-bytes"    // of the messages in a vhost
	MaxChannels    Limit = "max-channels" // summed over a user's connections
)

// The limits that each kind of owner may have.
var (
	OfVhosts = []Limit{MaxConnections, MaxQueues, MaxBytes}
	OfUsers  = []Limit{MaxConnections, MaxChannels}
)

// Quota is the limits of one owner. One that is absent or negative allows any
// number, and 0 allows none. A Quota does not change once it is shared.
type Quota map[Limit]int64

// Set is the quotas of a broker, by the owner's name.
type Set struct{ Vhosts, Users map[string]Quota }

// IsReached says whether an owner who has used this many may have no more.
func (q Quota) IsReached(l Limit, used int) bool {
	most, limited := q[l]
	return limited && most >= 0 && int64(used) >= most
}

// With gives q with the limits of stronger in place of its own.
func (q Quota) With(stronger Quota) Quota {
	merged := Quota{}
	maps.Copy(merged, q)
	maps.Copy(merged, stronger)
	return merged
}

// Check refuses a limit that is not among known.
func (q Quota) Check(known []Limit) error {
	for _, l := range slices.Sorted(maps.Keys(q)) {
		if !slices.Contains(known, l) {
			return fault.New(fault.Invalid, "%.64q is not one of the limits %v", l, known)
		}
	}
	return nil
}
