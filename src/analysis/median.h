/* The middle of a few numbers, and their scatter about it, neither of which a wild one moves. */
#pragma once

#include "base/macros.h"

struct middle {
    double median;
    double deviation; /* the median of the distances from it */
};

/* There is at least one. Leaves those distances in `numbers`, in order. */
struct middle middle_of(double *numbers, size_t count);
