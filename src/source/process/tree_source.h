/* Watches a launched job's whole process tree: its processes, their threads and what those wait for. */
#pragma once

#include "source/source.h"

extern const struct source tree_source;
