package source

import (
	"context"
	jsonv1 "encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hubd/internal/hub/rawjson"
)

// Spec describes a built-in tool whose arguments decode into A. The input schema
// comes from A's fields: `json` names them, omitempty makes them optional, and
// `jsonschema` describes them. A tool with Resolve is a write.
type Spec[A any] struct {
	Name string
	// Description is the model's only manual: limits, paging, and what to do next.
	Description string
	// Harmless marks a tool that changes something, but nothing beyond the caller's own jobs.
	Harmless bool
	Resolve  func(ctx context.Context, call *Call, args A) (Target, error)
	// Recheck defaults to resolving again and comparing the identity.
	Recheck func(ctx context.Context, call *Call, args A) error
	Run     func(ctx context.Context, call *Call, args A) (rawjson.Object, error)
}

// Tool is a built-in tool, ready for a Toolset.
type Tool struct {
	name       string
	definition rawjson.Object
	resolve    func(context.Context, *Call) (Target, error)
	recheck    func(context.Context, *Call) error
	run        func(context.Context, *Call) (rawjson.Object, error)
}

// NewTool builds a tool that validates its arguments. It panics if A has no schema.
func NewTool[A any](spec Spec[A]) Tool {
	schema := must(jsonschema.For[A](nil))
	decode := decoder[A](must(schema.Resolve(nil)))
	destructive := spec.Resolve != nil && !spec.Harmless
	definition := &mcp.Tool{
		Name: spec.Name, Description: spec.Description, InputSchema: schema,
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: spec.Resolve == nil && !spec.Harmless, DestructiveHint: &destructive},
	}
	tool := Tool{name: spec.Name, definition: must(rawjson.Parse(must(jsonv1.Marshal(definition))))}
	tool.resolve = func(ctx context.Context, call *Call) (Target, error) {
		args, err := decode(call)
		if err != nil || spec.Resolve == nil {
			return Target{}, err
		}
		return spec.Resolve(ctx, call, args)
	}
	tool.recheck = func(ctx context.Context, call *Call) error {
		if spec.Recheck == nil {
			target, err := tool.resolve(ctx, call)
			if err != nil {
				return err
			}
			return call.Target.Compare(target)
		}
		args, err := decode(call)
		if err != nil {
			return err
		}
		return spec.Recheck(ctx, call, args)
	}
	tool.run = func(ctx context.Context, call *Call) (rawjson.Object, error) {
		args, err := decode(call)
		if err != nil {
			return nil, err
		}
		return spec.Run(ctx, call, args)
	}
	return tool
}

func decoder[A any](schema *jsonschema.Resolved) func(*Call) (A, error) {
	return func(call *Call) (args A, err error) {
		var value any
		if err = json.Unmarshal(call.Arguments(), &value); err == nil {
			err = schema.Validate(value)
		}
		if err == nil {
			err = json.Unmarshal(call.Arguments(), &args)
		}
		if err != nil {
			return args, Refuse("The arguments do not fit the tool's input schema: %v", err)
		}
		return args, nil
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Compare refuses a target that is no longer the one that was shown.
func (t Target) Compare(now Target) error {
	if now.Identity != t.Identity {
		return Refuse("What the call acts on has changed since it was asked for. Call the tool again.")
	}
	return nil
}

// Toolset is a Source of built-in tools.
type Toolset struct {
	tools   []Tool
	catalog *Catalog
}

// NewToolset joins tools into a Source.
func NewToolset(tools ...Tool) *Toolset {
	catalog := &Catalog{Up: true, Since: time.Now(), Transport: "built-in"}
	for _, tool := range tools {
		catalog.Tools = append(catalog.Tools, tool.definition)
	}
	return &Toolset{tools: tools, catalog: catalog}
}

// Catalog implements Source.
func (s *Toolset) Catalog() *Catalog { return s.catalog }

// Resolve implements Source.
func (s *Toolset) Resolve(ctx context.Context, call *Call) (Target, error) {
	tool, err := s.find(call)
	if err != nil {
		return Target{}, err
	}
	return tool.resolve(ctx, call)
}

// Recheck implements Source.
func (s *Toolset) Recheck(ctx context.Context, call *Call) error {
	tool, err := s.find(call)
	if err != nil {
		return err
	}
	return tool.recheck(ctx, call)
}

// Call implements Source.
func (s *Toolset) Call(ctx context.Context, call *Call) (rawjson.Object, error) {
	tool, err := s.find(call)
	if err != nil {
		return nil, err
	}
	return tool.run(ctx, call)
}

func (s *Toolset) find(call *Call) (Tool, error) {
	i := slices.IndexFunc(s.tools, func(tool Tool) bool { return tool.name == call.Name })
	if i < 0 {
		return Tool{}, Refuse("The tool %q is not configured on this hub.", call.Name)
	}
	return s.tools[i], nil
}

// StructuredResult is a tool result with a text and structuredContent.
func StructuredResult(text string, structured any) (rawjson.Object, error) {
	value, err := json.Marshal(structured, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("encode the result: %w", err)
	}
	return TextResult(text).With("structuredContent", value), nil
}
