package engine

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/turnstate/turnstate/internal/sys/paths"
	"github.com/turnstate/turnstate/negotiation"
)

var (
	systemFolders = []string{"/usr", "/bin", "/sbin", "/lib*", "/etc"}
	// systemSecrets are denied by the policy, and so are not stored with every
	// boundary. One that a later release adds holds for old sessions too.
	systemSecrets = []string{
		"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/master.passwd", "/etc/security/opasswd",
		"/etc/sudoers", "/etc/sudoers.d", "/etc/ssh", "/etc/ssl/private", "/etc/pki/tls/private", "/etc/letsencrypt",
		"/etc/krb5.keytab", "/etc/wireguard", "/etc/NetworkManager/system-connections",
	}
	// gitControls would run code outside the sandbox at the user's next git command.
	gitControls = []string{".git/hooks", ".git/config"}
)

// systemBoundary is the part of the default that every workspace shares.
var systemBoundary = sync.OnceValues(func() (negotiation.Boundary, error) {
	var folders []string
	for _, pattern := range systemFolders {
		matches, err := filepath.Glob(pattern)
		if err != nil {
			return negotiation.Boundary{}, err
		}
		folders = append(folders, matches...)
	}
	allow, err := resolve("/", subtrees(negotiation.Read, folders...))
	return negotiation.Boundary{Mode: negotiation.Managed}.Grant(allow, negotiation.Allow), err
})

var secrets = sync.OnceValues(func() (negotiation.Expansion, error) {
	return resolve("/", subtrees(negotiation.Read, systemSecrets...))
})

// defaultBoundary returns what a session starts with in a workspace, and names
// its private temporary folder, which the runtime makes when it is needed.
func defaultBoundary(workspace string) (b negotiation.Boundary, tempDir string, err error) {
	if b, err = systemBoundary(); err != nil {
		return b, "", err
	}
	temp, err := paths.Resolve("", os.TempDir())
	if err != nil {
		return b, "", err
	}
	tempDir = path.Join(temp, fmt.Sprintf("turnstate-%d", os.Getuid()), uuid.NewString()[:18])
	deny, err := resolve(workspace, subtrees(negotiation.Write, gitControls...))
	return b.Grant(subtrees(negotiation.Write, workspace, tempDir), negotiation.Allow).Forbid(deny), tempDir, err
}

func subtrees(access negotiation.Access, names ...string) (x negotiation.Expansion) {
	for _, name := range names {
		x.Paths = append(x.Paths, negotiation.Entry{Path: name, Access: access, Scope: negotiation.Subtree})
	}
	return x
}

// resolve returns x with each path as it will be judged.
func resolve(workspace string, x negotiation.Expansion) (negotiation.Expansion, error) {
	x = copyExpansion(x)
	for i := range x.Paths {
		var err error
		if x.Paths[i].Path, err = paths.Resolve(workspace, x.Paths[i].Path); err != nil {
			return negotiation.Expansion{}, fmt.Errorf("paths[%d]: %w", i, err)
		}
	}
	return x, nil
}

// resolveNeed resolves what a call or a request declares, and checks its form.
func resolveNeed(workspace string, x negotiation.Expansion) (negotiation.Expansion, error) {
	x, err := resolve(workspace, x)
	if err != nil {
		return x, err
	}
	for i, e := range x.Paths {
		if e.Scope == negotiation.Exact && paths.IsDir(e.Path) {
			return x, fmt.Errorf(`paths[%d]: %s is a folder, so its scope must be "subtree"`, i, e.Path)
		}
	}
	return x, x.Validate()
}

func resolvePolicy(p negotiation.Policy, private []string) (negotiation.Policy, error) {
	p.Modes = slices.Clone(p.Modes)
	p.Deny.Paths = slices.Concat(p.Deny.Paths, subtrees(negotiation.Read, private...).Paths)
	own, ownErr := resolve("", p.Deny)
	system, systemErr := secrets()
	if err := errors.Join(ownErr, systemErr); err != nil {
		return p, err
	}
	p.Deny = negotiation.Boundary{}.Forbid(system).Forbid(own).Deny
	return p, p.Over(negotiation.Boundary{}).Validate()
}
