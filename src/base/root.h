/* The handle through which /proc, /sys and /etc are read, so that a captured tree can stand in for the
 * machine. Paths are relative to it: "proc/stat". */
#pragma once

#include "base/buf.h"
#include "base/opt.h"

struct root {
    int fd;
    bool live; /* this machine's own "/", rather than a folder */
};

/* NULL opens the live machine. */
MUST_USE bool root_open(struct root *root, const char *folder, struct err *err);
void root_close(struct root *root);

/* A close-on-exec descriptor, or -1 with errno set. In a folder, no link or ".." leads out of it. */
PRINTF(3, 4) MUST_USE int root_openf(struct root root, int flags, const char *fmt, ...);

/* Replaces `out` with the whole file, up to 64 MiB: sizes under /sys and /proc say nothing. */
MUST_USE bool root_read_all(struct root root, const char *path, struct buf *out, struct err *err);
/* A small file, without its last newline. */
MUST_USE bool root_read(struct root root, const char *path, char *text, size_t capacity, struct err *err);
