package legacy

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// DateOrder says how to read a date such as 01/02/2026. With the zero value,
// only a date that can be read one way is accepted.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// UnmarshalText accepts "dmy" and "mdy", in any letter case.
func (o *DateOrder) UnmarshalText(text []byte) error {
	order := DateOrder(strings.ToLower(string(text)))
	if order != DayFirst && order != MonthFirst {
		return fmt.Errorf("%q is not a date order; give %s or %s", text, DayFirst, MonthFirst)
	}
	*o = order
	return nil
}

var (
	errTime      = errors.New("is not a date that can be read; write it as 2026-01-31T09:30:00Z, or in seconds since 1970")
	errAmbiguous = errors.New("can be read in more than one way; give --date-order dmy or --date-order mdy")

	epoch = regexp.MustCompile(`^(\d{1,19})(?:[.,](\d{1,9})\d*)?$`)
	// yearLast matches a date of three numbers that ends in the year, and the rest.
	yearLast = regexp.MustCompile(`^(\d\d?)([/.-])(\d\d?)[/.-](\d{4}|\d\d)\b,?(.*)$`)
	layouts  = func() (all []string) {
		dates := []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2-Jan-2006", "Jan 2, 2006", "Mon, 2 Jan 2006", "2 January 2006", "January 2, 2006"}
		for _, date := range dates {
			all = append(all, date)
			for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04", " 3:04:05 PM", " 3:04 PM"} {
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
func parseTime(text string, order DateOrder) (time.Time, error) {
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
	if m := yearLast.FindStringSubmatch(text); m != nil {
		return parseYearLast(m[1], m[2], m[3], m[4], m[5], order)
	}
	return parseLayouts(text)
}

func parseLayouts(text string) (time.Time, error) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, errTime
}

// parseYearLast reads the date a/b/year both ways, and lets the order choose.
func parseYearLast(a, separator, b, year, clock string, order DateOrder) (time.Time, error) {
	if short, err := time.Parse("06", year); err == nil {
		if order == "" { // 14/03/26 may also begin with its year
			return time.Time{}, errAmbiguous
		}
		year = short.Format("2006")
	}
	dayFirst, dayErr := parseLayouts(year + "-" + b + "-" + a + clock)
	monthFirst, monthErr := parseLayouts(year + "-" + a + "-" + b + clock)
	canDay, canMonth := dayErr == nil, monthErr == nil
	switch {
	case !canDay && !canMonth:
		return time.Time{}, errTime
	case order == DayFirst && !canDay, order == MonthFirst && !canMonth:
		return time.Time{}, fmt.Errorf("is not a date in the order %s; check --date-order", order)
	case order == MonthFirst, !canDay:
		return monthFirst, nil
	case order == DayFirst, !canMonth, dayFirst.Equal(monthFirst):
		return dayFirst, nil
	case separator == ".": // where dates are written with dots, the day comes first
		return dayFirst, nil
	}
	return time.Time{}, errAmbiguous
}

func parseEpoch(whole, fraction string) (time.Time, error) {
	n, err := strconv.ParseInt(whole, 10, 64)
	// A spreadsheet counts days from 1900 or from 1904, and the file does not say which.
	spreadsheetDays := n >= 20_000 && n < 80_000
	if err != nil || spreadsheetDays {
		return time.Time{}, errTime
	}
	perSecond := int64(1)
	for n/perSecond >= 1e11 { // in seconds that would be past the year 5000
		perSecond *= 1000
	}
	nanos, err := strconv.ParseInt((fraction + "000000000")[:9], 10, 64)
	return time.Unix(n/perSecond, (n%perSecond*1e9+nanos)/perSecond).UTC(), err
}
