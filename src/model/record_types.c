/* The list by which readers know record types by name. */
#include "model/events.h"
#include "model/job.h"
#include "model/process.h"
#include "model/record.h"
#include "model/request.h"
#include "model/surroundings.h"

static const struct schema *const types[] = {
    /* clang-format off */
    &opening_schema, &closing_schema, &failure_schema,
    &request_schema, &signal_message_schema,
    &job_start_schema, &job_pause_schema, &job_end_schema, &artifact_schema,
    &thread_sample_schema, &thread_end_schema, &thread_round_schema,
    &process_sample_schema, &process_end_schema, &tree_sample_schema, &tree_end_schema,
    &host_load_schema, &cgroup_load_schema, &capability_schema,

    &event_file_schema, &job_event_schema,
    /* clang-format on */
};

struct schemas record_types(void)
{
    return (struct schemas){ .items = types, .count = COUNT(types) };
}

const struct schema *record_type_find(const char *name)
{
    for (size_t i = 0; i < COUNT(types); i++)
        if (text_is(types[i]->name, name))
            return types[i];
    return NULL;
}
