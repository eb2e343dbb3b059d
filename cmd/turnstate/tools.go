package main

import (
	"errors"

	"github.com/turnstate/turnstate/internal/render/display"
	"github.com/turnstate/turnstate/toolruntime/codemode"
	"github.com/turnstate/turnstate/toolruntime/sandbox"
	"github.com/turnstate/turnstate/toolruntime/tools"
)

// chooseTools offers what can be confined here, and says what cannot.
func (h *host) chooseTools() (err error) {
	kind := h.flags.Sandbox
	h.config.Tools = tools.Files()
	h.sandbox, err = sandbox.New(kind)
	switch {
	case kind == sandbox.Auto && errors.Is(err, sandbox.ErrUnavailable):
		missing := "shell and run_code are"
		if box, err := sandbox.New(sandbox.Landlock); err == nil { // which is enough where nothing is granted
			h.config.Tools, missing = append(h.config.Tools, codemode.Tool(box)), "run_code is confined by Landlock alone, and shell is"
		}
		h.warn(`%s not offered, since %v; see "turnstate doctor"`, missing, err)
		return nil
	case err != nil:
		return err
	case kind == sandbox.Off:
		h.warn("the sandbox is off: tools can do all that you can, and nothing will be asked")
	case kind == sandbox.Landlock:
		for _, r := range sandbox.Diagnose() {
			for _, limit := range r.Limits {
				if r.Kind == kind {
					h.warn("under landlock, %s", limit)
				}
			}
		}
	}
	h.config.Tools = append(h.config.Tools, h.sandbox.Shell(), codemode.Tool(h.sandbox))
	return nil
}

func (a *app) warn(format string, args ...any) {
	a.err.Line(display.Warn.F("warning: "), display.Plain.F(format, args...))
}
