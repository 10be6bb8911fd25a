/* The size of what the job produced: a file, or everything in a folder. */
#pragma once

#include "source/source.h"

extern const struct source artifact_source;
