package config_test

import (
	"testing"

	"github.com/goccy/go-yaml"

	"hubd/internal/hub/config"
)

func TestSchema(t *testing.T) {
	schema, err := config.Schema()
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		small:                                    true,
		"x-anything: [1]":                        true,
		"upstream: {}":                           false,
		"approval: {hold: 45}":                   false,
		"rules: [{when: a, then: permit}]":       false,
		"notify: [{on: [waited]}]":               false,
		"routes: {a: {expose: {b: everything}}}": false,
	} {
		var value any
		if err := yaml.Unmarshal([]byte(withHashes(text)), &value); err != nil {
			t.Fatal(err)
		}
		if err := resolved.Validate(value); (err == nil) != valid {
			t.Errorf("%s: valid is %v, but got %v", text, valid, err)
		}
	}
	expect(t, schema.Properties["upstreams"].AdditionalProperties.Properties["prefix"].Description,
		`prefix goes before each name, with "_". Default: the source's name; "" for none.`)
}
