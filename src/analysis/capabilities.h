/* What can be measured on a machine: the section capabilities. */
#pragma once

#include "analysis/analysis.h"

extern const struct analysis capabilities_analysis;
