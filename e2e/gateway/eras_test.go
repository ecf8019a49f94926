package gateway_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/source"
	"hubd/internal/testenv"
)

func TestHandshakeOfEachRevision(t *testing.T) {
	h := start(t, oneUpstream(rawUpstream(t, modern, returns("{}"))))
	client := newWire(t, h, "agent", "")
	for asked, want := range map[string]string{"2025-03-26": "2025-03-26", "2025-06-18": "2025-06-18", legacy: legacy, modern: legacy, "1999-01-01": legacy} {
		reply := client.send(protocol.Initialize, `{"protocolVersion":"`+asked+`"}`)
		if got := reply.result().Text("protocolVersion"); got != want || reply.Header.Get(protocol.HeaderSession) == "" {
			t.Errorf("%s got %s, and the header %v", asked, got, reply.Header)
		}
	}
	newWire(t, h, "agent", "2030-01-01").send(protocol.ListTools, "{}").refused(http.StatusBadRequest, "-32022", modern)
	if status := client.open(http.MethodGet, nil).StatusCode; status != http.StatusMethodNotAllowed {
		t.Errorf("a client of HTTP+SSE got %d", status)
	}
}

func TestOlderClientsGetOnlyWhatTheyCanRead(t *testing.T) {
	const link = `{"type":"resource_link","uri":"file:///a","name":"a"}`
	const listing = `{"name":"listing","inputSchema":{"type":"object"},"outputSchema":{"type":"array"}}`
	h := start(t, oneUpstream(rawUpstream(t, modern, returns(`{"resultType":"complete","content":[`+link+`],"structuredContent":[1]}`), listing)))
	for revision, want := range map[string]string{
		modern: `{"content":[` + link + `],"structuredContent":[1],"resultType":"complete","_meta":`,
		legacy: `{"content":[` + link + `],"structuredContent":{"result":[1]}}`,
		"":     `{"content":[{"type":"text","text":"{\"type\":\"resource_link\",\"uri\":\"file:///a\"`,
	} {
		client := newWire(t, h, "agent", revision)
		client.call("up_look", "{}").says(want)
		if list := client.send(protocol.ListTools, "{}").says("up_listing"); bytes.Contains(list.JSON(), []byte("outputSchema")) != (revision == modern) {
			t.Errorf("a client of %q got %s", revision, list.JSON())
		}
	}
}

func TestOnlySchemasThatAnOlderClientRejectsAreChanged(t *testing.T) {
	const sound = `"outputSchema":{"type":"object","properties":{"a":{"$ref":"#/$defs/a~1b%20c/anyOf/0"},"b":{"$ref":"#"}},"$defs":{"a/b c":{"anyOf":[true]}}}`
	const booleans = `"inputSchema":{"type":"object","properties":{"a":true,"b":false}}`
	h := start(t, oneUpstream(rawUpstream(t, modern, returns("{}"), `{"name":"odd",`+booleans+`,`+sound+`}`)))
	newWire(t, h, "agent", legacy).send(protocol.ListTools, "{}").says(`"properties":{"a":{},"b":{"not":{}}}`, sound)
	newWire(t, h, "agent", modern).send(protocol.ListTools, "{}").says(booleans, sound)
}

func TestCancellationReachesTheUpstream(t *testing.T) {
	inBothEras(t, func(t *testing.T, revision string) {
		dropped := make(chan struct{}, 1)
		h := start(t, oneUpstream(rawUpstream(t, modern, func(_ http.ResponseWriter, r *http.Request, _ protocol.Message) {
			<-r.Context().Done()
			dropped <- struct{}{}
		})))
		client := newWire(t, h, "asker", revision).with(protocol.HeaderSession, "mine")
		const cancelled = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
		cancel := func(call *reply) {
			if revision == modern {
				call.Body.Close()
			} else {
				client.post(cancelled)
			}
		}
		cancel(client.call("up_look", "{}"))
		testenv.Eventually(t, "the upstream to see it", func() bool { return len(dropped) > 0 })
		h.Event("type:call outcome:cancelled")

		held := client.call("up_act", "{}")
		job := h.Pending()
		// The same id in another session, or from another client, is another call.
		client.with(protocol.HeaderSession, "other").post(cancelled)
		newWire(t, h, "agent", legacy).with(protocol.HeaderSession, "mine").post(cancelled)
		client.send(protocol.ListTools, "{}").result()
		h.Await(job.ID, api.Pending)
		cancel(held)
		h.Await(job.ID, api.Withdrawn)
	})
}

