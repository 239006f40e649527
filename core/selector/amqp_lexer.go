package selector

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	regularName   = `[A-Za-z]\w*`
	delimitedName = `\[(?:[^\[\]]|\[\[|\]\])*\]`
)

// filterSyntax is tried in order.
var filterSyntax = [...]struct {
	kind   tokenKind
	syntax *regexp.Regexp
}{
	{tokenBinary, regexp.MustCompile(`^0x(?:[[:xdigit:]]{2})+`)},
	{tokenApproximate, regexp.MustCompile(`^\d+(?:\.\d+(?:[eE][+-]?\d+)?|[eE][+-]?\d+)`)},
	{tokenExact, regexp.MustCompile(`^\d+`)},
	{tokenName, regexp.MustCompile(`^(?:` + regularName + `\.)?(?:` + regularName + `|` + delimitedName + `)`)},
}

// filterKeywords are those that JMS lacks.
var filterKeywords = map[string]tokenKind{"UTC": tokenUTC, "EXISTS": tokenExists}

// unsupportedWords are reserved by the specification, for what RabbitMQ lacks too.
var unsupportedWords = []string{"NAN", "INF", "LOWER", "UPPER", "LEFT", "RIGHT", "SUBSTRING", "DATE"}

// scanFilter is scan inside an AMQP filter.
func scanFilter(text string) (tokenKind, int, error) {
	pair := text[:min(2, len(text))]
	switch {
	case text[0] == '\'' || text[0] == '"':
		return scanQuoted(text, tokenString)
	case text[0] == '}':
		return tokenFilterClose, 1, nil
	case pair == "!=":
		return tokenNotEqual, len(pair), nil
	}
	if kind, size, err := scanOperator(pair); size > 0 || err != nil {
		return kind, size, err
	}
	for _, rule := range filterSyntax {
		if found := rule.syntax.FindString(text); found != "" && rule.kind == tokenName {
			kind, err := filterWord(found)
			return kind, len(found), err
		} else if found != "" {
			return rule.kind, len(found), nil
		}
	}
	if text[0] == '[' {
		return 0, 0, errors.New("this [ is never closed: double a bracket that is part of the name")
	}
	first, _ := utf8.DecodeRuneInString(text)
	return 0, 0, fmt.Errorf("unexpected character %q: if it is part of a name, put the name in [brackets]", first)
}

// filterWord tells a keyword from a name.
func filterWord(word string) (tokenKind, error) {
	upper := strings.ToUpper(word)
	kind, isKeyword := filterKeywords[upper]
	if !isKeyword {
		kind, isKeyword = keywords[upper]
	}
	switch {
	case slices.Contains(unsupportedWords, upper):
		return 0, fmt.Errorf("%s is not supported: write [%s] for a property of that name", upper, word)
	case !isKeyword || kind == tokenBetween:
		return tokenName, nil
	case word != upper:
		return 0, fmt.Errorf("write %s in capitals, or [%s] for a property of that name", upper, word)
	}
	return kind, nil
}
