/* How long a job took and why: the sections result, tree, thread_time, verdict, programs, blocked_on and
 * job_usage, with the verdict and the warnings. docs/run.md gives the rules. */
#pragma once

#include "analysis/analysis.h"

extern const struct analysis run_analysis;
