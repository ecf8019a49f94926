package docker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const stamp = "2026-01-31T22:00:00.000000001Z "

func frame(stream byte, payload string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{stream, 0, 0, 0}, uint32(len(payload))), payload...)
}

func collect(body []byte, tty bool) (texts []string, err error) {
	err = readLines(iotest.HalfReader(bytes.NewReader(body)), tty, func(line Line) error {
		texts = append(texts, line.Text)
		return nil
	})
	return texts, err
}

func TestOtherOutputDoesNotBreakASplitLine(t *testing.T) {
	long := strings.Repeat("x", splitAt)
	got, err := collect(slices.Concat(frame(1, stamp+long), frame(2, stamp+"logged at "+stamp+"\n"), frame(1, stamp+"end\n")), false)
	if want := []string{"logged at " + stamp, long + "end"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %.80q, %v", got, err)
	}
}

func TestErrorInsideTheStreamIsReturned(t *testing.T) {
	got, err := collect(slices.Concat(frame(1, stamp+"fine\n"), frame(1, stamp+"half a sec"), frame(3, "Error grabbing logs: bad file")), false)
	if err == nil || !strings.Contains(err.Error(), "bad file") || !slices.Equal(got, []string{"fine"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReaderCanStopTheStream(t *testing.T) {
	enough := errors.New("enough")
	if err := readLines(strings.NewReader("a\nb\n"), true, func(Line) error { return enough }); !errors.Is(err, enough) {
		t.Errorf("got %v", err)
	}
}

// Whatever a container prints, and wherever the frames cut it, a TTY and frames give the same lines.
func FuzzLines(f *testing.F) {
	f.Add(stamp+"one\r\n"+stamp+"two", uint8(3))
	f.Add("\x01\x00\x00\x00\x00\x00\x00\x02hi\n\n", uint8(0))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		var framed []byte
		for piece := range slices.Chunk([]byte(text), 1+int(size)) {
			framed = append(framed, frame(1, string(piece))...)
		}
		raw, rawErr := collect([]byte(text), true)
		joined, err := collect(framed, false)
		if err != nil || rawErr != nil || !slices.Equal(raw, joined) || strings.Contains(strings.Join(raw, ""), "\n") {
			t.Errorf("raw %q, %v; framed %q, %v", raw, rawErr, joined, err)
		}
	})
}
