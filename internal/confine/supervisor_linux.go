package confine

import (
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func init() {
	if len(os.Args) != 1 || os.Args[0] != supervisorName {
		return
	}
	s := supervisor{control: os.NewFile(controlFD, "host"), mounts: -1}
	code, err := s.run()
	s.holds.release()
	if err != nil {
		_ = send(s.control, failed, err.Error()) // the host may be gone
	}
	syscall.Exit(code)
}

// A supervisor is the parent of one command, and with namespaces their first
// process. It exits soon, so it closes few of its descriptors.
type supervisor struct {
	Spec
	control    *os.File
	extraFiles int
	notes      []string
	holds      holds
	mounts     int // signals a change to the mounts; -1 without namespaces
}

func (s *supervisor) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

func (s *supervisor) run() (int, error) {
	fields, err := receive(s.control)
	if err != nil {
		return 1, err
	}
	if s.Spec, s.extraFiles, err = decode(fields); err != nil {
		return 1, err
	}
	restrict, err := s.prepare()
	if err != nil {
		return 1, err
	}
	var pid int
	done := make(chan error)
	go func() {
		// Restrictions bind one thread and its children. This one is never
		// unlocked, so it ends here and the supervisor stays out of reach.
		runtime.LockOSThread()
		err := restrict()
		if err == nil && len(s.Args) > 0 {
			pid, err = s.spawn()
		}
		done <- err
	}()
	if err := <-done; err != nil {
		return 1, err
	}
	defer s.killAll()
	if err := send(s.control, append([]string{started}, s.notes...)...); err != nil {
		return 1, err
	}
	if len(s.Args) == 0 {
		return 0, nil
	}
	return s.wait(pid)
}

// prepare builds the confinement, and returns what puts a thread under it.
func (s *supervisor) prepare() (restrict func() error, err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl", err)
	}
	// The host may itself have inherited descriptors that survive an exec.
	inherited, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return nil, err
	}
	for _, entry := range inherited {
		if fd, _ := strconv.Atoi(entry.Name()); fd >= controlFD {
			unix.CloseOnExec(fd)
		}
	}
	if s.Level == Unconfined {
		return func() error { return nil }, nil
	}
	grants, err := s.openGrants()
	if err != nil {
		return nil, err
	}
	rules, err := s.ruleset(grants)
	if err != nil {
		return nil, fmt.Errorf("building the Landlock rules: %w", err)
	}
	if s.Level == Namespaces {
		if err := s.isolate(grants, rules); err != nil {
			return nil, err
		}
	}
	return func() error {
		var none [2]unix.CapUserData
		return errors.Join(
			os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)),
			// With no new privileges, not even root regains a capability by exec.
			os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)),
			os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])),
			rules.enforce(),
			s.filter().enforce(),
		)
	}, nil
}

func (s *supervisor) spawn() (int, error) {
	if err := unix.Chdir(s.Dir); err != nil {
		return 0, fmt.Errorf("the working folder %s is missing or outside the boundary: %w", s.Dir, err)
	}
	files := []uintptr{0, 1, 2}
	for i := range s.extraFiles {
		files = append(files, uintptr(controlFD+1+i))
	}
	// A session of its own has no terminal, and "kill 0" stays within it.
	pid, err := syscall.ForkExec(s.program(), s.Args, &syscall.ProcAttr{Env: s.Env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true}})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return 0, fmt.Errorf("%s, or its interpreter, is not installed, not executable or outside the boundary: %w", s.Args[0], err)
	} else if err != nil {
		return 0, fmt.Errorf("running %s: %w", s.Args[0], err)
	}
	return pid, nil
}

// program finds Args[0] by the command's PATH, among the files that it can see.
// It returns "", which exec does not find either, if there is none.
func (s *supervisor) program() string {
	if s.Self {
		return selfPath
	}
	if strings.Contains(s.Args[0], "/") {
		return s.Args[0]
	}
	for _, pair := range s.Env {
		if list, ok := strings.CutPrefix(pair, "PATH="); ok {
			for dir := range strings.SplitSeq(list, ":") {
				if name := path.Join(dir, s.Args[0]); path.IsAbs(name) && runnable(name) {
					return name
				}
			}
		}
	}
	return ""
}

func runnable(name string) bool {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return false
	}
	if f, err := os.Open(name); err == nil { // Landlock hides nothing from stat
		return f.Close() == nil
	}
	return false
}
