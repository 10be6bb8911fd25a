#include "model/events.h"

static const struct field event_file_fields[] = {
    { FIELD(event_file, path) },
    { FIELD(event_file, events) },
    { FIELD(event_file, peak_vmem_mb), .unit = UNIT_MEBIBYTES },
    { FIELD(event_file, too_large) },
};
const struct schema event_file_schema = SCHEMA(event_file);
