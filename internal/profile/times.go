package profile

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// readTime reads a time that has one reading. An absent time is zero, and so is a database's
// stand-in for one: taken as real, the year 9999 would outrank every later version of a ticket.
func readTime(v gjson.Result, path string, zone *time.Location) (time.Time, error) {
	text := strings.TrimSpace(v.String())
	if text == "" || text == "0" || strings.HasPrefix(text, "0000-00-00") || strings.HasPrefix(text, "9999-12-31") {
		return time.Time{}, nil
	}
	if t, ok := unixTime(text); ok {
		return t, nil
	}
	if t, ok := parseTime(text, zone); ok {
		return t, nil
	}
	return time.Time{}, errors.New(path + " is not a time such as 2026-03-02T08:15:00Z")
}

// unixTime tells the unit by the count of digits. The ranges leave out those of 20260302 and 20260302081500.
func unixTime(text string) (time.Time, bool) {
	n, err := strconv.ParseFloat(text, 64)
	for _, unit := range []struct{ from, to, micros float64 }{{1e8, 1e10, 1e6}, {1e12, 1e13, 1e3}, {1e15, 1e16, 1}, {1e18, 1e19, 1e-3}} {
		if err == nil && n >= unit.from && n < unit.to {
			return time.UnixMicro(int64(n * unit.micros)).UTC(), true
		}
	}
	return time.Time{}, false
}

var (
	timeLayouts = []string{
		"2006-1-2", "2006-1-2T15:04:05", "2006-1-2T15:04:05Z07:00", "2006-1-2T15:04:05Z0700", "2006-1-2T15:04:05Z07",
		"2006-1-2T15:04", "2006-1-2T15:04Z07:00", "20060102", "200601021504", "20060102150405", "20060102T150405Z0700",
		"Mon,T2TJanT2006T15:04:05Z0700",
	}
	// timeSpelling brings a time into one of the layouts.
	timeSpelling = strings.NewReplacer(" UTC", "Z", " GMT", "Z", " Z", "Z", " +", "+", " -", "-",
		"日 ", "T", "日", "", "年", "-", "月", "-", "/", "-", " ", "T")
	// zoneName is what Go and Java write after an offset.
	zoneName = regexp.MustCompile(`([+-]\d\d:?\d\d|Z)( [A-Z]{3,5}|\[[\w/+-]+\])$`)
)

// parseTime reads a time that has no offset in the given zone.
func parseTime(text string, zone *time.Location) (time.Time, bool) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		text = timeSpelling.Replace(zoneName.ReplaceAllString(strings.ToUpper(text), "$1"))
	}
	for i := 0; err != nil && i < len(timeLayouts); i++ {
		t, err = time.ParseInLocation(timeLayouts[i], text, zone)
	}
	t = t.UTC()
	return t, err == nil && t.Year() > 0 && t.Year() < 10000
}
