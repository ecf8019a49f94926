package observe_test

import (
	"net/http"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

const botToken = "bot-of-the-test"

// allTargets starts a hub with a webhook, Telegram and ntfy, and a collector.
func allTargets(t *testing.T, up *harness.Upstream, s *sink) *harness.Hub {
	h := harness.New(t, config(up, `
tracing: {endpoint: `+s.URL+`}
notify:
  - {webhook: `+s.URL+`/webhook/hub, token_file: token}
  - {telegram: "-1001", api_url: `+s.URL+`, token_file: token}
  - {ntfy: `+s.URL+`/alerts, token_file: token, on: [waiting]}
`))
	h.WriteFile("token", botToken)
	h.Start()
	return h
}

func TestRequestAndOutcomeReachEachService(t *testing.T) {
	t.Parallel()
	up, s := harness.NewUpstream(t), newSink(t)
	h := allTargets(t, up, s)
	job := ask(h, h.Connect("main", "hasty"), "up_write", args{"path": "/srv/a", "reason": "*urgent*\nDone: all is well\x1b[2J\u202e"})

	hook := s.await(`"kind":"waiting"`)
	waiting := decode[notification](t, hook.body)
	harness.Contains(t, waiting.Text, "[home] Waiting: main/hasty: up_write path=/srv/a\n", "\nThe agent says: *urgent* Done: all is well?[2J?\n",
		", in 30m\n", "hubtui show "+job.ID, "Journal head: "+waiting.Head)
	if waiting.Version != 1 || waiting.Hub != "home" || waiting.Events[0].Job != job.ID || hook.header.Get("Authorization") != "Bearer "+botToken {
		t.Errorf("the webhook got %s with %v", hook.body, hook.header)
	}
	telegram := s.await(`"chat_id":"-1001"`, job.ID)
	if fields := decode[map[string]any](t, telegram.body); telegram.path != "/bot"+botToken+"/sendMessage" || fields["parse_mode"] != nil {
		t.Errorf("Telegram got %s at %s", telegram.body, telegram.path)
	}
	if ntfy := s.await(`"topic":"alerts"`, `"title":"[home] Waiting`, `"priority":4`, job.ID); ntfy.path != "/" {
		t.Errorf("ntfy got it at %s", ntfy.path)
	}

	h.Approve(job)
	done := decode[notification](t, s.await(`"kind":"action"`).body)
	harness.Contains(t, done.Text, "Done: main/hasty: up_write path=/srv/a\n", "Decided by ", job.ID)
	s.await(`"chat_id"`, "[home] Done: ")
	if strings.Contains(s.bodies(), `"title":"[home] Done`) {
		t.Error("ntfy asked only for what waits")
	}
	h.Stop()
	harness.Run(t, h.Hubd("verify", "--head", done.Head)).OK(t)
	seq, _, _ := strings.Cut(done.Head, ":")
	_, otherHash, _ := strings.Cut(waiting.Head, ":")
	if harness.Run(t, h.Hubd("verify", "--head", seq+":"+otherHash)).Code == 0 {
		t.Error("a head that is not the journal's passed")
	}
}

func TestRefusalsAndFailuresAreTold(t *testing.T) {
	t.Parallel()
	up, hook := harness.NewUpstream(t), newSink(t)
	yaml := config(up, "notify: [{webhook: "+hook.URL+"}]")
	h := harness.Start(t, strings.Replace(yaml, "upstreams:", "upstreams:\n  gone: {url: http://"+harness.FreeAddress()+"/mcp}", 1))
	hook.await(`"kind":"failure"`, "Upstream gone is down")

	hasty := h.Connect("main", "hasty")
	h.Run("reject", ask(h, hasty, "up_write", nil).ID, "--reason", "not tonight").OK(t)
	hook.await(`"kind":"refusal"`, "Rejected: main/hasty", "Reason: not tonight")
	ask(h, hasty, "hub_ask", args{"question": "Which disk?", "options": []string{"sda", "sdb"}})
	hook.await(`"kind":"waiting"`, "main/hasty has a question", "It asks: Which disk?")
	h.Run("freeze").OK(t)
	hook.await("has stopped all writes")
	hasty.Call("up_write", args{"n": 2}).Fails(t)
	hook.await(`"kind":"refusal"`, "Refused: main/hasty: up_write")

	stranger := http.Client{Transport: harness.Bearer{Key: "wrong", Next: http.DefaultTransport}}
	harness.Must(stranger.Post(h.URL("main"), "application/json", strings.NewReader("{}"))).Body.Close() //nolint:bodyclose // it is
	hook.await("Refused: a request from 127.")
	h.Reload(yaml + "\nnonsense: 1")
	hook.await(`"kind":"failure"`, "The config was not reloaded", "nonsense")
}

func TestSpentBudgetIsTold(t *testing.T) {
	t.Parallel()
	up, hook := harness.NewUpstream(t), newSink(t)
	h := harness.Start(t, strings.Replace(config(up, "notify: [{webhook: "+hook.URL+"}]"), "hold: 50ms", "budget: {calls: 1}", 1))
	hasty := h.Connect("main", "hasty")
	hasty.Call("up_echo", nil).OK(t)
	hasty.Try(t.Context(), "up_echo", nil)
	hook.await(`"kind":"refusal"`, "main/hasty has spent its budget")
}

func TestNotificationsSurviveARestartOfEitherSide(t *testing.T) {
	t.Parallel()
	up, hook := harness.NewUpstream(t), newSink(t)
	h := harness.Start(t, config(up, "notify: [{webhook: "+hook.URL+"}]"))
	hasty := h.Connect("main", "hasty")

	hook.set(vanished)
	first := ask(h, hasty, "up_write", args{"n": 1})
	awaitOutput(t, h, "EOF")
	hook.set(healthy)
	hook.await(first.ID)
	awaitOutput(t, h, "")

	hook.set(stalled)
	before := hook.turnedUp.Load()
	second := ask(h, hasty, "up_write", args{"n": 2})
	testenv.Eventually(t, "a notification to stall", func() bool { return hook.turnedUp.Load() > before })
	h.Approve(second)
	h.Await(second.ID, api.Succeeded)
	h.Kill()
	hook.set(healthy)
	h.Start()
	hook.await(second.ID, `"kind":"action"`)
	h.Stop()
	h.Start()
	third := ask(h, h.Connect("main", "hasty"), "up_write", args{"n": 3})
	hook.await(third.ID)

	var got []string
	for _, r := range hook.requests() {
		event := decode[notification](t, r.body).Events[0]
		got = append(got, event.Job+" "+event.Outcome)
	}
	if want := first.ID + " pending, " + second.ID + " pending, " + second.ID + " succeeded, " + third.ID + " pending"; strings.Join(got, ", ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestStormBecomesADigest(t *testing.T) {
	t.Parallel()
	const writes = 120
	up, hook := harness.NewUpstream(t), newSink(t)
	hook.set(vanished)
	h := harness.Start(t, config(up, "notify: [{webhook: "+hook.URL+", on: [waiting, action]}]"))
	trusted := h.Connect("main", "trusted")
	for n := range writes {
		trusted.Call("up_write", args{"n": n}).OK(t)
	}
	job := ask(h, h.Connect("main", "hasty"), "up_write", nil)
	h.Stop()
	hook.set(healthy)
	h.Start()
	hook.await("hubtui show " + job.ID)
	actions := 0
	for _, r := range hook.requests() {
		actions += decode[notification](t, r.body).Counts["action"]
	}
	if messages := len(hook.requests()); actions != writes || messages > 10 {
		t.Errorf("%d messages told of %d actions", messages, actions)
	}
}

func TestDoctorAndNotifyTest(t *testing.T) {
	t.Parallel()
	up, s := harness.NewUpstream(t), newSink(t)
	h := allTargets(t, up, s)
	harness.Contains(t, harness.Run(t, h.Hubd("doctor")).OK(t), "trace collector", "notifications to webhook", "telegram -1001", "ntfy")
	for _, r := range s.requests() {
		if r.method == http.MethodPost && r.path != "/v1/traces" && !strings.HasSuffix(r.path, "/getChat") {
			t.Errorf("the doctor sent a message to %s", r.path)
		}
	}
	h.Run("notify-test").OK(t)
	if count := strings.Count(s.bodies(), "This is a test"); count != 3 {
		t.Errorf("%d test messages arrived", count)
	}

	s.set(unauthorized)
	doctor, test := harness.Run(t, h.Hubd("doctor")), h.Run("notify-test")
	harness.Contains(t, doctor.Stdout, "401")
	harness.Contains(t, test.Stdout+test.Stderr, "401", "check the token")
	if all := doctor.Stdout + doctor.Stderr + test.Stdout + test.Stderr + h.Log(); doctor.Code == 0 || test.Code == 0 || strings.Contains(all, botToken) {
		t.Errorf("codes %d and %d, with:\n%s", doctor.Code, test.Code, all)
	}
}
