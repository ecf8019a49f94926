package plan

import (
	"strings"
	"testing"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"

	"hubd/internal/hub/mask"
	"hubd/internal/testenv"
)

func TestDiffTurnsOneSideIntoTheOther(t *testing.T) {
	masker := mask.New()
	lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "c\n", "d\n", "\n", "e\r\n"}), 0, 40)
	testenv.Property(t, func(t *rapid.T) {
		before, after := strings.Join(lines.Draw(t, "before"), ""), strings.Join(lines.Draw(t, "after"), "")
		if rapid.Bool().Draw(t, "unended") {
			after += "end"
		}
		got := strings.Join(maskedDiff(before, after, masker, retired{}), "\n")
		_, want, _ := strings.Cut(udiff.Unified("a", "b", before, after), "+++ b\n")
		if withoutHeaders(got) != withoutHeaders(want) {
			t.Fatalf("got\n%s\nand the library's own printer gives\n%s", got, want)
		}
	})
}

// withoutHeaders leaves out the line numbers, which the library abbreviates.
func withoutHeaders(diff string) string {
	var kept []string
	for line := range strings.SplitSeq(strings.TrimSuffix(diff, "\n"), "\n") {
		if strings.HasPrefix(line, "@@") {
			line = "@@"
		}
		kept = append(kept, line)
	}
	return strings.Join(kept, "\n")
}

func TestTheValueThatASecretReplacesIsMaskedToo(t *testing.T) {
	masker := mask.New().With(mask.Secret{Value: "fresh-value", Label: "v"}, mask.Secret{Value: "same-login", Label: "u"},
		mask.Secret{Value: "code one\ncode two\ncode three", Label: "codes"})
	for _, c := range []struct{ before, after, want string }{
		{"word = stale\n", "word = fresh-value\n", "-word = [masked]\n+word = [masked:v]"},
		{"word=stale\n", "word = fresh-value\n", "-word [masked]\n+word = [masked:v]"},
		{"<word>stale</word>\n", "<word>fresh-value</word>\n", "-<word>[masked]</word>\n+<word>[masked:v]</word>"},
		{"stale\n", "fresh-value\n", "-[masked]\n+[masked:v]"},
		{"to: same-login/stale\n", "to: same-login/fresh-value\n", "-to: [masked]\n+to: [masked:u]/[masked:v]"},
		{"to: fresh-value at db1\n", "to: fresh-value at db2\n", "-to: [masked:v] at db1\n+to: [masked:v] at db2"},
		{"code one\nstale\ncode three\n", "code one\ncode two\ncode three\n", " [masked:codes]\n-[masked]\n+[masked:codes]\n [masked:codes]"},
		{"export A=1\nexport B=stale\n", "export A=2\nexport B=fresh-value\n", "-export A=1\n-export B=[masked]\n+export A=2\n+export B=[masked:v]"},
	} {
		if got := strings.Join(maskedDiff(c.before, c.after, masker, retired{})[1:], "\n"); got != c.want {
			t.Errorf("got\n%s\nwant\n%s", got, c.want)
		}
	}
}

func TestSteadyIgnoresOnlyTimesAndTemporaryPaths(t *testing.T) {
	first := time.Date(2027, 1, 31, 23, 59, 58, 123456000, time.UTC)
	second := first.Add(17*time.Minute + 3*time.Second + 654321*time.Microsecond)
	same := func(a, b string) bool {
		return newSteadier("/one/workspace", first).steady(a) == newSteadier("/two/workspace", second).steady(b)
	}
	for _, layout := range []string{
		time.RFC3339, time.RFC3339Nano, time.RFC1123, time.UnixDate, time.DateTime, time.DateOnly, time.TimeOnly, time.Stamp,
		"2006-01-02 15:04", "2006-01-02 15:04:05.000000", "20060102T150405", "20060102T150405.000000", "20060102150405",
		"2006010215", "20060102", "2006/01/02 15:04:05", "02.01.2006 15:04", "January 2, 2006", "2006-01-02@15:04:05~", "2006-01-02_15-04-05",
	} {
		if a, b := "# made "+first.Format(layout)+".", "# made "+second.Format(layout)+"."; !same(a, b) {
			t.Errorf("%q and %q differ", a, b)
		}
	}
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"at=1801439998", "at=1801441021", true},
		{"at=1801439998123", "at=1801441021777", true},
		{"/tmp/ansible.x1_k9/a", "/tmp/ansible.77abc/a", true},
		{"~/.ansible/tmp/ansible-tmp-1801439998.1-22-33/source", "~/.ansible/tmp/ansible-tmp-1801441021.5-66-77/source", true},
		{"/one/workspace/checkout", "/two/workspace/checkout", true},
		{"/tmp/x/a", "/tmp/x/b", false},
		{"memory=1073741824", "memory=2147483648", false},
		{"mac=02:42:11:22:33:44", "mac=02:42:11:22:33:45", false},
		{"ip=10.20.30.40", "ip=10.20.30.41", false},
		{"port 8080:80", "port 8081:80", false},
		{"image: app:20240101", "image: app:20240202", false},
	} {
		if same(c.a, c.b) != c.same {
			t.Errorf("%q and %q: same is not %t", c.a, c.b, c.same)
		}
	}
}
