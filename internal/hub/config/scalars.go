package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"hubd/internal/hub/api"
)

const sizePattern = `^[0-9]+(\.[0-9]+)? ?([kKmMgGtT]i?[bB]?|[bB])?$`

var sizeSyntax = regexp.MustCompile(sizePattern)

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("expected true or false, not %q", text)
}

func parseCount[T int | int64](text string) (T, error) {
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || count < 1 {
		return 0, fmt.Errorf("expected a whole number from 1 to %d, not %q", math.MaxInt32, text)
	}
	return T(count), nil
}

func parseDuration(text string) (time.Duration, error) {
	if _, err := strconv.ParseUint(text, 10, 64); err == nil {
		return 0, fmt.Errorf("%s needs a unit: write %[1]ss, %[1]sm, %[1]sh or %[1]sd", text)
	}
	return api.ParseDuration(text)
}

func parseSize(text string) (Size, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || !sizeSyntax.MatchString(text) || size < 1 || size > math.MaxInt64 {
		return 0, fmt.Errorf("expected a size above 0 such as 4096, 128KiB or 8MiB, not %q", text)
	}
	return Size(size), nil
}

func parseRate(text string) (Rate, error) {
	if text == "off" {
		return Rate{}, nil
	}
	count, period, _ := strings.Cut(text, "/")
	if len(period) == 1 {
		period = "1" + period
	}
	calls, countErr := parseCount[int](count)
	per, periodErr := api.ParseDuration(period)
	if errors.Join(countErr, periodErr) != nil || per == 0 {
		return Rate{}, fmt.Errorf("expected calls a period, such as 10/s, 300/m or 50/10m, or off; not %q", text)
	}
	return Rate{Calls: calls, Per: per}, nil
}
