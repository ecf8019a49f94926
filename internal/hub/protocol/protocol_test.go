package protocol_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
)

const call = `{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":"echo","arguments":{"b":1,"a":1e400},"x-new":[]}}`

func TestRefusedRequests(t *testing.T) {
	const head = `{"jsonrpc":"2.0","id":1,"method":"tools/call"`
	for body, want := range map[string]string{
		``:                              "empty",
		"\uFEFF" + call:                 "byte order mark",
		`[` + call + `]`:                "Batches",
		`"text"`:                        "JSON object",
		head:                            "not valid JSON",
		call + call:                     "text follows",
		`{"id":1,"method":"ping"}`:      `"2.0"`,
		`{"jsonrpc":"2.0","id":1}`:      `"method"`,
		`{"jsonrpc":"2.0","id":null}`:   "number or a string",
		head + `,"params":[]}`:          "must be an object",
		head + `,"Method":"ping"}`:      "only by case",
		head + `,"m\u0065thod":"ping"}`: "twice",
		head + `,"params":{"name":"a","name":"b"}}`:                   "twice",
		head + `,"params":{"name":"a","Arguments":{}}}`:               "only by case",
		head + `,"params":{"arguments":` + strings.Repeat("[", 20000): "limit of 10,000",
	} {
		if _, err := protocol.ParseRequest([]byte(body)); err == nil || !strings.Contains(err.Message, want) || len(err.Message) > 300 {
			t.Errorf("%.80s gave %.400v, want %q", body, err, want)
		}
	}
}

func FuzzEnvelope(f *testing.F) {
	f.Add(call)
	f.Add("{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"error\":{\"code\":-1,\"message\":\"\\ud800\",\"data\":[\r\n1]}}")
	f.Add(`{"result":{"a":1,"a":2},"id":1}`)
	f.Fuzz(func(t *testing.T, text string) {
		if request, err := protocol.ParseRequest([]byte(text)); err == nil && request.Method != "" {
			written := request.Append(nil)
			if again, err := protocol.ParseRequest(written); err != nil || !bytes.Equal(again.Append(nil), written) {
				t.Fatalf("%q was written as %q, which gives %v", text, written, err)
			}
		}
		if reply, err := protocol.ParseReply([]byte(text)); err == nil {
			event := reply.AppendEvent(nil)
			events, _ := readEvents(bytes.NewReader(event), len(event))
			if len(events) != 1 || !jsontext.Value(strings.TrimPrefix(events[0], "message=")).IsValid(rawjson.Lenient...) {
				t.Fatalf("%q became the events %q", text, events)
			}
		}
	})
}

func TestARequestPassesThroughUnchanged(t *testing.T) {
	request, err := protocol.ParseRequest([]byte(call))
	if got := string(request.Append(nil)); err != nil || got != call {
		t.Errorf("got %s, %v", got, err)
	}
}

func readEvents(stream io.Reader, limit int) (events []string, err error) {
	reader := protocol.EventReader{Source: bufio.NewReaderSize(stream, 16), Limit: limit}
	for data := new(bytes.Buffer); ; {
		name, err := reader.Next(data)
		if err != nil {
			return events, err
		}
		events = append(events, name+"="+data.String())
	}
}

const stream = ": hello\n\nid: 1\ndata:\n\nevent: endpoint\r\ndata: /messages?session=0123456789\r\n\r\ndata:a\ndate: x\ndata:  b\n\ndata: cut short\n"

func TestEvents(t *testing.T) {
	events, err := readEvents(strings.NewReader(stream), 100)
	if want := []string{"endpoint=/messages?session=0123456789", "message=a\n b"}; !slices.Equal(events, want) || !errors.Is(err, io.EOF) {
		t.Errorf("got %q, %v", events, err)
	}
	if _, err := readEvents(strings.NewReader(strings.Repeat("data: 0123456789\n", 20)), 100); !errors.Is(err, protocol.ErrTooLarge) {
		t.Errorf("an event of many lines gave %v", err)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add(stream)
	f.Fuzz(func(t *testing.T, text string) {
		const limit = 1000
		whole, _ := readEvents(strings.NewReader(text), limit)
		piecemeal, _ := readEvents(iotest.OneByteReader(strings.NewReader(text)), limit)
		if !slices.Equal(whole, piecemeal) || slices.ContainsFunc(whole, func(event string) bool { return len(event) > 2*limit }) {
			t.Fatalf("%q read as %q, and byte by byte as %q", text, whole, piecemeal)
		}
	})
}

func FuzzHeaderValues(f *testing.F) {
	for _, seed := range []string{"", "plain", " padded", "a\r\nX-Evil: 1", "São", "=?base64?aGk=?=", "=?base64?="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		header := http.Header{"Name": {protocol.EncodeHeader(text)}}
		if err := protocol.Mirrors(header, "Name", text); err != nil || strings.ContainsAny(header.Get("Name"), "\r\n\x00") {
			t.Fatalf("%q became %q: %v", text, header, err)
		}
	})
}

func marksOf(properties string) (protocol.Marks, error) {
	return protocol.FindMarks(rawjson.Object{{Name: "inputSchema", Value: []byte(`{"properties":{` + properties + `}}`)}})
}

func TestMarks(t *testing.T) {
	marks, err := marksOf(`"n":{"type":"integer","x-mcp-header":"n"},"in":{"properties":{"on":{"type":"boolean","x-mcp-header":"On"}}},"any":true`)
	if err != nil {
		t.Fatal(err)
	}
	arguments, header := jsontext.Value(`{"n":4.2e1,"in":{"on":false}}`), http.Header{}
	marks.Set(header, arguments)
	if header.Get("Mcp-Param-N") != "42" || header.Get("Mcp-Param-On") != "false" || marks.Check(header, arguments) != nil {
		t.Errorf("got %v", header)
	}
	for _, other := range []string{`{"n":43,"in":{"on":false}}`, `{"n":42}`} {
		if marks.Check(header, jsontext.Value(other)) == nil {
			t.Errorf("%v passed for %s", header, other)
		}
	}
	for _, invalid := range []string{
		`"a":{"type":"number","x-mcp-header":"A"}`, `"a":{"type":"string","x-mcp-header":"A: b"}`,
		`"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}`,
	} {
		if _, err := marksOf(invalid); err == nil {
			t.Errorf("%s passed", invalid)
		}
	}
}

func BenchmarkParseRequest(b *testing.B) {
	data := []byte(call)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := protocol.ParseRequest(data); err != nil {
			b.Fatal(err)
		}
	}
}
