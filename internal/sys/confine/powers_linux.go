package confine

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// filePowers let root use and own the files of other users, as it must in a
// checkout that is mounted into a container, or to unpack an archive. Mounts and
// Landlock bind a process whatever its capabilities, so they reach only the grants.
const filePowers = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER

// An access is what root's commands keep of the host's power over files. A
// capability holds only for the ids that are mapped into the user namespace.
type access struct {
	powers        int
	users, groups []syscall.SysProcIDMap
}

// rootAccess is zero unless the host is root, and may map other users' ids.
var rootAccess = sync.OnceValue(func() access {
	const mapping = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	var own [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &own[0])
	if err != nil || os.Geteuid() != 0 || own[0].Effective&mapping != mapping {
		return access{}
	}
	users, groups := ownIDs("/proc/self/uid_map"), ownIDs("/proc/self/gid_map")
	if users == nil || groups == nil {
		return access{}
	}
	return access{int(own[0].Effective & filePowers), users, groups}
})

// ownIDs maps each id that the host has to itself.
func ownIDs(file string) (ranges []syscall.SysProcIDMap) {
	data, _ := os.ReadFile(file) // without /proc there is no sandbox either
	for line := range strings.Lines(string(data)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err != nil {
			return nil
		}
		ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
	}
	return ranges
}
