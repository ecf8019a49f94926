package report

import (
	"slices"

	"hubd/internal/hub/api"
)

// scale maps a trace's microseconds to its width. A stretch in which nothing starts or ends is drawn
// at most twice as long as the longest work, or ten minutes of waiting would squeeze every task into one cell.
type scale struct {
	// moments are sorted, and drawn holds where each of them falls.
	moments, drawn []int64
}

// newScale takes events in the order of their starts.
func newScale(events []api.Event) scale {
	var s scale
	var longestWork int64
	for i := range events {
		offset := events[i].Started().Sub(events[0].Started()).Microseconds()
		s.moments = append(s.moments, offset, offset+events[i].Micros)
		for _, span := range events[i].Spans {
			if s.moments = append(s.moments, offset+span.Offset, offset+span.Offset+span.Micros); span.Kind == api.SpanUpstream {
				longestWork = max(longestWork, span.Micros)
			}
		}
	}
	slices.Sort(s.moments)
	s.drawn = make([]int64, len(s.moments))
	for i := 1; i < len(s.moments); i++ {
		stretch := s.moments[i] - s.moments[i-1]
		if longestWork > 0 {
			stretch = min(stretch, 2*longestWork)
		}
		s.drawn[i] = s.drawn[i-1] + stretch
	}
	return s
}

func (s scale) total() int64    { return s.moments[len(s.moments)-1] - s.moments[0] }
func (s scale) shortened() bool { return s.drawn[len(s.drawn)-1] < s.total() }

// place returns where one of the moments falls, from 0 to 1.
func (s scale) place(moment int64) float64 {
	i, _ := slices.BinarySearch(s.moments, moment)
	return float64(s.drawn[min(i, len(s.drawn)-1)]) / float64(max(s.drawn[len(s.drawn)-1], 1))
}
