package oidc

import (
	"encoding/json"
	"strings"
)

// Claims are what a token says, by name.
type Claims map[string]json.RawMessage

// Text gives "" unless the claim is a string.
func (c Claims) Text(name string) (text string) {
	_ = json.Unmarshal(c[name], &text)
	return text
}

// Texts gives the strings of a claim, which may be one or a list. Unless a claim has
// the whole path as its name, each dot in it leads into an object, or a list of them.
func (c Claims) Texts(path string) []string {
	if value, ok := c[path]; ok {
		return textsIn(value, "")
	}
	if name, rest, _ := strings.Cut(path, "."); rest != "" {
		return textsIn(c[name], rest)
	}
	return nil
}

func textsIn(value json.RawMessage, path string) (texts []string) {
	var (
		list   []json.RawMessage
		object Claims
		text   string
	)
	switch {
	case json.Unmarshal(value, &list) == nil:
		for _, item := range list {
			texts = append(texts, textsIn(item, path)...)
		}
	case path != "" && json.Unmarshal(value, &object) == nil:
		return object.Texts(path)
	case path == "" && json.Unmarshal(value, &text) == nil:
		return []string{text}
	}
	return texts
}
