package main

// SQLite's own build syncs with fdatasync on Linux, as bbolt does. The driver's
// build lacks HAVE_FDATASYNC, and calls the dearer fsync. Only C code comes here.

// #include <unistd.h>
// int fsync(int fd) { return fdatasync(fd); }
import "C"
