package openai

import (
	"bytes"
	"encoding/json"
	"slices"
)

// withoutTypeLists rewrites each "type" that is a list, which some servers refuse.
// It drops "null", since a model can leave an argument out, and turns several
// other types into an anyOf. A schema with no such list is returned as it is.
func withoutTypeLists(schema json.RawMessage) (json.RawMessage, error) {
	if len(schema) == 0 {
		return nil, nil
	}
	var tree any
	d := json.NewDecoder(bytes.NewReader(schema))
	d.UseNumber()
	if err := d.Decode(&tree); err != nil {
		return nil, err
	}
	if !rewrite(tree) {
		return schema, nil
	}
	return json.Marshal(tree)
}

// rewrite changes a schema, or a list of them, in place.
func rewrite(node any) (changed bool) {
	var children []any
	switch node := node.(type) {
	case []any:
		children = node
	case map[string]any:
		for keyword, value := range node {
			switch keyword {
			case "const", "default", "enum", "examples": // data, in which "type" means nothing
			case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions": // schemas by name
				named, _ := value.(map[string]any)
				for _, schema := range named {
					children = append(children, schema)
				}
			default:
				children = append(children, value)
			}
		}
		changed = splitType(node)
	}
	for _, child := range children {
		changed = rewrite(child) || changed
	}
	return changed
}

func splitType(schema map[string]any) (changed bool) {
	types, isList := schema["type"].([]any)
	if !isList {
		return false
	}
	if len(types) > 1 {
		types = slices.DeleteFunc(types, func(t any) bool { return t == "null" })
		if values, ok := schema["enum"].([]any); ok {
			schema["enum"] = slices.DeleteFunc(values, func(v any) bool { return v == nil })
		}
	}
	delete(schema, "type")
	switch {
	case len(types) == 1:
		schema["type"] = types[0]
	case len(types) > 1 && schema["anyOf"] == nil:
		var choices []any
		for _, t := range types {
			choices = append(choices, choice(schema, t))
		}
		schema["anyOf"] = choices
	}
	return true
}

// keywordsOf lists the keywords that servers want beside their type.
var keywordsOf = map[string][]string{"array": {"items"}, "object": {"properties", "required", "additionalProperties"}}

// choice returns a schema of one type, and moves that type's keywords into it.
func choice(schema map[string]any, typ any) map[string]any {
	one := map[string]any{"type": typ}
	name, _ := typ.(string)
	for _, keyword := range keywordsOf[name] {
		if value, ok := schema[keyword]; ok {
			one[keyword] = value
			delete(schema, keyword)
		}
	}
	return one
}
