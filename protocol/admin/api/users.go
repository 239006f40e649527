package api

import (
	"encoding/json"
	"strings"
)

// Tags are a user's tags.
type Tags []string

// UnmarshalJSON takes a list, or one string with commas.
func (t *Tags) UnmarshalJSON(data []byte) error {
	var text string
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]string)(t))
	}
	err := json.Unmarshal(data, &text)
	*t = append(Tags{}, strings.Fields(strings.ReplaceAll(text, ",", " "))...)
	return err
}

// Whoami is GET /api/whoami.
type Whoami struct {
	Name string `json:"name"`
	Tags Tags   `json:"tags"`
}

// Login answers POST /api/login.
type Login struct {
	Whoami
	Token string `json:"token"`
}

// User is an item of GET /api/users.
type User struct {
	Name         string `json:"name"`
	Tags         Tags   `json:"tags"`
	HasPassword  bool   `json:"has_password"`
	LoopbackOnly bool   `json:"loopback_only"`
	Configured   bool   `json:"configured"` // only the configuration can change it
	Limits       Limits `json:"limits"`
}

// UserSpec is the body of PUT /api/users/NAME.
// What it leaves out stays as it is. An empty PasswordHash removes the password.
type UserSpec struct {
	Name             string  `json:"name,omitempty"`
	Password         string  `json:"password,omitempty"`
	PasswordHash     *string `json:"password_hash,omitempty"`
	HashingAlgorithm string  `json:"hashing_algorithm,omitempty"`
	Tags             Tags    `json:"tags,omitzero"`
	LoopbackOnly     *bool   `json:"loopback_only,omitempty"`
	// CairnPasswordHash takes the place of PasswordHash where that would be one
	// that RabbitMQ refuses to import.
	CairnPasswordHash string `json:"cairn_password_hash,omitempty"`
}

// ExportedUser is a user among Definitions.
type ExportedUser struct {
	UserSpec
	Limits Limits `json:"limits"`
}

// Permission is an item of GET /api/permissions, and the body of a PUT.
type Permission struct {
	User       string `json:"user"`
	Vhost      string `json:"vhost"`
	Configure  string `json:"configure"`
	Write      string `json:"write"`
	Read       string `json:"read"`
	Configured bool   `json:"configured,omitempty"` // only the configuration can change it
}

// TopicPermission is an item of GET /api/topic-permissions, and the body of a PUT.
type TopicPermission struct {
	User       string `json:"user"`
	Vhost      string `json:"vhost"`
	Exchange   string `json:"exchange"`
	Write      string `json:"write"`
	Read       string `json:"read"`
	Configured bool   `json:"configured,omitempty"` // only the configuration can change it
}

// UserNames is the body of POST /api/users/bulk-delete.
type UserNames struct {
	Users []string `json:"users"`
}
