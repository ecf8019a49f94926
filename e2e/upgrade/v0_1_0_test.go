package upgrade_test

import (
	"fmt"
	"testing"
	"time"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
)

const (
	head010     = "31:d177733e56f8ebeb4803a806aa323300169833289814e721ac1d8ea650fb15e4"
	write010    = "j-tiw5zlith2"
	question010 = "j-ioxv2vzfci"
)

func TestTheStoreOf010OpensWhole(t *testing.T) {
	h := open(t, "0.1.0")
	events010(t, h)
	jobs010(t, h)
	plan010(t, h)
	same(t, harness.Must(h.Admin.Result(t.Context(), "r-lmzag6y3sd")), `{"text":"`+longText+`"}`)

	pins := harness.Must(h.Admin.Pins(t.Context()))
	same(t, each(pins, func(p api.Pin) string { return p.Upstream + " " + p.Tool + " " + p.Since.Format(time.DateOnly) }), []string{"up slow 2027-01-02"})
	same(t, each(h.Status().Freezes, func(f api.Freeze) string { return f.Operator + ": " + f.Reason }), []string{"oncall: upgrading"})

	// What waited can be decided, and the chain goes on from the recorded head.
	harness.Must(h.Admin.Unfreeze(t.Context(), api.Freeze{}))
	harness.Must(h.Admin.Approve(t.Context(), question010, api.Decision{Digest: "90b5deaacad6722a454e96f12fcf7cf7", Answer: "sdb"}))
	agent := h.Connect("main", "agent")
	agent.Finish(agent.Call("hub_wait", harness.Args{"job_id": question010})).OK(t, "sdb")
	agent.Call("hub_wait", harness.Args{"job_id": "j-2j2oaxytya"}).OK(t, `{"n":1}`)
	harness.Contains(t, harness.Run(t, h.Hubd("verify", "--head", head010)).OK(t), "intact")
}

func events010(t *testing.T, h *harness.Hub) {
	events := h.Events("")[:31]
	same(t, each(events, func(e api.Event) string { return fmt.Sprint(e.Seq, " ", e.Type, " ", e.Outcome) }), []string{
		"1 upstream up", "2 hub started", "3 call ok", "4 call ok",
		"5 job pending", "6 call ticket", "7 job queued", "8 job running", "9 job succeeded",
		"10 job pending", "11 call ticket", "12 job rejected",
		"13 job queued", "14 job running", "15 call ticket", "16 plan ready", "17 job succeeded",
		"18 job pending", "19 call ticket", "20 job queued", "21 job running", "22 plan used", "23 job succeeded",
		"24 job pending", "25 call ticket", "26 job pending", "27 call ticket",
		"28 pin held", "29 hub reloaded", "30 freeze frozen", "31 hub stopped",
	})
	same(t, events[3].ResultID, "r-lmzag6y3sd")
	found := h.Events(`client:agent tool:up_echo chain:reads "disk use"`)
	same(t, each(found, func(e api.Event) string { return string(e.Arguments) + " " + e.Result }),
		[]string{`{"query":"disk use"} {"content":[{"type":"text","text":"{\"query\":\"disk use\"}"}]}`})
}

func jobs010(t *testing.T, h *harness.Hub) {
	same(t, each(h.Jobs(), func(j api.Job) []string { return []string{j.ID, j.Tool, string(j.State), j.Operator, j.Reason} }), [][]string{
		{question010, "hub_ask", "pending", "", ""},
		{write010, "up_write", "pending", "", ""},
		{"j-iwtqfmrhip", "ops_ansible_apply", "succeeded", "oncall", ""},
		{"j-io7cho44ay", "ops_ansible_check", "succeeded", "", ""},
		{"j-qy77o4du55", "up_write", "rejected", "oncall", "not tonight"},
		{"j-2j2oaxytya", "up_write", "succeeded", "oncall", ""},
	})
	write := h.Job(write010)
	same(t, []string{string(write.Arguments), write.Digest, write.Created.Format(time.RFC3339)},
		[]string{`{"password":"only-in-the-sealed-call"}`, "af72f1515c43431d7cc2969696300ac6", "2027-01-02T11:30:32Z"})
}

func plan010(t *testing.T, h *harness.Hub) {
	plan, hosts := harness.Must(h.Admin.Plan(t.Context(), "p-tlvze6x2tn")), []string{"media-1"}
	same(t, []string{string(plan.State), plan.Playbook, plan.CheckJob, plan.ApplyJob}, []string{"used", "site.yml", "j-io7cho44ay", "j-iwtqfmrhip"})
	same(t, plan.Commit, api.Commit{Hash: "639a2a75abc544791cb537b9843bd71ee9a29660", Subject: "Raise the cache", Author: "Test Author"})
	same(t, plan.Body, &api.PlanBody{
		BlindSpots: []api.BlindSpot{{
			Kind: "not_simulated", Text: `command "Reindex" on media-1 could not be simulated and will run: true`,
			Task: "Reindex", Module: "command", Command: "true", Hosts: hosts,
		}},
		Changes: []api.Change{{
			Task: "Write the settings", Module: "copy", Hosts: hosts,
			Diffs: []api.Diff{{Path: "app.env", Lines: []string{"@@ -1,1 +1,1 @@", "-CACHE_GB=20", "+CACHE_GB=60"}}},
		}},
		Recap: []api.Recap{{Host: "media-1", OK: 1, Changed: 1, Skipped: 1}},
		Actual: &api.Actual{Outcome: "succeeded", Recap: []api.Recap{{Host: "media-1", OK: 2, Changed: 2}}, Tasks: []api.ActualTask{
			{Task: "Write the settings", Hosts: hosts, Planned: "change", Result: "changed"},
			{Task: "Reindex", Hosts: hosts, Planned: "unknown", Result: "changed"},
		}},
	})
}
