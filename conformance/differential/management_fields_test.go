//go:build differential

package differential

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// differencesPage has the only list of what may differ between the management APIs,
// as two tables. The test reads them from there.
const differencesPage = "../../docs/rabbitmq-tools.md"

// listedDifferences has the page's entries.
type listedDifferences struct {
	statuses map[string]bool // whether "REQUEST RABBITMQ CAIRN" has been met
	fields   []absentField
}

// absentField is a pattern for fields of the answers under some routes, or under "*".
type absentField struct {
	routes  []string
	pattern string
}

var inBackticks = regexp.MustCompile("`([^`]+)`")

func quoted(cell string) (texts []string) {
	for _, match := range inBackticks.FindAllStringSubmatch(cell, -1) {
		texts = append(texts, match[1])
	}
	return texts
}

func readListedDifferences(t *testing.T) *listedDifferences {
	l, heading := &listedDifferences{statuses: map[string]bool{}}, ""
	for line := range strings.Lines(readFile(t, differencesPage)) {
		switch cells := strings.Split(line, "|"); {
		case line[0] == '#':
			heading = strings.Trim(line, "# \r\n")
		case line[0] != '|':
		case heading == "Statuses":
			for _, request := range quoted(cells[1]) {
				l.statuses[strings.Join([]string{request, strings.TrimSpace(cells[2]), strings.TrimSpace(cells[3])}, " ")] = false
			}
		case heading == "Fields that Cairn lacks":
			for _, pattern := range quoted(cells[2]) {
				l.fields = append(l.fields, absentField{quoted(cells[1]), pattern})
			}
		}
	}
	return l
}

// unusedStatuses has no counterpart for fields, some of which RabbitMQ gives only at times.
func (l *listedDifferences) unusedStatuses() (entries []string) {
	for entry, met := range l.statuses {
		if !met {
			entries = append(entries, entry)
		}
	}
	return entries
}

// lacks says whether the page lists a field. A pattern covers the field at any depth,
// and its rate.
func (l *listedDifferences) lacks(r apiRequest, field string) bool {
	for _, entry := range l.fields {
		underRoute := slices.ContainsFunc(entry.routes, func(route string) bool { return route == "*" || strings.HasPrefix(r.path, route) })
		for _, pattern := range []string{entry.pattern, "*." + entry.pattern} {
			isField, _ := path.Match(pattern, field)
			if isRate, _ := path.Match(pattern+"_details", field); underRoute && (isField || isRate) {
				return true
			}
		}
	}
	return false
}

// beyond gives the differences between two answers that the page does not list.
func (l *listedDifferences) beyond(r apiRequest, rabbit, ours apiAnswer) []string {
	if rabbit.status != ours.status {
		entry := fmt.Sprint(r, " ", rabbit.status, " ", ours.status)
		if _, listed := l.statuses[entry]; !listed {
			return []string{fmt.Sprintf("RabbitMQ answers %d %.200s, and Cairn %d %.200s", rabbit.status, rabbit.body, ours.status, ours.body)}
		}
		l.statuses[entry] = true
		return nil
	}
	if len(rabbit.body) == 0 {
		return nil
	}
	c := comparison{listed: l, request: r}
	c.compare("", []json.RawMessage{rabbit.body}, []json.RawMessage{ours.body})
	var want, got struct{ Error, Reason string }
	if rabbit.status >= http.StatusBadRequest && json.Unmarshal(rabbit.body, &want) == nil && json.Unmarshal(ours.body, &got) == nil &&
		(want.Error != got.Error || want.Reason == "Not Found" && want.Reason != got.Reason) {
		c.differences = append(c.differences, fmt.Sprintf("RabbitMQ's error is %q, and Cairn's %q", want, got))
	}
	return c.differences
}

// freeForm are the objects whose keys are not the API's.
var freeForm = []string{"arguments", "client_properties", "cluster_state", "value", "definition", "effective_policy_definition"}

// comparison looks in Cairn's answer for each field of RabbitMQ's, with the same type.
type comparison struct {
	listed      *listedDifferences
	request     apiRequest
	differences []string
}

// kindOf gives the first character of a JSON value's kind.
func kindOf(value json.RawMessage) byte {
	switch first := value[0]; first {
	case '{', '[', '"', 'n':
		return first
	case 't', 'f':
		return 't'
	}
	return '0'
}

// compare takes all the values that a field has in each answer: in a list there are several.
func (c *comparison) compare(field string, rabbit, ours []json.RawMessage) {
	differ := func(format string, args ...any) {
		if !c.listed.lacks(c.request, field) {
			c.differences = append(c.differences, fmt.Sprintf("%q: ", field)+fmt.Sprintf(format, args...))
		}
	}
	switch kind := kindOf(rabbit[0]); {
	case kind == 'n', len(ours) == 0 && string(rabbit[0]) == `""`: // RabbitMQ's two ways to say none
	case len(ours) == 0:
		differ("Cairn lacks it")
	case field == "reason", !c.request.sameValues && slices.Contains(freeForm, field[strings.LastIndex(field, ".")+1:]):
	case !slices.ContainsFunc(ours, func(value json.RawMessage) bool { return kindOf(value) == kind }):
		differ("it is %.100s on RabbitMQ, and %.100s on Cairn", rabbit[0], ours[0])
	case kind == '{':
		want, got := fieldsOf(rabbit), fieldsOf(ours)
		for _, name := range slices.Sorted(maps.Keys(want)) {
			c.compare(strings.TrimPrefix(field+"."+name, "."), want[name], got[name])
		}
	case kind == '[':
		want, got := itemsOf(rabbit), itemsOf(ours)
		if c.request.sameValues && len(want) != len(got) {
			differ("it has %d items on RabbitMQ, and %d on Cairn", len(want), len(got))
		} else if len(want) > 0 {
			c.compare(field, want, got)
		}
	case c.request.sameValues && fmt.Sprintf("%s", rabbit) != fmt.Sprintf("%s", ours):
		differ("it is %s on RabbitMQ, and %s on Cairn", rabbit, ours)
	}
}

func fieldsOf(objects []json.RawMessage) map[string][]json.RawMessage {
	all := map[string][]json.RawMessage{}
	for _, object := range objects {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(object, &fields) // what is no object has none
		for name, value := range fields {
			all[name] = append(all[name], value)
		}
	}
	return all
}

func itemsOf(lists []json.RawMessage) (all []json.RawMessage) {
	for _, list := range lists {
		var items []json.RawMessage
		_ = json.Unmarshal(list, &items) // what is no list has none
		all = append(all, items...)
	}
	return all
}
