/* Says whose each process on a GPU is, and how much CPU it uses. What cannot change is read once. */
#pragma once

#include "source/gpu/provider.h"

struct owners { /* all zero knows none */
    struct arena arena;
    LIST(struct owner) lists[2];
    unsigned round;
};

void owners_describe(struct owners *owners, struct root root, enum pid_kind pids,
                     struct gpu_reading *reading);
