/* Turns a series that has a row for each CPU or device into one with a row for each moment, and a column for
 * each line of its charts. A chart takes those with the highest peaks, and its title says if there are more.
 */
#pragma once

#include "render/split.h"

/* The result reads `split` and its section again, so they must outlast it. */
struct section *pivot_of(const struct split *split, struct arena *arena);
/* "CPU 3" for a number, and a name as it is. */
const char *strand_label(const struct split *split, const struct strand *strand, struct arena *arena);
