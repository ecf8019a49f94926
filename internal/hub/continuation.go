package hub

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/api"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/results"
	"hubd/internal/hub/source"
)

const (
	requestState   = "requestState"
	inputResponses = "inputResponses"
	// statePrefix and a job's id are the requestState of a gated call. The job binds it to its client and call.
	statePrefix = "hubd:"
)

// continues reports whether the call answers an input_required. Some clients write null for what they leave out.
func (c *call) continues() bool {
	state := c.Params.Get(requestState)
	return state != nil && state.Kind() != 'n'
}

// continuation turns the answer to a job's input_required into the next job. That has the first one's
// arguments whatever the client sends; tool is nil when the answer does not come by calling the tool again.
func (c *call) continuation(ctx context.Context, tool *catalog.Tool) (submission, *source.RPCError) {
	invalid := func(why string) (submission, *source.RPCError) {
		return submission{}, &source.RPCError{Code: CodeInvalidParams, Message: "The requestState " + why + ". Nothing was done. Call the tool afresh."}
	}
	id, ours := strings.CutPrefix(c.Params.Text(requestState), statePrefix)
	parent, err := c.hub.ownJob(ctx, c.Caller, id)
	if err != nil && !errors.Is(err, jobs.ErrNoJob) {
		return submission{}, &source.RPCError{Code: CodeInternal, Message: c.hub.InternalError(err)}
	}
	if !ours || err != nil || parent.State != api.Succeeded {
		return invalid("is not one that the hub gave this client")
	}
	out, contents, err := c.hub.callOf(parent)
	if err != nil || parent.ContinuedBy == "" && time.Now().After(parent.KeepSealed) {
		return invalid("has expired or was used already")
	}
	sent := source.Call{Params: c.Params}
	if tool != nil && (tool.Name != parent.Tool || !bytes.Equal(rawjson.Canonical(sent.Arguments()), rawjson.Canonical(out.Arguments()))) {
		return invalid("belongs to a call with another tool or other arguments")
	}
	if tool = c.grant.view.Tool(parent.Tool); tool == nil || tool.Offer.Name != parent.Upstream || tool.Own != parent.Own {
		return invalid("belongs to a tool that this client no longer gets")
	}

	out.Params = out.Params.Without(requestState, inputResponses)
	if contents.RequestState != nil {
		out.Params = out.Params.With(requestState, contents.RequestState)
	}
	if answers := c.Params.Get(inputResponses); answers != nil {
		out.Params = out.Params.With(inputResponses, answers)
	}
	s := submission{grant: c.grant, tool: tool, out: out, record: jobs.Record{Continues: parent.ID}}
	// Without new answers, nothing goes upstream that the operator has not seen.
	if noAnswers(c.Params.Get(inputResponses)) && (parent.Operator != "" || parent.Inherited) {
		s.record.Inherited, s.record.Policy = true, "it continues the approved job "+parent.ID+" with no new input"
	}
	out.Target, out.Trace, out.Peer.Progress, out.Peer.LogLevel = source.Target{}, c.traceForUpstream(), c.Peer.Progress, c.Peer.LogLevel
	return s, nil
}

func noAnswers(answers jsontext.Value) bool {
	return answers == nil || answers.Kind() == 'n' || string(rawjson.Canonical(answers)) == "{}"
}

// ownJob returns a job only to its client.
func (h *Hub) ownJob(ctx context.Context, caller Caller, id string) (*jobs.Job, error) {
	job, err := h.jobs.Get(ctx, id)
	if err == nil && job.Caller() != caller.stored() {
		return nil, jobs.ErrNoJob
	}
	return job, err
}

func (h *Hub) task(job *jobs.Job) *Task {
	task := &Task{Job: job.Job, Status: h.describe(job)}
	if job.State.Ended() {
		reply, _ := h.replyOf(job)
		task.Reply = &reply
	}
	return task
}

// latest follows a task from its first job through those that continue it.
func (h *Hub) latest(ctx context.Context, caller Caller, id string) (*jobs.Job, *source.RPCError) {
	if refusal := h.Admit(caller); refusal != nil {
		return nil, refusal
	}
	for {
		job, err := h.ownJob(ctx, caller, id)
		switch {
		case errors.Is(err, jobs.ErrNoJob):
			return nil, &source.RPCError{Code: CodeInvalidParams, Message: "Task not found"}
		case err != nil:
			return nil, &source.RPCError{Code: CodeInternal, Message: h.InternalError(err)}
		case job.ContinuedBy == "":
			return job, nil
		}
		id = job.ContinuedBy
	}
}

// Task returns a client's task. It keeps its id while further jobs continue it.
func (h *Hub) Task(ctx context.Context, caller Caller, id string) (*Task, *source.RPCError) {
	job, refusal := h.latest(ctx, caller, id)
	if refusal != nil {
		return nil, refusal
	}
	if job.State.Ended() {
		h.jobs.Watch(job).Sent(true)
	}
	task := h.task(job)
	task.Job.ID = id
	return task, nil
}

// CancelTask withdraws a task that has not started; one that has goes on. It returns the task as it then is.
func (h *Hub) CancelTask(ctx context.Context, caller Caller, id string) (*Task, *source.RPCError) {
	job, refusal := h.latest(ctx, caller, id)
	if refusal != nil {
		return nil, refusal
	}
	if _, err := h.jobs.Withdraw(job.ID); err != nil && !errors.As(err, new(*jobs.Decided)) {
		return nil, turnAway(http.StatusServiceUnavailable, cannotRecord)
	}
	return h.Task(ctx, caller, id)
}

// AnswerTask gives a task the input that it asked for. That is a call of its tool, and is decided and recorded as one.
func (h *Hub) AnswerTask(ctx context.Context, req *Request, id string, answers jsontext.Value) (*Task, *source.RPCError) {
	job, refusal := h.latest(ctx, req.Caller, id)
	if refusal != nil {
		return nil, refusal
	}
	out, _, err := h.callOf(job)
	if err != nil || !job.State.Ended() {
		return nil, &source.RPCError{Code: CodeInvalidParams, Message: "The task is not waiting for input"}
	}
	again := *req
	again.Method, again.AsTask = source.CallTool, true
	again.Params = rawjson.Object{
		{Name: "name", Value: rawjson.Quote(job.Tool)}, {Name: "arguments", Value: out.Arguments()},
		{Name: requestState, Value: rawjson.Quote(statePrefix + job.ID)},
	}
	if answers != nil {
		again.Params = again.Params.With(inputResponses, answers)
	}
	reply := h.Do(ctx, &again)
	if reply.Sent != nil {
		reply.Sent(false) // the client fetches it with its task
	}
	if next, err := h.jobs.Get(ctx, job.ID); err == nil && next.ContinuedBy != "" {
		return h.Task(ctx, req.Caller, id)
	}
	if reply.Error == nil {
		reply.Error = &source.RPCError{Code: CodeInvalidParams, Message: results.Text(reply.Result)}
	}
	return nil, reply.Error
}
