/* Every source that a request can name. */
#pragma once

#include "source/source.h"

/* NULL for one that this build does not have. */
const struct source *source_find(const char *name);
