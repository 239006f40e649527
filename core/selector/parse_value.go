package selector

import (
	"errors"
	"strconv"
	"strings"
)

func (p *parser) sum() operand { return p.chain(p.product, tokenPlus, tokenMinus) }

func (p *parser) product() operand {
	return p.chain(p.signed, tokenTimes, tokenDivide, tokenRemainder)
}

func (p *parser) chain(term func() operand, ops ...tokenKind) operand {
	first := term()
	if !p.at(ops...) {
		return first
	}
	chain := &arithmetic{first: p.number(first)}
	for p.at(ops...) {
		op := p.next()
		chain.steps = append(chain.steps, step{op.kind, p.number(term())})
	}
	return operand{chain, classNumber, first.offset}
}

func (p *parser) signed() operand {
	if !p.at(tokenPlus, tokenMinus) {
		return p.primary()
	}
	sign := p.next()
	// The sign belongs to a literal, or the lowest integer could not be written.
	if p.at(tokenExact, tokenApproximate) {
		return operand{&literal{p.numberValue(sign.text, p.next())}, classNumber, sign.offset}
	}
	factor := Int(1)
	if sign.kind == tokenMinus {
		factor = Int(-1)
	}
	inner := p.number(p.afterPrefix(sign, p.signed))
	return operand{&arithmetic{inner, []step{{tokenTimes, &literal{factor}}}}, classNumber, sign.offset}
}

func (p *parser) primary() operand {
	t := p.next()
	switch t.kind {
	case tokenName:
		if t.text == `""` {
			p.fail(t.offset, "a name cannot be empty: strings go in single quotes")
		}
		return operand{&identifier{t.unquoted()}, className, t.offset}
	case tokenString:
		return operand{&literal{String([]byte(t.unquoted()))}, classString, t.offset}
	case tokenExact, tokenApproximate:
		return operand{&literal{p.numberValue("", t)}, classNumber, t.offset}
	case tokenTrue, tokenFalse:
		return operand{&literal{Bool(t.kind == tokenTrue)}, classCondition, t.offset}
	case tokenOpen:
		inner := p.nested(t, p.or)
		p.expect(tokenClose, `an operator or ")"`)
		inner.offset = t.offset
		return inner
	case tokenFilterOpen:
		return p.filter(t)
	case tokenNull:
		p.fail(t.offset, "NULL is not a value: write IS NULL or IS NOT NULL")
	default:
		p.unexpected(t, "a name or a value")
	}
	return operand{}
}

func (p *parser) numberValue(sign string, t token) Value {
	v, err := parseLiteral(t.kind, sign, strings.ReplaceAll(t.text, "_", ""))
	if errors.Is(err, strconv.ErrRange) {
		p.fail(t.offset, "the number %v is out of range", t)
	} else if err != nil {
		p.fail(t.offset, "the number %v is not octal: drop its leading 0", t)
	}
	return v
}

func parseLiteral(kind tokenKind, sign, text string) (Value, error) {
	if kind == tokenExact {
		n, err := parseInteger(sign, strings.TrimRight(text, "lL"))
		return Int(n), err
	}
	bitSize := 64
	if strings.ContainsAny(text[len(text)-1:], "fF") {
		bitSize = 32
	}
	f, err := strconv.ParseFloat(sign+strings.TrimRight(text, "fFdD"), bitSize)
	return Float(f), err
}

// parseInteger takes a hexadecimal, octal or binary number for the 64 bits of a
// long, as Java does, so 0xFFFFFFFFFFFFFFFF is -1.
func parseInteger(sign, text string) (int64, error) {
	if text[0] != '0' {
		return strconv.ParseInt(sign+text, 10, 64)
	}
	bits, err := strconv.ParseUint(text, 0, 64)
	if sign == "-" {
		bits = -bits
	}
	return int64(bits), err
}
