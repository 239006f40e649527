package admin

import (
	"cmp"
	"math"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// One count of errors reads at most so many messages, and keeps at most so many bytes of errors.
const maxExamined, maxErrorBytes = 200_000, 1 << 20

// errorOf gives the header x-error, or "".
func errorOf(v *props.View) string {
	if failure, ok := v.Headers.Get("x-error"); ok {
		return failure.String()
	}
	return ""
}

func (c *call) countErrors() error {
	return c.as(c.path("vhost"), func(client *core.Client) error {
		out, counts, kept := api.Failures{Errors: []api.FailureCount{}}, map[string]int64{}, 0
		err := client.Walk(c.r.Context(), c.path("queue"), c.query.Get("selector"), math.MaxInt, func(b core.Browsed) bool {
			if out.Partial = out.Examined == maxExamined || kept > maxErrorBytes; out.Partial {
				return false
			}
			out.Examined++
			if text := errorOf(viewOf(b.Message.Props)); text != "" {
				if counts[text]++; counts[text] == 1 {
					kept += len(text)
				}
			}
			return true
		})
		if err != nil {
			return err
		}
		for text, n := range counts {
			out.Errors = append(out.Errors, api.FailureCount{Error: text, Messages: n})
		}
		slices.SortFunc(out.Errors, func(a, b api.FailureCount) int {
			return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Error, b.Error))
		})
		return c.answer(out)
	})
}
