package journal

import (
	"context"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/store"
)

const (
	// searchFor bounds one step of a search, so that matches stream and nothing is held for long.
	searchFor = 80 * time.Millisecond
	pageBytes = 4 << 20
)

// Search takes one step through the journal. SQL narrows the candidates, in windows of numbers
// that bound each query whether or not an index helps; the filter itself has the last word.
func (j *Journal) Search(ctx context.Context, query api.EventQuery) (*api.EventPage, error) {
	search := newSearch(query)
	err := j.db.Read(ctx, func(s *store.Session) error {
		search.bound(s)
		from, to := search.low, search.high
		for start := time.Now(); search.low <= search.high && !search.full() && s.Check(nil); {
			if search.step(s); time.Since(start) > searchFor {
				break
			}
		}
		page := &search.page
		page.More = search.low <= search.high
		if page.Next = max(search.low-1, query.Cursor); !query.Forward {
			page.Next, from = search.high+1, search.high+1
		}
		if pruned := readPruned(s).numbers(); from <= min(to, max(pruned.Reads, pruned.Actions)) {
			page.Pruned = &pruned
		}
		return nil
	})
	return &search.page, err
}

type search struct {
	api.EventQuery

	where  string
	args   store.Args
	window int64
	// low and high bound the numbers that are still to be searched.
	low, high int64
	page      api.EventPage
	bytes     int
}

func newSearch(query api.EventQuery) *search {
	q := &search{EventQuery: query, window: 50_000, page: api.EventPage{Events: []api.Event{}}}
	for _, term := range query.Filter.Terms {
		q.narrow(term)
	}
	return q
}

func (q *search) narrow(term api.Term) {
	literal := !slices.ContainsFunc(term.Values, func(v string) bool { return v == "" || strings.ContainsAny(v, "*?") })
	switch field := term.Field; {
	case term.Not && literal && (field == "type" || field == "outcome"):
		q.in(field+" NOT", term.Values)
	case term.Not && field == "since":
		q.and("at <= ?", term.Since.UnixMilli())
	case term.Not:
	case field == "since":
		q.and("at >= ?", term.Since.UnixMilli())
	case field == "slower":
		q.and("micros >= ?", term.Slower.Microseconds())
	case field == "chain" && slices.Equal(term.Values, []string{string(api.ChainActions)}):
		q.and("action = 1")
	case slices.Contains([]string{"client", "tool", "job", "group", "type", "outcome"}, field):
		column := strings.Replace(field, "group", "grp", 1)
		if literal {
			q.in(column, term.Values)
		} else if len(term.Values) == 1 {
			q.and(column+` LIKE ? ESCAPE '\'`, strings.NewReplacer("*", "%", "?", "_").Replace(escapeLike(term.Values[0])))
		}
	case len(term.Values) == 1 && (literal || field == "") && !strings.ContainsFunc(term.Values[0], mayBeRewritten):
		q.and(`lower(body) LIKE ? ESCAPE '\'`, "%"+escapeLike(strings.ToLower(term.Values[0]))+"%")
		q.window = 5_000
	}
}

// mayBeRewritten reports whether JSON or SQL's lower may treat r differently than the filter does.
func mayBeRewritten(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }

func escapeLike(text string) string {
	return strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`).Replace(store.Text(text))
}

func (q *search) and(condition string, args ...any) {
	q.where += " AND " + condition
	q.args = append(q.args, args...)
}

func (q *search) in(column string, values []string) {
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = store.Text(value)
	}
	q.and(column+" IN "+store.Placeholders(len(values)), args...)
}

func (q *search) bound(s *store.Session) {
	s.Get("SELECT seq FROM head", nil, &q.high)
	q.low = 1
	for _, term := range q.Filter.Terms {
		if term.Field == "since" && !term.Not {
			var first int64
			s.Get("SELECT coalesce(min(seq + 0), ?) FROM minutes WHERE minute >= ?", store.Args{q.high + 1, minuteOf(term.Since)}, &first)
			q.low = max(q.low, first)
		}
	}
	if q.Forward {
		q.low = max(q.low, q.Cursor+1)
	} else if q.Cursor > 0 {
		q.high = min(q.high, q.Cursor-1)
	}
}

func (q *search) full() bool { return len(q.page.Events) >= q.Limit || q.bytes >= pageBytes }

// step searches the next window, or as much of it as one query's rows cover.
func (q *search) step(s *store.Session) {
	const maxRows = 1000
	from, to, order := max(q.low, q.high-q.window+1), q.high, "DESC"
	if q.Forward {
		from, to, order = q.low, min(q.high, q.low+q.window-1), "ASC"
	}
	rows := 0
	query := "SELECT seq, body FROM events WHERE seq BETWEEN ? AND ?" + q.where + " ORDER BY seq " + order + " LIMIT 1000"
	for row := range s.Rows(query, append(store.Args{from, to}, q.args...)...) {
		var record Record
		row.Scan(&record.Seq, &record.Body)
		event, err := record.Event()
		if s.Check(err) && q.Filter.Match(&event) {
			q.page.Events = append(q.page.Events, event)
			q.bytes += len(record.Body)
		}
		if rows++; rows == maxRows || q.full() {
			from, to = record.Seq, record.Seq
			break
		}
	}
	if q.Forward {
		q.low = to + 1
	} else {
		q.high = from - 1
	}
}
