package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/hub/protocol"
	"hubd/internal/testenv"
)

func TestBadInputGetsItsCause(t *testing.T) {
	up := harness.NewUpstream(t)
	h := start(t, oneUpstream("url: "+up.URL))
	client := newWire(t, h, "agent", legacy)
	const write = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"up_write","arguments":{}}}`
	for body, cause := range map[string]string{
		write[:40]:                               "not valid JSON",
		"[" + write + "]":                        "Batches",
		strings.Replace(write, `"id":1,`, "", 1): "needs an id",
		strings.Replace(write, `"name"`, `"name":"up_echo","name"`, 1):    "twice",
		strings.Replace(write, `"arguments"`, `"Arguments"`, 1):           "only by case",
		strings.Replace(write, "{}", strings.Repeat(`{"a":`, 100_000), 1): "limit of 10,000",
	} {
		client.post(body).refused(http.StatusBadRequest, cause)
	}
	client.with("Content-Type", "text/plain").post(write).refused(http.StatusUnsupportedMediaType, "application/json")

	padded := strings.Repeat(" ", 8<<20) + write
	client.post(strings.Repeat(padded, 4)).refused(http.StatusRequestEntityTooLarge, "limit of 8 MiB")
	client.with("Expect", "100-continue").post(padded).refused(http.StatusRequestEntityTooLarge, "limit of 8 MiB")
	unknownLength := struct{ io.Reader }{strings.NewReader(padded)}
	client.open(http.MethodPost, unknownLength).refused(http.StatusRequestEntityTooLarge, "limit of 8 MiB")
	if writes := up.Writes(); len(writes) > 0 {
		t.Errorf("the upstream got %v", writes)
	}
	client.post(padded[len(write):]).says(`"text":"{}"`)
}

func TestRateLimitIsTheClientsOwn(t *testing.T) {
	h := start(t, strings.Replace(oneUpstream("url: "+harness.NewUpstream(t).URL), "10m, rate_limit: off", "10m, rate_limit: 2/h", 1))
	limited := newWire(t, h, "asker", modern)
	limited.call("up_echo", "{}").result()
	limited.tools()
	for _, reply := range []*reply{limited.call("up_echo", "{}"), limited.send(protocol.ListTools, "{}")} {
		reply.refused(http.StatusTooManyRequests, "rate_limit", "try again in "+reply.Header.Get("Retry-After")+" s")
	}
	newWire(t, h, "agent", modern).call("up_echo", "{}").result()
}

func TestAThousandHeldCallsFitAndTheLimitIsNamed(t *testing.T) {
	const held, limit = 1000, 2048
	h := start(t, "approval: {max_pending: 1000}"+oneUpstream("url: "+harness.NewUpstream(t).URL))
	client := newWire(t, h, "asker", modern)
	var calls []*reply
	for i := range held {
		calls = append(calls, client.call("up_write", fmt.Sprintf(`{"n":%d}`, i)))
	}
	var stream *reply
	for range limit - held {
		stream = client.listen()
	}
	client.call("up_echo", "{}").refused(http.StatusTooManyRequests, "limit of 2048 open requests")
	newWire(t, h, "agent", modern).call("up_echo", "{}").result()

	pending := h.Jobs(api.Pending)
	if len(pending) != held {
		t.Fatalf("%d requests wait", len(pending))
	}
	h.Approve(&pending[0])
	calls[held-1].says(`{\"n\":999}`)
	stream.Body.Close()
	testenv.Eventually(t, "room for a call", func() bool { return client.call("up_echo", "{}").response().Error == nil })
}

func TestOpenRequestsAreBoundedInBytes(t *testing.T) {
	h := start(t, oneUpstream("url: "+harness.NewUpstream(t).URL))
	client := newWire(t, h, "agent", modern)
	large := `{"notifications":{},"padding":"` + strings.Repeat("x", 8<<20-1000) + `"}`
	for range 16 {
		client.send(protocol.Listen, large).awaits(protocol.Acknowledged)
	}
	client.call("up_echo", `{"padding":"`+strings.Repeat("x", 100_000)+`"}`).refused(http.StatusTooManyRequests, "limit of 128 MiB")
	client.call("up_echo", "{}").result()
}

func TestSubscriptionsAreBoundedForEachClient(t *testing.T) {
	h := everythingHub(t)
	subscribe := func(client, session, uri string) *reply {
		return newWire(t, h, client, legacy).with(protocol.HeaderSession, session).send(protocol.Subscribe, `{"uri":"test://`+uri+`"}`)
	}
	subscribe("agent", "a", strings.Repeat("x", 5000)).refused(http.StatusOK, "limit of 4096 bytes")
	for i := range 256 {
		subscribe("agent", fmt.Sprint(i), "watched-resource").result()
	}
	subscribe("agent", "a", "other").refused(http.StatusOK, "limit of 256 subscriptions")
	subscribe("asker", "a", "other").result()
	newWire(t, h, "agent", legacy).with(protocol.HeaderSession, "0").open(http.MethodDelete, nil)
	testenv.Eventually(t, "room for a subscription", func() bool { return subscribe("agent", "a", "other").response().Error == nil })
}
