#include "analysis/overhead.h"

#include "base/clock.h"

struct overhead {
    double cpu_s;
    struct opt_u64 peak_rss_bytes;
};

static const struct field overhead_fields[] = {
    { FIELD(overhead, cpu_s), .label = "CPU time", .unit = UNIT_SECONDS,
      .help = "Up to the end of collection." },
    { FIELD(overhead, peak_rss_bytes), .label = "Peak RSS", .unit = UNIT_BYTES },
};
static const struct schema overhead_schema = SCHEMA(overhead);

static const struct why cut_short = { .state = NOT_COLLECTED, .reason = "the recording was cut short" };

struct reducer {
    struct overhead row;
    bool closed;
};

static void *init(const struct analysis_env *env)
{
    return ARENA_NEW(env->arena, struct reducer);
}

static void feed(void *self, const struct record *record)
{
    const struct closing *closing = RECORD_AS(record, closing);

    if (closing && !closing->lost.value)
        *(struct reducer *)self = (struct reducer){
            .row = { .cpu_s = ns_to_s(closing->cpu_ns),
                     .peak_rss_bytes = { .state = closing->peak_rss_bytes.state,
                                         .value = closing->peak_rss_bytes.value } },
            .closed = true,
        };
}

static void finish(void *self, struct report *report)
{
    const struct reducer *reducer = self;
    struct section *section =
        report_add_facts(report, "overhead", "Cost of measuring", &overhead_schema, &reducer->row);

    section->incidental = true;
    section->missing = reducer->closed ? NULL : &cut_short;
}

const struct analysis overhead_analysis = {
    .sections = "overhead", .init = init, .feed = feed, .finish = finish
};
