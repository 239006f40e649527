package main

import (
	"encoding/json"
	"strings"

	"github.com/cairnmq/cairn/internal/configfile"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func isJSONObject(args []string) bool {
	return len(args) == 1 && strings.HasPrefix(strings.TrimSpace(args[0]), "{")
}

// parseTable reads one JSON object, or NAME=VALUE pairs whose values typed turns into JSON.
func parseTable(args []string, typed func(name, text string) (json.RawMessage, error)) (api.Table, error) {
	table := api.Table{}
	if isJSONObject(args) {
		err := json.Unmarshal([]byte(args[0]), &table)
		return table, configfile.Path("the JSON object").At(err)
	}
	for _, arg := range args {
		name, text, err := cutPair(arg)
		if err == nil {
			table[name], err = typed(name, text)
		}
		if err != nil {
			return nil, err
		}
	}
	return table, nil
}

// parseSettings reads settings as the configuration file spells them.
func parseSettings(args, known []string) (api.Table, error) {
	return parseTable(args, func(key, text string) (json.RawMessage, error) {
		value, err := configfile.Setting(key, text, known)
		if err != nil {
			return nil, err
		}
		if raw, isText := value.Raw(); isText {
			return json.Marshal(string(raw))
		}
		return value.AppendText(nil), nil
	})
}

// parseArguments reads AMQP arguments. In a pair the value is a string, whatever it looks like.
func parseArguments(args []string) (api.Table, error) {
	return parseTable(args, func(_, text string) (json.RawMessage, error) { return json.Marshal(text) })
}
