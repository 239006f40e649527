package pattern

import (
	"errors"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestPatternsMatchAsPCREDoes(t *testing.T) {
	for _, c := range []struct {
		text, name string
		want       bool
	}{
		{`^orders\.`, "orders.eu", true},
		{`^(?!amq\.).*`, "amq.gen-1", false},
		{`^(?!amq\.).*`, "amqp", true},
		{`^.*(?<!_error)$`, "work_error", false},
		{`^.*(?<!_error)$`, "é", true},
		{`^(\w+)\.\1$`, "a.a", true},
		{`^(?=\d)[[:digit:]]+$`, "12", true},
		{`^(?!x)\d$`, "٣", false},
		{`^(?!x)\\Q`, `\Q`, true},
	} {
		p, err := Compile(c.text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := p.Match(c.name); got != c.want || err != nil {
			t.Errorf("%s on %q: got %t, %v", c.text, c.name, got, err)
		}
	}
}

func TestWhatWouldBeMisreadIsRefused(t *testing.T) {
	for _, text := range []string{`(`, `*`, `^(?!\Qamq.\E)`, `(?!a)\h`, `a\Kb`} {
		if _, err := Compile(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestASlowMatchEndsAndSoDoesItsClock(t *testing.T) {
	p, err := Compile(`^(?!b)(a+)+$`)
	if err != nil {
		t.Fatal(err)
	}
	if found, err := p.Match(strings.Repeat("a", 60) + "!"); found || !errors.Is(err, ErrTimeout) {
		t.Fatalf("got %t, %v", found, err)
	}
	Wait()
	goleak.VerifyNone(t)
}
