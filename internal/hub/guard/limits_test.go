package guard_test

import (
	"strings"
	"testing"
	"time"

	"hubd/internal/hub/guard"
)

func TestRequestsForApprovalCannotFillTheDisk(t *testing.T) {
	limits, now := guard.NewLimits(nil, "main", "agent"), time.Now()
	stored := 0
	for ; limits.MayAsk(now) == nil && stored < 1000; stored++ {
		limits.Asked(now, 4<<20)
	}
	if err := limits.MayAsk(now); stored != 33 || !strings.Contains(err.Error(), "2700 s") {
		t.Errorf("%d requests of 4 MiB are stored, and then: %v", stored, err)
	}
	if err := limits.MayAsk(now.Add(time.Hour)); err != nil {
		t.Errorf("an hour later: %v", err)
	}
}
