package selector

import (
	"encoding/hex"
	"slices"
	"strconv"
)

// filterParser descends the grammar of an AMQP filter. That is parser's, without BETWEEN
// and with these rules:
//
//	predicate = sum [ compare sum | IS [NOT] NULL | [NOT] IN "(" sum { "," sum } ")"
//	                | [NOT] LIKE string [ ESCAPE string ] ]
//	primary   = name | string | binary | number | TRUE | FALSE | "(" or ")"
//	          | UTC "(" ")" | EXISTS "(" name ")"
//
// An operand of the wrong type is no error, and makes its operator false or unknown. Where
// one of JMS's nodes has the same meaning it is used, so that the filter has a Key.
type filterParser struct {
	*parser
	dialect Dialect
}

// filter parses what follows one of filterOpeners.
func (p *parser) filter(opener token) operand {
	p.hasFilter = true
	inner := filterParser{p, Dialect(slices.Index(filterOpeners[:], opener.text))}.or()
	p.expect(tokenFilterClose, `an operator or "}"`)
	return conditionOperand(filterCondition(inner), opener.offset)
}

func filterCondition(o operand) condition {
	if wrapped, ok := o.expression.(outcome); ok {
		return wrapped.of
	}
	return boolean{o.expression}
}

func (p filterParser) or() operand {
	return p.junction(tokenOr, p.and, filterCondition, func(terms []condition) condition { return anyOf(terms) })
}

func (p filterParser) and() operand {
	return p.junction(tokenAnd, p.not, filterCondition, func(terms []condition) condition { return allOf(terms) })
}

func (p filterParser) not() operand {
	if !p.at(tokenNot) {
		return p.predicate()
	}
	op := p.next()
	return conditionOperand(negation{filterCondition(p.afterPrefix(op, p.not))}, op.offset)
}

func (p filterParser) predicate() operand {
	subject := p.sum()
	var c condition
	switch {
	case p.at(tokenEqual, tokenNotEqual): // values of unlike types are unequal, which in JMS they are not
		negated := p.next().kind == tokenNotEqual
		c = negateIf(negated, &comparison{tokenEqual, subject.expression, p.sum().expression})
	case p.at(tokenLess, tokenLessEqual, tokenGreater, tokenGreaterEqual):
		op, other := p.next(), p.sum()
		numeric := comparison{op.kind, subject.expression, other.expression}
		if c = &numeric; subject.class != classNumber && other.class != classNumber {
			c = (*ordering)(&numeric)
		}
	case p.accept(tokenIs):
		c = p.isNull(subject)
	case p.at(tokenNot, tokenIn, tokenLike):
		c = p.negatable(subject)
	default:
		return subject
	}
	return conditionOperand(c, subject.offset)
}

func (p filterParser) negatable(subject operand) condition {
	negated := p.accept(tokenNot)
	switch op := p.next(); op.kind {
	case tokenIn:
		return negateIf(negated, p.in(subject.expression))
	case tokenLike:
		return negateIf(negated, &textLike{subject.expression, p.pattern()})
	default:
		p.unexpected(op, "IN or LIKE")
		return nil
	}
}

func (p filterParser) in(subject expression) condition {
	list, texts, onlyTexts := &inList{subject: subject}, map[string]struct{}{}, true
	opener, _ := p.expect(tokenOpen, `"("`)
	for more := true; more; more = p.accept(tokenComma) {
		item := p.nested(opener, p.sum)
		if l, ok := item.expression.(*literal); ok && l.value.isText() {
			texts[string(l.value.text)] = struct{}{}
		} else {
			onlyTexts = false
		}
		list.items = append(list.items, item.expression)
	}
	p.expect(tokenClose, `"," or ")"`)
	if id, ok := subject.(*identifier); ok && onlyTexts {
		return &inSet{id.name, texts}
	}
	return list
}

func (p filterParser) sum() operand { return p.chain(p.product, tokenPlus, tokenMinus) }

func (p filterParser) product() operand {
	return p.chain(p.signed, tokenTimes, tokenDivide, tokenRemainder)
}

func (p filterParser) chain(term func() operand, ops ...tokenKind) operand {
	first := term()
	if !p.at(ops...) {
		return first
	}
	chain := &filterArithmetic{first: first.expression}
	for p.at(ops...) {
		op := p.next()
		chain.steps = append(chain.steps, step{op.kind, term().expression})
	}
	return operand{chain, classNumber, first.offset}
}

func (p filterParser) signed() operand {
	if !p.at(tokenPlus, tokenMinus) {
		return p.primary()
	}
	sign := p.next()
	inner := p.afterPrefix(sign, p.signed)
	signed := &filterArithmetic{&literal{Int(0)}, []step{{sign.kind, inner.expression}}}
	if _, constant := inner.expression.(*literal); constant {
		return operand{&literal{signed.eval(nil)}, classNumber, sign.offset}
	}
	return operand{signed, classNumber, sign.offset}
}

func (p filterParser) primary() operand {
	switch t := p.tokens[0]; t.kind {
	case tokenName:
		return operand{&identifier{p.field(p.next()).lookupName()}, className, t.offset}
	case tokenBinary:
		content, _ := hex.DecodeString(p.next().text[len("0x"):]) // the lexer took only pairs of digits
		return operand{&literal{String(content)}, classString, t.offset}
	case tokenExact, tokenApproximate:
		return operand{&literal{p.decimal(p.next())}, classNumber, t.offset}
	case tokenUTC:
		p.next()
		p.expect(tokenOpen, `"("`)
		p.expect(tokenClose, `")"`)
		p.readsClock = true
		return operand{now{}, classNumber, t.offset}
	case tokenExists:
		p.next()
		p.expect(tokenOpen, `"("`)
		c := exists{p.name(p.nested(t, p.primary), `the ")" of EXISTS`)}
		p.expect(tokenClose, `")"`)
		return conditionOperand(c, t.offset)
	case tokenOpen:
		inner := p.nested(p.next(), p.or)
		p.expect(tokenClose, `an operator or ")"`)
		return inner
	default:
		return p.parser.primary()
	}
}

// decimal reads a number. A whole one beyond 64 bits becomes approximate.
func (p filterParser) decimal(t token) Value {
	if n, err := strconv.ParseUint(t.text, 10, 64); err == nil {
		return Uint(n)
	}
	f, err := strconv.ParseFloat(t.text, 64)
	if err != nil {
		p.fail(t.offset, "the number %v is out of range", t)
	}
	return Float(f)
}
