package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/input/keyfile"
	"github.com/turnstate/turnstate/internal/store/remote"
	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/requestlog"
	"github.com/turnstate/turnstate/requestlog/postgres"
)

// A location is a file's path or a database's URL. It prints with no password.
type location string

func isURL(s string) bool {
	return strings.HasPrefix(s, "postgres://") || strings.HasPrefix(s, "postgresql://")
}

func (l location) String() string {
	if isURL(string(l)) {
		return postgres.Redact(string(l))
	}
	return string(l)
}

func (a *app) logFlag() string { return cmp.Or(a.Log, os.Getenv("TURNSTATE_LOG")) }

// locate returns the log that was named, or else the workspace's own.
func (a *app) locate(workspace string) (location, error) {
	switch given := a.logFlag(); {
	case isURL(given):
		return location(given), nil
	case strings.Contains(given, "://") || strings.Contains(given, "password=") ||
		strings.HasPrefix(given, "postgres:") || strings.HasPrefix(given, "postgresql:"): // as a path, it would be shown whole
		return "", usagef("the log must be a file's path or a postgres:// URL")
	case given != "":
		path, err := paths.Resolve("", given)
		return location(filepath.FromSlash(path)), err
	}
	dir, err := paths.Resolve("", cmp.Or(workspace, "."))
	state, stateErr := stateFolder()
	if err = errors.Join(err, stateErr); err != nil {
		return "", fmt.Errorf("finding the default log: %w; name one with --log", err)
	}
	sum := sha256.Sum256([]byte(dir))
	name := fmt.Sprintf("%.32s-%x", strings.Trim(filepath.Base(dir), `/\`), sum[:8])
	return location(filepath.Join(state, name, "log.db")), nil
}

// stateFolder holds every workspace's default log.
func stateFolder() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return paths.Resolve(state, "turnstate")
	}
	return paths.Resolve("", "~/.local/state/turnstate")
}

// access is how a command needs the log.
type access int

const (
	reading  access = iota // changes nothing; through the host if one holds the log
	editing                // writes between segments; likewise
	holding                // needs a file to itself
	creating               // likewise, and makes the log if there is none
)

func (how access) mode() requestlog.OpenMode {
	return [...]requestlog.OpenMode{requestlog.OpenRead, requestlog.OpenWrite, requestlog.OpenWrite, requestlog.OpenCreate}[how]
}

// A log is an open store, and what is needed to read it.
type log struct {
	requestlog.Store
	at     location
	codec  requestlog.Codec
	config engine.Config
}

// keyed returns the codec of --key-file.
func (a *app) keyed() (requestlog.Codec, error) {
	if a.KeyFile == "" {
		return requestlog.Codec{}, nil
	}
	key, err := keyfile.Read(a.KeyFile)
	if err != nil {
		return requestlog.Codec{}, err
	}
	return requestlog.NewCodec(key)
}

// open opens the log that was named, or else the current folder's.
func (a *app) open(how access) (*log, error) {
	at, err := a.locate("")
	if err != nil {
		return nil, err
	}
	return a.openAt(at, how)
}

func (a *app) openAt(at location, how access) (_ *log, err error) {
	l := &log{at: at, config: engine.Config{KeyFile: a.KeyFile, ReadOnly: how == reading}}
	if l.codec, err = a.keyed(); err != nil {
		return nil, err
	}
	if isURL(string(at)) {
		l.Store, err = postgres.Open(a.ctx, string(at), postgres.Config{ReadOnly: how == reading, MustExist: how != creating})
	} else {
		l.Store, err = a.openFile(string(at), how)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && how == creating:
		return nil, fmt.Errorf("%w; make the log's folder first", err)
	case errors.Is(err, fs.ErrNotExist):
		return nil, missingLog{at}
	case err != nil:
		return nil, err
	}
	if host, ok := l.Store.(*remote.Client); ok {
		l.config.Policy = host.Policy
	}
	return l, nil
}

type missingLog struct{ at location }

func (m missingLog) Error() string {
	return fmt.Sprintf(`there is no log at %s: it does not exist; name one with --log, or begin one with "turnstate run"`, m.at)
}

// makeDefaultFolder makes the folder of a new log, unless the user named the log.
func (a *app) makeDefaultFolder(path string) error {
	if a.logFlag() != "" {
		return nil
	}
	return os.MkdirAll(filepath.Dir(path), 0o700)
}

func (a *app) openFile(path string, how access) (requestlog.Store, error) {
	if how == creating {
		if err := a.makeDefaultFolder(path); err != nil {
			return nil, err
		}
	}
	shared := how == reading || how == editing
	if shared {
		if host, err := remote.Dial(a.ctx, path); !errors.Is(err, remote.ErrGone) {
			return host, err
		}
	}
	file, err := requestlog.OpenBolt(path, how.mode())
	if !shared || !errors.Is(err, requestlog.ErrLocked) {
		return file, err
	}
	host, dialErr := remote.Dial(a.ctx, path) // it may have been starting
	if errors.Is(dialErr, remote.ErrGone) {
		return nil, fmt.Errorf("%w, and serves no socket; stop it, or have its program call Engine.Serve", err)
	}
	return host, dialErr
}

// engine returns an engine on the log. Unless it only reads, that recovers the log.
func (l *log) engine(a *app) (*engine.Engine, error) { return engine.New(a.ctx, l.Store, l.config) }

// reader returns an engine that recovers nothing, however the log was opened.
func (l *log) reader(a *app) (*engine.Engine, error) {
	config := l.config
	config.ReadOnly = true
	return engine.New(a.ctx, l.Store, config)
}

// withEngine runs a command that needs nothing but an engine and its log.
func (a *app) withEngine(how access, do func(*engine.Engine, *log) error) error {
	return a.withLog(how, func(l *log) error { return l.with(a, do) })
}

// withSession is withEngine for a command about one session, which it chooses
// before recovery can make another the latest.
func (a *app) withSession(how access, do func(*engine.Engine, *log) error) error {
	return a.withLog(how, func(l *log) error {
		if err := a.chooseSession(l); err != nil {
			return err
		}
		return l.with(a, do)
	})
}

func (a *app) withLog(how access, do func(*log) error) error {
	l, err := a.open(how)
	if err != nil {
		return err
	}
	return closing(do(l), l)
}

func (l *log) with(a *app, do func(*engine.Engine, *log) error) error {
	eng, err := l.engine(a)
	if err != nil {
		return err
	}
	return do(eng, l)
}

// closing closes the log. A failure to close is told even after an exit code.
func closing(err error, l interface{ Close() error }) error {
	closeErr := l.Close()
	if _, silent := errors.AsType[exitCode](err); closeErr != nil && (err == nil || silent) {
		return closeErr
	}
	return err
}
