package requestlog

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"time"
)

// MarshalJSON returns r as an event for a UI, whose "kind" is the name of the
// body's type in lower case. It is not the stored form, and is never read back.
func (r Record) MarshalJSON() ([]byte, error) {
	if r.Body == nil {
		return nil, errors.New("the record has no body")
	}
	kind := reflect.TypeOf(r.Body).Elem()
	return json.Marshal(struct {
		Kind    string    `json:"kind"`
		Session SessionID `json:"session"`
		Seq     Seq       `json:"seq"`
		Time    time.Time `json:"time"`
		Digest  Digest    `json:"digest"`
		Body    Body      `json:"body"`
	}{strings.ToLower(kind.Name()), r.Session, r.Seq, r.Time, r.Digest, r.Body})
}
