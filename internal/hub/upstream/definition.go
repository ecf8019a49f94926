package upstream

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/rawjson"
)

// The shapes below are what clients' SDKs insist on. They reject a whole list for one
// entry that differs, which would cost a client the tools of every other upstream.

type labels struct {
	Name        string   `json:"name"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	Meta        struct{} `json:"_meta"`
	Icons       []struct {
		Src      string   `json:"src"`
		MIMEType string   `json:"mimeType"`
		Sizes    []string `json:"sizes"`
	} `json:"icons"`
}

type schemaShape struct {
	Type       any                  `json:"type"`
	Properties map[string]subschema `json:"properties"`
	Required   []string             `json:"required"`
}

// subschema takes an object or a boolean.
type subschema struct{}

func (*subschema) UnmarshalJSON(data []byte) error {
	if kind := jsontext.Value(data).Kind(); kind != '{' && kind != 't' && kind != 'f' {
		return errors.New("no schema")
	}
	return nil
}

type toolShape struct {
	labels

	InputSchema  *schemaShape `json:"inputSchema"`
	OutputSchema schemaShape  `json:"outputSchema"`
	Execution    struct {
		TaskSupport string `json:"taskSupport"`
	} `json:"execution"`
	Annotations struct {
		Title       string `json:"title"`
		ReadOnly    bool   `json:"readOnlyHint"`
		Destructive bool   `json:"destructiveHint"`
		Idempotent  bool   `json:"idempotentHint"`
		OpenWorld   bool   `json:"openWorldHint"`
	} `json:"annotations"`
}

// otherShape serves for prompts, resources and templates.
type otherShape struct {
	labels

	MIMEType    string  `json:"mimeType"`
	Size        float64 `json:"size"`
	Annotations struct {
		Audience     []string `json:"audience"`
		Priority     float64  `json:"priority"`
		LastModified string   `json:"lastModified"`
	} `json:"annotations"`
	Arguments []struct {
		labels

		Required bool `json:"required"`
	} `json:"arguments"`
}

// soundDefinition returns the definition as clients can take it, or why they cannot.
func soundDefinition(noun string, definition rawjson.Object) (rawjson.Object, error) {
	if err := errors.Join(definition.Distinct(), definition.Object("annotations").Distinct()); err != nil {
		return nil, err
	}
	if definition.Text("name") == "" {
		return nil, errors.New("it has no name")
	}
	definition = withoutNulls(definition, "title", "description", "icons", "_meta", "annotations")
	definition = withoutNullsIn(definition, "icons", "mimeType", "sizes", "theme")
	if noun != "tool" {
		definition = withoutNullsIn(definition, "annotations", "audience", "priority", "lastModified")
		definition = withoutNullsIn(definition, "arguments", "title", "description", "required")
		return withoutNulls(definition, "mimeType", "size", "arguments"), fits(definition, new(otherShape))
	}
	var tool toolShape
	if err := fits(definition, &tool); err != nil {
		return nil, err
	}
	if tool.InputSchema == nil || tool.InputSchema.Type != "object" {
		return nil, errors.New(`it needs an inputSchema with "type": "object"`)
	}
	definition = withoutNullsIn(definition, "inputSchema", "properties", "required")
	definition = withoutNullsIn(definition, "outputSchema", "properties", "required")
	definition = withoutNullsIn(definition, "execution", "taskSupport")
	definition = withoutNullsIn(definition, "annotations", "title", "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
	return withoutNulls(definition, "outputSchema", "execution"), nil
}

func fits(definition rawjson.Object, shape any) error {
	err := json.Unmarshal(definition.JSON(), shape, rawjson.Lenient...)
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("%.80s has the wrong type", mismatch.JSONPointer)
	}
	return err
}

// withoutNulls drops optional members that a server wrote as null where it should have left them out.
func withoutNulls(object rawjson.Object, optional ...string) rawjson.Object {
	for _, name := range optional {
		if object.Get(name).Kind() == 'n' {
			object = object.Without(name)
		}
	}
	return object
}

// withoutNullsIn cleans a member that is an object, or an array of them.
func withoutNullsIn(object rawjson.Object, member string, optional ...string) rawjson.Object {
	changed := false
	clean := func(value jsontext.Value) jsontext.Value {
		inner, _ := rawjson.Parse(value)
		if cleaned := withoutNulls(inner, optional...); len(cleaned) != len(inner) {
			changed = true
			return cleaned.JSON()
		}
		return value
	}
	value := clean(object.Get(member))
	if items, err := rawjson.Elements(value); err == nil {
		for i, item := range items {
			items[i] = clean(item)
		}
		value = rawjson.Array(items)
	}
	if !changed {
		return object
	}
	return object.With(member, value)
}
