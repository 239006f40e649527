package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"slices"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

const maxDefinitions = 64 << 20

// The sections that an import uses.
var (
	accessSections   = []string{"vhosts", "users", "topic_permissions", "permissions", "global_parameters"}
	topologySections = []string{"parameters", "policies", "exchanges", "queues", "bindings"}
)

// definitionsFile is a file that has been split into entries.
type definitionsFile struct {
	sections  map[string][]*entry
	fromCairn bool
	oneVhost  bool // it goes into the vhost of the path
}

// entry is one item of a section, with the fields that name it in the report.
type entry struct {
	section   string
	raw       json.RawMessage
	malformed error

	Vhost       string `json:"vhost"`
	Name        string `json:"name"`
	User        string `json:"user"`
	Source      string `json:"source"`
	Destination string `json:"destination"`
	Component   string `json:"component"`
	Exchange    string `json:"exchange"`
}

func (e *entry) label() string {
	switch {
	case e.Destination != "":
		return e.Source + " -> " + e.Destination
	case e.Component != "":
		return e.Component + "/" + e.Name
	case e.User != "" && e.Exchange != "":
		return e.User + " on " + e.Exchange
	}
	return cmp.Or(e.Name, e.User)
}

func (e *entry) remark(reason string) api.Skipped {
	return api.Skipped{Section: e.section, Vhost: e.Vhost, Name: e.label(), Reason: reason}
}

// readDefinitions takes the body itself, or the field "file" of a form.
func (c *call) readDefinitions() (*definitionsFile, error) {
	data, err := c.body(maxDefinitions)
	if kind, params, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type")); err == nil && kind == "multipart/form-data" {
		data, err = formFile(multipart.NewReader(bytes.NewReader(data), params["boundary"]))
	}
	if err != nil {
		return nil, err
	}
	return parseDefinitions(data, c.path("vhost"))
}

func formFile(form *multipart.Reader) ([]byte, error) {
	for {
		part, err := form.NextPart()
		if err != nil {
			return nil, badRequest(`the form has no field "file" with the definitions: %v`, err)
		}
		if part.FormName() == "file" {
			data, err := io.ReadAll(part)
			if err != nil {
				return nil, badRequest("the form is cut short: %v", err)
			}
			return data, nil
		}
	}
}

// parseDefinitions puts all parameters, policies and topology in the vhost into, unless that is "".
func parseDefinitions(data []byte, into string) (*definitionsFile, error) {
	var keys map[string]json.RawMessage
	if err := decode(data, &keys); err != nil {
		return nil, err
	}
	known := slices.Concat(accessSections, topologySections)
	if !slices.ContainsFunc(known, func(name string) bool { return keys[name] != nil }) {
		return nil, badRequest("these are not definitions: the object has none of the keys %v", known)
	}
	file := &definitionsFile{
		sections: map[string][]*entry{}, fromCairn: string(keys["product_name"]) == `"`+productName+`"`, oneVhost: into != "",
	}
	for _, section := range slices.Sorted(maps.Keys(keys)) {
		var items []json.RawMessage
		if err := json.Unmarshal(keys[section], &items); err != nil && slices.Contains(known, section) {
			return nil, badRequest("%s must be a list", section)
		} // the other keys that are not lists describe the file
		for i, raw := range items {
			e := &entry{section: section, raw: raw}
			if err := decode(raw, e); err != nil {
				e.malformed = fmt.Errorf("item %d: %w", i+1, err)
			}
			if slices.Contains(topologySections, section) {
				e.Vhost = cmp.Or(into, e.Vhost)
			}
			file.sections[section] = append(file.sections[section], e)
		}
	}
	if into != "" && keys["metadata"] != nil { // RabbitMQ's export of one vhost
		raw, _ := json.Marshal(api.Table{"metadata": keys["metadata"]}) // it has been decoded
		file.sections["metadata"] = []*entry{{section: "metadata", raw: raw, Vhost: into, Name: into}}
	}
	return file, nil
}
