package api

// NodeMemory is GET /api/nodes/NAME/memory, and .../memory/relative.
type NodeMemory[T Memory | RelativeMemory] struct {
	Memory T `json:"memory"`
}

// Memory is in bytes.
type Memory struct {
	MemoryParts
	Strategy string      `json:"strategy"` // the total to go by
	Total    MemoryTotal `json:"total"`
}

// RelativeMemory is in percent.
type RelativeMemory struct {
	MemoryParts
	Total int `json:"total"`
}

// MemoryParts divide up the process's memory, under the nearest of RabbitMQ's names.
type MemoryParts struct {
	Queues              int64 `json:"queue_procs"`          // the messages in RAM
	Other               int64 `json:"other_system"`         // the rest that Go uses
	AllocatedUnused     int64 `json:"allocated_unused"`     // free in Go's heap
	ReservedUnallocated int64 `json:"reserved_unallocated"` // resident beyond that, such as code
}

// MemoryTotal is the process's memory by two measures.
type MemoryTotal struct {
	RSS       int64 `json:"rss,omitempty"` // only on Linux
	Allocated int64 `json:"allocated"`     // by the Go runtime
}

// FeatureFlag is an item of GET /api/feature-flags.
type FeatureFlag struct {
	Name        string `json:"name"`
	Description string `json:"desc"`
	DocURL      string `json:"doc_url"`
	State       string `json:"state"`
	Stability   string `json:"stability"`
	ProvidedBy  string `json:"provided_by"`
}

// Status is the answer of a health check.
type Status struct {
	Status string `json:"status"` // ok or failed
	Reason string `json:"reason,omitempty"`
}

// AlarmStatus is the answer of the checks of alarms.
type AlarmStatus struct {
	Status
	Alarms []Alarm `json:"alarms,omitempty"`
}

// Alarm is a reason why publishers are held.
type Alarm struct {
	Node     string `json:"node"`
	Resource string `json:"resource"`
}

// PortStatus is the answer of the check port-listener.
type PortStatus struct {
	Status
	Port    int   `json:"port,omitempty"`
	Missing int   `json:"missing,omitempty"`
	Ports   []int `json:"ports,omitempty"`
}

// ProtocolStatus is the answer of the check protocol-listener.
type ProtocolStatus struct {
	Status
	Protocols []string `json:"protocols"`
	Missing   []string `json:"missing,omitempty"`
}

// Reloaded is an item of POST /api/reload.
type Reloaded struct {
	Node         string   `json:"node"`
	Error        string   `json:"error,omitempty"`
	NeedsRestart []string `json:"needs_restart,omitempty"` // the keys whose changes are not in effect
}
