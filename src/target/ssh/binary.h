/* A rigprof binary that can be sent to a host, and what it needs there. */
#pragma once

#include "base/arena.h"
#include "base/err.h"

#define OWN_BINARY "/proc/self/exe"

struct binary {
    const char *name; /* for messages */
    const char *bytes;
    size_t size;
    const char *architecture; /* as uname spells it */
    unsigned glibc_minor;     /* it needs 2.this */
    const char *id;           /* its build id, in hex */
};

/* Maps the file. */
MUST_USE bool binary_open(struct binary *binary, const char *path, struct arena *arena, struct err *err);
void binary_close(struct binary *binary);
