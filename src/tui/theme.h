/* What each ink looks like. */
#pragma once

#include "tui/canvas.h"

#define THEME_NAMES "default,dark,light,mono"

struct look {
    short color, rich_color; /* on a terminal of 8, and of 256; 0 for its own */
    bool bold, dim, reverse;
};

struct theme {
    const char *name;
    struct look inks[INKS];
};

/* The default for a name that is not known. */
const struct theme *theme_find(const char *name);
const struct theme *theme_after(const struct theme *theme);
