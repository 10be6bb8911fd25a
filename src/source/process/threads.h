/* Samples what threads are doing, in rotation when there are more than the budget covers. */
#pragma once

#include <sched.h>

#include "source/process/tree.h"
#include "source/process/waits.h"

#define MOST_CPUS 8192

struct thread_sampler {
    struct tree *tree;
    struct outside outside;
    bool knows_outside;
    uint64_t round_samples, round_began_ns;
    cpu_set_t round_cpus[MOST_CPUS / CPU_SETSIZE];
};

/* Takes at most `budget` samples, and no more than finish the round. */
void threads_sample(struct thread_sampler *sampler, size_t budget);
/* Reads the final times of the job's first thread, and ends the round. */
void threads_finish(struct thread_sampler *sampler);
