/* The monitor's snapshot: a live report at each refresh, and the last one at the end. Of a history's
 * segments, it gives the series and events. */
#pragma once

#include "analysis/analysis.h"

extern const struct analysis top_analysis;
