package server

import (
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/turnstate/turnstate/internal/errcode"
)

// readBody decodes a request's JSON. Unlike encoding/json, the decoder matches
// names exactly, and refuses a repeated name and text that is not Unicode. Those
// would let two spellings mean one session, or a proxy read another body than we do.
func readBody(r *http.Request, into any) error {
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return unreadable(err)
	}
	err = strictjson.Unmarshal(text, into, strictjson.RejectUnknownMembers(true))
	wrong, isJSON := errors.AsType[*strictjson.SemanticError](err)
	switch {
	case err == nil:
		return nil
	case !isJSON:
		return notJSON(err)
	case wrong.JSONPointer == "":
		return invalid("the body must be a JSON object")
	case errors.Is(err, strictjson.ErrUnknownName):
		return invalid("the field %.80q is unknown; /openapi.json lists the fields", wrong.JSONPointer.LastToken())
	}
	return invalid("the field %q has a value of the wrong type, or out of range; /openapi.json lists the fields", wrong.JSONPointer.LastToken())
}

func notJSON(err error) *problem {
	p := invalid("the body is not valid JSON, in UTF-8 with no byte-order mark: %.300s", strings.TrimPrefix(err.Error(), "jsontext: "))
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok && strings.HasPrefix(string(bad.JSONPointer), "/args/") {
		p.Field = errcode.Args
	}
	return p
}

func unreadable(err error) *problem {
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return newProblem(http.StatusRequestEntityTooLarge, codeTooLarge, "the body is over the limit of %d bytes", maxBody)
	}
	return invalid("the body was malformed, cut off or too slow")
}

// readQuery refuses a parameter that is unknown or repeated, since a list that
// ignored a filter would look like an answer to it.
func readQuery(r *http.Request, known []string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, invalid("the query is malformed: %v", err)
	}
	for name, values := range query {
		if !slices.Contains(known, name) {
			return nil, invalid("the parameter %.80q is unknown; this route takes %v", name, known)
		}
		if len(values) > 1 {
			return nil, invalid("the parameter %q is given twice", name)
		}
	}
	return query, nil
}

// seconds converts an optional field. The engine checks the upper limit, and takes
// zero for its default, so an explicit zero must not reach it.
func seconds(field string, n *float64) (time.Duration, error) {
	switch {
	case n == nil:
		return 0, nil
	case *n < 1:
		return 0, invalid("%s is %v, and must be at least 1 second", field, *n)
	}
	return time.Duration(min(*n, math.MaxInt32) * float64(time.Second)), nil
}
