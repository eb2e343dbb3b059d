package main

import (
	"reflect"
	"testing"
)

func TestTheServerListensOnLoopbackByDefault(t *testing.T) {
	if flag, _ := reflect.TypeFor[serveCmd]().FieldByName("Listen"); flag.Tag.Get("default") != "127.0.0.1:7420" {
		t.Errorf("the flag is %s", flag.Tag)
	}
}
