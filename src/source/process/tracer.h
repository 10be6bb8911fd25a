/* Hears of every process that the job starts, however short, through inherited task-clock perf events. An
 * ordinary user may open those at perf_event_paranoid 2, and they need no PMU. */
#pragma once

#include "source/process/tree.h"

struct tracer;

/* Opens the first event off the loop, since that can block for tens of milliseconds. */
struct tracer *tracer_start(struct tree *tree);
bool tracer_is_warming(const struct tracer *tracer);
/* Whether tracer_attach() has anything to do. */
bool tracer_wants_tasks(const struct tracer *tracer);
/* Attaches to the tree's threads. It takes a second call, after the tree was searched again, to catch what
 * was forked meanwhile. */
void tracer_attach(struct tracer *tracer);
/* Adds to the tree what the kernel has reported. */
void tracer_drain(struct tracer *tracer);

/* Missing, with the reason, unless it is attached to everything. */
struct opt_u64 tracer_lost_events(const struct tracer *tracer);
void tracer_free(struct tracer *tracer);

/* For `doctor`. */
MUST_USE bool tracer_probe(struct err *err);
