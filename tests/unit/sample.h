/* Reports for the renderers' tests, and a way to see what a format makes of them. */
#pragma once

#include "render/render.h"

/* Means something to a terminal, a browser, Markdown, JSON and a spreadsheet, and is not UTF-8. */
#define SAMPLE_ODD_TEXT "=1+1 </script><b id=\"odd\">*a*|`b` \033[31m\n\xff,;\\"

struct sample_result {
    const char *label;
    uint64_t returncode;
    double wall_time_s;
    struct opt_f64 peak_vmem_mb;
    uint64_t page_faults; /* a detail */
};
extern const struct schema sample_result_schema;

struct sample_program {
    const char *name;
    uint64_t processes;
    double cpu_s;
    struct opt_u64 read_bytes;
};
extern const struct schema sample_program_schema;

/* Has no findings or sections yet. */
struct report *sample_empty(struct arena *arena, const char *host);
/* A run with a verdict, a warning, the facts `result` and the table `programs`; some values are missing. */
struct report *sample_run(struct arena *arena, const char *host, const char *label);
/* Adds the series `cpu_usage`, ten rows a second, through an iterator. Its user_percent is 400 in one row and
 * below 300 in all others; memory_bytes is missing in a few. */
void sample_add_series(struct report *report, size_t rows);

struct document sample_document(struct report *report);
/* Aborts if the format fails. */
const char *sample_render(struct arena *arena, const char *format, struct document document,
                          struct render_options options);
