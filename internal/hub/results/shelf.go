package results

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"hubd/internal/hub/journal"
	"hubd/internal/hub/source"
	"hubd/internal/hub/store"
)

const (
	keepFor = 24 * time.Hour
	// keepPerClient bounds each client's results, oldest out first; its newest one always stays.
	keepPerClient = 64 << 20
	maxMatchLine  = 2000
	maxGrep       = 1000
	grepWithin    = 20 * time.Second
	// unmaskedKind starts the id of a text that may hold secrets.
	unmaskedKind = "ru"
)

// Shelf keeps whole texts in the store, where any replica finds them. They are
// encrypted, since those of an upstream with `mask: false` hold secrets.
type Shelf struct{ journal *journal.Journal }

// NewShelf returns the store's shelf.
func NewShelf(j *journal.Journal) *Shelf { return &Shelf{j} }

// Keep stores a client's text and returns its id.
func (s *Shelf) Keep(caller, text string, masked bool) (id string, err error) {
	if id = source.NewID("r"); !masked {
		id = source.NewID(unmaskedKind)
	}
	sealed := s.journal.DB().Keys.Seal(id, []byte(text))
	return id, s.journal.Commit(func(tx *journal.Tx) error {
		var kept int
		tx.Get("SELECT CAST(coalesce(sum(size), 0) AS BIGINT) FROM results WHERE caller = ?", store.Args{caller}, &kept)
		for kept+len(text) > keepPerClient {
			var size int
			if !tx.Get("DELETE FROM results WHERE id = (SELECT id FROM results WHERE caller = ? ORDER BY at LIMIT 1) RETURNING size", store.Args{caller}, &size) {
				break
			}
			kept -= size
		}
		tx.Exec("INSERT INTO results (id, caller, at, size, sealed) VALUES (?, ?, ?, ?, ?)", id, caller, time.Now().UnixMilli(), len(text), sealed)
		return nil
	})
}

// Prune removes the texts that are past their time.
func (s *Shelf) Prune(tx *journal.Tx) {
	tx.Exec("DELETE FROM results WHERE at < ?", time.Now().Add(-keepFor).UnixMilli())
}

// Get returns a text, or a *source.Refusal. An empty caller gets anybody's.
func (s *Shelf) Get(ctx context.Context, caller, id string) (text string, masked bool, err error) {
	var owner string
	var sealed []byte
	if err := s.journal.DB().Read(ctx, func(session *store.Session) error {
		session.Get("SELECT caller, sealed FROM results WHERE id = ?", store.Args{store.Text(id)}, &owner, &sealed)
		return nil
	}); err != nil {
		return "", false, err
	}
	data, err := s.journal.DB().Keys.Unseal(id, sealed)
	if err != nil || caller != "" && caller != owner {
		return "", false, source.Refuse("There is no result with that id. A cut result is kept for a day, and only each client's newest 64 MiB of them. If the call was a read, make it again.")
	}
	return string(data), !strings.HasPrefix(id, unmaskedKind+"-"), nil
}

// Page returns up to limit bytes of text from offset on, or of its lines that match grep, and a note on how to go on.
func Page(ctx context.Context, text string, offset, limit int, grep string) (page, note string, err error) {
	if offset < 0 || offset > len(text) {
		return "", "", source.Refuse("The offset must be between 0 and %d, the result's length in bytes.", len(text))
	}
	for offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]) {
		offset--
	}
	page = Start(text[offset:], max(limit, utf8.UTFMax))
	next := offset + len(page)
	note = fmt.Sprintf("[Bytes %d to %d of %d.", offset, next, len(text))
	if len(grep) > maxGrep {
		return "", "", source.Refuse("grep may have at most %d bytes.", maxGrep)
	}
	if grep != "" {
		pattern, err := regexp.Compile("(?im)" + grep)
		if err != nil {
			return "", "", source.Refuse("grep is not a regular expression (RE2): %v. Put a backslash before special characters.", err)
		}
		ctx, cancel := context.WithTimeout(ctx, grepWithin)
		defer cancel()
		if page, next = matches(ctx, text, offset, limit, pattern); ctx.Err() != nil {
			return "", "", source.Refuse("The search took longer than the limit of %v. Use a simpler grep, or a later offset.", grepWithin)
		}
		note = fmt.Sprintf("[The lines that match between bytes %d and %d of %d, each after its offset.", offset, next, len(text))
	}
	if next == len(text) {
		return page, note + " That is the end.]", nil
	}
	return page, note + fmt.Sprintf(" Call hub_page with offset %d for more.]", next), nil
}

// untilDone ends its text early, which is the only way to stop a regular expression.
type untilDone struct {
	*strings.Reader

	done <-chan struct{}
}

func (u *untilDone) ReadRune() (r rune, size int, err error) {
	select {
	case <-u.done:
		return 0, 0, io.EOF
	default:
		return u.Reader.ReadRune()
	}
}

// matches shows a long line only around each match, since a whole result is often one line of JSON.
func matches(ctx context.Context, text string, offset, limit int, pattern *regexp.Regexp) (page string, next int) {
	var found strings.Builder
	width := min(maxMatchLine, max(limit/2, 2*utf8.UTFMax))
	for next = offset; next < len(text); {
		match := pattern.FindReaderIndex(&untilDone{Reader: strings.NewReader(text[next:]), done: ctx.Done()})
		if match == nil || ctx.Err() != nil {
			return found.String(), len(text)
		}
		at := next + match[0]
		start := max(next, at-width/2)
		start += strings.LastIndexByte(text[start:at], '\n') + 1
		for start < at && !utf8.RuneStart(text[start]) {
			start++
		}
		line, _, ended := strings.Cut(Start(text[start:], width), "\n")
		entry := fmt.Sprintf("%d: %s\n", start, line)
		if found.Len() > 0 && found.Len()+len(entry) > limit {
			break
		}
		found.WriteString(entry)
		if next = start + len(line); ended || line == "" {
			next++
		}
	}
	return found.String(), min(next, len(text))
}
