package core

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/props"
)

func TestRemarksAreMergedAndBounded(t *testing.T) {
	var r remarks
	header := func(name, value string) props.Table { return props.Table(nil).Append(name, props.String(value)) }
	first := remarkKey{queue: 1}
	r.add(first, header("x-a", "old").Append("x-b", props.String("kept")))
	r.add(first, header("x-a", "new"))
	if got := props.Nested(r.find(first)).String(); got != `{"x-b":"kept","x-a":"new"}` {
		t.Errorf("merged, they are %s", got)
	}
	for n := range 2 * maxRemarks {
		if r.add(first, header(fmt.Sprint("x-", n), "")); !remarksFit(r.find(first)) {
			t.Fatalf("a message has %d remarks", n)
		}
	}
	large := header("x-large", strings.Repeat("x", maxRemarkBytes/2))
	for n := range uint64(2*remarksBytes/len(large) + 2) {
		r.add(remarkKey{queue: 2 + n}, large)
	}
	if r.find(first) != nil {
		t.Error("the oldest remarks were never forgotten")
	}
}
