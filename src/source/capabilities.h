/* What can be measured here, found by trying, and what would unlock the rest. */
#pragma once

#include "source/source.h"

extern const struct source capabilities_source;
