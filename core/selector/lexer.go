package selector

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenName
	tokenString
	tokenExact
	tokenApproximate
	tokenOpen
	tokenClose
	tokenComma
	tokenPlus
	tokenMinus
	tokenTimes
	tokenDivide
	tokenRemainder
	tokenEqual
	tokenNotEqual
	tokenLess
	tokenLessEqual
	tokenGreater
	tokenGreaterEqual
	tokenAnd
	tokenOr
	tokenNot
	tokenBetween
	tokenIn
	tokenLike
	tokenEscape
	tokenIs
	tokenNull
	tokenTrue
	tokenFalse

	// These belong to AMQP filters.
	tokenFilterOpen
	tokenFilterClose
	tokenBinary
	tokenUTC
	tokenExists
)

var symbols = map[string]tokenKind{
	"(": tokenOpen, ")": tokenClose, ",": tokenComma,
	"+": tokenPlus, "-": tokenMinus, "*": tokenTimes, "/": tokenDivide, "%": tokenRemainder,
	"=": tokenEqual, "<>": tokenNotEqual,
	"<": tokenLess, "<=": tokenLessEqual, ">": tokenGreater, ">=": tokenGreaterEqual,
}

var keywords = map[string]tokenKind{
	"AND": tokenAnd, "OR": tokenOr, "NOT": tokenNot,
	"BETWEEN": tokenBetween, "IN": tokenIn, "LIKE": tokenLike, "ESCAPE": tokenEscape,
	"IS": tokenIs, "NULL": tokenNull, "TRUE": tokenTrue, "FALSE": tokenFalse,
}

// spellings maps other languages' operators to the selector's own.
var spellings = map[string]string{"!=": "<>", "==": "=", "&&": "AND", "||": "OR"}

// Numbers are written as in Java, where underscores may stand between digits.
const (
	digits      = `\d(?:[\d_]*\d)?`
	hexDigits   = `[[:xdigit:]](?:[[:xdigit:]_]*[[:xdigit:]])?`
	exponent    = `[eE][+-]?` + digits
	hexMantissa = `0[xX](?:` + hexDigits + `(?:\.(?:` + hexDigits + `)?)?|\.` + hexDigits + `)`
	fraction    = `(?:` + digits + `\.(?:` + digits + `)?|\.` + digits + `)`
)

var (
	approximateSyntax = regexp.MustCompile(`^(?:(?:` + hexMantissa + `[pP][+-]?` + digits +
		`|` + fraction + `(?:` + exponent + `)?|` + digits + exponent + `)[fFdD]?|` + digits + `[fFdD])`)
	exactSyntax = regexp.MustCompile(`^(?:0[xX]` + hexDigits + `|0[bB][01](?:[01_]*[01])?|` + digits + `)[lL]?`)
)

type token struct {
	kind   tokenKind
	offset int
	text   string // as written, with any quotes
}

// unquoted gives the content of a string or a name.
func (t token) unquoted() string {
	quote := t.text[:1]
	if quote != `'` && quote != `"` {
		return t.text
	}
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
}

// String describes t for an error, briefly enough for an AMQP reply text.
func (t token) String() string {
	if t.kind == tokenEnd {
		return "the end"
	}
	return fmt.Sprintf("%.24q", t.text)
}

// tokenize always ends its result with tokenEnd. InFilter says that text starts inside an
// AMQP filter.
func tokenize(text string, inFilter bool) ([]token, error) {
	for offset, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[offset:], string(utf8.RuneError)) {
			return nil, errorAt(text, offset, "the text is not UTF-8")
		}
	}
	var tokens []token
	for rest := text; ; {
		rest = strings.TrimLeft(rest, " \t\f\r\n")
		offset := len(text) - len(rest)
		if rest == "" {
			return append(tokens, token{kind: tokenEnd, offset: offset}), nil
		}
		scanner := scan
		if inFilter {
			scanner = scanFilter
		}
		kind, size, err := scanner(rest)
		if err != nil {
			return nil, errorAt(text, offset, "%v", err)
		}
		tokens = append(tokens, token{kind: kind, offset: offset, text: rest[:size]})
		rest, inFilter = rest[size:], kind == tokenFilterOpen || inFilter && kind != tokenFilterClose
	}
}

// scan measures the token that text starts with.
func scan(text string) (tokenKind, int, error) {
	for _, opener := range filterOpeners {
		if strings.HasPrefix(text, opener) {
			return tokenFilterOpen, len(opener), nil
		}
	}
	first, _ := utf8.DecodeRuneInString(text)
	switch {
	case first == '\'':
		return scanQuoted(text, tokenString)
	case first == '"':
		return scanQuoted(text, tokenName)
	case startsName(first):
		kind, size := scanWord(text)
		return kind, size, nil
	}
	if kind, size, err := scanOperator(text); size > 0 || err != nil {
		return kind, size, err
	}
	if number := approximateSyntax.FindString(text); number != "" {
		return tokenApproximate, len(number), nil
	}
	if number := exactSyntax.FindString(text); number != "" {
		return tokenExact, len(number), nil
	}
	return 0, 0, fmt.Errorf("unexpected character %q: if it is part of a name, put the name in double quotes", first)
}

// scanOperator gives the size 0 if text does not start with one of symbols.
func scanOperator(text string) (tokenKind, int, error) {
	pair := text[:min(2, len(text))]
	if ours, ok := spellings[pair]; ok {
		return 0, 0, fmt.Errorf("%s is not an operator: write %s", pair, ours)
	}
	for _, symbol := range []string{pair, text[:1]} {
		if kind, ok := symbols[symbol]; ok {
			return kind, len(symbol), nil
		}
	}
	return 0, 0, nil
}

// scanQuoted reads to the closing quote. A doubled quote stands for itself.
func scanQuoted(text string, kind tokenKind) (tokenKind, int, error) {
	quote := text[0]
	for i := 1; i < len(text); i++ {
		if text[i] != quote {
			continue
		}
		if i++; i == len(text) || text[i] != quote {
			return kind, i, nil
		}
	}
	return 0, 0, fmt.Errorf("this %c is never closed", quote)
}

func scanWord(text string) (tokenKind, int) {
	size := strings.IndexFunc(text, func(r rune) bool { return !continuesName(r) })
	if size < 0 {
		size = len(text)
	}
	// Upper-casing shortens the few letters that it turns into ASCII ones.
	upper := strings.ToUpper(text[:size])
	if kind, ok := keywords[upper]; ok && len(upper) == size {
		return kind, size
	}
	return tokenName, size
}

// startsName and continuesName follow Java's rules for identifiers.
func startsName(r rune) bool { return unicode.In(r, unicode.L, unicode.Nl, unicode.Sc, unicode.Pc) }

func continuesName(r rune) bool {
	return startsName(r) || unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc)
}
