/* Prints a page with all that the renderer must cope with: several hosts, of which one failed and one is
 * simulated, a long series, a long table, and text that looks like markup. */
#include "../unit/sample.h"

enum { SERIES_ROWS = 200000, TABLE_ROWS = 2500 };

static void add_long_table(struct report *report)
{
    struct sample_program *rows = arena_alloc(report->arena, TABLE_ROWS, sizeof *rows);

    for (size_t i = 0; i < TABLE_ROWS; i++)
        rows[i] =
            (struct sample_program){ .name = "worker", .processes = i, .read_bytes = some_u64(i * KIB) };
    report_add_table(report, "workers", "Workers", &sample_program_schema, rows, TABLE_ROWS);
}

int main(void)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct report *reports[] = { sample_run(&arena, "node1", "sqlite3"),
                                 sample_run(&arena, SAMPLE_ODD_TEXT, SAMPLE_ODD_TEXT),
                                 sample_empty(&arena, "node3") };
    struct document document = { .reports = reports, .count = COUNT(reports), .name_hosts = true };

    sample_add_series(reports[0], SERIES_ROWS);
    sample_add_series(reports[1], 1);
    add_long_table(reports[1]);
    reports[1]->simulated = true;
    reports[2]->error = "connection refused";
    return fputs(sample_render(&arena, "html", document, (struct render_options){ 0 }), stdout) == EOF;
}
