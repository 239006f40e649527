package admin

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
	maxFilter       = 1024
)

// number reads a parameter that lies between least and most.
func (c *call) number(name string, fallback, least, most int) (int, error) {
	text := c.query.Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, badRequest("%s is %.32q, and must be a whole number from %d to %d", name, text, least, most)
	}
	return n, nil
}

// flag reads a parameter that is true or false. A guard such as if-empty must
// not be off because it was misspelt.
func (c *call) flag(name string) (bool, error) {
	if !c.query.Has(name) {
		return false, nil
	}
	on, err := strconv.ParseBool(c.query.Get(name))
	if err != nil {
		return false, badRequest("%s is %.32q, and must be true or false", name, c.query.Get(name))
	}
	return on, nil
}

// onlyParameters guards a route that would do more if a parameter went unseen.
func (c *call) onlyParameters(known ...string) error {
	for name, values := range c.query {
		if !slices.Contains(known, name) {
			return badRequest("this route has no parameter %.64q; it takes: %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		}
		if len(values) > 1 {
			return badRequest("the parameter %s is given twice", name)
		}
	}
	return nil
}

// answerList filters, sorts and pages items as the query asks. Without a sort
// they are ordered by what identify gives; the filter looks at the name.
func answerList[T any](c *call, items []T, identify func(*T) (vhost, name string)) error {
	matches, filterErr := c.nameFilter()
	page, pageErr := c.number("page", 0, 1, math.MaxInt32)
	size, sizeErr := c.number("page_size", defaultPageSize, 1, maxPageSize)
	reverse, reverseErr := c.flag("sort_reverse")
	key, keyErr := sortKey(reflect.TypeFor[T](), c.query.Get("sort"))
	if err := cmp.Or(pageErr, sizeErr); err != nil && c.speaksRabbitMQ(c.r) {
		return refuse(http.StatusBadRequest, "invalid_pagination_parameters", "%v", err)
	}
	if err := cmp.Or(filterErr, pageErr, sizeErr, reverseErr, keyErr); err != nil {
		return err
	}
	search := strings.ToLower(c.query.Get("search"))
	rows := make([]row, 0, len(items))
	for i := range items {
		if vhost, name := identify(&items[i]); matches(name) && isFound(search, &items[i], name) {
			rows = append(rows, row{key(reflect.ValueOf(&items[i]).Elem()), vhost, name, i})
		}
	}
	slices.SortFunc(rows, compareRows)
	if reverse {
		slices.Reverse(rows)
	}
	filtered := len(rows)
	if page > 0 {
		start := int(min(int64(page-1)*int64(size), int64(filtered)))
		if page > 1 && start == filtered && c.speaksRabbitMQ(c.r) {
			return refuse(http.StatusBadRequest, "page_out_of_range", "page %d is past the end of a list of %d", page, filtered)
		}
		rows = rows[start:min(start+size, filtered)]
	}
	shown := make([]any, len(rows))
	for i, r := range rows {
		shown[i] = c.columnsOf(&items[r.index])
	}
	if page == 0 {
		return c.answer(shown)
	}
	return c.answer(api.Page[any]{
		Items: shown, ItemCount: len(shown), FilteredCount: filtered, TotalCount: len(items),
		Page: page, PageSize: size, PageCount: (filtered + size - 1) / size,
	})
}

// answerOne answers with the first of items that matches, or else with missing.
func answerOne[T any](c *call, items []T, matches func(T) bool, missing error) error {
	if item, found := first(items, matches); found {
		return c.answer(c.columnsOf(&item))
	}
	return missing
}

func keep[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(items, func(item T) bool { return !wanted(item) })
}

// searchable is an item that the parameter search finds by more than its name.
type searchable interface{ SearchTexts() []string }

// isFound takes the wanted text in lower case.
func isFound(wanted string, item any, name string) bool {
	if wanted == "" {
		return true
	}
	texts := []string{name}
	if s, ok := item.(searchable); ok {
		texts = s.SearchTexts()
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), wanted) })
}

func (c *call) nameFilter() (func(string) bool, error) {
	text := c.query.Get("name")
	useRegex, err := c.flag("use_regex")
	switch {
	case err != nil:
		return nil, err
	case text == "":
		return func(string) bool { return true }, nil
	case len(text) > maxFilter:
		return nil, badRequest("name has at most %d bytes", maxFilter)
	case !useRegex:
		text = strings.ToLower(text)
		return func(name string) bool { return strings.Contains(strings.ToLower(name), text) }, nil
	}
	re, err := regexp.Compile("(?i)" + text)
	if err != nil {
		return nil, badRequest("name is not a regular expression: %v", err)
	}
	return re.MatchString, nil
}

type sortValue struct {
	number float64
	text   string
}

type row struct {
	sortValue
	vhost, name string
	index       int
}

func compareRows(a, b row) int {
	if a.sortValue != b.sortValue {
		return cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text))
	}
	return cmp.Or(strings.Compare(a.vhost, b.vhost), strings.Compare(a.name, b.name), a.index-b.index)
}

// sortKey gives a reader of the field that has a JSON path, such as a.b.
func sortKey(t reflect.Type, path string) (func(reflect.Value) sortValue, error) {
	if path == "" {
		return func(reflect.Value) sortValue { return sortValue{} }, nil
	}
	unsortable := badRequest("sort is %.64q, and must be a field that holds a number, a string or a boolean", path)
	var index []int
	for name := range strings.SplitSeq(path, ".") {
		field, ok := jsonField(t, name)
		if !ok {
			return nil, unsortable
		}
		index, t = append(index, field.Index...), field.Type
	}
	if zero := reflect.Zero(t); !zero.CanInt() && !zero.CanUint() && !zero.CanFloat() && t.Kind() != reflect.Bool && t.Kind() != reflect.String {
		return nil, unsortable
	}
	return func(item reflect.Value) (key sortValue) {
		switch v := item.FieldByIndex(index); {
		case v.CanInt():
			key.number = float64(v.Int())
		case v.CanUint():
			key.number = float64(v.Uint())
		case v.CanFloat():
			key.number = v.Float()
		case v.Kind() == reflect.String:
			key.text = v.String()
		case v.Bool():
			key.number = 1
		}
		return key
	}, nil
}

func jsonField(t reflect.Type, name string) (reflect.StructField, bool) {
	if t.Kind() == reflect.Struct && name != "" {
		for _, field := range reflect.VisibleFields(t) {
			if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag == name {
				return field, true
			}
		}
	}
	return reflect.StructField{}, false
}

// columnsOf keeps the fields that the parameter columns names, if there is one.
func (c *call) columnsOf(item any) any {
	columns := c.query.Get("columns")
	if columns == "" {
		return item
	}
	whole, _ := json.Marshal(item) // the API's types always encode
	return project(whole, strings.Split(columns, ","))
}

// project keeps the paths, such as a.b, of a JSON object.
func project(object json.RawMessage, paths []string) api.Table {
	var fields api.Table
	_ = json.Unmarshal(object, &fields) // what is not an object has none
	kept := api.Table{}
	for name, value := range fields {
		var inner []string
		for _, path := range paths {
			if first, rest, _ := strings.Cut(path, "."); first == name {
				inner = append(inner, rest)
			}
		}
		if slices.Contains(inner, "") {
			kept[name] = value
		} else if inner != nil {
			kept[name], _ = json.Marshal(project(value, inner))
		}
	}
	return kept
}
