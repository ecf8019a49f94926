package mask

import (
	"encoding/binary"
	"strings"
	"sync"
	"unsafe"
)

// detector says what to look for where a trigger is.
type detector uint8

const (
	detectName detector = iota
	detectBearer
	detectToken
	detectJWT
	detectTelegram
	detectURL
	detectDSN
	detectPgpass
	detectCommand
	detectSQL
	detectKey
	detectEncodedKey
	detectPuttyKey
)

// trigger is a literal that every secret of some kind has in or near it.
type trigger struct {
	literal string
	// window is the literal's rarest three bytes, by which it is found.
	window   string
	detector detector
	anyCase  bool
	format   *tokenFormat
	flag     *passwordFlag
	offset   int
}

func builtinTriggers() []trigger {
	triggers := []trigger{
		{literal: "bearer ", window: "rer", detector: detectBearer, anyCase: true},
		{literal: "eyJ", window: "eyJ", detector: detectJWT},
		{literal: ":AA", window: ":AA", detector: detectTelegram},
		{literal: "://", window: "://", detector: detectURL},
		{literal: "@tcp(", window: "@tc", detector: detectDSN},
		{literal: ":5432:", window: "432", detector: detectPgpass},
		{literal: ":*:", window: ":*:", detector: detectPgpass},
		{literal: "identified by ", window: "d b", detector: detectSQL, anyCase: true},
		{literal: privateKey, window: "E K", detector: detectKey},
		{literal: encodedKeyStart, window: "S0t", detector: detectEncodedKey},
		{literal: "Private-Lines: ", window: "e-L", detector: detectPuttyKey},
	}
	for literal, window := range nameStems {
		triggers = append(triggers, trigger{literal: literal, window: window, anyCase: true})
	}
	for i := range passwordFlags {
		flag := &passwordFlags[i]
		triggers = append(triggers, trigger{literal: flag.program, window: flag.window, detector: detectCommand, flag: flag})
	}
	for i := range tokenFormats {
		format := &tokenFormats[i]
		window := format.window
		if window == "" {
			window = format.prefix[:windowSize]
		}
		triggers = append(triggers, trigger{literal: format.prefix, window: window, detector: detectToken, format: format})
	}
	return triggers
}

const (
	windowSize = 3
	slotBits   = 15
	// A slot's low bits number its bucket of triggers; the high bit says that learned secrets share it.
	learnedSlot = 0x80
	anyCaseBits = 0x2020202020202020
)

// index finds triggers and learned secrets by a hash of one window of each. It is never changed.
type index struct {
	slots   [1 << slotBits]uint8
	buckets [][]trigger
	learned map[uint32][]*learned
	values  map[string]bool
}

var builtinIndex = sync.OnceValue(func() *index {
	x := &index{buckets: make([][]trigger, 1), learned: map[uint32][]*learned{}, values: map[string]bool{}}
	for _, t := range builtinTriggers() {
		t.offset = strings.Index(t.literal, t.window)
		slot := &x.slots[slotOf(t.window)]
		if *slot == 0 {
			*slot = uint8(len(x.buckets))
			x.buckets = append(x.buckets, nil)
		}
		x.buckets[*slot] = append(x.buckets[*slot], t)
	}
	return x
})

// hashWindow hashes the low three bytes; the multiplier shifts the fourth out.
func hashWindow(bytes uint64) uint32 { return uint32(bytes) * 0x9e377900 >> (32 - slotBits) }

func slotOf(text string) uint32 {
	return hashWindow(uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | anyCaseBits)
}

// load reads the eight bytes at i.
func load(text string, i int) uint64 {
	return binary.LittleEndian.Uint64(unsafe.Slice(unsafe.StringData(text), len(text))[i : i+8])
}

// next returns the first position from i on whose window is in the index, or the text's length.
func (x *index) next(text string, i int) int {
	slots := &x.slots
	for ; i+8 <= len(text); i += 6 {
		w := load(text, i) | anyCaseBits
		if slots[hashWindow(w)]|slots[hashWindow(w>>8)]|slots[hashWindow(w>>16)]|
			slots[hashWindow(w>>24)]|slots[hashWindow(w>>32)]|slots[hashWindow(w>>40)] != 0 {
			break
		}
	}
	for ; i+windowSize <= len(text); i++ {
		if slots[slotOf(text[i:])] != 0 {
			return i
		}
	}
	return len(text)
}
