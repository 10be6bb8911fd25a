/* Records of what a job says about itself in its event file. */
#pragma once

#include "model/record.h"

/* One per run, whatever became of the file, and before its events. */
struct event_file {
    const char *path;
    struct opt_u64 events; /* missing, with the reason, when the file was absent or unusable */
    struct opt_f64 peak_vmem_mb;
    bool too_large;
};
extern const struct schema event_file_schema;
