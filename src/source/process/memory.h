/* The tree's proportional set size (PSS), which counts a shared page once. Reading it walks page tables, so
 * that is done off the loop and within a budget. In between, the change in anonymous memory is added, which
 * can only understate it. The same passes look for CUDA among a process's libraries. */
#pragma once

#include "source/process/tree.h"

struct memory_watch;

struct memory_watch *memory_watch_new(struct tree *tree);
/* After the process ran. `fresh_image` when it has called exec since the last time. */
void memory_sample_process(struct memory_watch *watch, struct process *process, bool fresh_image);
/* After each round of the processes: starts a pass if one is due. */
void memory_advance(struct memory_watch *watch, uint64_t now_ns);

struct opt_u64 memory_pss_bytes(const struct memory_watch *watch);
bool memory_maps_cuda(const struct memory_watch *watch);
void memory_watch_free(struct memory_watch *watch);
