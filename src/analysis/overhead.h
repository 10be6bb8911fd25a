/* What measuring cost: the section overhead. */
#pragma once

#include "analysis/analysis.h"

extern const struct analysis overhead_analysis;
