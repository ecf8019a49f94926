package admin

import (
	"bytes"
	"flag"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"

	"hubd/internal/hub/api"
)

var update = flag.Bool("update", false, "rewrite docs/openapi.yaml")

type object = map[string]any

// schemas collects the named types that the endpoints reach.
type schemas object

func (s schemas) of(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[jsontext.Value]():
		return object{}
	case reflect.TypeFor[empty]():
		return object{"type": "object"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.Slice:
		return object{"type": "array", "items": s.of(t.Elem())}
	case reflect.Struct:
		if s[t.Name()] == nil {
			s[t.Name()] = object{}
			s[t.Name()] = s.structure(t)
		}
		return object{"$ref": "#/components/schemas/" + t.Name()}
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Float64:
		return object{"type": "number"}
	}
	return object{"type": "integer"}
}

func (s schemas) structure(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous {
			if properties[name] = s.of(field.Type); options == "" {
				required = append(required, name)
			}
		}
	}
	return object{"type": "object", "properties": properties, "required": required}
}

func (s schemas) content(mediaType string, t reflect.Type) object {
	return object{mediaType: object{"schema": s.of(t)}}
}

func (s schemas) operation(e endpoint) object {
	var parameters []object
	if strings.Contains(e.path, "{id}") {
		parameters = append(parameters, object{"name": "id", "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, name := range e.query {
		parameters = append(parameters, object{"name": name, "in": "query", "schema": object{"type": "string"}})
	}
	status := "200"
	if e.path == "/stream" {
		status = "101"
	}
	operation := object{"summary": e.summary, "responses": object{
		status:    object{"description": "Done", "content": s.content("application/json", e.reply)},
		"default": object{"$ref": "#/components/responses/Problem"},
	}}
	if parameters != nil {
		operation["parameters"] = parameters
	}
	if e.method == http.MethodPost {
		operation["requestBody"] = object{"content": s.content("application/json", e.body)}
	}
	if e.decides {
		operation["description"] = "Not for viewers."
	}
	return operation
}

func TestOpenAPIFileMatchesTheHandlers(t *testing.T) {
	types, paths := schemas{}, object{}
	for _, e := range new(Server).endpoints() {
		paths["/v1"+e.path] = object{strings.ToLower(e.method): types.operation(e)}
	}
	problem := object{"description": "An error, as RFC 9457 describes", "content": types.content("application/problem+json", reflect.TypeFor[api.Problem]())}
	want, err := yaml.Marshal(yaml.MapSlice{
		{Key: "openapi", Value: "3.1.0"},
		{Key: "info", Value: object{"title": "hubd admin API", "version": "1"}},
		{Key: "security", Value: []object{{"operatorKey": []string{}}, {}}},
		{Key: "paths", Value: paths},
		{Key: "components", Value: object{
			"schemas": types, "responses": object{"Problem": problem},
			"securitySchemes": object{"operatorKey": object{"type": "http", "scheme": "bearer", "description": "Not needed on the Unix socket."}},
		}},
	})
	if err != nil {
		t.Fatal(err)
	}
	const path, command = "../../../docs/openapi.yaml", "go test ./internal/hub/admin -update"
	want = append([]byte("# Generated from the handlers by `"+command+"`.\n"), want...)
	if *update {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("docs/openapi.yaml does not match the handlers (%v): run `%s`", err, command)
	}
}
