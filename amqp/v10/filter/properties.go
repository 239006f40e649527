package filter

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core/selector"
)

var (
	idTypes   = []wire.Type{wire.TypeString, wire.TypeUlong, wire.TypeUUID, wire.TypeBinary}
	textTypes = []wire.Type{wire.TypeString, wire.TypeSymbol}
)

// propertyTypes has the types that a properties filter may give each property.
var propertyTypes = map[string][]wire.Type{
	"message-id": idTypes, "correlation-id": idTypes, "user-id": {wire.TypeBinary},
	"to": textTypes, "subject": textTypes, "reply-to": textTypes, "content-type": textTypes, "content-encoding": textTypes,
	"absolute-expiry-time": {wire.TypeTimestamp}, "creation-time": {wire.TypeTimestamp},
	"group-id": textTypes, "group-sequence": {wire.TypeUint}, "reply-to-group-id": textTypes,
}

// propertiesAsSQL translates a filter on the properties or the application properties. The
// text does not depend on the order of the map, so that it finds a durable subscription unchanged.
func propertiesAsSQL(kind wire.Descriptor, references wire.Value) (string, error) {
	if references.Type() != wire.TypeMap {
		return "", fmt.Errorf("it is a %s, and must be a map", references.Type())
	}
	var terms []string
	for key, reference := range references.Entries() {
		name, err := fieldName(kind, key, reference.Type())
		if err != nil {
			return "", err
		}
		if reference.IsNull() {
			terms = append(terms, "EXISTS("+name+")")
			continue
		}
		test, err := testFor(reference)
		if err != nil {
			return "", fmt.Errorf("%.80q: %w", key.Text(), err)
		}
		terms = append(terms, name+" "+test)
	}
	slices.Sort(terms)
	return strings.Join(terms, " AND "), nil
}

func fieldName(kind wire.Descriptor, key wire.Value, referenceType wire.Type) (string, error) {
	name := key.Text()
	switch allowed := propertyTypes[name]; {
	case !slices.Contains(textTypes, key.Type()) || !utf8.ValidString(name):
		return "", fmt.Errorf("a key is a %s, and must be text in UTF-8", key.Type())
	case kind == wire.DescApplicationPropertiesFilter:
		return selector.DelimitedName(name), nil
	case allowed == nil:
		return "", fmt.Errorf("%.80q is no property, as subject and group-id are", name)
	case !slices.Contains(allowed, referenceType):
		return "", fmt.Errorf("%q is a %s, and must be one of %v", name, referenceType, allowed)
	}
	return "p." + strings.ReplaceAll(name, "-", "_"), nil
}

// testFor gives what follows a field's name in the SQL that matches a reference value.
func testFor(reference wire.Value) (string, error) {
	switch reference.Type() {
	case wire.TypeString:
		return testForString(reference.Text())
	case wire.TypeSymbol, wire.TypeBinary, wire.TypeUUID:
		return "= " + bytesConstant(reference.Payload()), nil
	case wire.TypeBool:
		return "= " + strings.ToUpper(strconv.FormatBool(reference.IsTrue())), nil
	case wire.TypeUbyte, wire.TypeUshort, wire.TypeUint, wire.TypeUlong:
		n, _ := reference.Uint()
		return fmt.Sprint("= ", n), nil
	case wire.TypeByte, wire.TypeShort, wire.TypeInt, wire.TypeLong:
		n, _ := reference.Int()
		return fmt.Sprint("= ", n), nil
	case wire.TypeTimestamp:
		ms, _ := reference.Timestamp()
		return fmt.Sprint("= ", ms), nil
	case wire.TypeChar:
		r, _ := reference.Char()
		return fmt.Sprint("= ", r), nil
	case wire.TypeFloat, wire.TypeDouble:
		f, _ := reference.Float()
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return "", fmt.Errorf("%v cannot be compared", f)
		}
		return "= " + strconv.FormatFloat(f, 'E', -1, 64), nil
	}
	return "", fmt.Errorf("a %s cannot be compared", reference.Type())
}

var escapeWildcards = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)

// testForString applies the modifiers.
func testForString(text string) (string, error) {
	if !utf8.ValidString(text) {
		return "", errors.New("the string is not UTF-8")
	}
	if prefix, ok := strings.CutPrefix(text, "&p:"); ok {
		return "LIKE " + quote(escapeWildcards.Replace(prefix)+"%") + ` ESCAPE '\'`, nil
	}
	if suffix, ok := strings.CutPrefix(text, "&s:"); ok {
		return "LIKE " + quote("%"+escapeWildcards.Replace(suffix)) + ` ESCAPE '\'`, nil
	}
	text, modified := strings.CutPrefix(text, "&")
	if modified && !strings.HasPrefix(text, "&") {
		return "", errors.New("a string that starts with & goes on with p: for a prefix, s: for a suffix, or a second & for itself")
	}
	return "= " + quote(text), nil
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func bytesConstant(b []byte) string {
	if utf8.Valid(b) && !strings.ContainsFunc(string(b), func(r rune) bool { return !strconv.IsPrint(r) }) {
		return quote(string(b))
	}
	return "0x" + strings.ToUpper(hex.EncodeToString(b))
}
