package admin

import (
	"encoding/json"

	"github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// editURLs gives a bridge's definition with the URL of each end replaced. What is not as
// expected is left for the parser to refuse.
func editURLs(definition json.RawMessage, edit func(side, url string) string) json.RawMessage {
	var keys api.Table
	if json.Unmarshal(definition, &keys) != nil {
		return definition
	}
	for _, side := range []string{"source", "target"} {
		var (
			end api.Table
			url string
		)
		if json.Unmarshal(keys[side], &end) != nil || json.Unmarshal(end["url"], &url) != nil {
			continue
		}
		if edited := edit(side, url); edited != url {
			end["url"], _ = json.Marshal(edited) // text and JSON always encode
			keys[side], _ = json.Marshal(end)
			definition, _ = json.Marshal(keys)
		}
	}
	return definition
}

func maskedURL(s *bridge.Status, side string) string {
	if side == "source" {
		return s.Spec.Source.Address.String()
	}
	return s.Spec.Target.Address.String()
}

// shownDefinition is nil for a bridge that a PUT should not replace.
func shownDefinition(s *bridge.Status) json.RawMessage {
	if s.Configured || s.Shovel != nil {
		return nil
	}
	return editURLs(s.Definition, func(side, _ string) string { return maskedURL(s, side) })
}

// readBridge reads a definition. A URL that is exactly as GET shows it keeps its password,
// which so can never be sent to another host.
func (c *call) readBridge() (json.RawMessage, error) {
	definition := json.RawMessage("{}")
	if err := c.read(&definition); err != nil {
		return nil, err
	}
	old, missing := c.opts.Bridges.Get(c.path("name"))
	if missing != nil {
		return definition, nil //nolint:nilerr // it is a new bridge
	}
	stored := map[string]string{}
	editURLs(old.Definition, func(side, url string) string {
		stored[side] = url
		return url
	})
	return editURLs(definition, func(side, url string) string {
		if url == maskedURL(&old, side) {
			return stored[side]
		}
		return url
	}), nil
}
