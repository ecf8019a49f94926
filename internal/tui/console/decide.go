package console

import (
	"context"
	"fmt"
	"strings"

	"hubd/internal/hub/api"
	"hubd/internal/tui/keys"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

// closed says why a job cannot be decided, by the newest that the console knows of it.
func (m *model) closed(job *api.Job) string {
	if listed := m.listed(job.ID); listed != nil && job.State == api.Pending {
		job = listed
	}
	switch {
	case job.State != api.Pending && job.Operator != "":
		return fmt.Sprintf("%s has decided this request: it is %s", job.Operator, job.State)
	case job.State != api.Pending:
		return fmt.Sprintf("This request no longer waits: it is %s", job.State)
	case !job.Expires.IsZero() && !m.now().Before(job.Expires):
		return "This request no longer waits: it is expired"
	}
	return ""
}

func describe(verb string, job *api.Job) text.Line {
	return text.Plain.Of(verb+" ").Add(text.Strong, report.Summary(job)).Add(text.Plain, " for "+job.Client+"? ").Add(text.Dim, job.ID)
}

func (m *model) unseen(rows int) string {
	return unless(rows == 0, fmt.Sprintf("You have not seen %s of it. To read on: esc, then %s scrolls.", report.Count(rows, "line"), m.Keys.Key(keys.ScrollDown)))
}

// approve binds the decision to the job that is on the screen now.
func (m *model) approve(job *api.Job, unseen int) {
	confirm := func(question text.Line, verb, done, answer string) {
		hub, decision := m.Hub, api.Decision{Digest: job.Digest, Answer: answer}
		m.confirm(&confirmation{question: question, caution: m.unseen(unseen), verb: verb, void: func() string { return m.closed(job) }, run: func() {
			act(m, "Sending the decision", func(ctx context.Context) (*api.Job, error) { return hub.Approve(ctx, job.ID, decision) },
				func(*api.Job) { m.tell("%s: %s", done, report.Summary(job)) })
		}})
	}
	if job.Preview.Question == "" {
		confirm(describe("Approve", job), "approve", "Approved", "")
		return
	}
	p := &prompt{title: text.Quote.Of(job.Preview.Question), label: "Answer", submit: func(answer string) {
		confirm(text.Plain.Of("Answer "+job.Client+" with ").Add(text.Strong, answer).Add(text.Plain, "? ").Add(text.Dim, job.ID), "answer", "Answered", answer)
	}}
	if len(job.Preview.Options) > 0 {
		p.choices = choicesOf(job.Preview.Options)
	}
	m.prompt(p)
}

func (m *model) reject(job *api.Job) {
	hub, title := m.Hub, describe("Reject", job).Add(text.Dim, "  enter rejects, esc goes back")
	m.prompt(&prompt{title: title, label: "Reason", decides: true, submit: func(reason string) {
		decision := api.Decision{Digest: job.Digest, Reason: reason}
		act(m, "Sending the decision", func(ctx context.Context) (*api.Job, error) { return hub.Reject(ctx, job.ID, decision) },
			func(*api.Job) { m.tell("Rejected: %s", report.Summary(job)) })
	}})
}

func (m *model) cancel(job *api.Job) {
	hub := m.Hub
	m.confirm(&confirmation{
		question: describe("Cancel", job), verb: "cancel the job",
		caution: unless(job.State == api.Pending, "If it has started, it stops where it is, and what it did so far is unknown."),
		// Once approved elsewhere it may be running, and stopping that is another decision.
		void: func() string { return unless(job.State != api.Pending, m.closed(job)) },
		run: func() {
			act(m, "Cancelling", func(ctx context.Context) (*api.Job, error) { return hub.Cancel(ctx, job.ID, api.Decision{}) },
				func(*api.Job) { m.tell("Cancelled: %s", report.Summary(job)) })
		},
	})
}

// follow shows what the operator has started, unless they have turned to something else meanwhile.
func (m *model) follow(show func(job *api.Job)) func(*api.Job) {
	pressed := m.lastKey
	return func(job *api.Job) {
		if m.lastKey.Equal(pressed) {
			show(job)
		} else {
			m.tell("Job %s is %s: %s", job.ID, job.State, report.Summary(job))
		}
	}
}

func (m *model) replan(job *api.Job) {
	hub := m.Hub
	act(m, "Planning again", func(ctx context.Context) (*api.Job, error) { return hub.Replan(ctx, job.ID) }, m.follow(func(check *api.Job) {
		m.approvals.selectJob(check.ID)
		m.approvals.replanning = check
	}))
}

func (m *model) apply(plan *api.Plan) {
	hub := m.Hub
	act(m, "Making the request", func(ctx context.Context) (*api.Job, error) { return hub.Apply(ctx, plan.ID) },
		m.follow(func(request *api.Job) { m.approvals.selectJob(request.ID) }))
}

func (m *model) discard(plan *api.Plan) {
	hub := m.Hub
	m.confirm(&confirmation{
		question: text.Plain.Of("Discard the plan of ").Add(text.Strong, plan.Playbook).Add(text.Plain, ", and any request to apply it? ").Add(text.Dim, plan.ID),
		verb:     "discard",
		run: func() {
			act(m, "Discarding", func(ctx context.Context) (*api.Plan, error) { return hub.Discard(ctx, plan.ID, api.Decision{}) },
				func(*api.Plan) { m.tell("Discarded plan %s", plan.ID) })
		},
	})
}

func (m *model) startCheck() {
	pressed := m.lastKey
	act(m, "Listing the playbooks", m.Hub.Playbooks, func(playbooks []string) {
		switch {
		case !m.lastKey.Equal(pressed): // a dialog must not open under other typing
		case len(playbooks) == 0:
			m.warn("No playbook is allowed: list them under ops.ansible.playbooks in the hub's config")
		default:
			m.prompt(&prompt{label: "Playbook", choices: choicesOf(playbooks), submit: func(playbook string) {
				m.prompt(&prompt{title: text.Dim.Of("Hosts or groups to check; leave it empty for all."), label: "Limit", submit: func(limit string) {
					m.check(api.CheckRequest{Playbook: playbook, Limit: limit})
				}})
			}})
		}
	})
}

func (m *model) check(request api.CheckRequest) {
	hub, hosts := m.Hub, request.Limit
	if hosts == "" {
		hosts = "all its hosts"
	}
	m.confirm(&confirmation{question: text.Plain.Of("Check ").Add(text.Strong, request.Playbook).Add(text.Plain, " on "+hosts+"?"), verb: "check", run: func() {
		act(m, "Starting the check", func(ctx context.Context) (*api.Job, error) { return hub.Check(ctx, request) }, m.follow(func(check *api.Job) {
			m.switchTo(m.plans)
			m.plans.list.Selected, m.plans.focus = check.ID, onList
		}))
	}})
}

func (m *model) frozen() bool {
	return first(m.status.Freezes, func(freeze *api.Freeze) bool { return freeze.Client == "" }) != nil
}

func (m *model) toggleFreeze() { m.setFreeze("", !m.frozen()) }

// setFreeze stops or allows all writes or, with a client, all its calls.
func (m *model) setFreeze(client string, frozen bool) {
	verb, subject, change := "freeze", "all writes", m.Hub.Freeze
	if client != "" {
		verb, subject = "block", client
	}
	if !frozen {
		verb, change = "un"+verb, m.Hub.Unfreeze
	}
	question := text.Plain.Of(strings.ToUpper(verb[:1])+verb[1:]+" ").Add(text.Strong, subject).Add(text.Plain, "?")
	confirm := func(reason string) {
		m.confirm(&confirmation{question: question, verb: verb, run: func() {
			act(m, "Sending the decision", func(ctx context.Context) ([]api.Freeze, error) {
				return change(ctx, api.Freeze{Client: client, Reason: reason})
			}, func([]api.Freeze) { m.tell("Done: %s %s", verb, subject) })
		}})
	}
	if frozen {
		m.prompt(&prompt{title: question.Add(text.Dim, "  Agents are told your reason."), label: "Reason", submit: confirm})
	} else {
		confirm("")
	}
}

func (m *model) accept(pin api.Pin, unseen int) {
	hub := m.Hub
	m.confirm(&confirmation{
		question: text.Plain.Of("Accept the new definition of ").Add(text.Strong, pin.Tool).Add(text.Plain, " on "+pin.Upstream+"?"),
		caution:  m.unseen(unseen), verb: "accept",
		run: func() {
			act(m, "Sending the decision", func(ctx context.Context) ([]api.Pin, error) { return hub.Accept(ctx, pin) },
				func([]api.Pin) { m.tell("Accepted %s", pin.Tool) })
		},
	})
}

func (m *model) testNotifications() {
	act(m, "Sending test messages", m.Hub.TestNotifications, func(outputs []api.OutputStatus) {
		if failed := first(outputs, func(o *api.OutputStatus) bool { return o.LastError != "" }); failed != nil {
			m.warn("%s did not take the message: %s", failed.Name, failed.LastError)
		} else {
			m.tell("Sent to %s", report.Count(len(outputs), "target"))
		}
	})
}
