package schedule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	cronFields   = 5
	maxCronBytes = 1024
)

var parser = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

// cronTimeAfter gives an entry's first time after another, in the broker's time zone.
func cronTimeAfter(entry string, after int64) (int64, error) {
	times, err := parseCron(entry)
	if err != nil {
		return 0, err
	}
	next := times.Next(time.UnixMilli(after))
	if next.IsZero() {
		return 0, errors.New("no time matches it")
	}
	return next.UnixMilli(), nil
}

// parseCron takes the steps out before the parser sees them. To ActiveMQ "/3" keeps the
// multiples of 3, whatever the range begins with: as a month, "*/3" begins in March.
func parseCron(entry string) (*cron.SpecSchedule, error) {
	fields := strings.Fields(entry)
	if len(fields) != cronFields || len(entry) > maxCronBytes || strings.Contains(entry, "=") { // the parser's mark of a time zone
		return nil, errors.New("it needs five fields: minute, hour, day of the month, month and day of the week")
	}
	var steps [cronFields]int
	for i, field := range fields {
		values, step, hasStep := strings.Cut(field, "/")
		if fields[i], steps[i] = values, 1; hasStep {
			var err error
			if steps[i], err = strconv.Atoi(step); err != nil || steps[i] < 1 || values == "" {
				return nil, fmt.Errorf("%q is not values, a slash and a number above 0", field)
			}
		}
	}
	parsed, err := parser.Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	times := parsed.(*cron.SpecSchedule) // only a descriptor gives another kind
	for i, values := range [cronFields]*uint64{&times.Minute, &times.Hour, &times.Dom, &times.Month, &times.Dow} {
		if steps[i] > 1 {
			*values &= multiplesOf(steps[i])
		}
		if *values == 0 {
			return nil, fmt.Errorf("field %d has no value: a step keeps only its own multiples", i+1)
		}
	}
	return times, nil
}

// multiplesOf gives a bit for each multiple below 60, which covers every field.
func multiplesOf(step int) (bits uint64) {
	for n := 0; n < 60; n += step {
		bits |= 1 << n
	}
	return bits
}
