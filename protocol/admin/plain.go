package admin

import "regexp"

// plainWords replace the terms in which core refuses a declaration. Those are RabbitMQ's,
// because programs match on them, so only the console gets these.
var plainWords = []struct {
	term  *regexp.Regexp
	words string
}{
	{regexp.MustCompile(`\{value_negative,(-\d+)\}`), "$1 is negative: use 0 or more"},
	{regexp.MustCompile(`\{value_zero,\d+\}`), "it must be more than 0"},
	{regexp.MustCompile(`\{(?:value_too_large|max_value_exceeded),(\d+)\}`), "$1 is too large"},
	{regexp.MustCompile(`\{unacceptable_type,\w+\}`), "the value is of the wrong type"},
	{regexp.MustCompile(`"expected integer, got \w+"`), "it must be a whole number, without quotes"},
	{regexp.MustCompile(`: (?:invalid_overflow|invalid_dlx_strategy|"unsupported queue (?:mode|type '.*')"): use`), ": that is not one of its values: use"},
	{regexp.MustCompile(`: invalid_max_age: `), ": "},
	{regexp.MustCompile(`: routing_key_but_no_dlx_defined$`), ": it needs x-dead-letter-exchange too"},
	{regexp.MustCompile(`^invalid type '\w+' for arg ('[\w-]+') in`), "the setting $1 must be a string, in"},
	{regexp.MustCompile(`^invalid arg `), "invalid setting "},
	{regexp.MustCompile(`^inequivalent arg `), "it exists already with another "},
}

func inPlainWords(r *refusal) *refusal {
	plain := *r
	for _, p := range plainWords {
		plain.body.Reason = p.term.ReplaceAllString(plain.body.Reason, p.words)
	}
	return &plain
}
