package report_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/api"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestJSONIsExact(t *testing.T) {
	equal(t, report.JSON([]byte(`{"b":12345678901234567890123,"b":"\u0072m","a":[],"file":"x\ny","odd":"\ud800"}`)).Print(0), `{
  "b": 12345678901234567890123
  "b": "rm"
  "a": []
  "file": "x\n
    y"
  "odd": "\ud800"
}
`)
	equal(t, report.JSON([]byte(`{"a":[1,{"b":"cut of`)).Print(0), "{\n  \"a\": [\n    1\n    {\n      \"b\": \"cut of\n")
}

// FuzzJSON checks that no letter of the input is left out, whatever its shape.
func FuzzJSON(f *testing.F) {
	f.Add(`{"q":[true,"q\n",{"q":null}]} q`)
	f.Add(`{"q`)
	f.Fuzz(func(t *testing.T, value string) {
		if shown := report.JSON([]byte(value)).Print(0); strings.Count(shown, "q") < strings.Count(value, "q") {
			t.Errorf("%q is shown as %q", value, shown)
		}
	})
}

func TestDiffMarksWordsAndSplits(t *testing.T) {
	lines := []string{"@@ -7,2 +7,3 @@", " TZ=UTC", "-CACHE_GB=20", "+CACHE_GB=60", "+NEW=1"}
	var styles text.Styles
	styles[text.AddedWord], styles[text.RemovedWord] = "<", "<"
	var marked []string
	for _, block := range report.Diff(lines, false)[2:] {
		marked = append(marked, strings.ReplaceAll(block.Text.Render(&styles), "\x1b[m", ">"))
	}
	equal(t, strings.Join(marked, " "), "CACHE_GB=<20> CACHE_GB=<60> NEW=1")
	equal(t, report.Diff(lines, true).Print(43), `@@ -7,2 +7,3 @@
   7   TZ=UTC        │    7   TZ=UTC
   8 - CACHE_GB=20   │    8 + CACHE_GB=60
                     │    9 + NEW=1
`)
}

func FuzzDiff(f *testing.F) {
	f.Add("@@ -1 +1 @@\n-q a\n+q b\n\n\\ q\n-\n+")
	f.Fuzz(func(t *testing.T, diff string) {
		if shown := report.Diff(strings.Split(diff, "\n"), false).Print(0); !strings.Contains(diff, "@@") && strings.Count(shown, "q") != strings.Count(diff, "q") {
			t.Errorf("%q is shown as %q", diff, shown)
		}
		report.Diff(strings.Split(diff, "\n"), true).Print(60)
	})
}

func TestNoChangesIsNeverSaidBesideABlindSpot(t *testing.T) {
	plan := &api.Plan{Body: &api.PlanBody{}}
	if shown := report.Plan(plan, report.Layout{}).Print(0); !strings.Contains(shown, "No changes") {
		t.Errorf("an empty plan:\n%s", shown)
	}
	plan.Body.BlindSpots = []api.BlindSpot{{Text: "reindex will run", Hosts: []string{"a"}}, {Text: "purge will run", Hosts: []string{"a"}}}
	job := &api.Job{State: api.Pending, Preview: api.Preview{Warnings: []string{"On a, reindex will run"}}}
	doc, decisive := report.Job(job, plan, nil, report.Layout{})
	if shown := doc[:decisive].Print(0); strings.Contains(shown, "No changes") || strings.Count(shown, "will run") != 2 {
		t.Errorf("a plan with two blind spots:\n%s", shown)
	}
}

// fill gives every string in a value, at any depth, the same text.
func fill(value reflect.Value, with string) {
	switch {
	case value.Type() == reflect.TypeFor[time.Time]():
	case value.Type() == reflect.TypeFor[jsontext.Value]():
		value.SetBytes([]byte(`{"` + with + `":"` + with + `"}`))
	case value.Kind() == reflect.String:
		value.SetString(with)
	case value.Kind() == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), with)
	case value.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), with)
	case value.Kind() == reflect.Struct:
		for _, field := range value.Fields() {
			fill(field, with)
		}
	}
}

