package gateway_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"hubd/e2e/harness"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/testenv"
)

func TestMain(m *testing.M) {
	harness.Must(0, flag.Set("rapid.nofailfile", "true"))
	harness.Must(0, flag.Set("rapid.shrinktime", "5s"))
	os.Exit(m.Run())
}

// anyJSON draws the text of a value, favouring what decoding and encoding again would change.
func anyJSON(t *rapid.T, depth int) string {
	switch kind := rapid.IntRange(0, min(5, 3+depth)).Draw(t, "kind"); kind {
	case 0:
		return rapid.SampledFrom([]string{"null", "true", "false", "-0", "1.0", "1E+2", "1e400", "9007199254740993", `"\u0041\/\ud83d\ude00"`, `"<&>\u2028"`, `"\r\n\ndata: x"`}).Draw(t, "literal")
	case 1:
		return rapid.StringMatching(`-?[1-9][0-9]{0,40}(\.[0-9]{1,20})?`).Draw(t, "number")
	case 2, 3:
		return string(rawjson.Quote(rapid.String().Draw(t, "string")))
	case 4:
		items := make([]string, rapid.IntRange(0, 4).Draw(t, "length"))
		for i := range items {
			items[i] = anyJSON(t, depth-1)
		}
		return "[" + strings.Join(items, rapid.SampledFrom([]string{",", " ,\t "}).Draw(t, "comma")) + "]"
	}
	return "{" + anyMembers(t, depth-1) + "}"
}

// anyMembers has keys that are distinct even ignoring case, in falling order.
func anyMembers(t *rapid.T, depth int) string {
	members := make([]string, rapid.IntRange(1, 4).Draw(t, "size"))
	for i := range members {
		members[i] = string(rawjson.Quote(fmt.Sprint(9-i, rapid.String().Draw(t, "key")))) + ":" + anyJSON(t, depth)
	}
	return strings.Join(members, ",")
}

// unframed is an object as it would be with no era's framing.
func unframed(object rawjson.Object) string {
	meta := object.Object("_meta").Without(protocol.MetaVersion, protocol.MetaCapabilities, protocol.MetaClientInfo, protocol.MetaServerInfo)
	return string(protocol.WithMeta(object.Without("resultType"), meta).JSON())
}

func TestAnyJSONArrivesIntactBothWays(t *testing.T) {
	inBothEras(t, func(t *testing.T, upstreamEra string) {
		var toSend, received atomic.Value
		h := start(t, oneUpstream(`prefix: "", `+rawUpstream(t, upstreamEra, func(w http.ResponseWriter, _ *http.Request, request protocol.Message) {
			received.Store(unframed(request.Params))
			if len(request.ID)%2 == 0 {
				result(w, request, fmt.Sprint(toSend.Load()))
				return
			}
			w.Header().Set("Content-Type", protocol.StreamType)
			fmt.Fprint(w, "data: ")
			result(w, request, fmt.Sprint(toSend.Load()))
			fmt.Fprint(w, "\n\n")
		})))
		clients := []*wire{newWire(t, h, "agent", legacy), newWire(t, h, "agent", modern)}
		testenv.Property(t, func(r *rapid.T) {
			for _, client := range clients {
				tool := rapid.SampledFrom([]string{"look", "act"}).Draw(r, "tool")
				params := fmt.Sprintf(`{%s,"name":%q,"arguments":{ %s },"_meta":{%s}}`, anyMembers(r, 1), tool, anyMembers(r, 3), anyMembers(r, 1))
				sent := fmt.Sprintf(`{"structuredContent":{%s},"content":[{"type":"x-future",%s}],%s,"_meta":{%s}}`, anyMembers(r, 3), anyMembers(r, 1), anyMembers(r, 1), anyMembers(r, 1))
				toSend.Store(sent)
				if got := unframed(client.send(source.CallTool, params).result()); got != sent {
					r.Fatalf("the upstream sent\n%s\nand a client of %s got\n%s", sent, client.revision, got)
				}
				if got := received.Load(); got != params {
					r.Fatalf("a client of %s sent\n%s\nand the upstream got\n%s", client.revision, params, got)
				}
			}
		})
	})
}

func TestDefinitionsErrorsAndIDsArriveIntact(t *testing.T) {
	const tool = `{"name":"odd","x-new":{"z":1,"a":18446744073709551617},"inputSchema":{"type":"object","properties":{"z":{"maximum":1e400},"a":{}}}}`
	const failure = `{"code":-31999,"message":"no\nway","data":{"z":9007199254740993,"a":[]}}`
	h := start(t, oneUpstream(`prefix: "", `+rawUpstream(t, legacy, func(w http.ResponseWriter, _ *http.Request, request protocol.Message) {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":%s}`, request.ID, failure)
	}, tool)))
	for _, revision := range []string{legacy, modern} {
		client := newWire(t, h, "agent", revision)
		client.send(protocol.ListTools, "{}").says(tool)
		client.call("look", "{}").refused(http.StatusOK, failure)
		client.call("act", "{}").refused(http.StatusOK, failure)
	}
	for _, id := range []string{`9007199254740993`, `"é\n"`, `0`} {
		if got := newWire(t, h, "agent", legacy).post(`{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"look"}}`).response().ID; string(got) != id {
			t.Errorf("the id %s came back as %s", id, got)
		}
	}
}

// A client would take HTTP 429 or 503 as "nothing was done", and send its write again.
func TestAnUpstreamsErrorCodeIsNoHTTPStatus(t *testing.T) {
	h := start(t, oneUpstream(rawUpstream(t, legacy, func(w http.ResponseWriter, _ *http.Request, request protocol.Message) {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":%s,"message":"its own"}}`, request.ID, request.Params.Object("arguments").Get("code"))
	})))
	client := newWire(t, h, "agent", legacy)
	for _, code := range []string{"403", "429", "503"} {
		client.call("up_look", `{"code":`+code+`}`).refused(http.StatusOK, code, "its own")
	}
}
