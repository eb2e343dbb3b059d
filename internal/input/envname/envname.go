// Package envname says which names a saved variable may have.
package envname

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var form = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// protected lists, by class, the names that change which code a process runs or
// whom it trusts. A final * matches any ending. No such list is complete.
var protected = []struct {
	class string
	names []string
}{
	{"identity", []string{
		"HOME", "PATH", "PATHEXT", "USER", "USERNAME", "USERPROFILE", "LOGNAME", "SHELL", "COMSPEC", "SYSTEMROOT",
		"PWD", "OLDPWD", "TMPDIR", "TMP", "TEMP", "SSH_AUTH_SOCK",
	}},
	{"loaders", []string{"LD_*", "DYLD_*", "GCONV_PATH", "GLIBC_TUNABLES", "LOCPATH", "NLSPATH", "HOSTALIASES"}},
	{"shell start-up", []string{
		"BASH_ENV", "BASH_FUNC_*", "BASHOPTS", "SHELLOPTS", "ENV", "IFS", "CDPATH", "GLOBIGNORE", "PROMPT_COMMAND",
		"PS0", "PS1", "PS2", "PS3", "PS4", "ZDOTDIR", "FPATH", "INPUTRC",
	}},
	{"interpreters", []string{
		"NODE_OPTIONS", "NODE_PATH", "NODE_REPL_EXTERNAL_MODULE", "BUN_OPTIONS",
		"PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONINSPECT", "PYTHONUSERBASE", "PYTHONBREAKPOINT", "PYTHONWARNINGS",
		"PERL5OPT", "PERL5LIB", "PERL5DB", "PERLLIB", "RUBYOPT", "RUBYLIB", "GEM_HOME", "GEM_PATH",
		"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "CLASSPATH",
		"LUA_INIT*", "LUA_PATH*", "LUA_CPATH*", "PHPRC", "PHP_INI_SCAN_DIR", "DOTNET_STARTUP_HOOKS",
	}},
	{"git", []string{
		"GIT_SSH*", "GIT_CONFIG", "GIT_CONFIG_*", "GIT_ASKPASS", "GIT_PROXY_COMMAND", "GIT_EXEC_PATH", "GIT_EXTERNAL_DIFF",
		"GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GIT_PAGER", "GIT_TEMPLATE_DIR", "GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE",
		"GIT_ALLOW_PROTOCOL",
	}},
	{"launchers", []string{
		"PAGER", "MANPAGER", "EDITOR", "VISUAL", "BROWSER", "LESSOPEN", "LESSCLOSE", "SSH_ASKPASS*", "SUDO_ASKPASS", "SUDO_EDITOR",
	}},
	{"configuration roots", []string{
		"XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_DATA_HOME", "XDG_DATA_DIRS", "APPDATA", "GNUPGHOME", "CURL_HOME", "WGETRC",
		"NPM_CONFIG_USERCONFIG", "NPM_CONFIG_GLOBALCONFIG", "PIP_CONFIG_FILE",
	}},
	{"TLS switches", []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "SSLKEYLOGFILE", "OPENSSL_CONF", "OPENSSL_ENGINES", "OPENSSL_MODULES", "GIT_SSL_*",
		"NODE_TLS_REJECT_UNAUTHORIZED", "NODE_EXTRA_CA_CERTS", "PYTHONHTTPSVERIFY", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
	}},
	{"turnstate's own", []string{"TURNSTATE_*"}},
}

// Valid reports whether a shell could use the name.
func Valid(name string) bool { return form.MatchString(name) }

// Check reports why no saved variable may have this name.
func Check(name string) error {
	if !Valid(name) {
		return errors.New("a name must be letters, digits and _, and cannot start with a digit")
	}
	name = strings.ToUpper(name)
	for _, p := range protected {
		for _, pattern := range p.names {
			if prefix, open := strings.CutSuffix(pattern, "*"); name == pattern || open && strings.HasPrefix(name, prefix) {
				return fmt.Errorf("the name is protected (%s)", p.class)
			}
		}
	}
	return nil
}
