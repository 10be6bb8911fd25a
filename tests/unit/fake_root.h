/* A scratch folder that stands in for "/". */
#pragma once

#include "base/root.h"

struct fake_root {
    struct arena arena;
    const char *path;
    struct root root;
};

struct fake_root fake_root_new(void);
/* Makes or replaces the file, with the folders above it. */
void fake_root_put(struct fake_root *fake, const char *path, const char *text);
void fake_root_remove(struct fake_root *fake);

#define AUTO_FAKE_ROOT CLEANUP(fake_root_remove)
