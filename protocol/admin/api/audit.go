package api

// AuditPage is a part of the audit trail, newest first.
type AuditPage struct {
	Entries []AuditEntry `json:"entries"`
	// Next is the parameter "after" for the following page, or "" at the end.
	Next string `json:"next"`
	// LogOnly says that nothing is stored until every node of the cluster is upgraded.
	LogOnly bool `json:"log_only,omitempty"`
}

// AuditEntry is one event, or Times that are alike.
type AuditEntry struct {
	ID         uint64 `json:"id"`
	At         int64  `json:"at"` // epoch milliseconds
	LastAt     int64  `json:"last_at"`
	Times      int64  `json:"times"`
	Action     string `json:"action"`
	User       string `json:"user"`
	From       string `json:"from"`
	Protocol   string `json:"protocol"`
	Vhost      string `json:"vhost"`
	Name       string `json:"name"`
	Detail     string `json:"detail"`
	Count      int64  `json:"count"`
	Unfinished bool   `json:"unfinished,omitempty"`
}
