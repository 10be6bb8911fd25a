/* Runs a sampler that may block on a thread of its own. One that hangs costs only its own section. */
#pragma once

#include "base/loop.h"
#include "source/host/sampling/sampler.h"

struct offload;

struct offload *offload_new(const struct sampler *sampler, struct root root, struct loop *loop);
/* False while the machine is known to have nothing for it to read, so that no thread need wake. */
bool offload_is_needed(const struct offload *offload);
/* Starts a reading, unless one is still under way. */
void offload_start(struct offload *offload);
/* Emits the reading that has finished since the last call, if any; or a gap, if one is overdue. */
void offload_collect(struct offload *offload, const struct sampling *sampling);
/* Never waits. */
void offload_free(struct offload *offload);
