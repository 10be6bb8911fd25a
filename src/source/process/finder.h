/* Finds the tree's new processes by polling. Pids are given out in order, so it mostly needs to look only at
 * the few since the last time; a search of the whole tree reads a file for each thread. */
#pragma once

#include "source/process/tree.h"

struct finder {
    struct tree *tree;
    int loadavg_fd;
    uint64_t newest_pid;
    uint64_t probed_age_ns, searched_age_ns, spent_ns;
};

/* Once the job exists. */
void finder_init(struct finder *finder, struct tree *tree);
/* Looks as far as its budget allows; only now and then if `in_case`. */
void finder_advance(struct finder *finder, bool in_case, uint64_t age_ns);
/* Finds everything, whatever that costs. */
void finder_search(struct finder *finder);
void finder_release(struct finder *finder);
