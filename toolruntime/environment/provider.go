package environment

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/turnstate/turnstate/internal/sys/paths"
)

// A Provider keeps workspaces that outlive a turn. It is safe for concurrent
// use. Nothing that it returns is shown to a model, its errors included.
type Provider interface {
	// Name is the same from one start to the next. Models see it as the backend.
	Name() string
	// Create returns the one environment that has this digest, making it if there
	// is none. It keeps the digest where nothing inside can read or change it.
	Create(ctx context.Context, digest string) (ID, error)
	// Lookup asks for that one id, and returns every answer as it came. It
	// fails if it cannot ask.
	Lookup(ctx context.Context, id ID) ([]Summary, error)
}

// A Summary is what a provider reports about one environment.
type Summary struct {
	ID       ID
	Provider string
	Digest   string // as given to [Provider.Create]
	Ready    bool
	// Workspace is the absolute path at which this host reaches it, when ready.
	Workspace string
}

// Local returns the provider whose environments are folders in dir. It keeps
// their digests in settings. Put dir outside every other workspace.
func Local(settings Settings, dir string) Provider { return local{settings, dir} }

type local struct {
	settings Settings
	dir      string
}

type storedFolder struct {
	Digest string `json:"digest"`
	Path   string `json:"path"`
}

func (local) Name() string { return "local" }

func (l local) folder(id ID) setting[storedFolder] {
	return settingOf[storedFolder](l.settings, "local", string(id))
}

func (l local) Create(ctx context.Context, stamp string) (ID, error) {
	id, made := ID("env-"+digest("local id", stamp)[:12]), ""
	var kept storedFolder
	err := l.folder(id).edit(ctx, maxAttempts, func(f *storedFolder) (err error) {
		if f.Path == "" {
			if made == "" {
				made, err = l.makeFolder(id)
			}
			*f = storedFolder{stamp, made}
		}
		kept = *f
		return err
	})
	if made != "" && kept.Path != made { // a racing call won
		err = errors.Join(err, os.Remove(made))
	}
	return id, err
}

// makeFolder takes a new name each time, so that two logs never share a folder.
func (l local) makeFolder(id ID) (string, error) {
	dir, err := paths.Resolve("", l.dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("the folder for environments: %w", err)
	}
	made, err := os.MkdirTemp(dir, string(id)+"-")
	if err != nil {
		return "", err
	}
	return filepath.ToSlash(made), paths.SyncFolders(dir, filepath.Dir(dir))
}

func (l local) Lookup(ctx context.Context, id ID) ([]Summary, error) {
	f, err := l.folder(id).get(ctx)
	if err != nil || f.Path == "" {
		return nil, err
	}
	info, err := os.Lstat(f.Path) // a link in its place would be another folder
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return []Summary{{ID: id, Provider: l.Name(), Digest: f.Digest, Ready: err == nil && info.IsDir(), Workspace: f.Path}}, nil
}
