package server

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
)

// A spec is the served OpenAPI file.
type spec map[string]any

func (s *testServer) fetchSpec() (doc spec) {
	s.call(get, "/openapi.json", nil).expectOK().decode(&doc)
	return doc
}

// lookUp descends from a node, following references.
func (doc spec) lookUp(node any, keys ...string) map[string]any {
	object, _ := node.(map[string]any)
	if ref, ok := object["$ref"].(string); ok {
		return doc.lookUp(map[string]any(doc), append(strings.Split(ref, "/")[1:], keys...)...)
	}
	if len(keys) == 0 {
		return object
	}
	return doc.lookUp(object[keys[0]], keys[1:]...)
}

func asList(node any) []any {
	if items, ok := node.([]any); ok || node == nil {
		return items
	}
	return []any{node}
}

func TestOpenAPIDescribesTheRoutes(t *testing.T) {
	doc := startServer(t).fetchSpec()
	served := map[string][]string{"get /health": nil, "get /openapi.json": nil}
	for _, r := range nativeProtocol.Routes {
		served[strings.ToLower(r.Method)+" "+r.Path] = r.Parameters
	}
	described := map[string][]string{}
	for path, operations := range doc.lookUp(doc["paths"]) {
		for method, operation := range doc.lookUp(operations) {
			var names []string
			for _, parameter := range asList(doc.lookUp(operation)["parameters"]) {
				if p := doc.lookUp(parameter); p["in"] != "path" {
					names = append(names, fmt.Sprint(p["name"]))
				}
			}
			described[method+" "+path] = names
		}
	}
	if !maps.EqualFunc(served, described, slices.Equal) {
		t.Errorf("served    %v\ndescribed %v", served, described)
	}
	codes := asList(doc.lookUp(doc["components"], "schemas", "Error", "properties", "code")["enum"])
	for _, r := range api.ErrorClasses {
		if !slices.Contains(codes, any(r.Code)) {
			t.Errorf("the code %s is not described", r.Code)
		}
	}
}

func TestOpenAPIDescribesTheAnswers(t *testing.T) {
	s := startServer(t)
	doc := s.fetchSpec()
	photo := drawPortrait(1, 1)
	for _, got := range []testResponse{
		s.call(get, "/health", nil),
		s.call(get, "/classes", nil),
		s.send(s.newForm("/enroll?label=ann", nil, photo, []byte("notes"))),
		s.send(s.newForm("/classify", nil, photo, []byte("notes"))),
		s.call(post, "/verify?label=ann", photo),
		s.call(post, "/explain?picture=true", photo),
		s.call(get, "/classes", nil),
		s.call(get, "/samples", nil),
		s.send(s.newForm("/detect", nil, photo, drawPhoto(64, 64), []byte("notes"))),
		s.call(post, "/rename", []byte(`{"from":"ann","to":"bob"}`)),
		s.call(del, "/classes?label=bob", nil),
	} {
		doc.validateResponse(t, got)
	}
}

func (doc spec) validateResponse(t *testing.T, response testResponse) {
	var value any
	response.expectOK().decode(&value)
	method, path, _ := strings.Cut(response.requestLine, " "+apiRoot)
	path, _, _ = strings.Cut(path, "?")
	doc.validate(t, response.requestLine, value, doc.lookUp(doc["paths"], path, strings.ToLower(method), "responses", "200", "content", jsonType, "schema"))
}

var kinds = map[any]reflect.Kind{
	"object": reflect.Map, "array": reflect.Slice, "string": reflect.String, "boolean": reflect.Bool,
	"number": reflect.Float64, "integer": reflect.Float64, "null": reflect.Invalid,
}

// validate checks a value against its schema, which must name every key that it has.
func (doc spec) validate(t *testing.T, location string, value any, schema map[string]any) {
	hasType := func(name any) bool { return kinds[name] == reflect.ValueOf(value).Kind() }
	if choices := asList(schema["enum"]); !slices.ContainsFunc(asList(schema["type"]), hasType) || choices != nil && !slices.Contains(choices, value) {
		t.Errorf("%s is %.60v, and its schema is %v", location, value, schema)
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			doc.validate(t, location+"[]", item, doc.lookUp(schema, "items"))
		}
	case map[string]any:
		for _, key := range asList(schema["required"]) {
			if _, ok := value[key.(string)]; !ok {
				t.Errorf("%s lacks %s", location, key)
			}
		}
		for key, field := range value {
			if schema["properties"] != nil {
				doc.validate(t, location+"."+key, field, doc.lookUp(schema, "properties", key))
			}
		}
	}
}
