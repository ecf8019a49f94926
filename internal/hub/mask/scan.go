package mask

import (
	"strings"
	"sync"
	"unsafe"
)

const (
	// maxDepth is how many layers of backslash escapes are decoded.
	maxDepth = 5
	// maxPooled bounds the memory that one idle finder keeps.
	maxPooled = 4 << 20
)

// finder holds the memory of one call, and the spans found so far.
type finder struct {
	index *index
	spans []span
	// decoded has one buffer for each layer of escapes.
	decoded [maxDepth + 1][]byte
	frames  []frame
	// loneKeyBoundary is set by a private key's first or last line that has no body next to it.
	loneKeyBoundary bool
}

var finders = sync.Pool{New: func() any { return new(finder) }}

func newFinder(x *index) *finder {
	f := finders.Get().(*finder) //nolint:errcheck // the pool holds nothing else
	f.index = x
	return f
}

func (f *finder) release() {
	const spanSize = int(unsafe.Sizeof(span{}))
	if cap(f.decoded[0])+cap(f.decoded[1])+cap(f.spans)*spanSize <= maxPooled {
		f.index = nil
		finders.Put(f)
	}
}

// scan is the search of one text at one layer of escapes.
type scan struct {
	*finder

	text string
	// decodes is set when the text's escaped parts will be searched again, decoded.
	decodes bool
	line    lineCursor
	// Each detector notes how far it has read, so that none reads a byte twice.
	nameEnd, tokenEnd, jwtEnd, bearerEnd, keyEnd, encodedEnd int
}

// search appends the spans of text's secrets, in order and apart. Under says what
// the name of the whole text, if it has one, tells about it.
func (f *finder) search(text string, depth int, under secrecy) {
	first := len(f.spans)
	s := scan{finder: f, text: text, decodes: depth < maxDepth}
	if under == paging {
		s.jwtEnd = len(text)
	}
	s.value(under, 0, len(text))
	for at := f.index.next(text, 0); at < len(text); at = f.index.next(text, at+1) {
		s.inspect(at)
	}
	if s.decodes {
		s.escapedParts(depth + 1)
	}
	f.tidy(text, first)
}

func (s *scan) inspect(at int) {
	slot := slotOf(s.text[at:])
	entry := s.index.slots[slot]
	if entry&learnedSlot != 0 {
		s.learnedAt(at, slot)
	}
	bucket := s.index.buckets[entry&^learnedSlot]
	for i := range bucket {
		t := &bucket[i]
		start := at - t.offset
		if start >= 0 && (strings.HasPrefix(s.text[start:], t.literal) || t.anyCase && hasPrefixFold(s.text[start:], t.literal)) {
			s.detect(t, start, start+len(t.literal))
		}
	}
}

func (s *scan) detect(t *trigger, start, end int) {
	switch t.detector {
	case detectName:
		s.named(start)
	case detectBearer:
		s.bearer(end)
	case detectToken:
		s.token(t.format, start)
	case detectJWT:
		s.jwt(start)
	case detectTelegram:
		s.telegramToken(start)
	case detectURL:
		s.urlPassword(end)
	case detectDSN:
		s.dsnPassword(start)
	case detectPgpass:
		s.pgpassLine(start, end)
	case detectCommand:
		s.command(t.flag, start)
	case detectSQL:
		if byteAt(s.text, end) == '\'' {
			s.quoted(password, end)
		}
	case detectKey:
		s.keyBoundary(start, end)
	case detectEncodedKey:
		s.encodedKey(start)
	case detectPuttyKey:
		s.keyAfter(end, false)
	}
}

func (s *scan) mark(start, end int) {
	if start < end {
		s.spans = append(s.spans, span{start: start, end: end})
	}
}

// escapedParts decodes and searches each stretch between quotes or line ends that holds an escape.
func (s *scan) escapedParts(depth int) {
	for from := 0; from < len(s.text); {
		found := strings.IndexByte(s.text[from:], '\\')
		if found < 0 {
			return
		}
		start := from + found
		for start > from && s.text[start-1] != '"' && s.text[start-1] != '\n' {
			start--
		}
		decoded, end := s.decode(s.text, start, depth)
		if len(decoded) < end-start {
			first := len(s.spans)
			s.search(decoded, depth, ordinary)
			s.placeInEscaped(s.text, start, first)
			if strings.HasPrefix(s.text[end:], `":`) {
				s.escapedName(classify(decoded), end+len(`":`))
			}
		}
		from = end
	}
}

// escapedName marks the string under a JSON key that spells its name with escapes.
func (s *scan) escapedName(kind secrecy, after int) {
	if at := skip(s.text, after, blank); kind >= doubtful && byteAt(s.text, at) == '"' {
		s.quoted(kind, at)
	}
}
