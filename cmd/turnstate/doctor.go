package main

import (
	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
)

type doctorCmd struct{}

func (*doctorCmd) Help() string {
	return `It starts a process in each kind of sandbox. Where none works, the file tools still do.

Example:

	turnstate doctor`
}

func (*doctorCmd) Run(a *app) error { //nolint:unparam // the parser wants this signature
	for _, r := range sandbox.Diagnose() {
		if a.JSON {
			a.out.JSON(struct {
				Type string `json:"type"`
				sandbox.Report
			}{"sandbox", r})
			continue
		}
		if name := display.Strong.F("--sandbox %s: ", r.Kind); r.Available {
			a.out.Line(name, display.Good.F("available"), display.Plain.F(" (%s)", r.Mechanism))
		} else {
			a.out.Line(name, display.Bad.F("not available"), display.Plain.F(", so it offers no shell"))
			a.out.Linef("  why: %s", r.Problem)
			a.out.Linef("  fix: %s", r.Remedy)
			continue
		}
		for _, limit := range r.Limits {
			a.out.Line(display.Faint.F("  limit: "), display.Plain.F("%s", limit))
		}
	}
	return nil
}
