// Package filter reads the filters of an AMQP 1.0 source, and turns those that select
// messages into one selector. It is not offered as Go API.
package filter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/selector"
)

// Capabilities says that property filters and SQL filters are applied.
var Capabilities = []string{"AMQP_FILTEX_PROP_V1_0", "AMQP_FILTEX_SQL_V1_0"}

// Set is what a source's filters ask for.
type Set struct {
	Selector string // all that select messages, joined by AND
	NoLocal  bool
	Stream   core.StreamOptions
}

// Read knows a filter by its descriptor, and its key is the client's to choose. Filters
// see messages as a receiver of dialect d does.
func Read(filters wire.Value, d selector.Dialect) (s Set, err error) {
	var selectors []string
	for key, filter := range filters.Entries() {
		var text string
		switch kind, value := filter.Descriptor(); {
		case filter.IsNull():
		case kind == wire.DescNoLocalFilter:
			s.NoLocal = true
		case kind == wire.DescSelectorFilter, kind == wire.DescSQLFilter, kind == wire.DescPropertiesFilter, kind == wire.DescApplicationPropertiesFilter:
			text, err = selectorOf(kind, value, d)
		default:
			option, value := streamOptionOf(key, filter)
			if option == "" {
				return s, fault.New(fault.NotImplemented, "the filter %.80q cannot be applied: it is %s", key.Text(), kind)
			}
			err = SetStreamOption(&s.Stream, option, value)
		}
		if err != nil {
			return s, fault.New(fault.InvalidSelector, "the filter %.80q cannot be applied: %v", key.Text(), err)
		}
		if strings.TrimSpace(text) != "" {
			selectors = append(selectors, text)
		}
	}
	slices.Sort(selectors) // as in propertiesAsSQL
	if s.Selector = strings.Join(selectors, ") AND ("); len(selectors) > 1 {
		s.Selector = "(" + s.Selector + ")"
	}
	return s, nil
}

// differsForJMS finds the fields that a link with a JMS capability sees otherwise than a
// plain one. Without them both get one selector, and so can resume one durable subscription.
var differsForJMS = regexp.MustCompile(`\.\[?(to|reply_to|absolute_expiry_time)\b`)

func selectorOf(kind wire.Descriptor, value wire.Value, d selector.Dialect) (text string, err error) {
	switch text = value.Text(); {
	case kind == wire.DescPropertiesFilter, kind == wire.DescApplicationPropertiesFilter:
		if text, err = propertiesAsSQL(kind, value); text == "" {
			return "", err
		}
	case value.Type() != wire.TypeString:
		return "", fmt.Errorf("it is a %s, and must be a string", value.Type())
	case kind == wire.DescSelectorFilter:
		_, err := selector.Compile(text, selector.Limits{}) // by itself, or `a) OR (b` would pass among others
		return text, err
	}
	if d == selector.JMS && !differsForJMS.MatchString(text) {
		d = selector.Plain
	}
	return selector.FromAMQP(text, d)
}

// Encode gives the filters of a subscription that a client has looked up.
func (s Set) Encode() wire.Value {
	var filters wire.Builder
	if s.Selector != "" {
		filters.Add(wire.Symbol("jms-selector"), wire.Described(wire.DescSelectorFilter, wire.String(s.Selector)))
	}
	if s.NoLocal {
		filters.Add(wire.Symbol("no-local"), wire.Described(wire.DescNoLocalFilter, wire.List()))
	}
	return mapOrNil(&filters)
}

// WithoutNoLocal gives the other filters as the client has spelled them.
func WithoutNoLocal(filters wire.Value) wire.Value {
	var others wire.Builder
	for key, filter := range filters.Entries() {
		if kind, _ := filter.Descriptor(); kind != wire.DescNoLocalFilter {
			others.Add(key, filter)
		}
	}
	return mapOrNil(&others)
}

func mapOrNil(entries *wire.Builder) wire.Value {
	if entries.Empty() {
		return nil
	}
	return entries.Map()
}
