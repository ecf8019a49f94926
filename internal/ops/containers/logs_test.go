package containers

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/ops/docker"
	"hubd/internal/ops/portainer/portainertest"
	"hubd/internal/testenv"
)

// logLines returns a log's lines without heading and times.
func (r reply) logLines() (lines []string) {
	for _, match := range regexp.MustCompile(`(?m)^\d{4}-\S+Z (.*)$`).FindAllStringSubmatch(r.text, -1) {
		lines = append(lines, match[1])
	}
	return lines
}

func (r reply) hasLines(want ...string) {
	r.t.Helper()
	if got := r.logLines(); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		r.t.Errorf("got the lines %.2000q, want %q, in: %.300s", got, want, r.text)
	}
}

func (r reply) until() string {
	r.t.Helper()
	match := regexp.MustCompile(`until="(\S+)"`).FindStringSubmatch(r.text)
	if match == nil {
		r.t.Fatalf("no until in: %.300s", r.text)
	}
	return match[1]
}

func TestLogs(t *testing.T) {
	t.Parallel()
	engine := testenv.Dockerd(t)
	fake := portainertest.Start(t, portainertest.Blocking, map[string]*testenv.Engine{"local": engine})
	const secret = "correct-horse-battery"
	// The engine splits a line at 16,384 bytes, which is inside the secret here.
	const script = `printf '\033[31mred\033[0m \377\n'; sleep 0.1; echo 'failed (badly)' >&2; sleep 0.1
		head -c 16375 /dev/zero | tr '\0' .; echo " $DB_PASSWORD end"; echo "as $DB_USER with s3cr3t-in-url"; printf unfinished`
	env := []string{"--env=DB_PASSWORD=" + secret, "--env=DB_USER=postgres", "--env=DATABASE=postgres://app:s3cr3t-in-url@db/app"}
	finish(t, engine, "frames", script, env...)
	finish(t, engine, "tty", script, append(env, "--tty")...)

	for route, host := range (hosts{"direct": {Docker: engine.Host}, "portainer": fake.Host("local")}) {
		for _, name := range []string{"frames", "tty"} {
			t.Run(route+"/"+name, func(t *testing.T) {
				f := newFixture(t, hosts{"main": host}, config.Protected{})
				logs := func(arguments args) reply {
					arguments["name"] = name
					return f.read("container_logs", arguments)
				}
				const masked = "as postgres with [masked:DATABASE]"
				logs(args{}).is(succeeded, "(exited): 5 lines.").
					hasLines("red \uFFFD", "failed (badly)", strings.Repeat(".", 16375)+" [masked:DB_PASSWORD] end", masked, "unfinished")
				logs(args{"tail": 2}).is(succeeded, "Left out by `tail`: 3 older lines").hasLines(masked, "unfinished")
				logs(args{"grep": "^RED|finish"}).is(succeeded).hasLines("red \uFFFD", "unfinished")
				logs(args{"grep": "failed ("}).is(succeeded, "plain text").hasLines("failed (badly)")
				logs(args{"grep": "correct-h"}).is(succeeded, "0 lines").hasLines() // grep must not be a way to guess a secret
				logs(args{"since": "1h", "tail": 1}).is(succeeded).hasLines("unfinished")
				logs(args{"since": "1ms"}).is(succeeded).hasLines()

				second := logs(args{"tail": 4}).until()
				logs(args{"until": second}).is(succeeded).hasLines("red \uFFFD")
				logs(args{"since": second, "grep": "red|failed"}).is(succeeded).hasLines("failed (badly)")
			})
		}
	}
}

func TestLongLog(t *testing.T) {
	t.Parallel()
	f, engine := onEngine(t, config.Protected{})
	finish(t, engine, "chatty", "seq 40000")

	if lines := f.read("container_logs", args{"name": "chatty"}).is(succeeded, "at least").logLines(); len(lines) != defaultTail || lines[0] != "39801" {
		t.Errorf("got %d lines from %s", len(lines), lines[0])
	}
	newest := f.read("container_logs", args{"name": "chatty", "tail": 1 << 40}).is(succeeded, "within 40 kB", "Z 40000\n")
	if size := len(newest.text); size > 40_000 || size < 36_000 {
		t.Errorf("%d bytes", size)
	}
	older := f.read("container_logs", args{"name": "chatty", "tail": 1, "until": newest.until()})
	older.is(succeeded).hasLines(fmt.Sprint(40000 - len(newest.logLines())))
	f.read("container_logs", args{"name": "chatty", "grep": "^[1-3]$", "tail": 2}).is(succeeded, "1 older line.").hasLines("2", "3")
}

func TestOneHugeLine(t *testing.T) {
	t.Parallel()
	f, engine := onEngine(t, config.Protected{})
	finish(t, engine, "dump", `dots() { head -c $1 /dev/zero | tr '\0' .; }; echo before; dots 90000; printf needle; dots 2000000; echo; echo after`)
	f.read("container_logs", args{"name": "dump"}).is(succeeded, "Z before\n", "bytes left out]", "Z after\n", "Long lines were cut").lacks("needle")
	if r := f.read("container_logs", args{"name": "dump", "grep": "needle"}).is(succeeded, "...needle..."); len(r.text) > 40_000 {
		t.Errorf("%d bytes", len(r.text))
	}
}

