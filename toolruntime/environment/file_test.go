package environment

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

func TestSettingsCompareAndSwap(t *testing.T) {
	everywhere(t, func(s *site) {
		a, empty := []byte("a"), []byte{}
		var now []byte
		for i, step := range []struct {
			old, value []byte
			swapped    bool
		}{
			{a, a, false}, {empty, a, false}, {nil, nil, true}, {nil, empty, true}, {nil, a, false},
			{empty, a, true}, {empty, nil, false}, {a, nil, true}, {a, a, false},
		} {
			if step.swapped {
				now = step.value
			}
			swapped := must(s.settings.SwapSetting(s.Context(), "../k", step.old, step.value))
			if got := must(s.settings.Setting(s.Context(), "../k")); swapped != step.swapped || !bytes.Equal(got, now) || (got == nil) != (now == nil) {
				s.Fatalf("step %d: swapped is %v, and the value %#v", i, swapped, got)
			}
		}
	})
}

func TestADamagedFileIsNeverUnset(t *testing.T) {
	dir := t.TempDir()
	f := must(File(filepath.Join(dir, "log"))).(folder)
	if must(f.Setting(t.Context(), "k")) != nil || len(must(os.ReadDir(dir))) > 0 {
		t.Fatal("reading found or made something")
	}
	must(f.SwapSetting(t.Context(), "k", nil, []byte("value")))
	must(f.SwapSetting(t.Context(), "other", nil, []byte("value")))
	for _, name := range []string{f.path("k"), string(f), filepath.Dir(string(f))} {
		if mode := must(os.Stat(name)).Mode(); mode.Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s is %v", name, mode)
		}
	}
	good := must(os.ReadFile(f.path("k")))
	damaged := [][]byte{must(os.ReadFile(f.path("other"))), append(bytes.Clone(good), 0)}
	for i := range good {
		flipped := bytes.Clone(good)
		flipped[i] ^= 1 << (i % 8)
		damaged = append(damaged, good[:i], flipped)
	}
	for _, data := range damaged {
		if err := os.WriteFile(f.path("k"), data, 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := f.Setting(t.Context(), "k")
		swapped, swapErr := f.SwapSetting(t.Context(), "k", nil, []byte("new"))
		if !errors.Is(err, errDamaged) && !errors.Is(err, errNewer) || swapped || swapErr == nil {
			t.Fatalf("%q gave %v and %v", data, err, swapErr)
		}
	}
}

func TestAValueOfAnotherFormatIsRefused(t *testing.T) {
	for text, want := range map[string]error{
		`{"format":2,"value":{}}`:                  errNewer,
		`{"format":1,"value":{"plain":"hunter2"}}`: errDamaged,
		`{"format":1}`:                             errDamaged,
		`{}`:                                       errDamaged,
		``:                                         errDamaged,
	} {
		if _, err := decode[storedLayer]([]byte(text)); !errors.Is(err, want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

// Processes count up in one setting until they are killed. Each number must be
// acknowledged at most once, and none that was acknowledged may be lost.
func TestProcessesShareTheFileAndSurviveKills(t *testing.T) {
	const role = "TURNSTATE_TEST_COUNTER"
	if log := os.Getenv(role); log != "" {
		for counter := settingOf[int](must(File(log)), "counter"); ; {
			var mine int
			err := counter.edit(t.Context(), 1<<30, func(n *int) error {
				*n++
				mine = *n
				return nil
			})
			fmt.Println(must(mine, err))
		}
	}
	log := filepath.Join(t.TempDir(), "log")
	var children []*exec.Cmd
	var outputs []*bufio.Scanner
	for range 3 {
		cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), role+"="+log)
		children, outputs = append(children, cmd), append(outputs, bufio.NewScanner(must(cmd.StdoutPipe())))
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
	}
	acknowledged, highest := map[int]bool{}, 0
	for i, cmd := range children {
		for lines := 1; outputs[i].Scan(); lines++ {
			n := must(strconv.Atoi(outputs[i].Text()))
			if acknowledged[n] {
				t.Fatalf("two processes both wrote %d", n)
			}
			if acknowledged[n], highest = true, max(highest, n); lines == 20 {
				_ = cmd.Process.Kill() // Wait tells
			}
		}
		if cmd.Wait() == nil {
			t.Fatal("a process was not killed")
		}
	}
	if n := must(settingOf[int](must(File(log)), "counter").get(t.Context())); n < highest || len(acknowledged) < 60 {
		t.Fatalf("the counter is %d, after %d acknowledgements up to %d", n, len(acknowledged), highest)
	}
}
