package gateway_test

import (
	"fmt"
	"net/http"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/testenv"
)

const (
	confirming = "up_test_input_required_result_request_state"
	yes        = `{"confirm":{"action":"accept","content":{"ok":true}}}`
)

func everythingHub(t *testing.T) *harness.Hub {
	address := harness.FreeAddress()
	everything(t, address, modern)
	return start(t, oneUpstream(`url: "http://`+address+`"`))
}

func TestAGatedCallThatAsksForInput(t *testing.T) {
	h := everythingHub(t)
	client := newWire(t, h, "asker", modern)
	client.capabilities = `{"elicitation":{}}`
	first := client.send(source.CallTool, `{"name":"`+confirming+`","arguments":{},"requestState":null,"inputResponses":null}`)
	h.Approve(h.Pending())
	state := first.says(`"resultType":"input_required"`, `"confirm"`).Get("requestState")
	again := fmt.Sprintf(`{"name":%q,"arguments":{},"requestState":%s,"inputResponses":%s}`, confirming, state, yes)

	newWire(t, h, "agent", modern).send(source.CallTool, again).refused(http.StatusOK, "not one that the hub gave this client")
	second := client.send(source.CallTool, again)
	job := h.Pending()
	harness.Contains(t, string(job.Forwarded), `"accept"`)
	h.Approve(job)
	second.says("state-ok")
	client.send(source.CallTool, again).says(`"isError":true`, "used already")
}

func TestALegacyClientIsToldOfInputThatItCannotGive(t *testing.T) {
	h := start(t, oneUpstream(rawUpstream(t, modern, returns(`{"resultType":"input_required","requestState":"s"}`))))
	for _, tool := range []string{"up_look", "up_act"} {
		newWire(t, h, "agent", legacy).call(tool, "{}").says(`"isError":true`, "needs more input", modern)
	}
}

func TestJobsAsTasks(t *testing.T) {
	h := everythingHub(t)
	client := newWire(t, h, "asker", modern)
	client.capabilities = `{"elicitation":{},"extensions":{"` + protocol.TasksExtension + `":{}}}`
	create := func(tool string) (params string) {
		return `{"taskId":` + string(client.call(tool, "{}").says(`"resultType":"task"`, `"status":"working"`, "waits for a human").Get("taskId")) + `}`
	}
	await := func(task, status string, texts ...string) {
		t.Helper()
		var result rawjson.Object
		testenv.Eventually(t, "the task", func() bool {
			result = client.send(protocol.GetTask, task).result()
			return result.Text("status") != "working"
		})
		harness.Contains(t, string(result.JSON()), append(texts, `"status":"`+status+`"`)...)
	}

	task := create(confirming)
	stranger := newWire(t, h, "agent", modern)
	stranger.send(protocol.GetTask, task).refused(http.StatusBadRequest, "-32021")
	stranger.capabilities = client.capabilities
	stranger.send(protocol.CancelTask, task).refused(http.StatusOK, "not found")
	h.Approve(h.Pending())
	await(task, "input_required", `"inputRequests":{"confirm"`)
	client.send(protocol.UpdateTask, task[:len(task)-1]+`,"inputResponses":["yes"]}`).refused(http.StatusOK, "object of objects")
	client.send(protocol.UpdateTask, task[:len(task)-1]+`,"inputResponses":`+yes+`}`).result()
	h.Approve(h.Pending())
	await(task, "completed", "state-ok")

	task = create("up_test_simple_text")
	client.send(protocol.CancelTask, task).result()
	await(task, "cancelled")

	task = create("up_test_image_content")
	harness.Must(h.Admin.Reject(t.Context(), h.Pending().ID, api.Decision{Reason: "not today"}))
	await(task, "completed", `"isError":true`, "not today")

	task = create("up_test_missing_capability")
	h.Approve(h.Pending())
	await(task, "failed", `"error":{"code":-32021`)
}
