#include "model/events.h"

static const struct field event_file_fields[] = {
    { FIELD(event_file, path) },
    { FIELD(event_file, events) },
    { FIELD(event_file, peak_vmem_mb), .unit = UNIT_MEBIBYTES },
    { FIELD(event_file, too_large) },
};
const struct schema event_file_schema = SCHEMA(event_file);

static const struct field job_event_fields[] = {
    { FIELD(job_event, number), .unit = UNIT_ID },
    { FIELD(job_event, start_ns), .unit = UNIT_NANOSECONDS },
    { FIELD(job_event, duration_s), .unit = UNIT_SECONDS },
    { FIELD(job_event, rss_begin_bytes), .unit = UNIT_BYTES },
    { FIELD(job_event, rss_end_bytes), .unit = UNIT_BYTES },
    { FIELD(job_event, anon_begin_bytes), .unit = UNIT_BYTES },
    { FIELD(job_event, anon_end_bytes), .unit = UNIT_BYTES },
    { FIELD(job_event, file_end_bytes), .unit = UNIT_BYTES },
};
const struct schema job_event_schema = SCHEMA(job_event);
