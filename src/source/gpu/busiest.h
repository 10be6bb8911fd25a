/* The host's busiest processes, for a monitor that has no GPU process to show. They are read off the loop. */
#pragma once

#include "source/source.h"

struct busiest;

struct busiest *busiest_new(const struct source_env *env);
/* Starts a scan, unless one is under way. CPU use is since the one before. */
void busiest_start(struct busiest *busiest);
/* Emits the running_process records of a scan that has finished since the last call, if there is one. */
void busiest_emit(struct busiest *busiest, uint64_t now_ns);
/* Never waits. Does nothing to NULL. */
void busiest_free(struct busiest *busiest);
