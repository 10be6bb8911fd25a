/* A heat map of a split series: time runs across, and each CPU has a band. Where there are more moments or
 * CPUs than cells, a cell holds the highest value of those that it covers. */
#pragma once

#include <stdio.h>

#include "render/split.h"

void heat_put(FILE *out, const struct split *split, const struct chart *chart);
