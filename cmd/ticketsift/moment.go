package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// moment is a flag that takes an age, a date or a time. One with no zone is local.
type moment struct {
	at time.Time
	// text is the flag as it was typed, which stays the same while an age's time moves.
	text string
}

func (m *moment) UnmarshalText(text []byte) error {
	m.text = strings.TrimSpace(string(text))
	number, inDays := strings.CutSuffix(m.text, "d")
	if days, err := strconv.ParseUint(number, 10, 16); inDays && err == nil {
		m.at = time.Now().AddDate(0, 0, -int(days))
		return nil
	}
	if age, err := time.ParseDuration(m.text); err == nil && age >= 0 {
		m.at = time.Now().Add(-age)
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-1-2T15:04:05", "2006-1-2T15:04", "2006-1-2"} {
		if at, err := time.ParseInLocation(layout, strings.NewReplacer(" ", "T", "/", "-").Replace(m.text), time.Local); err == nil {
			m.at = at
			return nil
		}
	}
	return fmt.Errorf("%q is not an age such as 36h or 7d, a date such as 2027-01-31, or a time such as 2027-01-31T08:00:00Z", m.text)
}