func TestNoWindowShowsPartOfAPrivateKey(t *testing.T) {
	t.Parallel()
	f, engine := onEngine(t, config.Protected{})
	const body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
	finish(t, engine, "leaky", `echo '-----BEGIN PRIVATE KEY-----'; for i in $(seq 25); do echo `+body+`; done; echo '-----END PRIVATE KEY-----'; echo done`)
	inside := f.read("container_logs", args{"name": "leaky", "tail": 5}).is(succeeded, "Z done\n").lacks(body).until()
	for _, arguments := range []args{{"since": inside}, {"until": inside, "tail": 3}, {"grep": "^MII"}} {
		arguments["name"] = "leaky"
		f.read("container_logs", arguments).is(succeeded).lacks(body)
	}
}

func TestLogsThatCannotBeRead(t *testing.T) {
	t.Parallel()
	f, engine := onEngine(t, config.Protected{})
	start(t, engine, "mute", idle, "--log-driver=none")
	f.read("container_logs", args{"name": "mute"}).is(failed, "does not support reading")
	for want, arguments := range map[string]args{
		"`tail` must be 1 or more": {"tail": -1},
		"input schema":             {"tail": "all"},
		"must be an age":           {"since": "yesterday"},
		"`since` is \"30\"":        {"since": "30"},
		"earlier than `until`":     {"since": "1h", "until": "2h"},
		"1000 bytes at most":       {"grep": strings.Repeat("a", 1001)},
	} {
		arguments["name"] = "mute"
		f.read("container_logs", arguments).is(refused, want)
	}
}

func TestParseMoment(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 1, 31, 22, 0, 0, 0, time.UTC)
	for _, text := range []string{"48h", "2d", " 2880m ", "2026-01-29T22:00:00Z", "2026-01-29T19:00:00-03:00", "2026-01-29 22:00:00", "1769724000"} {
		if got, err := parseMoment("since", text, now); err != nil || !got.Equal(now.Add(-48*time.Hour)) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}

func FuzzLogQuery(f *testing.F) {
	f.Add("15m", "2026-01-31", "a(", "text é")
	f.Add("16383d", "-1h", "\xff", "\x1b[31m")
	f.Fuzz(func(t *testing.T, since, until, grep, text string) {
		query, err := newLogQuery(logsArgs{Since: since, Until: until, Grep: grep}, time.Now())
		if err != nil {
			return
		}
		page := &logPage{query: query, masker: mask.New()}
		for line := range strings.SplitSeq(strings.Repeat(text, 3), "\n") {
			_ = page.add(docker.Line{Time: query.since, Text: line, Entries: 1})
		}
		page.finish()
		if got := page.summary() + page.text(); len(got) > 40_000 || !utf8.ValidString(got) {
			t.Errorf("%d bytes: %.200q", len(got), got)
		}
	})
}

func TestSecretAcrossBatchesIsMasked(t *testing.T) {
	t.Parallel()
	masker := mask.New().With(mask.Secret{Value: "first-half\nsecond-half"})
	grep, _ := newFilter("half|mark")
	for offset := -3; offset <= 3; offset++ {
		for _, boundary := range []int{maskBatch - maskMargin, maskBatch} {
			page := &logPage{query: logQuery{tail: 10, grep: grep}, masker: masker}
			filler := strings.Repeat("filler.\n", boundary/8+offset)
			for line := range strings.Lines(filler + "first-half\nsecond-half\nmark\n" + filler) {
				_ = page.add(docker.Line{Text: strings.TrimSuffix(line, "\n")})
			}
			page.finish()
			if got := page.text(); strings.Contains(got, "half") || strings.Count(got, "mark") != 1 {
				t.Errorf("at %d%+d: %q", boundary, offset, got)
			}
		}
	}
}

func TestSearchThatStartsMidwayHidesItsFirstLines(t *testing.T) {
	t.Parallel()
	grep, _ := newFilter("end-of-a-key")
	page := &logPage{query: logQuery{tail: 10, grep: grep}, masker: mask.New()}
	for i := range page.query.window().Entries {
		line := docker.Line{Time: time.Unix(int64(i), 0), Entries: 1}
		if i == 0 {
			line.Text = "end-of-a-key"
		}
		_ = page.add(line)
	}
	page.finish()
	if page.text() != "" || !strings.Contains(page.summary(), `Older lines were not read; get them with until="1970-01-01T00:05:00Z"`) {
		t.Errorf("%s\n%s", page.summary(), page.text())
	}
}

// Not parallel, since it weighs the whole heap.
func TestMemoryDoesNotGrowWithTheLog(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	page := &logPage{query: logQuery{tail: searchDepth}, masker: mask.New()}
	before := heap()
	for range 40_000 {
		_ = page.add(docker.Line{Text: strings.Repeat("word ", 100)})
	}
	if grown := heap() - before; grown > 3<<20 {
		t.Errorf("20 MB of log left %d bytes in use", grown)
	}
	runtime.KeepAlive(page)
}

func BenchmarkGrep40000Lines(b *testing.B) {
	grep, _ := newFilter("error|panic")
	const line = `level=info msg="request served" method=GET path=/api/items/1234 status=200 duration=3.2ms remote=10.0.0.7`
	b.SetBytes(40_000 * int64(len(line)))
	b.ReportAllocs()
	for b.Loop() {
		page := &logPage{query: logQuery{tail: defaultTail, grep: grep}, masker: mask.New()}
		for range 40_000 {
			_ = page.add(docker.Line{Text: line})
		}
		page.finish()
	}
}
