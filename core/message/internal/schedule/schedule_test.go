package schedule

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/persist/codec"
)

const layout = "Mon Jan 2 15:04:05"

// start is a Friday.
var start = time.Date(2027, time.January, 15, 10, 20, 30, 0, time.Local).UnixMilli()

// firings gives the first times, with the plan stored and read back between them.
func firings(t *testing.T, r Request, most int) (times []string) {
	t.Helper()
	p, err := Start(r, start)
	if err != nil {
		t.Fatal(err)
	}
	for more := true; more && len(times) < most; p, more = p.Next(p.Due) {
		stored := codec.NewReader(p.Append(nil))
		p = Parse(&stored)
		times = append(times, strings.TrimPrefix(time.UnixMilli(p.Due).Format(layout+".999"), "Fri Jan 15 "))
	}
	return times
}

func TestFiringsComeWhenActiveMQsDo(t *testing.T) {
	for want, r := range map[string]Request{
		"10:20:33, 10:20:36, 10:20:39":           {Period: 3000, Repeat: 2},
		"10:20:31, 10:20:34":                     {Delay: 1000, Period: 3000, Repeat: 1},
		"10:20:30, 10:20:30.1, 10:20:30.2":       {Repeat: 2},
		"10:20:30.001, 10:20:30.011":             {Period: 1, Repeat: 1},
		"10:20:31, 10:20:32, 10:20:33, 10:20:34": {Period: 1000, Repeat: -1},
		"10:20:31, 10:21:31":                     {NotBefore: start + 1000, Period: 60_000, Repeat: 1},
		"10:21:00, 10:22:00, 10:23:00, 10:24:00": {Cron: "* * * * *"},
		"10:21:05, 10:22:00, 10:23:00, 10:24:00": {Cron: " *\t* * * ?", Delay: 5000},
		"11:00:05, 11:00:07, 12:00:05, 12:00:07": {Cron: "0 * * * *", Delay: 5000, Period: 2000, Repeat: 1},
		"10:21:01, 10:22:31, 10:23:01, 10:24:31": {Cron: "* * * * *", Delay: 1000, Period: 90_000, Repeat: 1},
		"12:00:00, 13:00:00, 14:00:00, 15:00:00": {Cron: "0 * * * *", NotBefore: start + 3_600_000},
		"10:30:00, 10:45:00, 11:15:00, 11:30:00": {Cron: "5-59/15 * * * *"},

		"Mon Mar 1 00:00:00, Tue Jun 1 00:00:00, Wed Sep 1 00:00:00, Wed Dec 1 00:00:00":    {Cron: "0 0 1 */3 *"},
		"Mon Jan 18 09:00:00, Wed Jan 20 09:00:00, Mon Jan 25 09:00:00, Mon Feb 1 09:00:00": {Cron: "0 9 20 * 1"},
	} {
		if got := firings(t, r, 4); !slices.Equal(got, strings.Split(want, ", ")) {
			t.Errorf("%+v fires at %q, want %s", r, got, want)
		}
	}
}

func TestAScheduleThatIsLateOrEarlyGoesOnFromThen(t *testing.T) {
	p, _ := Start(Request{Period: 1000, Repeat: 5}, 0)
	for now, want := range map[int64]int64{1400: 2000, 9500: 10_500, 200: 1200} {
		if next, _ := p.Next(now); next.Due != want || next.left != 4 {
			t.Errorf("after a firing at %d comes %+v, want one at %d", now, next, want)
		}
	}
}

func TestABadCronEntryIsRefused(t *testing.T) {
	for _, entry := range []string{
		"* * * *", "* * * * * *", "@daily", "@every 1s a b c", "TZ=UTC * * * *", "TZ=\t* * * *", "61 * * * *", "0 0 30 2 *", "*/0 * * * *", "*/x * * * *",
		"/5 * * * *", "5/15 * * * *", ", * * * *", "0 0 * * 8", "*/2/2 * * * *", strings.Repeat("1,", 600) + "1 * * * *",
	} {
		if p, err := Start(Request{Cron: entry}, start); err == nil {
			t.Errorf("%q is taken for %+v", entry, p)
		}
	}
}