func TestEveryFieldOfEveryDocumentIsEscaped(t *testing.T) {
	var all struct {
		Job         api.Job
		Plan        api.Plan
		Event       api.Event
		Status      api.Status
		Pin         api.Pin
		Run         api.Run
		Tools       []api.ClientTool
		Explanation api.Explanation
	}
	fill(reflect.ValueOf(&all).Elem(), "\u202e\x1b[8m\r")
	all.Event.Type = api.TypeCall
	job, _ := report.Job(&all.Job, &all.Plan, report.Progress(&all.Run), report.Layout{})
	for i, doc := range []text.Doc{
		job, report.Plan(&all.Plan, report.Layout{SideBySide: true}), report.Event(&all.Event), report.Status(&all.Status),
		report.Pin(&all.Pin, report.Layout{}), report.Client(&all.Status.Clients[0], all.Tools), report.Upstream(&all.Status.Upstreams[0]),
		report.Explanation(&all.Explanation), report.Waterfall([]api.Event{all.Event}, time.Now(), 100),
	} {
		if shown := doc.Print(100); strings.ContainsAny(shown, "\u202e\x1b\r") || !strings.Contains(shown, `\u202e\x1b[8m\r`) {
			t.Errorf("document %d is %q", i, shown)
		}
	}
}

func TestWaterfallPlacesPhases(t *testing.T) {
	const second = 1_000_000
	start := time.Unix(0, 0)
	events := []api.Event{
		{Seq: 1, Type: api.TypeJob, Job: "j", Outcome: "pending", Time: start},
		{Seq: 2, Type: api.TypeJob, Job: "j", Outcome: "running", Summary: "restart", Time: start.Add(6 * time.Second)},
	}
	if row := report.Waterfall(events, start.Add(16*time.Second), 50)[1].Text.String(); !strings.Contains(row, "░░░▆▆▆▆▆  16.0s running") {
		t.Errorf("a job under way: %q", row)
	}
	events = append(events, api.Event{
		Seq: 3, Type: api.TypeJob, Job: "j", Outcome: "succeeded", Time: start.Add(16 * time.Second), Micros: 16 * second,
		Spans: []api.Span{{Kind: api.SpanHuman, Micros: 6 * second}, {Kind: api.SpanUpstream, Offset: 6 * second, Micros: 10 * second}},
	})
	if doc := report.Waterfall(events, start.Add(time.Hour), 50); len(doc) != 4 || !strings.Contains(doc[1].Text.String(), "░░░▆▆▆▆▆  16.0s succeeded") {
		t.Errorf("an ended job:\n%s", doc.Print(0))
	}
	events[2].Micros, events[2].Spans[0].Micros, events[2].Spans[1].Offset = 610*second, 600*second, 600*second
	if shown := report.Waterfall(events, start, 50).Print(0); !strings.Contains(shown, " ▆▆▆  10.0s") || !strings.Contains(shown, "drawn shorter") {
		t.Errorf("after a long wait:\n%s", shown)
	}
}

func TestARequestsRowGivesItsRoomToTheSummary(t *testing.T) {
	now := time.Now()
	job := &api.Job{ID: "j-5bn4lxv3vu", Client: "assistant", State: api.Pending, Expires: now.Add(time.Hour), Arguments: []byte(`{"host":"media-2"}`)}
	job.Preview.Summary = "monitor_restart_service host=media-2 name=ollama"
	cells := report.JobCells(job, now)
	equal(t, report.JobColumns().Row(76, cells).String(), "assistant    monitor_restart_service host=media-2 name=ollama       60m left")
	equal(t, report.JobColumns().TableIn(70, [][]text.Line{cells}).Print(70), `ID            CLIENT     REQUEST                      STATUS      WHEN
j-5bn4lxv3vu  assistant  monitor_restart_service host=media…  60m left
`)
}
