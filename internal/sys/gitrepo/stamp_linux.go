package gitrepo

import (
	"time"

	"golang.org/x/sys/unix"
)

// fileClock returns a time that no later change to a file can precede. Files are
// stamped by a clock that lags by up to a tick.
func fileClock() time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // every Linux has this clock
	return time.Unix(now.Unix())
}

func stampOf(name string) (s stamp) {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_CTIME|unix.STATX_NLINK, &stat) != nil {
		return s
	}
	if stat.Mask&unix.STATX_BTIME != 0 {
		s.born = time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
	}
	s.changed, s.shared = time.Unix(stat.Ctime.Sec, int64(stat.Ctime.Nsec)), stat.Nlink > 1
	return s
}
