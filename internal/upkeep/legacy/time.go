package legacy

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	errTime = errors.New("is no date that can be read one way only; write it as 2026-01-31T09:30:00Z, or in seconds since 1970")
	epoch   = regexp.MustCompile(`^(\d{1,19})(?:[.,](\d{1,9})\d*)?$`)
	// layouts leave out 01/02/2006, which half the world reads the other way.
	layouts = func() (all []string) {
		for _, date := range []string{"2006-01-02", "2006/01/02", "02.01.2006", "2 Jan 2006", "Jan 2, 2006", "Mon, 2 Jan 2006"} {
			all = append(all, date)
			for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04"} {
				for _, zone := range []string{"Z07:00", "", "Z0700", "Z07", " Z07:00", " Z0700"} {
					all = append(all, date+clock+zone)
				}
			}
		}
		return all
	}()
)

// parseTime reads text, or a number of seconds, milliseconds, microseconds or
// nanoseconds since 1970. With no zone a time is in UTC.
func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if t, err := time.Parse("20060102", text); err == nil {
		return t, nil
	}
	if m := epoch.FindStringSubmatch(text); m != nil {
		return parseEpoch(m[1], m[2])
	}
	text = strings.TrimSuffix(strings.TrimSuffix(text, " UTC"), " GMT")
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, errTime
}

func parseEpoch(whole, fraction string) (time.Time, error) {
	n, err := strconv.ParseInt(whole, 10, 64)
	if days := n >= 20_000 && n < 80_000; err != nil || days { // a spreadsheet's count of days, from one of two starts
		return time.Time{}, errTime
	}
	perSecond := int64(1)
	for n/perSecond >= 1e11 { // in seconds that would be past the year 5000
		perSecond *= 1000
	}
	nanos, err := strconv.ParseInt((fraction + "000000000")[:9], 10, 64)
	return time.Unix(n/perSecond, (n%perSecond*1e9+nanos)/perSecond).UTC(), err
}
