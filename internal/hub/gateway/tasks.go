package gateway

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"hubd/internal/hub"
	"hubd/internal/hub/api"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

const pollEvery = time.Second

// task serves tasks/get, tasks/update and tasks/cancel.
func (x *exchange) task() {
	if _, declared := splitTasks(x.meta.Get(protocol.MetaCapabilities)); !declared {
		failure := protocol.Errorf(protocol.CodeMissingCapability, "%s needs the extension %s in the request's capabilities.", x.message.Method, protocol.TasksExtension)
		failure.Data = protocol.Fields(map[string]any{"requiredCapabilities": map[string]any{"extensions": map[string]struct{}{protocol.TasksExtension: {}}}}).JSON()
		x.refuse(http.StatusBadRequest, failure)
		return
	}
	h, id := x.gateway.hub, x.message.Params.Text("taskId")
	var result rawjson.Object
	var failure *source.RPCError
	switch ctx := x.r.Context(); x.message.Method {
	case protocol.UpdateTask:
		if failure = checkAnswers(x.message.Params); failure == nil {
			_, failure = h.AnswerTask(context.WithoutCancel(ctx), x.neutral(), id, x.message.Params.Get("inputResponses"))
		}
	case protocol.CancelTask:
		_, failure = h.CancelTask(ctx, x.caller, id)
	default:
		var task *hub.Task
		if task, failure = h.Task(ctx, x.caller, id); failure == nil {
			result = taskResult(task)
		}
	}
	if failure != nil {
		x.fail(failure)
		return
	}
	x.respond(result)
}

// taskResult shows a job as a task. A rejected job is "completed", with a result that
// says why: "failed" is for JSON-RPC errors only.
func taskResult(task *hub.Task) rawjson.Object {
	job, reply := &task.Job, task.Reply
	result := protocol.Fields(map[string]any{
		"taskId": job.ID, "statusMessage": task.Status, "ttlMs": nil, "pollIntervalMs": pollEvery.Milliseconds(),
		"createdAt": job.Created.UTC(), "lastUpdatedAt": cmp.Or(job.Ended, job.Started, job.Decided, job.Created).UTC(),
	})
	status := "working"
	switch {
	case reply == nil:
	case job.State == api.Withdrawn:
		status = "cancelled"
	case reply.Error != nil:
		status, result = "failed", result.With("error", protocol.ErrorJSON(reply.Error))
	case reply.Result.Text("resultType") == protocol.InputRequired:
		status, result = protocol.InputRequired, result.With("inputRequests", reply.Result.Object("inputRequests").JSON())
	default:
		status, result = "completed", result.With("result", typed(reply.Result).JSON())
	}
	return result.With("status", rawjson.Quote(status))
}
