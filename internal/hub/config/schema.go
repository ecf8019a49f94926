package config

import (
	_ "embed"
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// The comments on the fields are the schema's descriptions.
//
//go:embed config.go
var typesSource string

// Schema describes the file for editors, from the types that it is decoded into.
// What spans several keys is checked only by Load.
func Schema() (*jsonschema.Schema, error) {
	descriptions, err := fieldDescriptions()
	if err != nil {
		return nil, err
	}
	schema := schemaBuilder{descriptions}.of(reflect.TypeFor[Config]())
	// A section whose entries are all commented out is null.
	for _, section := range schema.Properties {
		if section.Type == "object" || section.Type == "array" {
			section.Type, section.Types = "", []string{section.Type, "null"}
		}
	}
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "hubd configuration"
	schema.PatternProperties = map[string]*jsonschema.Schema{"^" + anchorPrefix: {Description: "Holds YAML anchors, and is otherwise ignored."}}
	return schema, nil
}

type schemaBuilder struct {
	// descriptions are by "Type.Field".
	descriptions map[string]string
}

func (b schemaBuilder) of(t reflect.Type) *jsonschema.Schema {
	if schema := b.ofOwnType(t); schema != nil {
		return schema
	}
	switch t.Kind() {
	case reflect.Pointer:
		return b.of(t.Elem())
	case reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case reflect.Int, reflect.Int64:
		return &jsonschema.Schema{Type: "integer", Minimum: new(1.0)}
	case reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: b.of(t.Elem())}
	case reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: b.of(t.Elem())}
	case reflect.Struct:
		return b.ofStruct(t)
	default:
		return &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}
	}
}

func (b schemaBuilder) ofOwnType(t reflect.Type) *jsonschema.Schema {
	text := func(pattern string) *jsonschema.Schema { return &jsonschema.Schema{Type: "string", Pattern: pattern} }
	either := func(schemas ...*jsonschema.Schema) *jsonschema.Schema { return &jsonschema.Schema{AnyOf: schemas} }
	switch t {
	case reflect.TypeFor[time.Duration]():
		return text(`^([0-9]+d|([0-9.]+(ns|us|ms|s|m|h))+)$`)
	case reflect.TypeFor[Size]():
		return either(text(sizePattern), b.of(reflect.TypeFor[int]()))
	case reflect.TypeFor[Rate]():
		return text(`^(off|[0-9]+/[0-9a-z.]+)$`)
	case reflect.TypeFor[KeyHashes]():
		const hash = `^([sS][hH][aA]256:)?[0-9a-fA-F]{64}$`
		return either(text(hash), &jsonschema.Schema{Type: "array", Items: text(hash)})
	case reflect.TypeFor[Expose]():
		return either(&jsonschema.Schema{Enum: []any{"all", "read"}}, b.of(reflect.TypeFor[Globs]()))
	case reflect.TypeFor[Value]():
		return either(b.of(reflect.TypeFor[string]()), b.of(reflect.TypeFor[Token]()))
	}
	return nil
}

func (b schemaBuilder) ofStruct(t reflect.Type) *jsonschema.Schema {
	schema := &jsonschema.Schema{
		Type:                 "object",
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for key, field := range fieldsOf(t) {
		owner := t
		if len(field.Index) > 1 {
			owner = t.Field(field.Index[0]).Type
		}
		property := b.of(field.Type)
		property.Description = b.descriptions[owner.Name()+"."+field.Name]
		if choices := field.Tag.Get("choices"); choices != "" {
			scalar := property
			if property.Items != nil {
				scalar = property.Items
			}
			for choice := range strings.FieldsSeq(choices) {
				scalar.Enum = append(scalar.Enum, choice)
			}
		}
		schema.Properties[key] = property
	}
	return schema
}

var (
	forProgrammers = regexp.MustCompile(` Never nil after Load\.| \(nil\)`)
	yamlKey        = regexp.MustCompile(`yaml:"(\w+)"`)
)

// fieldDescriptions words each field's comment for a user.
func fieldDescriptions() (map[string]string, error) {
	file, err := parser.ParseFile(token.NewFileSet(), "config.go", typesSource, parser.ParseComments)
	if err != nil {
		return nil, err
	}
	descriptions, typeName := map[string]string{}, ""
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.TypeSpec:
			typeName = node.Name.Name
		case *ast.Field:
			if node.Tag == nil || len(node.Names) == 0 {
				continue
			}
			if key := yamlKey.FindStringSubmatch(node.Tag.Value); key != nil {
				text := forProgrammers.ReplaceAllString(strings.Join(strings.Fields(node.Doc.Text()), " "), "")
				descriptions[typeName+"."+node.Names[0].Name] = strings.Replace(text, node.Names[0].Name, key[1], 1)
			}
		}
	}
	return descriptions, nil
}
