/* For --capture: notes the paths that a survey uses, and then adds records from which they can be rebuilt. */
#pragma once

#include "source/machine/survey.h"

struct used_path {
    const char *path;
    enum root_use use;
};

struct capture {
    struct root_witness witness;
    struct arena *arena;
    LIST(struct used_path) used;
};

const struct root_witness *capture_start(struct capture *capture, struct arena *arena);
/* Reads each file again, so a value that moves may differ a little from the one reported. */
void capture_finish(struct capture *capture, struct survey *survey);
