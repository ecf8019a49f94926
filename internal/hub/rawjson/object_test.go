package rawjson_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"hubd/internal/hub/rawjson"
)

func TestEditsKeepTheRest(t *testing.T) {
	outer, inner, err := rawjson.ParseNested([]byte(` {"z" : 9007199254740993, "p": {"b":"\ud800","a":[1.0, 2]}, "z":1e400} `), "p")
	if err != nil {
		t.Fatal(err)
	}
	edited := outer.With("p", inner.With("c", rawjson.Quote("é\n")).Without("b").JSON())
	if got, want := string(edited.JSON()), `{"z":9007199254740993,"p":{"a":[1.0, 2],"c":"é\n"},"z":1e400}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := string(outer.Object("p").Get("b")); got != `"\ud800"` {
		t.Errorf("an edit changed the original, which has %s", got)
	}
}

func TestUnambiguous(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":{"a":"a","b":["a","a"]},"b":{"a":1}}`: "", `{"a":1,"\u0061":2}`: "twice", `[{"x":{},"Name":1,"name":2}]`: "case",
		`{"k":1,"\u212a":2}`: "case", `{"s":1,"ſ":2}`: "case", `{"a":"\ud800"}`: "surrogate", strings.Repeat("[", 101) + strings.Repeat("]", 101): "limit",
	} {
		err := rawjson.Unambiguous([]byte(text))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gives %v, want %q", text, err, want)
		}
	}
}

func decode(data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

func FuzzParseAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{`{}`, `{"p":{"a":[{}]},"p":1}`, `{"a":1}x`, `{"a":1,}`, `[]`, `{"p":{`, "{\"\xff\":\t\":\"}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		object, _, err := rawjson.ParseNested(data, "p")
		if _, isObject := decode(data).(map[string]any); (err == nil) != (isObject && json.Valid(data)) {
			t.Fatalf("%q gives %v", data, err)
		}
		if err == nil && !reflect.DeepEqual(decode(object.JSON()), decode(data)) {
			t.Fatalf("%q became %q", data, object.JSON())
		}
	})
}