func TestALegacyDisconnectIsNoCancellation(t *testing.T) {
	up := harness.NewUpstream(t)
	h := start(t, oneUpstream("url: "+up.URL))
	newWire(t, h, "asker", legacy).call("up_write", "{}").Body.Close()
	h.Event("type:call tool:up_write")
	job := h.Pending()
	h.Approve(job)
	h.Await(job.ID, api.Succeeded)
}

func TestASlowCallIsKeptAlive(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	h := start(t, oneUpstream("url: "+up.URL))
	client := newWire(t, h, "agent", modern)
	stream, plain := client.call("up_slow", `{"n":1}`), client.with("Accept", protocol.JSONType).call("up_slow", `{"n":2}`)
	for lines, comments := bufio.NewScanner(stream.events.Source), 0; comments < 2; {
		if !lines.Scan() {
			t.Fatalf("the stream ended after %d comments: %v", comments, lines.Err())
		}
		comments += strings.Count(lines.Text(), ": keep-alive")
	}
	up.Release()
	stream.says(`{\"n\":1}`)
	if plain.says(`{\"n\":2}`); plain.Header.Get("Content-Type") != protocol.JSONType {
		t.Errorf("a client that takes only JSON got %v", plain.Header)
	}
}

func TestProgressGoesToItsOwnCall(t *testing.T) {
	inBothEras(t, func(t *testing.T, revision string) {
		address := harness.FreeAddress()
		everything(t, address, legacy)
		h := start(t, oneUpstream(`url: "http://`+address+`", read_tools: ["*"]`))
		var calls []*reply
		for _, name := range []string{"agent", "asker"} {
			calls = append(calls, newWire(t, h, name, revision).send(source.CallTool, `{"name":"up_test_tool_with_progress","_meta":{"progressToken":"same"}}`))
		}
		for _, call := range calls {
			var steps []string
			for message, _ := call.next(); message.Method != ""; message, _ = call.next() {
				steps = append(steps, message.Params.Text("progressToken")+string(message.Params.Get("progress")))
			}
			if got := fmt.Sprint(steps); got != "[same0 same50 same100]" {
				t.Errorf("got %s", got)
			}
		}
	})
}

func TestResourceUpdatesCrossEras(t *testing.T) {
	inBothEras(t, func(t *testing.T, upstreamEra string) {
		const uri = "test://watched-resource"
		address := harness.FreeAddress()
		everything(t, address, upstreamEra)
		h := start(t, oneUpstream(`url: "http://`+address+`"`))
		for _, stream := range []*reply{newWire(t, h, "agent", legacy).listen(uri), newWire(t, h, "agent", modern).listen(uri)} {
			if got := stream.awaits(protocol.ResourceUpdated).Params.Text("uri"); got != uri {
				t.Errorf("got an update of %q", got)
			}
		}
	})
}

// Only from a modern upstream does -32020 mean that nothing was done. No modern client may get it, since it would send its call again.
func TestTheCodeOfAHeaderMismatchDependsOnTheEra(t *testing.T) {
	inBothEras(t, func(t *testing.T, upstreamEra string) {
		h := start(t, oneUpstream(rawUpstream(t, upstreamEra, func(w http.ResponseWriter, _ *http.Request, request protocol.Message) {
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32020,"message":"its own words"}}`, request.ID)
		})))
		if reply := newWire(t, h, "agent", modern).call("up_act", "{}"); upstreamEra == modern {
			reply.says("Nothing was done", "its own words")
		} else {
			reply.refused(http.StatusOK, "-32603", "its own words")
		}
	})
}
