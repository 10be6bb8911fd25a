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

/* One per entry of the file's arrays, in their order. It is stamped when the file was read. */
struct job_event {
    struct opt_u64 number;
    struct opt_u64 start_ns; /* CLOCK_MONOTONIC, by the job's own account */
    struct opt_f64 duration_s;
    struct opt_u64 rss_begin_bytes, rss_end_bytes;
    struct opt_u64 anon_begin_bytes, anon_end_bytes, file_end_bytes;
};
extern const struct schema job_event_schema;
