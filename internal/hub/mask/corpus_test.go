package mask_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
)

// The corpus has one sample a paragraph. «…» labels a secret, and ‹alnum 36› stands for
// random text, so that no file holds anything shaped like a token.
var (
	labelled  = regexp.MustCompile(`«([^»]*)»`)
	generated = regexp.MustCompile(`‹(\w+) (\w+)›`)
)

const (
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
	alnum  = upper + "abcdefghijklmnopqrstuvwxyz" + digits
)

var alphabets = map[string]string{
	"alnum": alnum, "base64": alnum + "+/", "url": alnum + "-_", "hex": digits + "abcdef", "digit": digits, "upper": upper + "234567",
}

func expand(template string, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 1))
	var fill func(string) string
	fill = func(match string) string {
		parts := generated.FindStringSubmatch(match)
		switch parts[1] {
		case "key":
			return parts[2] + " PRIVATE" + " KEY"
		case "colour":
			return "\x1b[" + parts[2] + "m"
		case "encodedkey":
			return base64.StdEncoding.EncodeToString([]byte(generated.ReplaceAllStringFunc("-----BEGIN ‹key EC›-----\n‹base64 64›\n", fill)))
		}
		length, _ := strconv.Atoi(parts[2])
		text := make([]byte, length)
		for i := range text {
			text[i] = alphabets[parts[1]][random.IntN(len(alphabets[parts[1]]))]
		}
		return string(text)
	}
	return generated.ReplaceAllStringFunc(template, fill)
}

type sample struct {
	text, want string
	secrets    []string
}

func parseSample(template string, seed uint64) sample {
	text := expand(template, seed)
	s := sample{text: labelled.ReplaceAllString(text, "$1"), want: labelled.ReplaceAllString(text, mask.Marker)}
	for _, match := range labelled.FindAllStringSubmatch(text, -1) {
		s.secrets = append(s.secrets, match[1])
	}
	return s
}

func readCorpus(tb testing.TB, name string) []sample {
	tb.Helper()
	data, err := os.ReadFile("testdata/" + name + ".txt")
	if err != nil {
		tb.Fatal(err)
	}
	var samples []sample
	for template := range strings.SplitSeq(strings.TrimSuffix(string(data), "\n"), "\n\n") {
		samples = append(samples, parseSample(template, uint64(len(samples))))
	}
	return samples
}

// leaks reports whether any six bytes in a row of a secret are left, that the labels do not leave too.
func (s sample) leaks(got string) bool {
	for _, secret := range s.secrets {
		width := min(6, len(secret))
		for i := 0; i+width <= len(secret); i++ {
			if piece := secret[i : i+width]; strings.Count(got, piece) > strings.Count(s.want, piece) {
				return true
			}
		}
	}
	return false
}

// TestCorpus holds the figures of docs/masking.md, which -v prints with each miss.
func TestCorpus(t *testing.T) {
	for name, want := range map[string]string{
		"tuning-secrets":   "138 samples, 137 exact, 0 leaked",
		"tuning-ordinary":  "141 samples, 138 exact, 0 leaked",
		"heldout-secrets":  "52 samples, 46 exact, 6 leaked",
		"server-secrets":   "59 samples, 48 exact, 9 leaked",
		"server-ordinary":  "48 samples, 42 exact, 0 leaked",
		"heldout-ordinary": "55 samples, 53 exact, 0 leaked",
	} {
		t.Run(name, func(t *testing.T) {
			samples := readCorpus(t, name)
			leaked, exact := 0, 0
			for _, s := range samples {
				got := mask.New().Text(s.text)
				switch {
				case got == s.want:
					exact++
				case s.leaks(got):
					leaked++
					t.Logf("leaked: %q", got)
				default:
					t.Logf("masked too much: %q\n%q", got, s.text)
				}
			}
			if got := fmt.Sprintf("%d samples, %d exact, %d leaked", len(samples), exact, leaked); got != want {
				t.Errorf("%s; docs/masking.md says %s", got, want)
			}
		})
	}
}

func TestEscapingChangesNothing(t *testing.T) {
	m := mask.New()
	for _, s := range tuningCorpus(t) {
		text, want := s.text, m.Text(s.text)
		for layers := 1; layers <= 3; layers++ {
			text, want = string(rawjson.Quote(text)), string(rawjson.Quote(want))
			if got := string(m.JSON([]byte(text))); got != want {
				t.Errorf("JSON under %d layers:\n got %s\nwant %s", layers, got, want)
				break
			}
			if got := m.Text(text); got != want {
				t.Errorf("Text under %d layers:\n got %s\nwant %s", layers, got, want)
				break
			}
		}
	}
}
