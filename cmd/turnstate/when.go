package main

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// A span is a duration that may also be in days or weeks.
type span time.Duration

var longSpan = regexp.MustCompile(`^(\d{1,4})([dw])(.*)$`)

// maxSpan keeps a time that is so far from now within what a record can hold.
const maxSpan = 200 * 365 * 24 * time.Hour

func (s *span) UnmarshalText(text []byte) error {
	spelled := string(text)
	if m := longSpan.FindStringSubmatch(spelled); m != nil {
		days, _ := strconv.Atoi(m[1]) // four digits
		if m[2] == "w" {
			days *= 7
		}
		spelled = fmt.Sprintf("%dh%s", 24*days, m[3])
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 || d > maxSpan {
		return fmt.Errorf("%q is not an age or a duration, such as 30d, 2w or 12h", text)
	}
	*s = span(d)
	return nil
}

// A moment is a time, a date, or a span before now. With no zone it is in UTC,
// as every time that is printed is.
type moment time.Time

func (m *moment) UnmarshalText(text []byte) error {
	var ago span
	if ago.UnmarshalText(text) == nil {
		*m = moment(time.Now().Add(-time.Duration(ago)))
		return nil
	}
	for _, layout := range []string{
		time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly,
	} {
		if t, err := time.Parse(layout, string(text)); err == nil {
			*m = moment(t)
			return nil
		}
	}
	return fmt.Errorf("%q is not a time such as 2026-03-14 or 2026-03-14T09:00:00+01:00, nor an age such as 7d", text)
}
