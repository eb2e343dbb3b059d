package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/turnstate/turnstate/internal/host"
	"github.com/turnstate/turnstate/internal/render/display"
)

type demoCmd struct{}

func (*demoCmd) Help() string {
	return `Only the model and the person are scripted. It needs no key and no network, and leaves its log for you to look at.

Example:

	turnstate demo`
}

// A scene is one real process, and how it must end.
type scene struct {
	story string
	act   act
	want  exitCode
}

const killed exitCode = -1

var scenes = []scene{
	{"The agent asks to read the payroll folder. The person says no. Then the host is killed.", actDenied, killed},
	{"A new host continues the turn. The agent asks again, in other words, and is refused with no prompt.", actPressing, exitHandoff},
	{"A new turn starts clean, so the agent may ask. This time the host is killed before anyone answers.", actUnanswered, killed},
	{"A crash is not a no. The agent may ask again, and the person allows it.", actAllowed, exitOK},
}

func (*demoCmd) Run(a *app) error {
	if _, err := os.Lstat(a.Log); err == nil || host.Location(a.Log).IsURL() {
		return usagef("the demo makes a new log, so --log must name a file that does not exist")
	}
	dir, err := os.MkdirTemp("", "turnstate-demo-")
	if err != nil {
		return err
	}
	a.Log, a.Session = cmp.Or(a.Log, filepath.Join(dir, "log.db")), cmp.Or(a.Session, "demo")
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "work"), 0o700), os.Mkdir(filepath.Join(dir, "payroll"), 0o700),
		os.WriteFile(filepath.Join(dir, "payroll", "totals.txt"), []byte("Total: 412,000\n"), 0o600)); err != nil {
		return err
	}
	for i, s := range scenes {
		a.narrate(display.Strong.F("%d. %s", i+1, s.story))
		if err := s.play(a, dir); err != nil {
			return fmt.Errorf("scene %d of the demo: %w", i+1, err)
		}
		a.narrate()
	}
	try := []string{a.command("", "replay"), a.command("", "status"), a.command("", "verify")}
	a.report(struct {
		Type string   `json:"type"`
		Log  string   `json:"log"`
		Next []string `json:"next"`
	}{"demo", a.Log, try}, `The "no" survived its crash, and the other crash was not taken for one. Try:`)
	for _, command := range try {
		a.narrate(display.Plain.F("  %s", command))
	}
	return nil
}

func (a *app) narrate(words ...display.Span) {
	if !a.JSON {
		a.out.Line(words...)
	}
}

func (s scene) play(a *app, dir string) error {
	exe, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.CommandContext(a.ctx, exe, "demo-host", string(s.act), dir,
		"--log="+a.Log, "--session="+string(a.Session), fmt.Sprintf("--json=%t", a.JSON))
	if a.KeyFile != "" {
		child.Args = append(child.Args, "--key-file="+a.KeyFile)
	}
	_, inErr := child.StdinPipe() // held open, so that the child exits if we die
	output, outErr := child.StdoutPipe()
	child.Stderr = child.Stdout
	if a.JSON {
		child.Stderr = os.Stderr
	}
	if err := cmp.Or(inErr, outErr, child.Start()); err != nil {
		return err
	}
	got := exitOK
	for lines := bufio.NewScanner(output); lines.Scan(); {
		switch {
		case lines.Text() == cue:
			a.narrate(display.Bad.F("   kill -9 %d", child.Process.Pid))
			got, err = killed, child.Process.Kill()
		case a.JSON:
			fmt.Fprintln(a.out, lines.Text())
		default:
			a.out.Linef("   %s", lines.Text())
		}
	}
	if exit, failed := errors.AsType[*exec.ExitError](child.Wait()); failed && got != killed {
		got = exitCode(exit.ExitCode())
	}
	if err == nil && got != s.want {
		err = fmt.Errorf("its host exited with %d, not %d", int(got), int(s.want))
	}
	return err
}
